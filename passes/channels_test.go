package passes_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
)

// pruned builds networks, of floats or quantised, in which many rows and columns of the weights are zero.
type pruned struct {
	*model
	isFloat bool
}

func (p pruned) finish(y *value) *value {
	if p.OneIn(2) {
		y = p.relu(y)
	}
	if p.isFloat {
		return y
	}
	return p.requantize(y)
}

// operands returns weights with their output channels on an axis, and a bias.
func (p pruned) operands(x *value, axis int, shape ...int) (w, bias *value) {
	w, bias = p.constant(shape...), p.constant(shape[axis])
	data, zero := w.Literal(), func(int) float64 { return 0 }
	if !p.isFloat {
		w = p.weights(axis, shape...)
		zeros := p.Data(w.Producer.Inputs[2])
		data, zero = w.Producer.Inputs[0].Literal(), func(row int) float64 { return zeros.Float(row % zeros.Size()) }
		bias = p.bias(x, w, shape[axis])
		if steps := bias.Producer.Inputs[0].Literal(); p.OneIn(2) {
			steps.SetFloat(p.IntN(steps.Size()), -1e6) // saturates a ReLU
		}
	}
	rows, columns := p.Perm(shape[axis])[:p.IntN(shape[axis])], p.Perm(shape[1-axis])[:p.IntN(shape[1-axis])]
	for i, index := range data.Shape.Indices() {
		if slices.Contains(rows, index[axis]) || slices.Contains(columns, index[1-axis]) {
			data.SetFloat(i, zero(index[axis]))
		}
	}
	return w, bias
}

func (p pruned) window() layers.Window {
	if p.OneIn(2) {
		return layers.NewWindow(1, 1)
	}
	w := layers.NewWindow(3, 3)
	w.Before, w.After = []int{1, 1}, []int{1, 1}
	return w
}

func (p pruned) convolve(x *value, groups, outputs int) *value {
	window := p.window()
	w, bias := p.operands(x, 0, slices.Concat([]int{outputs, x.Shape[1] / groups}, window.Kernel)...)
	return p.finish(p.One(layers.Conv{Filter: layers.Filter{Window: window, Groups: groups}}, x, w, bias))
}

func (p pruned) dense(x *value, outputs int) *value {
	w, bias := p.operands(x, 1, x.Shape[1:].Size(), outputs)
	return p.finish(p.Add(p.MatMul(p.Reshape(x, x.Shape[0], w.Shape[0]), w), bias))
}

func (p pruned) block(x *value) *value {
	channels, pooling := x.Shape[1], layers.Pooling{Window: p.window()}
	switch p.IntN(9) {
	case 0, 1:
		return p.convolve(x, channels, channels)
	case 2:
		return p.finish(p.Add(x, p.convolve(p.block(x), 1, channels)))
	case 3:
		return p.finish(p.Mul(x, p.convolve(x, 1, channels)))
	case 4:
		return p.finish(p.One(layers.MaxPool{Pooling: pooling}, x))
	case 5:
		return p.finish(p.One(layers.AveragePool{Averaging: layers.Averaging{Pooling: pooling, CountPads: p.OneIn(2)}}, x))
	case 6:
		return p.finish(kerneltest.Pick(p.Gen, p.Apply(layers.Tanh, x), p.Mul(x, p.constant(channels, 1, 1))))
	}
	return p.convolve(x, 1, p.Between(2, 24))
}

func (p pruned) network() *layers.Graph {
	var x *value
	if shape := []int{p.Between(1, 2), 3, 3, 4}; p.isFloat {
		x = p.floats(shape...)
	} else {
		x = p.activation(shape...)
	}
	x = p.convolve(x, 1, p.Between(2, 24))
	var outputs []*value
	for range p.Between(1, 5) {
		if x = p.block(x); p.OneIn(12) {
			outputs = append(outputs, x)
		}
	}
	if p.OneIn(2) {
		return p.Finish(append(outputs, p.convolve(x, 1, 8))...)
	}
	if p.OneIn(2) {
		x = p.finish(p.Transpose(x, 0, 2, 3, 1))
	}
	return p.Finish(append(outputs, p.dense(p.dense(x, 16), 8))...)
}

func macs(g *layers.Graph) (total int) {
	g.Walk(func(l *layers.Layer) { total += l.MACs() })
	return total
}

func withAndWithoutDeadChannels(t *testing.T, g *layers.Graph) (whole, cut *layers.Graph) {
	t.Helper()
	through := func(pass string) *layers.Graph {
		after, _, err := passes.RunThrough(pass, g, platform(t, "generic"))
		return must[*layers.Graph](t)(after, err)
	}
	names := passes.Names()
	return through(names[slices.Index(names, "dead-channels")-1]), through("dead-channels")
}

func TestRemovingDeadChannelsChangesNoResult(t *testing.T) {
	const seeds = 60
	for name, types := range map[string][]tensor.Type{"float": nil, "bytes": {tensor.Int8, tensor.Uint8}, "int16": {tensor.Int16}} {
		t.Run(name, func(t *testing.T) {
			smaller := 0
			for seed := range seeds {
				p := pruned{newModel(t, seed), types == nil}
				p.activations, p.powersOfTwo = types, p.OneIn(4)
				whole, cut := withAndWithoutDeadChannels(t, p.network())
				if macs(cut) < macs(whole) {
					smaller++
				}
				for _, odd := range []float64{0, 0, math.MaxFloat32, math.Inf(-1), math.NaN()} {
					x := p.Random(p.inputs[0].Type, p.inputs[0].Shape)
					x.SetFloat(p.IntN(x.Size()), odd)
					p.inputs[0] = x
					want := p.evaluate(whole)
					for i, got := range p.evaluate(cut) {
						if d := distance(got, want[i]); d != 0 {
							t.Fatalf("seed %d with %g: output %d is off by %g\n%v\n%v", seed, odd, i, d, whole, cut)
						}
					}
				}
			}
			if smaller < seeds/4 {
				t.Errorf("only %d of %d networks became smaller", smaller, seeds)
			}
		})
	}
}

func TestTensorsThatLoseChannelsLoseTheirNames(t *testing.T) {
	renamed := 0
	for seed := range 10 {
		g := pruned{newModel(t, seed), true}.network()
		shapes := map[string]tensor.Shape{}
		for i, l := range g.Layers {
			l.Outputs[0].Name = fmt.Sprint("tensor", i)
			shapes[l.Outputs[0].Name] = l.Outputs[0].Shape
		}
		_, cut := withAndWithoutDeadChannels(t, g)
		for _, l := range cut.Layers {
			if v := l.Outputs[0]; strings.HasSuffix(v.Name, ".live_channels") {
				renamed++
			} else if shape, named := shapes[v.Name]; named && !shape.Equal(v.Shape) {
				t.Errorf("seed %d: %s is %v, but %v in the model", seed, v.Name, v.Shape, shape)
			}
		}
	}
	if renamed == 0 {
		t.Error("no tensor lost a channel")
	}
}

// The first layer has 16 channels, of which all but the first three are a constant.
func TestWhichConstantChannelsGo(t *testing.T) {
	const zero = -5
	for name, c := range map[string]struct{ weight, bias, pad, want int }{
		"folded into the bias":             {0, 40, 0, 4},
		"unlike the padding":               {0, 40, 1, 16},
		"like the padding":                 {0, 0, 1, 4},
		"saturated":                        {1, -250, 1, 4},
		"a step short of always saturated": {1, -126, 1, 16},
	} {
		m := newModel(t, 0)
		conv := func(x, w, bias *value, inputZero, pad int) *value {
			window, scales := layers.NewWindow(w.Shape[2]), slices.Repeat([]float64{1}, w.Shape[0])
			window.Before, window.After = []int{pad}, []int{pad}
			requant := must[layers.Requant](t)(layers.NewRequant(scales, layers.Range{Type: tensor.Int8, Zero: zero, Min: zero, Max: 127}))
			products := layers.Products{InputZero: inputZero, WeightZeros: make([]int, w.Shape[0]), Requant: &requant}
			return m.One(layers.QConv{Filter: layers.Filter{Window: window, Groups: 1}, Products: products}, x, w, bias)
		}
		w := tensor.FromInts(tensor.Int8, tensor.Shape{16, 1, 1}, append([]int{1, 2, 3}, slices.Repeat([]int{c.weight}, 13)...)...)
		bias := tensor.FromInts(tensor.Int32, tensor.Shape{16}, append([]int{0, 0, 0}, slices.Repeat([]int{c.bias}, 13)...)...)
		y := conv(m.feed(m.Random(tensor.Int8, tensor.Shape{1, 1, 8})), layers.NewLiteral(w), layers.NewLiteral(bias), 0, 0)
		ones := layers.NewLiteral(tensor.FromInts(tensor.Int8, tensor.Shape{1, 16, 3}, slices.Repeat([]int{1}, 48)...))
		y = conv(y, ones, m.Broadcast(layers.Scalar(tensor.Int32, -9), 1), zero, c.pad)
		_, cut := withAndWithoutDeadChannels(t, m.Finish(y))
		if got := cut.Outputs[0].Producer.Inputs[0].Shape[1]; got != c.want {
			t.Errorf("%s: %d channels stay, want %d", name, got, c.want)
		}
	}
}
