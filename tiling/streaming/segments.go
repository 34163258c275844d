package streaming

import (
	"math"
	"slices"
)

// Segment is one task that runs whole, or a chain of tasks.
type Segment struct {
	// First and End number the tasks, as a half-open range.
	First, End int
	// Chain is nil for a task that runs whole.
	Chain *Chain
	// Compact is set if that task takes its compact kernel.
	Compact bool
	// Peak is the bytes that are live while the segment runs.
	Peak int

	// cost estimates the cycles that the segment takes more than its tasks would if they ran whole.
	cost float64
}

// tilePixels are the sizes of tile that are tried: the smallest need the least memory, and the largest the least time.
var tilePixels = []int{1, 3, 6, 24, 48, 96, 192, 384}

// Whole runs each task whole.
func (s *Sequence) Whole() []Segment {
	segments := make([]Segment, len(s.Tasks))
	for i := range segments {
		segments[i] = Segment{First: i, End: i + 1, Peak: s.wholePeak(i)}
	}
	return segments
}

// Budgets that ask for a balance of memory and time.
const (
	// Thrifty saves memory as long as that shrinks by a greater factor than the time grows.
	Thrifty = -1
	// NearlyFree saves what memory it can for a few percent more time.
	NearlyFree = -2
)

// The terms of NearlyFree.
const (
	// leastSaving is the bytes that make up for the stack and the code of a chain.
	leastSaving = 1024
	// Each percent of time must save so many of the memory.
	mostDelay, savingPerDelay = 0.025, 5
)

// chainLimits spare the planning of chains that cannot be chosen, or would take too long to plan.
type chainLimits struct {
	length int
	cost   float64
}

// Fit cuts the tasks into the fastest segments whose peaks are within a budget. If there are none, the budget rises to
// the least for which there are.
func (s *Sequence) Fit(budget int, cyclesPerMAC float64) []Segment {
	s.cyclesPerMAC = cyclesPerMAC
	whole, goal := s.Whole(), budget
	most, choices := highestPeak(whole), make([][]Segment, len(s.Tasks))
	// No choice gets under what the graph's ends and the tasks that cannot stream need.
	budget = max(budget, s.liveBefore[0], s.liveBefore[len(s.Tasks)])
	for i, task := range s.Tasks {
		choices[i] = s.withCompactKernel(whole[i])
		if _, ok := outputRows(task); !ok {
			budget = max(budget, choices[i][0].Peak)
		}
	}
	if goal == NearlyFree && most-budget < leastSaving {
		return whole
	}
	// Planning takes the square of a chain's length for each task, so large graphs get shorter chains.
	limits := chainLimits{min(max(8000/len(s.Tasks), 3), 48), math.Inf(1)}
	if goal == NearlyFree {
		limits = chainLimits{min(limits.length, 12), mostDelay * s.work()}
	}
	least := make([]int, len(s.Tasks)+1)
	for first := range slices.Backward(choices) {
		choices[first], least[first] = append(s.chainsFrom(first, whole, budget, limits), choices[first]...), math.MaxInt
		for _, segment := range choices[first] {
			least[first] = min(least[first], max(segment.Peak, least[segment.End]))
		}
	}
	budget = max(budget, least[0])
	switch goal {
	case Thrifty:
		return s.balance(choices, budget, func(peak int, delay float64) float64 { return float64(peak) * (1 + delay) })
	case NearlyFree:
		return s.balance(choices, budget, func(peak int, delay float64) float64 {
			if delay > mostDelay || delay > 0 && most-peak < leastSaving {
				return math.Inf(1)
			}
			return float64(peak)/float64(most) + savingPerDelay*delay
		})
	}
	segments, _ := cheapest(choices, budget)
	return segments
}

func highestPeak(segments []Segment) int {
	return slices.MaxFunc(segments, func(a, b Segment) int { return a.Peak - b.Peak }).Peak
}

// withCompactKernel lists the ways to run a task whole, the one with the least memory first.
func (s *Sequence) withCompactKernel(whole Segment) []Segment {
	task, compact := s.Tasks[whole.First], whole
	shape := task.Outputs[0].Shape
	compact.Peak += scratchOf(task.Compact, shape) - scratchOf(task.Plan, shape)
	if task.Compact == nil || task.InPlace || compact.Peak >= whole.Peak {
		return []Segment{whole}
	}
	compact.Compact, compact.cost = true, s.compactDelay(task)
	return []Segment{compact, whole}
}

// balance tries budgets from the least upwards. It takes the plan with the lowest price for its peak and its delay, which
// is a share of the time that the tasks take whole.
func (s *Sequence) balance(choices [][]Segment, least int, price func(peak int, delay float64) float64) []Segment {
	const steps = 48
	best, work := s.Whole(), s.work()
	most := highestPeak(best)
	lowest := price(most, 0)
	for step := range steps {
		budget := float64(least) * math.Pow(float64(most)/float64(max(least, 1)), float64(step)/steps)
		segments, cost := cheapest(choices, max(int(budget), least))
		if p := price(highestPeak(segments), cost/work); p < lowest {
			best, lowest = segments, p
		}
	}
	return best
}

// cheapest picks the segments of least cost in all that cover the tasks within a budget.
func cheapest(choices [][]Segment, budget int) ([]Segment, float64) {
	costs, best := make([]float64, len(choices)+1), make([]Segment, len(choices))
	for first, segments := range slices.Backward(choices) {
		costs[first] = math.Inf(1)
		for _, segment := range segments {
			if cost := segment.cost + costs[segment.End]; segment.Peak <= budget && cost < costs[first] {
				costs[first], best[first] = cost, segment
			}
		}
	}
	var picked []Segment
	for first := 0; first < len(choices); first = best[first].End {
		picked = append(picked, best[first])
	}
	return picked, costs[0]
}

// chainsFrom lists the chains that start at a task and could help: those over a task whose own peak is too high.
func (s *Sequence) chainsFrom(first int, whole []Segment, budget int, limits chainLimits) []Segment {
	var segments []Segment
	var stages [][]*Stage // for each task, one for each size of tile
	worst := 0
	for end := first + 1; end <= min(first+limits.length, len(s.Tasks)); end++ {
		task := s.Tasks[end-1]
		out, ok := outputRows(task)
		if !ok {
			break
		}
		stages = append(stages, s.stagesOf(end-1, out))
		if worst = max(worst, whole[end-1].Peak); worst <= budget {
			continue
		}
		for size := range tilePixels {
			if size > 0 && !slices.ContainsFunc(stages, func(s []*Stage) bool { return s[size].Height != s[size-1].Height }) {
				continue
			}
			chain, delay := &Chain{}, 0.0
			for _, sizes := range stages {
				chain.Stages, delay = append(chain.Stages, new(*sizes[size])), delay+sizes[size].delay
			}
			if delay > limits.cost {
				continue
			}
			if chain.setPeriods(); !chain.setDelays() {
				return segments
			}
			useless := func(segment Segment) bool { return segment.Peak >= worst }
			segments = append(segments, slices.DeleteFunc(s.price(first, chain), useless)...)
		}
	}
	return segments
}

// stagesOf returns a task as a stage for each of tilePixels.
func (s *Sequence) stagesOf(i int, out rows) []*Stage {
	if s.stages[i] != nil {
		return s.stages[i]
	}
	task := s.Tasks[i]
	reads := readsOf(task, out)
	for size, pixels := range tilePixels {
		stage := newStage(task, out, reads, pixels)
		if size > 0 && s.stages[i][size-1].Height == stage.Height {
			stage = s.stages[i][size-1]
		} else {
			stage.scratch, stage.delay = scratchOf(task.Plan, stage.tile(stage.Height)), s.tilingDelay(stage)
		}
		s.stages[i] = append(s.stages[i], stage)
	}
	return s.stages[i]
}

// price settles a chain's windows, and returns it as a segment, and again with each overlap that it allows.
func (s *Sequence) price(first int, chain *Chain) []Segment {
	plain := Segment{First: first, End: first + len(chain.Stages), Chain: chain, Peak: s.liveBefore[first]}
	scratch := 0
	for i, stage := range chain.Stages {
		y := stage.Outputs[0]
		if s.lastReader[y] < plain.End && !s.pinned(y) {
			chain.setWindow(i)
		}
		if stage.Window == nil {
			plain.Peak += s.bytes(y)
		} else {
			plain.Peak += stage.WindowRows() * stage.rowBytes()
			plain.cost += stage.slidingDelay()
		}
		scratch = max(scratch, stage.scratch)
		plain.cost += stage.delay + costOfTick*float64(chain.Ticks)
	}
	plain.Peak += scratch

	segments := []Segment{plain}
	y := chain.Stages[len(chain.Stages)-1].Outputs[0]
	for _, stage := range chain.Stages {
		for _, r := range stage.reads {
			producer, produced := s.producer[r.root]
			if produced && producer >= first || s.lastReader[r.root] >= plain.End || s.pinned(r.root) || s.pinned(y) {
				continue
			}
			if overlap := chain.overlapWith(r.root); overlap != nil {
				overlapped := plain
				overlapped.Chain = &Chain{chain.Stages, chain.Ticks, overlap}
				overlapped.Peak += overlap.Bytes - sizeOf(r.root) - sizeOf(y)
				// Of the moves in and out, the memory planner can usually spare the longer.
				overlapped.cost += costOfMovedByte * float64(min(sizeOf(r.root), sizeOf(y)))
				segments = append(segments, overlapped)
			}
		}
	}
	return segments
}
