package probe

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// unstable is the spread of an output for which no bound can be given.
const unstable = math.MaxFloat64

// spreadsOf says how far rounding may move each output: as far as any of its elements moves when every layer of the
// model errs a little more than a kernel may.
func spreadsOf(ctx context.Context, m *parser.Model, inputs, exact []*tensor.Tensor, rounding targets.Vector,
) []float64 {
	const evaluations = 6
	spreads := make([]float64, len(exact))
	for run := range evaluations {
		// Each noise is used again with the other sign, so that one of the two tips a tie.
		n := &noise{Rand: rand.New(rand.NewPCG(1, uint64(run/2))), sign: float64(1 - run%2*2), stop: ctx.Err}
		n.bfloat16, n.int8 = rounding.Bfloat16, rounding.Int8
		moved := make([]*tensor.Tensor, len(inputs))
		for i, x := range inputs {
			moved[i] = x.Select(tensor.Contiguous(x.Shape))
			n.nudge(moved[i])
		}
		results, err := n.added(m.Graph).Evaluate(moved...)
		if err == nil {
			results = filledParts(m.Outputs, results)
		}
		for i := range spreads {
			if err != nil {
				spreads[i] = unstable
			} else {
				spreads[i] = max(spreads[i], greatestDistance(results[i], exact[i]))
			}
		}
	}
	return spreads
}

func greatestDistance(a, b *tensor.Tensor) (greatest float64) {
	if !a.Shape.Equal(b.Shape) {
		return unstable
	}
	for i := range a.Size() {
		if x, y := a.Float(i), b.Float(i); x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			greatest = max(greatest, math.Abs(x-y))
		}
	}
	if math.IsNaN(greatest) {
		return unstable
	}
	return min(greatest, unstable)
}

// noise stands for the rounding of one run.
type noise struct {
	*rand.Rand
	sign float64
	stop func() error
	// bfloat16 and int8 have the operands of products err as those types do.
	bfloat16, int8 bool
}

// added returns a graph of the same values, whose layers err.
func (n *noise) added(g *layers.Graph) *layers.Graph {
	noisy := &layers.Graph{Inputs: g.Inputs, Outputs: g.Outputs}
	for _, l := range g.Layers {
		copied := *l
		// With noise in its body, a loop that waits for convergence might never end.
		if op, ok := l.Op.(layers.Nested); ok && !isOpenEnded(op) {
			var subgraphs []*layers.Graph
			for _, subgraph := range op.Subgraphs() {
				subgraphs = append(subgraphs, n.added(subgraph))
			}
			copied.Op = op.WithSubgraphs(subgraphs)
		} else if rounds(l.Op) {
			copied.Op = noisyOp{l.Op, n, n.int8 && mayRoundToInt8(l)}
		}
		noisy.Layers = append(noisy.Layers, &copied)
	}
	return noisy
}

func isOpenEnded(op layers.Nested) bool {
	loop, ok := op.(layers.Loop)
	return ok && loop.Count == layers.Endless
}

// rounds is false for the ops that only move or choose elements.
func rounds(op layers.Op) bool {
	switch op := op.(type) {
	case layers.View, layers.Gather, layers.GatherElements, layers.Concat, layers.Pad, layers.MaxPool:
		return false
	case layers.Reduce:
		return op.Op == layers.Add || op.Op == layers.Mul
	}
	return true
}

// noisyOp is an op whose results err.
type noisyOp struct {
	layers.Op
	noise  *noise
	inInt8 bool
}

func (op noisyOp) Eval(in, out []*tensor.Tensor) error {
	if err := op.noise.stop(); err != nil {
		return err
	}
	if op.inInt8 {
		in = slices.Concat([]*tensor.Tensor{op.noise.nudgeAsInt8(in[0])}, in[1:])
	}
	if op.noise.bfloat16 {
		in = slices.Clone(in)
		for k, x := range in[:roundedOperands(op.Op)] {
			in[k] = x.Select(tensor.Contiguous(x.Shape))
			op.noise.nudgeAs(tensor.BFloat16, in[k])
		}
	}
	results, err := evaluate(op.Op, in, out)
	if err != nil {
		return err
	}
	for i, y := range out {
		copy(y.Data, results[i].Data)
		if _, quantizes := op.Op.(layers.Quantize); quantizes && y.Type.IsInteger() {
			op.noise.misstep(y)
		} else {
			op.noise.nudge(y)
		}
	}
	return nil
}

// nudge moves floats in their last bits. Whole numbers stay, since they are counts, lengths and masks.
func (n *noise) nudge(t *tensor.Tensor) { n.nudgeAs(t.Type, t) }

// nudgeAs moves them as far as if they were of another type.
func (n *noise) nudgeAs(precision tensor.Type, t *tensor.Tensor) {
	most := tolerance.Relative(precision) / 2
	for i := 0; most > 0 && i < t.Size(); i++ {
		if x, change := t.Float(i), n.sign*most*(2*n.Float64()-1); x != math.Trunc(x) {
			t.SetFloat(i, x*(1+change))
		}
	}
}

// misstep moves some quantised elements by a step, which is how far an integer layer may be from its float definition.
func (n *noise) misstep(t *tensor.Tensor) {
	const share, leastCount = 1.0 / 16, 4
	chance := max(share, leastCount/float64(max(t.Size(), 1)))
	for i := range t.Size() {
		if step := n.sign * float64(1-2*n.IntN(2)); n.Float64() < chance {
			t.SetFloat(i, min(max(t.Float(i)+step, float64(t.Type.Min())), float64(t.Type.Max())))
		}
	}
}
