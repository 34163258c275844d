package memory_test

import (
	"math/rand/v2"

	"github.com/smelt/smelt/memory"
)

// network returns n blocks like those of a neural network: a chain of activations in stages of similar size, some
// kept for a residual or a long skip connection, and scratch that lives for one step. The seed also picks the style.
func network(seed uint64, n int) []memory.Block {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	var (
		unit    = []int{1, 16, 64}[r.IntN(3)]   // 1 gives sizes that need padding
		stages  = []int{6, 30, n}[r.IntN(3)]    // the mean length of a stage; n makes every step nearly a peak
		skips   = []int{10, 40, 200}[r.IntN(3)] // one activation in this many is kept long
		reach   = []int{20, 100, 400}[r.IntN(3)]
		regular = r.IntN(2) == 0 // sizes are small multiples of the stage's
		stage   int
		blocks  []memory.Block
	)
	add := func(start, steps, size int) {
		blocks = append(blocks, memory.Block{
			Start: start, End: start + steps, Size: (size/unit + 1) * unit, Align: 1 << r.IntN(5),
		})
	}
	for step := 0; len(blocks) < n; step++ {
		if step == 0 || r.IntN(stages) == 0 {
			stage = (2 + r.IntN(6)) * 512 << r.IntN(4)
		}
		size := stage/2 + r.IntN(3*stage)
		if regular {
			size = stage * []int{1, 1, 1, 2, 3, 4, 6}[r.IntN(7)]
		}
		switch {
		case r.IntN(skips) == 0:
			add(step, 2+r.IntN(reach), size)
		case r.IntN(4) == 0:
			add(step, 3+r.IntN(6), size)
		default:
			add(step, 2, size)
		}
		if r.IntN(3) == 0 {
			add(step, 1, r.IntN(stage/2))
		}
	}
	return blocks[:n]
}

// arbitrary returns up to n small blocks in no order, with empty ones, negative steps and alignments above their sizes.
func arbitrary(r *rand.Rand, n int) []memory.Block {
	blocks := make([]memory.Block, r.IntN(n+1))
	for i := range blocks {
		start := r.IntN(16) - 4
		blocks[i] = memory.Block{Start: start, End: start + r.IntN(7), Size: r.IntN(40), Align: 1 << r.IntN(7) >> 1}
	}
	return blocks
}

// nested returns n blocks that are all live in the middle and need padding: the most overlaps, and the most gaps.
func nested(n int) []memory.Block {
	r := rand.New(rand.NewPCG(1, 1))
	blocks := make([]memory.Block, n)
	for i := range blocks {
		blocks[i] = memory.Block{Start: i, End: 2*n - i, Size: 1000 + r.IntN(9000), Align: 1 << r.IntN(5)}
	}
	return blocks
}

// collide is the definition of a collision.
func collide(blocks []memory.Block, offsets []int) bool {
	for i, a := range blocks {
		for j, b := range blocks[:i] {
			if max(a.Start, b.Start) < min(a.End, b.End) &&
				max(offsets[i], offsets[j]) < min(offsets[i]+a.Size, offsets[j]+b.Size) {
				return true
			}
		}
	}
	return false
}
