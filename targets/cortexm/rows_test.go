package cortexm_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// image returns a shape with few or many channels, and now and then with strides too long for offsets of 16 bits.
func image(g *kerneltest.Gen) tensor.Shape {
	if g.OneIn(12) {
		return tensor.Shape{1, g.Between(2, 20), 3, 3200}
	}
	return append(tensor.Shape{1, g.Channels()}, g.Shape(g.Between(0, 2), 7)...)
}

func anyByte(g *kerneltest.Gen) tensor.Type { return kerneltest.Pick(g, tensor.Int8, tensor.Uint8) }

func anyQuantized(g *kerneltest.Gen) tensor.Type {
	return kerneltest.Pick(g, tensor.Int8, tensor.Uint8, tensor.Int16)
}

func TestMul(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		shape := image(g)
		operands := []*layers.Value{g.Operand(tensor.Int8, shape...), g.Operand(tensor.Int8, g.Stretchable(shape)...)}
		if g.OneIn(3) {
			slices.Reverse(operands)
		}
		zeros := [2]int{g.Between(-128, 127), kerneltest.Pick(g, -128, 0, 127)}
		return g.Layer(layers.QMul{Zeros: zeros, Requant: g.Requant(1, 0.01)}, operands...)
	}, "mul")
}

func TestMove(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		if g.OneIn(2) {
			return g.Layer(layers.Lookup{}, g.Operand(anyByte(g), image(g)...), g.Constant(anyByte(g), 256))
		}
		shape := image(g)
		x := g.Operand(kerneltest.Pick(g, tensor.Int8, tensor.Int16, tensor.Float16, tensor.Float32), shape...)
		if g.OneIn(6) {
			x = g.Slice(x, 1, shape[1]-1, shape[1], -1)
		}
		return []*layers.Value{g.Copy(x)}
	}, "lookup", "copy")
}

func TestConcat(t *testing.T) {
	concat := func(g *kerneltest.Gen) []*layers.Value {
		shape, element := g.Shape(g.Between(1, 4), 9), kerneltest.Pick(g, tensor.Int8, tensor.Float16, tensor.Float32)
		op := layers.Concat{Axis: g.IntN(len(shape))}
		return g.Layer(op, g.Operand(element, shape...), g.Operand(element, shape.With(op.Axis, g.Between(1, 20))...))
	}
	for _, target := range []string{"cortex-m4", "cortex-m55"} {
		kerneltest.Suite{Target: target, Generate: concat, Cases: 20, Kernels: []string{"dsp/concat"}}.Run(t)
	}
}

func TestMatMul(t *testing.T) {
	check(t, 30, func(g *kerneltest.Gen) []*layers.Value {
		batch, rows, depth := g.Shape(g.Between(0, 2), 2), g.Between(4, 9),
			kerneltest.Pick(g, g.Channels(), g.Between(200, 400))
		a := g.Operand(tensor.Int8, slices.Concat(batch, []int{rows, depth})...)
		b := g.Operand(tensor.Int8, append(g.Stretchable(batch), depth, g.Between(1, 45))...)
		zero := func() *layers.Value {
			return layers.Scalar(tensor.Int8, float64(kerneltest.Pick(g, 0, -128, g.Between(-20, 20))))
		}
		return g.Layer(layers.QMatMul{Requant: new(g.Requant(1, 0.004/math.Sqrt(float64(depth))))}, a, b, zero(),
			zero())
	}, "matmul")
}

// Most elements lie within a few floats of halfway between two steps, where only a true quotient rounds rightly.
func TestQuantize(t *testing.T) {
	quantize := func(g *kerneltest.Gen) []*layers.Value {
		scale, element := float32(math.Exp(3*g.NormFloat64())), anyQuantized(g)
		data := tensor.New(tensor.Float32, image(g))
		for i := range data.Size() {
			tie := math.Float32bits((float32(g.Between(-300, 300)) + 0.5) * scale)
			data.SetFloat(i, float64(math.Float32frombits(tie+uint32(g.Between(-2, 2)))))
			if g.OneIn(20) {
				data.SetFloat(i, kerneltest.Pick(g, math.NaN(), math.Inf(1), math.Inf(-1), 3e38, -3e38, 1e-40, 5e6,
					-9e6, 0))
			}
		}
		f32 := func(op layers.ScalarOp, args ...int) layers.Program {
			return layers.Program{{Op: op, Type: tensor.Float32, Args: args}}
		}
		number := func(v float64) layers.Program { return layers.ConstProgram(tensor.FloatScalar(tensor.Float32, v)) }
		p := slices.Concat(f32(layers.Arg), number(float64(scale)), f32(layers.Div, 0, 1), f32(layers.Round, 2))
		if !g.OneIn(4) {
			p = slices.Concat(p, number(float64(g.Random(element, nil).Int(0))), f32(layers.Add, 3, 4))
		}
		p = append(p, layers.Step{Op: layers.Cast, Type: element, Args: []int{len(p) - 1}})
		in := []*layers.Value{g.Feed(data)}
		for at, step := range p { // as in dynamic quantisation, and now and then with a zero point that is no byte
			if step.Op == layers.Const && element.Bits() == 8 && g.OneIn(3) {
				v := step.Value.Float() + kerneltest.Pick(g, 0, 0, 0.25, 300)*float64(min(at-1, 1))
				p[at], in = layers.ArgProgram(len(in), step.Type)[0], append(in, g.Feed(tensor.FromFloats(step.Type, nil, v)))
			}
		}
		return g.Layer(layers.Elementwise{Program: p}, in...)
	}
	kerneltest.Suite{Target: "cortex-m4", Generate: quantize, Cases: 24, Kernels: []string{"fpu/quantize"}}.Run(t)
	kerneltest.Suite{Target: "cortex-m55", Generate: quantize, Cases: 24, Engine: "helium"}.Run(t)
}

func TestDequantize(t *testing.T) {
	dequantize := func(g *kerneltest.Gen) []*layers.Value {
		shape := image(g)
		x := g.Operand(anyQuantized(g), kerneltest.Pick(g, shape, shape, g.Stretchable(shape))...)
		scale := g.Operand(tensor.Float32, shape...)
		p := slices.Concat(layers.ArgProgram(0, x.Type), layers.ArgProgram(1, scale.Type), layers.Program{
			{Op: layers.Cast, Type: scale.Type, Args: []int{0}}, {Op: layers.Mul, Type: scale.Type, Args: []int{2, 1}},
		})
		return g.Layer(layers.Elementwise{Program: p}, x, scale)
	}
	alone := func(g *kerneltest.Gen) []*layers.Value {
		x := g.Operand(anyQuantized(g), image(g)...)
		p := slices.Concat(layers.ArgProgram(0, x.Type), layers.ConstProgram(tensor.FloatScalar(tensor.Float32, 0.3)),
			layers.Program{
				{Op: layers.Cast, Type: tensor.Float32, Args: []int{0}},
				{Op: layers.Mul, Type: tensor.Float32, Args: []int{2, 1}},
			})
		return g.Layer(layers.Elementwise{Program: p}, x)
	}
	kerneltest.Suite{Target: "cortex-m4", Generate: alone, Cases: 8, Kernels: []string{"fpu/dequantize"}}.Run(t)
	kerneltest.Suite{Target: "cortex-m55", Generate: dequantize, Cases: 16, Engine: "helium"}.Run(t)
}

func TestNormalization(t *testing.T) {
	normalize := func(g *kerneltest.Gen) []*layers.Value {
		shape := append(g.Shape(g.Between(0, 2), 4), g.Channels()+2)
		x, scale := g.Operand(tensor.Float32, shape...), g.Operand(tensor.Float32, g.Stretchable(shape)...)
		if g.OneIn(3) {
			return []*layers.Value{g.RMSNorm(x, scale, 1e-5, len(shape)-1)}
		}
		bias := g.Operand(tensor.Float32, g.Stretchable(shape)...)
		return []*layers.Value{g.LayerNorm(x, scale, bias, 1e-5, len(shape)-1)}
	}
	kerneltest.Suite{Target: "cortex-m55", Generate: normalize, Cases: 16, Engine: "helium"}.Run(t)
	kerneltest.Suite{Target: "cortex-m4", Generate: normalize, Cases: 8, Engine: "fpu"}.Run(t)
}

// deploy compiles a graph that has one input and one output.
func deploy(t *testing.T, targetName string, b *layers.Builder, y *layers.Value) *deployer.Deployment {
	t.Helper()
	target, err := builtin.Lookup(targetName)
	if err != nil {
		t.Fatal(err)
	}
	port := func(v *layers.Value) []ports.Port {
		return []ports.Port{{Slots: []ports.Slot{{Type: v.Type, Shape: v.Shape}}}}
	}
	g := b.Finish(y)
	d, err := deployer.Deploy(&parser.Model{Graph: g, Inputs: port(g.Inputs[0]), Outputs: port(y)},
		deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// ones convolves x, keeping its channels, with a window of one tap on each axis.
func ones(b *layers.Builder, x *layers.Value) *layers.Value {
	taps := slices.Repeat([]int{1}, x.Rank()-2)
	weights := b.Broadcast(layers.Like(x, 1), append([]int{x.Shape[1], x.Shape[1]}, taps...)...)
	return b.One(layers.Conv{Filter: layers.Filter{Window: layers.NewWindow(taps...), Groups: 1}}, x, weights,
		b.Broadcast(layers.Like(x, 1), x.Shape[1]))
}

func TestChannelShuffleIsOneCopy(t *testing.T) {
	b := &layers.Builder{}
	x := ones(b, b.Transpose(b.Input("x", tensor.Float32, tensor.Shape{1, 5, 5, 6}), 0, 3, 1, 2))
	x = b.Reshape(b.Transpose(b.Reshape(x, 1, 2, 3, 5, 5), 0, 2, 1, 3, 4), x.Shape...)
	var kernels []string
	for _, step := range deploy(t, "cortex-m4", b, b.Transpose(ones(b, x), 0, 2, 3, 1)).Steps {
		kernels = append(kernels, step.Kernel)
	}
	if want := []string{"float_conv", "copy", "float_conv"}; !slices.Equal(kernels, want) {
		t.Errorf("the kernels are %v, want %v", kernels, want)
	}
}

func TestNoticeOfSlowLayer(t *testing.T) {
	for target, want := range map[string]string{
		"cortex-m4": "(fpu/float_conv: it has more than two spatial axes)",
		"rv32":      "(no tuned kernel computes Conv)",
		"generic":   "",
	} {
		b := &layers.Builder{}
		got := strings.Join(deploy(t, target, b,
			ones(b, b.Input("x", tensor.Float32, tensor.Shape{1, 16, 5, 5, 5}))).Notices, "\n")
		if !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s has the notices %q, want %q", target, got, want)
		}
	}
}

func TestNoticeOfSlowLayerWithoutMACs(t *testing.T) {
	for length, want := range map[int]string{512: "", 490: "(fpu/fft: its length is very short or long, or has other factors than 2, 3 and 5)"} {
		b := &layers.Builder{}
		x := b.Input("x", tensor.Float32, tensor.Shape{20, length, 1})
		y := b.One(layers.Fourier{Bins: length/2 + 1}, x, b.Broadcast(layers.Like(x, 1), length))
		if got := strings.Join(deploy(t, "cortex-m4", b, y).Notices, "\n"); !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("a length of %d has the notices %q, want %q", length, got, want)
		}
	}
}

// A forest has few inputs and outputs for its work, which must not make the layer after it seem heavy.
func TestNoticeCountsTheTreesOfAForest(t *testing.T) {
	const rows, classes, trees = 500, 20, 2000
	forest := layers.Forest{
		Leaves: tensor.New(tensor.Float32, tensor.Shape{2, 1}), Targets: classes, Op: layers.Add,
		Decisions: []layers.Decision{{Low: ^0, High: ^1}}, Trees: make([]layers.Tree, trees),
	}
	b := &layers.Builder{}
	scores := b.One(forest, b.Input("x", tensor.Float32, tensor.Shape{rows, 1}))
	got := strings.Join(deploy(t, "cortex-m4", b, b.One(layers.ArgReduce{Op: layers.Max, Axis: 1}, scores)).Notices, "\n")
	if !strings.Contains(got, "Forest") || strings.Contains(got, "ArgReduce") {
		t.Errorf("the notices are %q, want one of the forest alone", got)
	}
}
