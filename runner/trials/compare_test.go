package trials

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// faultsFound counts the trials that fail when a kernel is played by a function of the model's graph.
func faultsFound(
	t *testing.T, generate Generator, seed uint64, cases int,
	kernel func(*layers.Graph, []*tensor.Tensor) ([]*tensor.Tensor, error),
) (found int) {
	t.Helper()
	batch, random := NewBatch(), rand.New(rand.NewPCG(seed, 0))
	for range cases {
		batch.Add(generate, random)
	}
	graph := batch.Model().Graph
	differences, err := batch.Check(func(in []*tensor.Tensor) ([]*tensor.Tensor, error) { return kernel(graph, in) })
	if err != nil {
		t.Fatal(err)
	}
	for _, difference := range differences {
		if difference != nil {
			found++
		}
	}
	return found
}

func TestFaultsInSmallFloatsAreFound(t *testing.T) {
	times := func(g *Gen, x *layers.Value, factor float64) *layers.Value { return g.Mul(x, layers.Like(x, factor)) }
	small := map[string]func(*Gen, tensor.Type) *layers.Value{
		"softmax": func(g *Gen, e tensor.Type) *layers.Value { return g.One(layers.Softmax{}, g.Operand(e, 333)) },
		"scaling": func(g *Gen, e tensor.Type) *layers.Value { return times(g, g.Operand(e, 333), 1e-3) },
		"product": func(g *Gen, e tensor.Type) *layers.Value {
			return g.One(layers.MatMul{}, times(g, g.Operand(e, 9, 4), 1e-3), g.Constant(e, 4, 37), layers.Scalar(e, 0))
		},
	}
	faults := map[string]func(position int, v float64) float64{
		"none":            func(_ int, v float64) float64 { return v },
		"all zero":        func(int, float64) float64 { return 0 },
		"a fifth too big": func(_ int, v float64) float64 { return 1.2 * v },
		"no sign":         func(_ int, v float64) float64 { return -v },
		"an offset":       func(_ int, v float64) float64 { return v + 5e-4 },
		"no tail":         func(i int, v float64) float64 { return v * float64(1-i/328) },
	}
	for layer, build := range small {
		for _, element := range floatTypes[1:] {
			for name, fault := range faults {
				for seed := range uint64(8) {
					found := faultsFound(t, func(g *Gen) []*layers.Value { return []*layers.Value{build(g, element)} }, seed, 1,
						func(graph *layers.Graph, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
							out, err := graph.Evaluate(in...)
							for i := 0; err == nil && i < out[0].Size(); i++ {
								out[0].SetFloat(i, fault(i, out[0].Float(i)))
							}
							return out, err
						})
					if (found == 0) != (name == "none") {
						t.Errorf("%s of %v, seed %d, with the fault %q: %d trials fail", layer, element, seed, name, found)
					}
				}
			}
		}
	}
}

// misrounded is a QConv with a requantisation of its own.
type misrounded struct {
	layers.QConv
	round func(r layers.Rounding, product int64) int64
}

func (op misrounded) Eval(in, out []*tensor.Tensor) error {
	r, sums := op.Requant, tensor.New(tensor.Int32, out[0].Shape)
	op.Requant = nil
	err := op.QConv.Eval(in, []*tensor.Tensor{sums})
	for position, index := range sums.Shape.Indices() {
		product := sums.Int(position) * int64(r.Multipliers[index[1]])
		if r.Offsets != nil {
			product += int64(r.Offsets[index[1]])
		}
		out[0].SetInt(position, op.round(r.Rounding, product))
	}
	return err
}

func TestFaultsInRoundingAreFound(t *testing.T) {
	keeping := func(bits int) func(layers.Rounding, int64) int64 {
		return func(r layers.Rounding, product int64) int64 {
			drop := max(r.Shift-bits, 1)
			return r.Round((product + 1<<(drop-1)) >> drop << drop)
		}
	}
	faults := map[string]func(layers.Rounding, int64) int64{
		"none":                   layers.Rounding.Round,
		"first to the high word": func(r layers.Rounding, v int64) int64 { return r.Round((v + 1<<30) >> 31 << 31) },
		"first to 12 bits":       keeping(12),
		"first to 14 bits":       keeping(14),
		"a product of 15 bits": func(r layers.Rounding, v int64) int64 {
			fraction, exponent := math.Frexp(float64(v))
			return r.Round(int64(math.Ldexp(math.Round(math.Ldexp(fraction, 15)), exponent-15)))
		},
	}
	dense := func(g *Gen) []*layers.Value {
		return g.QConv(layers.NewWindow(1), tensor.Shape{1}, 1, g.Channels(), g.Between(1, 16))
	}
	for name, fault := range faults {
		for seed := range uint64(30) {
			found := faultsFound(t, dense, seed, 24, func(graph *layers.Graph, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
				for _, l := range graph.Layers {
					if op, ok := l.Op.(layers.QConv); ok {
						l.Op = misrounded{op, fault}
						defer func() { l.Op = op }()
					}
				}
				return graph.Evaluate(in...)
			})
			if (found == 0) != (name == "none") {
				t.Errorf("seed %d, with the fault %q: %d trials fail", seed, name, found)
			}
		}
	}
}
