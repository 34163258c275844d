package tests

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/quantize/sensor"
	"github.com/smelt/smelt/runner/evaluate"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func floatInput(name string, shape ...int) onnx.ValueInfo {
	t := &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range shape {
		t.Dims = append(t.Dims, onnx.Dim{Value: extent})
	}
	return onnx.ValueInfo{Name: name, Type: t}
}

// The output is the sum so far, and the label says whether that is above 2.5.
func TestEvaluateKeepsAStateWithinEachFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{"a.csv": "x,label\n1,0\n1,0\n1,1\n9,1\n", "b.csv": "x,label\n2,0\n2,1\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	content := must(onnx.EncodeModel(&onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: &onnx.Graph{
		Inputs: []onnx.ValueInfo{floatInput("sum", 1), floatInput("x", 1)}, Outputs: []onnx.ValueInfo{{Name: "next"}, {Name: "y"}},
		Nodes: []*onnx.Node{
			{OpType: "Add", Inputs: []string{"sum", "x"}, Outputs: []string{"next"}},
			{OpType: "Relu", Inputs: []string{"next"}, Outputs: []string{"y"}},
		},
	}}))(t)
	options := deployer.Options{Target: must(builtin.Lookup("generic"))(t), States: map[string]string{"sum": "next"}}
	subject := must(evaluate.Prepare(must(deployer.Decode(content, ""))(t), options, dir, dataset.Options{}))(t)
	evaluation := must(evaluate.New(subject, evaluate.Options{
		Decisions: evaluate.Decisions{Threshold: new(2.5)}, Progress: func(string) {},
	}))(t)
	if r := must(evaluation.Run(t.Context()))(t); r.Labelled.Right != 6 || r.Outputs[0].High != 12 {
		t.Errorf("%d of 6 are right, and the greatest sum is %v, not 12", r.Labelled.Right, r.Outputs[0].High)
	}
}

// A padded convolution shows whether the border still stands for the mean.
func TestSensorInputGivesTheQuantisedModelsOutputs(t *testing.T) {
	t.Parallel()
	imageNet := dataset.Scaling{Scale: 1.0 / 255, Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225}}
	for name, c := range map[string]struct {
		kind      sensor.Kind
		scaling   dataset.Scaling
		integerIO bool
	}{
		"per channel":         {sensor.Image, imageNet, false},
		"per channel, int8":   {sensor.Image, imageNet, true},
		"alike for all, int8": {sensor.Image, dataset.Scaling{Mean: []float64{127.5}, Std: []float64{127.5}}, true},
		"audio":               {sensor.Audio, dataset.Scaling{Scale: dataset.AudioScale}, false},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			raw, x, weights := tensor.New(tensor.Uint8, tensor.Shape{1, 4, 5, 3}), tensor.New(tensor.Float32, tensor.Shape{1, 3, 4, 5}),
				tensor.New(tensor.Float32, tensor.Shape{2, 3, 3, 3})
			if c.kind == sensor.Audio {
				raw = tensor.New(tensor.Int16, x.Shape)
			}
			for i, at := range x.Shape.Indices() {
				place, v := i, 0.0
				if c.kind == sensor.Image {
					place = raw.Shape.Position([]int{0, at[2], at[3], at[1]})
				}
				raw.SetInt(place, random.Int64())
				switch s := c.scaling; len(s.Mean) {
				case 0:
					v = raw.Float(place) / 32768
				case 1:
					v = raw.Float(place)/127.5 - 1
				default:
					v = (raw.Float(place)/255 - s.Mean[at[1]]) / s.Std[at[1]]
				}
				x.SetFloat(i, v)
				weights.SetFloat(i%weights.Size(), random.NormFloat64())
			}
			model := &onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: &onnx.Graph{
				Inputs: []onnx.ValueInfo{floatInput("x", x.Shape...)}, Outputs: []onnx.ValueInfo{floatInput("y", 1, 2, 4, 5)},
				Initializers: []onnx.Initializer{{Name: "w", Tensor: weights}},
				Nodes: []*onnx.Node{{
					OpType: "Conv", Inputs: []string{"x", "w"}, Outputs: []string{"y"},
					Attributes: []*onnx.Attribute{{Name: "pads", Kind: onnx.AttrInts, Ints: []int64{1, 1, 1, 1}}},
				}},
			}}
			run := func(m *onnx.Model, input *tensor.Tensor) []float64 {
				m = must(onnx.DecodeModel(must(onnx.EncodeModel(m))(t), ""))(t)
				return must(must(parser.Parse(m, parser.Options{}))(t).Graph.Evaluate(input))(t)[0].Floats()
			}
			want, plan := run(model, x), must(sensor.Plan(model, "x", c.kind, c.scaling))(t)
			options := quantize.Options{Activations: tensor.Int8, Ranges: quantize.MinMax}
			if c.integerIO {
				options.IntegerPorts = []string{"x"}
			}
			sample := quantize.Sample{Inputs: []ports.Data{{Name: "x", Tensors: []*tensor.Tensor{x}}}}
			result := must(quantize.Quantize(t.Context(), model, []quantize.Sample{sample}, options))(t)
			plan.Apply(result.Model)
			var noise quantize.Noise
			noise.Compare(want, run(result.Model, raw))
			if reported := result.Outputs[0].SNR(); reported < 30 || math.Abs(noise.SNR()-reported) > 0.5 {
				t.Errorf("raw values give %.1f dB, but %.1f are reported", noise.SNR(), reported)
			}
		})
	}
}
