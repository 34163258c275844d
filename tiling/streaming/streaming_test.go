package streaming

import (
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

func TestOrderFinishesOneBranchBeforeTheNext(t *testing.T) {
	var b layers.Builder
	x := b.Input("x", tensor.Int8, tensor.Shape{10})
	var wide []*layers.Value
	for range 3 {
		wide = append(wide, b.Copy(b.Broadcast(x, 100, 10)))
	}
	g := b.Finish(b.Add(b.Add(b.Reduce(layers.Add, wide[0], 0), b.Reduce(layers.Add, wide[1], 0)), b.Reduce(layers.Add, wide[2], 0)))
	if before, after := peakOf(g, g.Layers), peakOf(g, Order(g)); before < 3000 || after > 1030 {
		t.Errorf("the peak goes from %d to %d", before, after)
	}
}

// pools is a chain of windows of three rows over 100 rows of 10 bytes, of which the second halves the rows.
func pools() *Sequence {
	var b layers.Builder
	x := b.Input("x", tensor.Int8, tensor.Shape{1, 1, 100, 10})
	var tasks []Task
	for _, stride := range []int{1, 2, 1} {
		w := layers.NewWindow(3, 1)
		w.Strides[0], w.Before[0], w.After[0] = stride, 1, 1
		x = b.One(layers.MaxPool{Pooling: layers.Pooling{Window: w}}, x)
		x.Place = tensor.Contiguous(x.Shape)
		tasks = append(tasks, Task{Layer: x.Producer, Plan: &targets.Plan{Splits: make([]targets.Split, 4)}})
	}
	return NewSequence(b.Finish(x), tasks, func(*layers.Value) bool { return false })
}

func TestFitSpendsMemoryOnSpeed(t *testing.T) {
	previous := 0.0
	for _, c := range []struct{ budget, peak int }{{2000, 2000}, {1600, 1600}, {1200, 1200}, {1, 1024}} {
		peak, cost := 0, 0.0
		for _, segment := range pools().Fit(c.budget, 1) {
			peak, cost = max(peak, segment.Peak), cost+segment.cost
		}
		if peak > c.peak || cost < previous || c.budget == 2000 && cost > 0 {
			t.Errorf("a budget of %d gives a peak of %d at a cost of %g, after %g", c.budget, peak, cost, previous)
		}
		previous = cost
	}
}

func TestWindowsKeepOnlyTheHalo(t *testing.T) {
	s := pools()
	chain := &Chain{}
	for _, task := range s.Tasks {
		out, _ := outputRows(task)
		chain.Stages = append(chain.Stages, newStage(task, out, readsOf(task, out), 1))
	}
	chain.setPeriods()
	chain.setDelays()
	s.price(0, chain)
	for i, want := range []int{1, 2} {
		if stage := chain.Stages[i]; stage.Period != want || stage.Window == nil || stage.WindowRows() != 3 {
			t.Errorf("stage %d has period %d and window %v", i, stage.Period, stage.Window)
		}
	}
}

func TestNearlyFreeStreamsOnlyWhereLayersAreHeavy(t *testing.T) {
	peak := func(channels int) (streamed, whole int) {
		var b layers.Builder
		x := b.Input("x", tensor.Float32, tensor.Shape{1, channels, 128, 16})
		x.Place = tensor.Dense(x.Shape, tensor.ChannelsLast(4))
		var tasks []Task
		for range 3 {
			w := b.Broadcast(layers.Like(x, 1), channels, channels, 1, 1)
			x = b.One(layers.Conv{Filter: layers.Filter{Window: layers.NewWindow(1, 1), Groups: 1}}, x, w,
				b.Broadcast(layers.Like(x, 0), channels))
			x.Place = tensor.Dense(x.Shape, tensor.ChannelsLast(4))
			tasks = append(tasks, Task{Layer: x.Producer, Plan: &targets.Plan{Splits: make([]targets.Split, 4)}})
		}
		s := NewSequence(b.Finish(x), tasks, func(*layers.Value) bool { return false })
		for _, segment := range s.Fit(NearlyFree, 1) {
			streamed = max(streamed, segment.Peak)
		}
		return streamed, s.wholePeak(0)
	}
	if streamed, whole := peak(2); streamed != whole {
		t.Errorf("light layers take %d bytes instead of %d", streamed, whole)
	}
	if streamed, whole := peak(256); streamed > whole*6/10 {
		t.Errorf("heavy layers take %d of %d bytes", streamed, whole)
	}
}

// Two dense layers of equal work, of which the first needs scratch for its fast kernel.
func TestThriftyTakesACompactKernelOnlyForMuchMemory(t *testing.T) {
	for scratch, want := range map[int]bool{64: false, 8192: true} {
		var b layers.Builder
		x := b.Input("x", tensor.Float32, tensor.Shape{1, 64})
		x.Place = tensor.Contiguous(x.Shape)
		var tasks []Task
		for i := range 2 {
			x = b.MatMul(x, b.Broadcast(layers.Like(x, 1), 64, 64))
			x.Place = tensor.Contiguous(x.Shape)
			plan := &targets.Plan{Splits: make([]targets.Split, 2), Scratch: func(tensor.Shape) int { return scratch * (1 - i) }}
			tasks = append(tasks, Task{Layer: x.Producer, Plan: plan, Compact: &targets.Plan{}})
		}
		s := NewSequence(b.Finish(x), tasks, func(*layers.Value) bool { return false })
		if got := s.Fit(Thrifty, 1); len(got) != 2 || got[0].Compact != want || got[1].Compact {
			t.Errorf("with %d bytes of scratch, the segments are %+v", scratch, got)
		}
		if got := s.Fit(1, 1); !got[0].Compact {
			t.Errorf("with %d bytes of scratch, the least memory takes %+v", scratch, got)
		}
	}
}
