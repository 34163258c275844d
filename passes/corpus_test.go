package passes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
)

var tinyModels = []string{"ad_int8", "ic_int8", "kws_int8", "sww_int8", "vww_int8"}

// loadCase parses a model of one input, and reads that input from its first data set.
func loadCase(t *testing.T, elems ...string) (*layers.Graph, *tensor.Tensor) {
	dir := testenv.Corpus(t, elems...)
	file := must[*onnx.Model](t)(onnx.ReadModel(filepath.Join(dir, "model.onnx")))
	encoded := must[[]byte](t)(os.ReadFile(filepath.Join(dir, "test_data_set_0", "input_0.pb")))
	data := must[ports.Data](t)(onnx.DecodeData(encoded, ports.Container{}))
	return must[*parser.Model](t)(parser.Parse(file, parser.Options{Sample: []ports.Data{data}})).Graph, data.Tensors[0]
}

// cone rebuilds a value from the integers that it is made of, which become inputs with the known data.
func (m *model) cone(v *value, known map[*value]*tensor.Tensor) *value {
	if data := known[v]; data != nil {
		return m.feed(data)
	}
	return m.remake(v, known)
}

func (m *model) remake(v *value, known map[*value]*tensor.Tensor) *value {
	if v.IsLiteral() {
		return v
	}
	in := make([]*value, len(v.Producer.Inputs))
	for i, x := range v.Producer.Inputs {
		in[i] = m.cone(x, known)
	}
	return m.One(v.Producer.Op, in...)
}

func TestEachLayerOfTinyModelsIsWithinAStep(t *testing.T) {
	for _, name := range tinyModels {
		t.Run(name, func(t *testing.T) {
			g, input := loadCase(t, "mlperf-tiny", name)
			known, checked := map[*value]*tensor.Tensor{g.Inputs[0]: input}, 0
			for _, l := range g.Layers {
				y := l.Outputs[0]
				if _, ok := l.Op.(layers.Quantize); !ok || y.IsConstant() {
					continue
				}
				m := newModel(t, 0)
				alone := m.remake(y, known)
				known[y] = m.evaluate(m.Finish(alone))[0]
				if after, _ := m.run("lower-qdq", 1, alone); floatLayers(after) > 0 {
					t.Errorf("%s runs in float:\n%v", l.Label(), after)
				}
				checked++
			}
			if checked < 10 {
				t.Errorf("only %d layers were checked", checked)
			}
		})
	}
}

// compile checks that a model has no copy, no notice and the given number of float layers, on several targets.
func compile(t *testing.T, floats int, elems ...string) {
	for _, target := range []string{"generic", "cortex-m4", "cortex-m55"} {
		g, _ := loadCase(t, elems...)
		g, notices, err := passes.Run(g, platform(t, target), nil)
		if err != nil || len(notices) > 0 || floatLayers(g) != floats || strings.Contains(kernels(g), "Copy") {
			t.Errorf("on %s: %v, %q\n%v", target, err, notices, g)
		}
	}
}

func TestTinyModelsAreIntegerWithNoCopy(t *testing.T) {
	for _, name := range tinyModels {
		t.Run(name, func(t *testing.T) { compile(t, 0, "mlperf-tiny", name) })
	}
}

func TestExportedModelsAreIntegerBetweenTheirEnds(t *testing.T) {
	for _, name := range []string{"mobilenet_v2_qdq_int8", "mobilenet_v2_qop_uint8", "mobilenet_v3_qdq_int8"} {
		t.Run(name, func(t *testing.T) { compile(t, 2, "exported", name) })
	}
}
