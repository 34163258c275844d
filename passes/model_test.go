package passes_test

import (
	"cmp"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

type value = layers.Value

// model builds a random graph, and keeps data for its inputs.
type model struct {
	*kerneltest.Gen
	t      testing.TB
	inputs []*tensor.Tensor
	// powersOfTwo makes all scales so, and with them ties common.
	powersOfTwo bool
	// activations, if set, are the types from which those of activations are drawn. By default they are bytes.
	activations []tensor.Type
}

func newModel(t testing.TB, seed int) *model {
	source := rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(t.Name()))), uint64(seed))
	return &model{Gen: &kerneltest.Gen{Builder: &layers.Builder{Nodes: []string{"node"}}, Rand: rand.New(source)}, t: t}
}

func must[T any](t testing.TB) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func platform(t testing.TB, name string) *targets.Platform {
	return must[*targets.Platform](t)(builtin.Lookup(name))
}

func (m *model) feed(data *tensor.Tensor) *value {
	m.inputs = append(m.inputs, data)
	return m.Input("", data.Type, data.Shape)
}

func (m *model) floats(shape ...int) *value   { return m.feed(m.Random(tensor.Float32, shape)) }
func (m *model) constant(shape ...int) *value { return m.Constant(tensor.Float32, shape...) }
func (m *model) byteType() tensor.Type        { return kerneltest.Pick(m.Gen, tensor.Int8, tensor.Uint8) }
func (m *model) relu(x *value) *value         { return m.Apply(layers.Max, x, layers.Like(x, 0)) }

func number(v float64) *value { return layers.Scalar(tensor.Float32, v) }

func (m *model) scale(about float64) float64 {
	if m.powersOfTwo {
		return math.Exp2(math.Ceil(math.Log2(about)))
	}
	return about * (0.7 + 0.6*m.Float64())
}

// activation is a dequantised input with values of a few units.
func (m *model) activation(shape ...int) *value {
	t := m.activationType()
	scale := m.scale(math.Ldexp(0.03, 8-t.Bits()))
	return m.One(layers.Dequantize{}, m.feed(m.Random(t, shape)), number(scale), m.Constant(t))
}

func (m *model) activationType() tensor.Type {
	if m.activations == nil {
		return m.byteType()
	}
	return kerneltest.Pick(m.Gen, m.activations...)
}

// weights are dequantised constants of any sort: signed or not, symmetric or not, with one scale or one a channel.
func (m *model) weights(channelAxis int, shape ...int) *value {
	t, channels := m.byteType(), tensor.Shape{shape[channelAxis]}
	if m.OneIn(3) {
		channels = nil
	}
	scales, zero := tensor.New(tensor.Float32, channels), layers.Scalar(t, float64(t.Min()+128))
	for c := range scales.Size() {
		scales.SetFloat(c, m.scale(0.002*float64(m.Between(1, 4))))
	}
	if m.OneIn(3) {
		zero = m.Constant(t, channels...)
	}
	op := layers.Dequantize{Granularity: layers.Granularity{Axis: channelAxis}}
	return m.One(op, m.Constant(t, shape...), layers.NewLiteral(scales), zero)
}

// bias is a whole number of the units in which products of x and w count.
func (m *model) bias(x, w *value, channels int) *value {
	steps := tensor.New(tensor.Float32, tensor.Shape{channels})
	for c := range channels {
		steps.SetInt(c, int64(m.Between(-9000, 9000)))
	}
	return m.Mul(layers.NewLiteral(steps), m.Mul(x.Producer.Inputs[1], w.Producer.Inputs[1]))
}

// quantize gives y a scale and a zero point that about cover its values.
func (m *model) quantize(y *value) *value {
	values := append(m.evaluate(m.Finish(y))[0].Floats(), 0, 0.1)
	low, t := slices.Min(values), m.activationType()
	scale := m.scale((slices.Max(values) - low) / (math.Exp2(float64(t.Bits())) - 1))
	return m.One(layers.Quantize{}, y, number(scale), layers.Scalar(t, float64(t.Min())-low/scale))
}

// requantize is a Quantize and its Dequantize.
func (m *model) requantize(y *value) *value {
	q := m.quantize(y)
	return m.One(layers.Dequantize{}, q, q.Producer.Inputs[1], q.Producer.Inputs[2])
}

func (m *model) conv(x *value, w layers.Window, groups, outputs int) *value {
	weights := m.weights(0, slices.Concat([]int{groups * outputs, x.Shape[1] / groups}, w.Kernel)...)
	return m.One(
		layers.Conv{Filter: layers.Filter{Window: w, Groups: groups}},
		x,
		weights,
		m.bias(x, weights, groups*outputs),
	)
}

func (m *model) floatConv(x *value, outputs int, kernel ...int) *value {
	w := m.constant(slices.Concat([]int{outputs, x.Shape[1]}, kernel)...)
	return m.One(
		layers.Conv{Filter: layers.Filter{Window: layers.NewWindow(kernel...), Groups: 1}},
		x,
		w,
		m.constant(outputs),
	)
}

func (m *model) evaluate(g *layers.Graph) []*tensor.Tensor {
	m.t.Helper()
	return must[[]*tensor.Tensor](m.t)(g.Evaluate(m.inputs[:len(g.Inputs)]...))
}

// run applies the passes through the named one, for the generic target, and checks that the outputs stay the same:
// integers to within the given steps, and floats to within their rounding.
func (m *model) run(last string, steps float64, outputs ...*value) (*layers.Graph, []string) {
	m.t.Helper()
	before := m.Finish(outputs...)
	want := m.evaluate(before)
	after, notices, err := passes.RunThrough(last, before, platform(m.t, "generic"))
	if err != nil {
		m.t.Fatalf("%v\n%v", err, before)
	}
	for i, got := range m.evaluate(after) {
		allowed := steps
		if got.Type.IsFloat() {
			allowed = magnitude(want[i]) * map[int]float64{16: 4e-3, 32: 2e-5}[got.Type.Bits()]
		}
		if d := distance(got, want[i]); d > allowed {
			m.t.Fatalf("output %d is off by %g, where %g is allowed\n%v\n%v", i, d, allowed, before, after)
		}
	}
	return after, notices
}

func magnitude(x *tensor.Tensor) float64 {
	greatest := 0.0
	for _, v := range x.Floats() {
		if !math.IsNaN(v - v) {
			greatest = max(greatest, math.Abs(v))
		}
	}
	return greatest
}

// distance is the greatest difference of two elements. NaN is near only to NaN.
func distance(got, want *tensor.Tensor) float64 {
	worst := 0.0
	for i, w := range want.Floats() {
		if g := got.Float(i); math.IsNaN(g) != math.IsNaN(w) {
			return math.Inf(1)
		} else if cmp.Compare(g, w) != 0 {
			worst = max(worst, math.Abs(g-w))
		}
	}
	return worst
}

// kernels lists the kinds of the layers that run. A copy is called so, and a Recenter is left out.
func kernels(g *layers.Graph) string {
	var kinds []string
	for _, l := range g.Layers {
		_, isView := l.Op.(layers.View)
		if op, ok := l.Op.(layers.Elementwise); ok && len(op.Program) == 1 {
			kinds = append(kinds, "Copy")
		} else if !isView && !l.Outputs[0].IsConstant() && l.Op.Kind() != "Recenter" {
			kinds = append(kinds, l.Op.Kind())
		}
	}
	return strings.Join(kinds, " ")
}

// floatLayers counts the layers that read or write floats at run time.
func floatLayers(g *layers.Graph) int {
	count := 0
	for _, l := range g.Layers {
		if slices.ContainsFunc(
			slices.Concat(l.Inputs, l.Outputs),
			func(v *value) bool { return v.Type.IsFloat() && !v.IsConstant() },
		) {
			count++
		}
	}
	return count
}
