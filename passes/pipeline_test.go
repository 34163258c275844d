package passes_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
)

var update = flag.Bool("update", false, "write the graphs that the passes give to testdata")

func (m *model) requantizeSigned(y *value) *value {
	scale, zero := number(0.05), layers.Scalar(tensor.Int8, -3)
	return m.One(layers.Dequantize{}, m.One(layers.Quantize{}, y, scale, zero), scale, zero)
}

func (m *model) signedWeights(shape ...int) *value {
	return m.One(layers.Dequantize{}, m.Constant(tensor.Int8, shape...), number(0.003), layers.Scalar(tensor.Int8, 0))
}

func (m *model) signedConv(x *value) *value {
	op := layers.Conv{Filter: layers.Filter{Window: layers.NewWindow(3, 3), Groups: 1}}
	return m.One(op, x, m.signedWeights(8, x.Shape[1], 3, 3), m.Broadcast(number(0), 8))
}

// The file has the graph after each pass that changes it.
func TestGraphAfterEachPass(t *testing.T) {
	const path = "testdata/passes.txt"
	m := newModel(t, 0)
	x := m.requantizeSigned(m.Mul(m.floats(1, 2, 4, 4), number(1)))
	x = m.Pad(x, []int{0, 0, 1, 1}, []int{0, 0, 0, 0}, number(0))
	x = m.requantizeSigned(m.relu(m.signedConv(x)))
	y := m.Add(m.MatMul(m.Reshape(x, 1, 72), m.signedWeights(72, 4)), m.constant(4))
	y = m.Mul(m.Apply(layers.Tanh, y), m.Apply(layers.Tanh, y))

	var got strings.Builder
	var previous string
	show := func(pass, graph string) {
		if graph != previous {
			fmt.Fprintf(&got, "-- %s --\n%s", pass, graph)
		}
		previous = graph
	}
	if _, _, err := passes.Run(m.Finish(y), platform(t, "generic"), show); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must[[]byte](t)(os.ReadFile(path))), got.String()); diff != "" {
		t.Errorf("the graphs differ; if that is meant, run this test with -update:\n%s", diff)
	}
}

// The tuned kernels need the channels last.
func TestCopiesOnlyAtBoundaries(t *testing.T) {
	scale, zero := number(0.05), layers.Scalar(tensor.Int8, -3)
	for name, c := range map[string]struct {
		channelsLast, flattened bool
		want                    string
	}{
		"channels last":  {true, false, "QConv QConv"},
		"channels first": {false, false, "Copy QConv QConv Copy"},
		"flattened":      {true, true, "QConv QConv QConv"},
	} {
		m := newModel(t, 0)
		x := m.One(layers.Dequantize{}, m.feed(m.Random(tensor.Int8, tensor.Shape{1, 8, 8, 8})), scale, zero)
		if c.channelsLast {
			x = m.Transpose(x, 0, 3, 1, 2)
		}
		y := m.requantizeSigned(m.signedConv(m.requantizeSigned(m.signedConv(x))))
		if c.flattened {
			y = m.MatMul(m.Reshape(y, 1, 128), m.signedWeights(128, 4))
		} else if c.channelsLast {
			y = m.Transpose(y, 0, 2, 3, 1)
		}
		y = m.One(layers.Quantize{}, y, scale, zero)
		portable, _ := m.run("layout", 1, y)
		g, _, err := passes.Run(m.Finish(y), platform(t, "cortex-m4"), nil)
		if err != nil || kernels(g) != c.want || !m.evaluate(g)[0].Equal(m.evaluate(portable)[0]) {
			t.Errorf("%s: want %q and the generic target's bits, but got %v\n%v", name, c.want, err, g)
		}
	}
}

// BenchmarkLongGraphs shows whether the time for each layer stays level as graphs grow.
func BenchmarkLongGraphs(b *testing.B) {
	for name, link := range map[string]func(m *model, x *value) *value{
		"chain":     func(m *model, x *value) *value { return m.Apply(layers.Tanh, m.Add(x, m.constant(8))) },
		"diamonds":  func(m *model, x *value) *value { return m.Mul(x, m.Apply(layers.Sigmoid, x)) },
		"scalings":  func(m *model, x *value) *value { return m.Mul(x, m.constant(8)) },
		"dense":     func(m *model, x *value) *value { return m.batchNorm(m.MatMul(x, m.constant(8, 8))) },
		"quantized": func(m *model, x *value) *value { return m.requantizeSigned(m.MatMul(x, m.signedWeights(8, 8))) },
		"tables":    func(m *model, x *value) *value { return m.requantizeSigned(m.Apply(layers.Tanh, x)) },
		"views":     func(m *model, x *value) *value { return m.Slice(x, 1, 7, 8, -1) },
	} {
		for _, count := range []int{1000, 8000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				m := newModel(b, 0)
				x := m.MatMul(m.floats(2, 8), m.constant(8, 8))
				for range count {
					x = link(m, x)
				}
				g := m.Finish(x)
				for b.Loop() {
					if _, _, err := passes.Run(g, platform(b, "generic"), nil); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(g.Layers)), "µs/layer")
			})
		}
	}
}
