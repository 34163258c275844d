package tests

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/tensor"
)

// coding is how a port of a counter is quantised. Several scales lie along the last axis. With none it is float.
type coding struct {
	element       tensor.Type
	scales, zeros []float64
}

func perTensor(element tensor.Type, scale, zero float64) coding {
	return coding{element, []float64{scale}, []float64{zero}}
}

func (c coding) apply(b *layers.Builder, x *layers.Value, isOutput bool) *layers.Value {
	if c.scales == nil {
		return x
	}
	shape, along := tensor.Shape{}, layers.Granularity{}
	if len(c.scales) > 1 {
		shape, along = tensor.Shape{len(c.scales)}, layers.Granularity{Axis: 1}
	}
	var op layers.Op = layers.Dequantize{Granularity: along}
	if isOutput {
		op = layers.Quantize{Granularity: along}
	}
	return b.One(op, x, layers.NewLiteral(tensor.FromFloats(tensor.Float32, shape, c.scales...)),
		layers.NewLiteral(tensor.FromFloats(c.element, shape, c.zeros...)))
}

var counterShape = tensor.Shape{3, 2}

// deployCounters compiles a model whose states each grow by 1 in a run. Its first output has their old real values.
// move, if set, is applied to the integers on their way in and out.
func deployCounters(t *testing.T, target string, pairs [][2]coding, move func(*layers.Builder, *layers.Value) *layers.Value,
) (*deployer.Deployment, error) {
	var b layers.Builder
	var old, next []*layers.Value
	states := map[string]string{}
	if move == nil {
		move = func(_ *layers.Builder, x *layers.Value) *layers.Value { return x }
	}
	for i, pair := range pairs {
		value := pair[0].apply(&b, move(&b, b.Input("", pair[0].element, counterShape)), false)
		old, next = append(old, value), append(next, move(&b, pair[1].apply(&b, b.Add(value, layers.Like(value, 1)), true)))
		states[fmt.Sprint("input ", i)] = fmt.Sprint("output ", i+1)
	}
	graph := b.Finish(slices.Insert(next, 0, b.Concat(0, old...))...)
	return deployer.Deploy(modelOf(graph), deployer.Options{Target: installed(t, target), States: states})
}

// replay runs a model from a reset, and returns its first output of each step. Only its first input may be fed.
func replay(t *testing.T, d *deployer.Deployment, loop string, steps int, fed []byte) []float64 {
	y := d.Outputs[0].Slots[0]
	kept := tensor.New(y.Type, tensor.Shape{steps * y.Shape.Size()})
	sizes := func(first, count int) string { return fmt.Sprint(first, strings.Repeat(",0", count-1)) }
	defines := fmt.Sprintf("#define INPUT_SIZES %s\n#define OUTPUT_SIZES %s\n",
		sizes(len(fed)/steps, len(d.Inputs)), sizes(len(kept.Data)/steps, len(d.Outputs)))
	kept.Data = runStepper(t, d, loop, steps, append(fed, make([]byte, 16)...), len(kept.Data), defines)
	return kept.Floats()
}

func TestQuantizedStatesCountFromZero(t *testing.T) {
	const steps = 4
	float := coding{element: tensor.Float32}
	pairs := [][2]coding{
		{perTensor(tensor.Int8, 0.5, -128), perTensor(tensor.Int8, 0.5, -128)},
		{perTensor(tensor.Int8, 0.5, 3), perTensor(tensor.Int8, 0.125, -1)},
		{perTensor(tensor.Uint8, 0.25, 128), perTensor(tensor.Uint8, 0.25, 7)},
		{perTensor(tensor.Int16, 0.01, -300), perTensor(tensor.Int16, 0.001, 0)},
		{perTensor(tensor.Uint16, 0.125, 32768), perTensor(tensor.Int8, 0.25, 5)},
		{perTensor(tensor.Int4, 1, -3), perTensor(tensor.Uint4, 0.5, 1)},
		{perTensor(tensor.Float8E4M3FN, 0.5, 0), perTensor(tensor.Float8E4M3FN, 2, 0)},
		{float, perTensor(tensor.Int8, 0.25, 9)},
		{perTensor(tensor.Int8, 0.25, 9), float},
		{{tensor.Int8, []float64{0.5, 0.25}, []float64{-7, 11}}, {tensor.Int8, []float64{0.125, 1}, []float64{0, 1}}},
	}
	check := func(t *testing.T, target, loop string, steps int, pairs [][2]coding,
		move func(*layers.Builder, *layers.Value) *layers.Value,
	) {
		t.Parallel()
		d, err := deployCounters(t, target, pairs, move)
		if err != nil {
			t.Fatal(err)
		}
		for i, got := range replay(t, d, loop, steps, nil) {
			if state := i / counterShape.Size(); math.Abs(got-float64(state/len(pairs))) > 1e-5 {
				t.Fatalf("in run %d the state %v is %v", state/len(pairs), pairs[state%len(pairs)], got)
			}
		}
	}
	targets := []string{"generic", "cortex-m4", "cuda-sim"}
	if testenv.Full() {
		targets = append(targets, "host", "cortex-m0", "cortex-m55", "rv32", "aarch64", "minpool", "scratchpad-sim")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) { check(t, target, "replay.c", steps, pairs, nil) })
	}
	t.Run("on the device", func(t *testing.T) { check(t, "cuda-sim", "on_device.c", 1, pairs, nil) })
	t.Run("behind moves", func(t *testing.T) { check(t, "generic", "replay.c", steps, pairs[:5], rotate) })
}

func rotate(b *layers.Builder, x *layers.Value) *layers.Value {
	return b.Concat(0, b.Slice(x, 0, 1, 2, 1), b.Slice(x, 0, 0, 1, 1))
}

func TestStatesWhoseScalesCannotBeMatchedAreRefused(t *testing.T) {
	channels := func(scales ...float64) coding { return coding{tensor.Int8, scales, []float64{0, 0}} }
	if _, err := deployCounters(t, "generic", [][2]coding{{channels(1, 2), channels(1, 2)}}, rotate); err != nil {
		t.Error(err)
	}
	_, err := deployCounters(t, "generic", [][2]coding{{channels(1, 2), channels(2, 1)}}, rotate)
	if err == nil || !strings.Contains(err.Error(), "differing scales") {
		t.Errorf("got the error %v", err)
	}
}

func TestQuantizedCellsFollowTheirFloatModels(t *testing.T) {
	for _, name := range []string{"relu_cell", "tanh_cell"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			dir := testenv.Corpus(t, "reports", "state", name)
			model, err := onnx.ReadModel(filepath.Join(dir, "model.onnx"))
			check(err)
			samples, _, err := quantize.ReadSamples(filepath.Join(dir, "calibration.npz"), model, nil)
			check(err)
			result, err := quantize.Quantize(t.Context(), model, samples, quantize.Options{
				Activations: tensor.Int8, Ranges: quantize.LeastError, BiasCorrection: true, IntegerIO: true,
			})
			check(err)
			runs, err := npy.ReadArchive(filepath.Join(dir, "runs.npz"))
			check(err)
			for _, target := range []string{"host", "cortex-m4"} {
				states := map[string]string{"h": "hn"}
				parsed, err := parser.Parse(result.Model, parser.Options{States: states})
				check(err)
				d, err := deployer.Deploy(parsed, deployer.Options{Target: installed(t, target), States: states})
				check(err)
				checkCell(t, d, ports.Tensors(runs))
			}
		})
	}
}

func checkCell(t *testing.T, d *deployer.Deployment, runs []*tensor.Tensor) {
	x, y, steps := d.Inputs[0].Slots[0], d.Outputs[0].Slots[0], runs[0].Shape[0]
	fed := tensor.New(x.Type, runs[0].Shape)
	for i, v := range runs[0].Floats() {
		fed.SetFloat(i, min(max(math.Round(v/float64(x.Scale))+float64(x.ZeroPoint), math.MinInt8), math.MaxInt8))
	}
	got := replay(t, d, "replay.c", steps, fed.Data)
	for _, count := range []int{1, steps} {
		var signal, noise float64
		for i, want := range runs[1].Floats()[:count*y.Shape.Size()] {
			wrong := (got[i]-float64(y.ZeroPoint))*float64(y.Scale) - want
			signal, noise = signal+want*want, noise+wrong*wrong
		}
		decibels := 10 * math.Log10(signal/noise)
		if t.Logf("%s: %.1f dB over %d runs", d.Target.Name, decibels, count); decibels < 20 {
			t.Fail()
		}
	}
}
