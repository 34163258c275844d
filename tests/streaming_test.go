package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/tensor"
)

// cnn builds a random network of the layers that stream, in floats or as a quantiser would write it.
type cnn struct {
	*kerneltest.Gen
	quantized bool
}

func randomCNN(seed uint64, quantized bool) (*layers.Graph, *tensor.Tensor) {
	n := cnn{&kerneltest.Gen{Builder: &layers.Builder{}, Rand: rand.New(rand.NewPCG(seed, 0))}, quantized}
	input := n.Random(tensor.Float32, tensor.Shape{1, n.Between(12, 30), n.Between(1, 9), n.Between(1, 4)})
	values := []*layers.Value{n.rounded(n.Transpose(n.Input("", input.Type, input.Shape), 0, 3, 1, 2))}
	for range n.Between(3, 9) {
		values = append(values, n.rounded(n.next(values)))
	}
	outputs := []*layers.Value{n.conv(values[len(values)-1], 1, 2)}
	if n.OneIn(4) {
		outputs = append(outputs, kerneltest.Pick(n.Gen, values...))
	}
	for i, y := range outputs {
		outputs[i] = n.Transpose(n.rounded(y), 0, 2, 3, 1)
	}
	return n.Finish(outputs...), input
}

func (n cnn) rounded(x *layers.Value) *layers.Value {
	if !n.quantized {
		return x
	}
	scale, zero := layers.Scalar(tensor.Float32, 0.03), layers.Scalar(tensor.Int8, -3)
	return n.One(layers.Dequantize{}, n.One(layers.Quantize{}, x, scale, zero), scale, zero)
}

func (n cnn) next(values []*layers.Value) *layers.Value {
	x, other := values[len(values)-1], kerneltest.Pick(n.Gen, values...)
	switch choice := n.IntN(10); {
	case choice == 0:
		return n.conv(x, x.Shape[1], x.Shape[1])
	case choice == 1:
		averaging := layers.Averaging{Pooling: layers.Pooling{Window: n.window(x)}}
		pools := []layers.Op{layers.MaxPool{Pooling: averaging.Pooling}, layers.AveragePool{Averaging: averaging}}
		return n.One(kerneltest.Pick(n.Gen, pools...), x)
	case choice == 2 && x.Shape[2] < 20:
		rows := make([]int, x.Shape[2]*n.Between(3, 5)/2)
		for i := range rows {
			rows[i] = i * x.Shape[2] / len(rows)
		}
		return n.One(layers.ResizeNearest{Sources: [][]int{nil, nil, rows, nil}}, x)
	case choice == 3 && x.Shape[2] < 20:
		w := layers.NewWindow(n.Between(2, 4), 1)
		w.Strides[0] = 2
		return n.One(layers.ConvTranspose{Filter: layers.Filter{Window: w, Groups: 1}},
			x, n.weights(5, x.Shape[1], w), n.Constant(x.Type, 5))
	case choice == 4:
		return n.Slice(n.Slice(x, 2, x.Shape[2]/8, x.Shape[2]-x.Shape[2]/8, 1), 1, x.Shape[1]/2, (x.Shape[1]+1)/2, 1)
	case choice <= 6 && other != x && x.Shape[2:].Equal(other.Shape[2:]):
		if x.Shape.Equal(other.Shape) && n.OneIn(2) {
			return n.Add(x, other)
		}
		return n.Concat(1, other, x)
	case choice == 7:
		w := layers.NewWindow(3, 1)
		w.Before[0], w.After[0] = 1, 1
		branch := n.One(layers.Conv{Filter: layers.Filter{Window: w, Groups: 1}},
			x, n.weights(x.Shape[1], x.Shape[1], w), n.Constant(x.Type, x.Shape[1]))
		return n.Add(n.rounded(branch), x)
	}
	return n.conv(x, 1, n.Between(6, 24))
}

func (n cnn) window(x *layers.Value) layers.Window {
	w := layers.NewWindow(n.Between(1, 4), min(x.Shape[3], 3))
	w.Strides[0], w.Dilations[0] = kerneltest.Pick(n.Gen, 1, 1, 1, 2, 3), kerneltest.Pick(n.Gen, 1, 1, 2)
	for axis := range 2 {
		w.Before[axis] = (w.Span(axis) - 1) / 2
		w.After[axis] = w.Span(axis) - 1 - w.Before[axis]
	}
	if x.Shape[2] > 2*w.Span(0) && n.OneIn(4) || w.Dilations[0] > 1 && x.Shape[2] < w.Span(0) {
		w.Before[0], w.After[0], w.Kernel[0] = 0, 0, min(w.Kernel[0], (x.Shape[2]+1)/2)
	}
	return w
}

func (n cnn) weights(outputs, inputs int, w layers.Window) *layers.Value {
	scale := layers.Scalar(tensor.Float32, 0.012/math.Sqrt(float64(inputs*w.Kernel.Size())))
	return n.One(layers.Dequantize{}, n.Constant(tensor.Int8, outputs, inputs, w.Kernel[0], w.Kernel[1]),
		scale, layers.Scalar(tensor.Int8, 0))
}

func (n cnn) conv(x *layers.Value, groups, outputs int) *layers.Value {
	w := n.window(x)
	return n.One(layers.Conv{Filter: layers.Filter{Window: w, Groups: groups}},
		x, n.weights(outputs, x.Shape[1]/groups, w), n.Constant(x.Type, outputs))
}

var neededPattern = regexp.MustCompile(`it needs (\d+) bytes`)

// leastRAM reads the least size from the refusal of a size that is too small.
func leastRAM(t *testing.T, compile func(deployer.Options) (*deployer.Deployment, error), o deployer.Options) int {
	o.Memory = map[string]int{"ram": 1}
	_, err := compile(o)
	match := neededPattern.FindStringSubmatch(fmt.Sprint(err))
	if match == nil || !strings.Contains(err.Error(), "the peak holds") {
		t.Fatalf("one byte of RAM gives the error %v", err)
	}
	least, _ := strconv.Atoi(match[1])
	return least
}

func TestStreamingRandomNetworks(t *testing.T) {
	seeds := uint64(8)
	if testenv.Full() {
		seeds = 150
	}
	for _, target := range []string{"generic", "cortex-m4", "cortex-m55"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			o, shrunk := deployer.Options{Target: installed(t, target)}, uint64(0)
			for seed := range seeds {
				if checkStreaming(t, seed, o) {
					shrunk++
				}
			}
			if shrunk < seeds/2 {
				t.Errorf("only %d of %d networks took less RAM", shrunk, seeds)
			}
		})
	}
}

// ampleRAM asks for the fastest plan, in which nothing is streamed.
var ampleRAM = map[string]int{"ram": 4 << 20}

// checkStreaming runs a random network in a random amount of RAM, and reports whether that was less than it takes whole.
func checkStreaming(t *testing.T, seed uint64, o deployer.Options) bool {
	quantized := !o.Target.Native() || seed%2 == 0
	graph, input := randomCNN(seed, quantized)
	compile := func(o deployer.Options) (*deployer.Deployment, error) { return deployer.Deploy(modelOf(graph), o) }
	roomy := o
	roomy.Memory = ampleRAM
	whole, err := compile(roomy)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	least := leastRAM(t, compile, o)
	capacity := least + (whole.RAMBytes()-least)*int(seed/2%3)/3
	o.Memory = map[string]int{"ram": capacity}
	d, err := compile(o)
	if err != nil || d.RAMBytes() > capacity {
		t.Fatalf("seed %d: %d bytes, of which %d should do, give %v", seed, capacity, least, err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true, Sanitize: o.Target.Native()})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	defer image.Close()
	result, err := image.Run(t.Context(), []*tensor.Tensor{input}, runner.RunOptions{})
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	lowered, _, _ := passes.Run(graph, o.Target, nil)
	want, err := lowered.Evaluate(input)
	if err != nil {
		t.Fatal(err)
	}
	tolerance := cases.Tolerance{Relative: new(1e-4), Absolute: new(1e-4)} // far below one step of a quantised output
	for i, got := range result.Outputs {
		if err := tolerance.Compare(got, want[i]); err != nil {
			t.Errorf("seed %d, output %d: %v\n%v", seed, i, err, lowered)
		}
	}
	return d.ArenaBytes < whole.ArenaBytes
}

// runWithin runs a corpus case on the Cortex-M4, and returns its outputs and the costs of its last data set.
func runWithin(t *testing.T, dir string, o deployer.Options) (outputs []*tensor.Tensor, ram int, instructions int64) {
	found, _, err := cases.Find(dir)
	if err != nil {
		t.Fatal(err)
	}
	if o.Target == nil {
		o.Target = installed(t, "cortex-m4")
	}
	observe := func(d *deployer.Deployment, _ *runner.Image, result *runner.Result) error {
		outputs = append(outputs, result.Outputs...)
		ram, instructions = d.ArenaBytes+result.StackBytes, result.Instructions
		return nil
	}
	outcome := found[0].Run(t.Context(), cases.Options{Compile: o, Observe: observe})
	if outcome.Status != cases.Passed {
		t.Fatal(outcome.Err)
	}
	return outputs, ram, instructions
}

func TestOptimizeRAMKeepsBitsAndSpeed(t *testing.T) {
	for _, name := range []string{"ic_int8", "kws_int8", "sww_int8", "vww_int8"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Corpus(t, "mlperf-tiny", name)
			// The same kernels, run whole: --optimize ram takes no lavish ones.
			want, whole, fast := runWithin(t, dir, deployer.Options{Target: installed(t, "cortex-m4").Frugal(), Memory: ampleRAM})
			got, small, slow := runWithin(t, dir, deployer.Options{Optimize: "ram"})
			if !slices.EqualFunc(got, want, (*tensor.Tensor).Equal) {
				t.Error("the bits differ")
			}
			if small > whole*7/10 || slow > fast*115/100 {
				t.Errorf("%d bytes and %d instructions become %d and %d", whole, fast, small, slow)
			}
		})
	}
}

func TestDefaultTakesRAMThatIsNearlyFree(t *testing.T) {
	dir := testenv.Corpus(t, "mlperf-tiny", "ic_int8")
	_, whole, fast := runWithin(t, dir, deployer.Options{Memory: ampleRAM})
	if _, ram, instructions := runWithin(t, dir, deployer.Options{}); ram >= whole || instructions > fast*103/100 {
		t.Errorf("%d bytes and %d instructions become %d and %d", whole, fast, ram, instructions)
	}
	// A budget that needs streaming keeps the fastest kernels too.
	budget := deployer.Options{Memory: map[string]int{"ram": whole * 3 / 4}}
	if _, _, instructions := runWithin(t, dir, budget); instructions > fast*103/100 {
		t.Errorf("in three quarters of the RAM, %d instructions become %d", fast, instructions)
	}
}

func TestLavishKernelsGiveWayToMemory(t *testing.T) {
	model, err := deployer.Load(testenv.Corpus(t, "mlperf-tiny", "ic_int8", "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		options deployer.Options
		kernel  string
	}{
		{deployer.Options{Memory: map[string]int{"flash": 512 << 10}}, "dsp/winograd"},
		{deployer.Options{Memory: map[string]int{"flash": 160 << 10}}, "dsp/lean_winograd"},
		{deployer.Options{Memory: map[string]int{"ram": 24 << 10}}, "dsp/conv"},
	} {
		c.options.Target = installed(t, "cortex-m4")
		d, err := model.Compile(c.options)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.Steps[1].Engine + "/" + d.Steps[1].Kernel; got != c.kernel {
			t.Errorf("with %v the second layer runs on %s, want %s", c.options.Memory, got, c.kernel)
		}
	}
}

func TestOptimizeFlashTakesLessFlash(t *testing.T) {
	model, err := deployer.Load(testenv.Corpus(t, "mlperf-tiny", "kws_int8", "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	flash := func(optimize string) int {
		d, err := model.Compile(deployer.Options{Target: installed(t, "cortex-m4"), Optimize: optimize})
		if err != nil {
			t.Fatal(err)
		}
		return d.Bounds.Flash
	}
	if small, usual := flash("flash"), flash("speed"); small >= usual {
		t.Errorf("%d bytes become %d", usual, small)
	}
}

func TestExportedModelsFitSmallRAM(t *testing.T) {
	for name, capacity := range map[string]int{
		"mobilenet_v2_f32": 200 << 10, "mobilenet_v2_qdq_int8": 128 << 10, "unet_f32": 320 << 10,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := deployer.Options{Memory: map[string]int{"ram": capacity}}
			_, ram, _ := runWithin(t, testenv.Corpus(t, "exported", name), o)
			if ram > capacity {
				t.Errorf("it takes %d bytes with its stack", ram)
			}
		})
	}
}

func TestFlashLimitChoosesCompactKernels(t *testing.T) {
	model, err := deployer.Load(testenv.Corpus(t, "mlperf-tiny", "kws_int8", "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	o := deployer.Options{Target: installed(t, "cortex-m4"), Memory: map[string]int{"flash": 30_000}}
	_, err = model.Compile(o)
	match := regexp.MustCompile(`--memory flash=(\d+)`).FindStringSubmatch(fmt.Sprint(err))
	if match == nil {
		t.Fatalf("too little flash gives the error %v", err)
	}
	o.Memory["flash"], _ = strconv.Atoi(match[1])
	d, err := model.Compile(o)
	if err != nil || !slices.ContainsFunc(d.Steps, func(s deployer.Step) bool { return s.Engine == "generic" }) {
		t.Fatalf("the least flash gives no compact kernel: %v", err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	if sizes, err := image.Sizes(t.Context()); err != nil || sizes.FlashBytes > o.Memory["flash"] {
		t.Errorf("the model takes %d bytes of the %d that it was given: %v", sizes.FlashBytes, o.Memory["flash"], err)
	}
}
