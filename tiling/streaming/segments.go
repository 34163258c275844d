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
	// Peak is the bytes that are live while the segment runs.
	Peak int

	// cost estimates the cycles that the segment takes more than its tasks would if they ran whole.
	cost float64
}

// The estimates behind Segment.cost, in cycles.
const (
	// Requantising an output takes as long as so many MACs.
	macsPerOutput = 8
	// A tile pays for a call, and for fetching its kernel, which the other stages have evicted from the cache.
	costOfTile      = 250
	costOfTick      = 8 // for each stage
	costOfMovedByte = 0.6
	// A tile ends in a part of a register tile, and fetches its weights anew: about half a pixel's work.
	pixelsPerTile = 0.5
)

// tilePixels are the sizes of tile that are tried: the smallest need the least memory, and the largest the least time.
var tilePixels = []int{1, 3, 6, 24, 96}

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
	// Thrifty asks for the least memory, but for a last eighth that would cost a tenth more time.
	Thrifty = -1
	// NearlyFree saves what memory it can for at most a fiftieth more time.
	NearlyFree = -2
)

// Fit cuts the tasks into the fastest segments whose peaks are within a budget. If there are none, the budget rises to
// the least for which there are.
func (s *Sequence) Fit(budget int, cyclesPerMAC float64) []Segment {
	whole, goal := s.Whole(), budget
	s.cyclesPerMAC = cyclesPerMAC
	// No choice gets under what the graph's ends and the tasks that cannot stream need.
	budget = max(budget, s.liveBefore[0], s.liveBefore[len(s.Tasks)])
	for i, task := range s.Tasks {
		if _, ok := outputRows(task); !ok {
			budget = max(budget, whole[i].Peak)
		}
	}
	most := slices.MaxFunc(whole, func(a, b Segment) int { return a.Peak - b.Peak }).Peak
	if goal == NearlyFree && most-budget < leastSaving {
		return whole
	}
	choices := make([][]Segment, len(s.Tasks))
	for first := range s.Tasks {
		choices[first] = append(s.chainsFrom(first, whole, budget), whole[first])
	}

	least := make([]int, len(s.Tasks)+1)
	for first, segments := range slices.Backward(choices) {
		least[first] = math.MaxInt
		for _, segment := range segments {
			least[first] = min(least[first], max(segment.Peak, least[segment.End]))
		}
	}
	budget = max(budget, least[0])
	if goal == NearlyFree {
		return s.bargain(choices, budget, most)
	}
	segments, cost := cheapest(choices, budget)
	if goal == Thrifty {
		if roomier, roomierCost := cheapest(choices, budget+budget/8); cost-roomierCost > s.work()/10 {
			return roomier
		}
	}
	return segments
}

// leastSaving is the bytes that make up for the stack and the code of a chain.
const leastSaving = 1024

// bargain tries budgets from the least to the most, and takes the one whose saving is worth most beyond its cost.
func (s *Sequence) bargain(choices [][]Segment, least, most int) []Segment {
	// A hundredth more time must buy at least a tenth of the memory.
	const steps, mostCost, rate = 32, 0.02, 10
	best, bestGain, work := s.Whole(), 0.0, s.work()
	for step := range steps {
		budget := least + (most-least)*step/steps
		segments, cost := cheapest(choices, budget)
		gain := float64(most-budget)/float64(most) - rate*cost/work
		if most-budget >= leastSaving && cost <= mostCost*work && gain > bestGain {
			best, bestGain = segments, gain
		}
	}
	return best
}

// work estimates the cycles that the tasks take if they run whole.
func (s *Sequence) work() float64 {
	work := 0.0
	for _, task := range s.Tasks {
		work += s.cyclesPerMAC * float64(task.MACs()+macsPerOutput*task.Outputs[0].Shape.Size())
	}
	return work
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
func (s *Sequence) chainsFrom(first int, whole []Segment, budget int) []Segment {
	// Planning takes the square of a chain's length for each task, so large graphs get shorter chains.
	longest := min(max(8000/len(s.Tasks), 3), 48)
	var segments []Segment
	var stages [][]*Stage // for each task, one for each size of tile
	worst := 0
	for end := first + 1; end <= min(first+longest, len(s.Tasks)); end++ {
		task := s.Tasks[end-1]
		out, ok := outputRows(task)
		if !ok {
			break
		}
		reads, sizes := readsOf(task, out), []*Stage{}
		for _, pixels := range tilePixels {
			sizes = append(sizes, newStage(task, out, reads, pixels))
		}
		stages = append(stages, sizes)
		if worst = max(worst, whole[end-1].Peak); worst <= budget {
			continue
		}
		for size := range tilePixels {
			if size > 0 && !slices.ContainsFunc(stages, func(s []*Stage) bool { return s[size].Height != s[size-1].Height }) {
				continue
			}
			chain := &Chain{}
			for _, sizes := range stages {
				chain.Stages = append(chain.Stages, new(*sizes[size]))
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
			plain.cost += costOfMovedByte * float64(stage.Tiles()/stage.Window.Tiles*stage.Window.Kept*stage.rowBytes())
		}
		if stage.Plan.Scratch != nil {
			scratch = max(scratch, stage.Plan.Scratch(y.Shape.With(stage.Axis, stage.Height)))
		}
		perTile := float64(costOfTile)
		if stage.MACs() > 0 {
			perTile += pixelsPerTile * s.cyclesPerMAC * float64(stage.Inputs[1].Shape.Size())
		}
		plain.cost += perTile*float64(stage.Tiles()) + costOfTick*float64(chain.Ticks)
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
				overlapped.cost += costOfMovedByte * float64(sizeOf(r.root)+sizeOf(y))
				segments = append(segments, overlapped)
			}
		}
	}
	return segments
}
