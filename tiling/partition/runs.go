package partition

import (
	"container/heap"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// runs orders the layers that compute so that those of one engine follow each other as far as the graph allows, and cuts
// that order where the engine changes. No path leaves a stretch of such an order and comes back, so each is convex.
//
// All that the host can do comes first, so that an engine finds the most layers ready. For one engine that gives the
// fewest runs that there can be.
func runs(tasks []*layers.Layer, engineOf func(*layers.Layer) *targets.Engine) (all [][]*layers.Layer) {
	numbers := make(map[*layers.Layer]int, len(tasks))
	for i, l := range tasks {
		numbers[l] = i
	}
	awaited, followers := make([]int, len(tasks)), make([][]int, len(tasks))
	for i, l := range tasks {
		for _, v := range l.Inputs {
			eachSource(v, func(root *layers.Value) {
				if producer, ok := numbers[root.Producer]; ok {
					awaited[i], followers[producer] = awaited[i]+1, append(followers[producer], i)
				}
			})
		}
	}
	ready := map[*targets.Engine]*queue{nil: {}}
	release := func(i int) {
		engine := engineOf(tasks[i])
		if ready[engine] == nil {
			ready[engine] = &queue{}
		}
		heap.Push(ready[engine], i)
	}
	for i := range tasks {
		if awaited[i] == 0 {
			release(i)
		}
	}
	for q := next(ready); q.Len() > 0; q = next(ready) {
		var run []*layers.Layer
		for q.Len() > 0 {
			i := heap.Pop(q).(int)
			run = append(run, tasks[i])
			for _, follower := range followers[i] {
				if awaited[follower]--; awaited[follower] == 0 {
					release(follower)
				}
			}
		}
		all = append(all, run)
	}
	return all
}

// eachSource visits the root of a value, and those of the run-time lengths that its views read.
func eachSource(v *layers.Value, visit func(root *layers.Value)) {
	if v.Producer == nil || !isView(v.Producer) {
		visit(v)
		return
	}
	for _, source := range v.Producer.Inputs {
		eachSource(source, visit)
	}
}

// next is the host's queue unless that is empty, and then the one with the earliest layer.
func next(ready map[*targets.Engine]*queue) *queue {
	best := ready[nil]
	if best.Len() > 0 {
		return best
	}
	for _, q := range ready {
		if q.Len() > 0 && (best.Len() == 0 || (*q)[0] < (*best)[0]) {
			best = q
		}
	}
	return best
}

// queue is a heap of the numbers of layers, so that the model's own order is kept within a run.
type queue []int

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i] < q[j] }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(int)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
