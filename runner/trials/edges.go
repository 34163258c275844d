package trials

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// A kernel that rounds twice, or scales in floats, is wrong only on sums very near a step of the result. Random data
// seldom has those, so biases are aimed at them, and the layers that have no bias get more data.

// aimBiases moves the biases of the integer convolutions and dense layers, so that each channel has such a sum.
func (b *Batch) aimBiases() {
	for _, t := range b.Trials {
		l := t.Layer
		if l == nil || t.aimed {
			continue
		}
		t.aimed = true
		var requant *layers.Requant
		var unscaled layers.Op
		switch op := l.Op.(type) {
		case layers.QConv:
			requant, op.Requant, op.Exact = op.Requant, nil, false
			unscaled = op
		case layers.QDense:
			requant, op.Requant, op.Exact = op.Requant, nil, false
			unscaled = op
		}
		if requant == nil || !l.Inputs[2].IsConstant() || l.Inputs[2].Producer != nil || l.Outputs[0].IsDynamic() {
			continue
		}
		sums, err := b.gen.Finish(b.gen.One(unscaled, l.Inputs...)).Evaluate(b.gen.inputs...)
		b.gen.Check(err)
		aim(b.gen.Data(l.Inputs[2]), sums[0], requant)
	}
}

// aim takes sums whose second axis is the channel.
func aim(bias, sums *tensor.Tensor, r *layers.Requant) {
	const tries, mostBias = 8, 1 << 28
	random, pixels := rand.New(rand.NewPCG(uint64(sums.Size()), uint64(r.Shift))), sums.Shape[2:].Size()
	for c := range bias.Size() {
		for try := 0; try < tries && sums.Size() > 0 && r.Multipliers[c] > 0; try++ {
			sum := sums.Int((random.IntN(sums.Shape[0])*bias.Size()+c)*pixels + random.IntN(pixels))
			edge, found := nearestEdge(r, c, sum, random.IntN(3) > 0)
			if moved := bias.Int(c) + edge - sum; found && max(moved, -moved, bias.Int(c), -bias.Int(c)) < mostBias {
				bias.SetInt(c, moved)
				break
			}
		}
	}
}

// nearestEdge returns the sum, a few steps from the given one, whose product comes closest to a half: from below, or
// else from above or exactly. It finds none where those steps are clamped.
func nearestEdge(r *layers.Requant, channel int, sum int64, below bool) (edge int64, found bool) {
	const steps = 12
	multiplier, offset := int64(r.Multipliers[channel]), int64(0)
	if r.Offsets != nil {
		offset = int64(r.Offsets[channel])
	}
	level, leastGap := sum*multiplier>>r.Shift, int64(math.MaxInt64)
	for k := max(level-steps, int64(r.Min-r.Zero)); k < min(level+steps, int64(r.Max-r.Zero)); k++ {
		half := k<<r.Shift + 1<<(r.Shift-1) - offset
		near := half / multiplier
		if near*multiplier < half {
			near++
		}
		if below {
			near--
		}
		if gap := max(near*multiplier-half, half-near*multiplier); gap < leastGap {
			edge, leastGap, found = near, gap, true
		}
	}
	return edge, found
}

// redraw gives the quantised layers that have no bias new inputs. It reports whether the image is to run on those:
// until enough results have been seen to find a fault in one of several thousand.
func (b *Batch) redraw() bool {
	const enoughResults, mostRuns = 1 << 16, 32
	unaimed := slices.DeleteFunc(slices.Clone(b.Trials), func(t *Trial) bool {
		return t.Layer == nil || !strings.HasPrefix(t.Layer.Op.Kind(), "Q") || t.Layer.Outputs[0].IsDynamic() ||
			slices.Contains([]string{"QConv", "QDense", "Quantize"}, t.Layer.Op.Kind())
	})
	results := 0
	for _, t := range unaimed {
		results += t.Layer.Outputs[0].Shape.Size()
	}
	if b.runs++; results == 0 || b.runs >= mostRuns || b.runs*results >= enoughResults {
		return false
	}
	for _, t := range unaimed {
		g := &Gen{Rand: t.random}
		for _, input := range t.inputs {
			if input.Type.IsInteger() && input.Type.Bits() <= 16 {
				copy(input.Data, g.Random(input.Type, input.Shape).Data)
			}
		}
	}
	return true
}
