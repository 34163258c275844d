package riscv

import "github.com/smelt/smelt/targets/internal/scalar"

// sumRegisters are those left for the sums. A routine must save all but the first temporaries.
var sumRegisters = []string{"t0", "t1", "t2", "t3", "t4", "t5", "t6", "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8"}

const (
	temporaries = 7
	wordBytes   = 4
	inputBytes  = 2
	// frameBytes holds every saved register, and keeps the stack aligned to 16.
	frameBytes = 48
)

// tile is what riscv_tile.S.tmpl sees.
type tile struct {
	scalar.TileLoop
	Frame int
	// Saved registers go to the stack, and Sums to the result.
	Saved, Sums []slot
	// Looped are the steps of the loop, which then moves on by InputStep and WeightStep bytes. Last follow it.
	Looped, Last          []step
	InputStep, WeightStep int
}

// slot is a register and its place in memory. If High is set, it holds the sum of the register's high halves, which is
// taken out before the store.
type slot struct {
	Register, High string
	Offset         int
}

// step loads the inputs at an offset, and multiplies them by the weight of each lane.
type step struct {
	Input int
	Lanes []lane
}

// lane has the offset of a weight, and a sum for the single pixel or for each pair.
type lane struct {
	Weight int
	Sums   []slot
}

func planTile(loop scalar.TileLoop) any {
	t := tile{
		TileLoop: loop, Frame: frameBytes,
		InputStep: loop.Body * loop.Pixels * inputBytes, WeightStep: loop.Body * loop.Lanes,
	}
	for i, register := range sumRegisters[:loop.Pixels*loop.Lanes] {
		sum := slot{Register: register, Offset: i * wordBytes}
		if loop.Pixels > 1 && i/loop.Lanes%2 == 0 {
			sum.High = sumRegisters[i+loop.Lanes]
		}
		if t.Sums = append(t.Sums, sum); i >= temporaries {
			t.Saved = append(t.Saved, slot{Register: register, Offset: (i - temporaries) * wordBytes})
		}
	}
	t.Looped, t.Last = t.steps(loop.Body), t.steps(loop.Rest)
	return t
}

func (t tile) steps(count int) []step {
	steps := make([]step, count)
	for k := range steps {
		steps[k].Input = k * t.Pixels * inputBytes
		for j := range t.Lanes {
			l := lane{Weight: k*t.Lanes + j}
			for pixel := 0; pixel < t.Pixels; pixel += 2 {
				l.Sums = append(l.Sums, t.Sums[pixel*t.Lanes+j])
			}
			steps[k].Lanes = append(steps[k].Lanes, l)
		}
	}
	return steps
}
