package memory_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/memory"
)

func ExamplePlan() {
	blocks := []memory.Block{
		{Start: 0, End: 2, Size: 96},
		{Start: 1, End: 3, Size: 64, Align: 16},
		{Start: 2, End: 4, Size: 80},
	}
	l := memory.Plan(blocks, memory.Options{})
	fmt.Println(l.Offsets, l.Size, l.LowerBound, memory.Check(blocks, l))
	fmt.Println(memory.Peak(blocks))
	// Output:
	// [0 96 0] 160 160 <nil>
	// 1 [0 1]
}

func plan(t testing.TB, blocks []memory.Block, o memory.Options) memory.Layout {
	t.Helper()
	l := memory.Plan(blocks, o)
	if err := memory.Check(blocks, l); err != nil {
		t.Fatal(err)
	}
	return l
}

func TestArbitraryBlocksGetASoundAndRepeatableLayout(t *testing.T) {
	for seed := range uint64(200) {
		blocks := arbitrary(rand.New(rand.NewPCG(seed, 0)), 24)
		before := slices.Clone(blocks)
		l, again := plan(t, blocks, memory.Options{}), plan(t, blocks, memory.Options{})
		if collide(blocks, l.Offsets) || !slices.Equal(l.Offsets, again.Offsets) || !slices.Equal(blocks, before) {
			t.Fatalf("seed %d: blocks %v, then %v, got %v, then %v", seed, before, blocks, l, again)
		}
	}
}

func TestPeakAndLowerBoundAreTheFullestStep(t *testing.T) {
	for seed := range uint64(200) {
		blocks := arbitrary(rand.New(rand.NewPCG(seed, 1)), 24)
		var wantStep, wantBytes int
		var wantLive []int
		for step := -4; step < 20; step++ {
			bytes, live := 0, []int(nil)
			for i, b := range blocks {
				if b.Size > 0 && b.Start <= step && step < b.End {
					bytes, live = bytes+b.Size, append(live, i)
				}
			}
			if bytes > wantBytes {
				wantStep, wantBytes, wantLive = step, bytes, live
			}
		}
		step, live := memory.Peak(blocks)
		bound := plan(t, blocks, memory.Options{Capacity: 1 << 20}).LowerBound
		if step != wantStep || bound != wantBytes || !slices.Equal(live, wantLive) {
			t.Fatalf("seed %d: %d bytes in %v at %d, want %d in %v at %d",
				seed, bound, live, step, wantBytes, wantLive, wantStep)
		}
	}
}

func TestNetworksComeWithinTwoPercentOfTheBound(t *testing.T) {
	for _, c := range []struct{ blocks, seeds int }{{10, 200}, {40, 200}, {150, 100}, {600, 40}, {2000, 12}} {
		exact := 0
		for seed := range c.seeds {
			l := plan(t, network(uint64(seed), c.blocks), memory.Options{})
			if l.Size*100 > l.LowerBound*102 {
				t.Errorf("%d blocks, seed %d: size %d for a bound of %d", c.blocks, seed, l.Size, l.LowerBound)
			}
			if l.Size == l.LowerBound {
				exact++
			}
		}
		if exact*2 < c.seeds {
			t.Errorf("%d blocks: only %d of %d meet the bound", c.blocks, exact, c.seeds)
		}
	}
}

func TestLargeProblems(t *testing.T) {
	for name, blocks := range map[string][]memory.Block{"network": network(1, 10_000), "nested": nested(10_000)} {
		if l := plan(t, blocks, memory.Options{}); l.Size*100 > l.LowerBound*102 {
			t.Errorf("%s: size %d for a bound of %d", name, l.Size, l.LowerBound)
		}
	}
}

func TestCapacity(t *testing.T) {
	// Largest first pads once, which is good enough unless the capacity says otherwise.
	blocks := []memory.Block{{End: 1, Size: 1001}, {End: 1, Size: 800, Align: 8}}
	for _, c := range []struct{ capacity, want int }{{0, 1808}, {1800, 1808}, {1801, 1801}, {4000, 1808}} {
		if l := plan(t, blocks, memory.Options{Capacity: c.capacity}); l.Size != c.want {
			t.Errorf("capacity %d: size %d, want %d", c.capacity, l.Size, c.want)
		}
	}
}

func BenchmarkNetworks(b *testing.B) {
	for _, n := range []int{100, 2000, 10_000, 50_000} {
		for seed := range uint64(4) {
			b.Run(fmt.Sprintf("blocks=%d/seed=%d", n, seed), benchmark(network(seed, n), memory.Options{}))
		}
		b.Run(fmt.Sprintf("blocks=%d/nested", n), benchmark(nested(n), memory.Options{}))
	}
}

func benchmark(blocks []memory.Block, o memory.Options) func(*testing.B) {
	return func(b *testing.B) {
		var l memory.Layout
		for b.Loop() {
			l = plan(b, blocks, o)
		}
		b.ReportMetric(float64(l.Size), "bytes")
		b.ReportMetric(float64(l.Size)/float64(l.LowerBound), "size/bound")
	}
}
