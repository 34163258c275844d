package quantize

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

const (
	image = "1,4,6,6"
	conv  = "c = Conv x w:8,4,3,3 w:8 pads=1,1,1,1; "
	head  = "; y = Conv h w:5,8,1,1"
)

// integerModels must run wholly on integers. Each has the number of tensors that should be rounded.
var integerModels = []struct {
	name, shape, text string
	opset, roundings  int
}{
	{"batch norm", image, conv + "b = BatchNormalization c w:8 w:8 w:8 p:8; h = Relu b" + head, 11, 3},
	{"scale and shift", image, conv + "m = Mul p:8,1,1 c; s = Sub m w:1,8,1,1; h = Clip s min=0.0 max=6.0" + head, 10, 3},
	{"spelled hard-swish", image, conv + "a = Add c f:3; r = Clip a f:0 f:6; m = Mul c r; h = Div m f:6" + head, 13, 4},
	{"any formula", image, conv + "h = Shrink c lambd=0.01" + head, 13, 4},
	{"silu", image, conv + "s = Sigmoid c; h = Mul c s" + head, 13, 4},
	{"squeeze and excite", image, conv + "p = GlobalAveragePool c; e = Conv p w:8,8,1,1; g = HardSigmoid e; " +
		"h = Mul c g" + head, 13, 7},
	{"residual", image, conv + "d = Conv c w:8,1,3,3 group=8 pads=1,1,1,1; a = Add c d; h = Relu a" + head, 13, 5},
	{"concat", image, "a = Conv x w:4,4,1,1; r = Relu a; j = Concat r x axis=1; " +
		"h = MaxPool j kernel_shape=2,2 strides=2,2" + head, 13, 5},
	{"split", image, conv + "a b = Split c axis=1; h = Concat b a axis=1" + head, 11, 6},
	{"pad", image, conv + "h = Pad c i:0,0,1,1,0,0,1,1" + head, 13, 4},
	{"transposed", image, "t = ConvTranspose x w:4,4,2,2 w:8 group=2 strides=2,2; " +
		"h = BatchNormalization t p:8 w:8 w:8 p:8" + head, 13, 3},
	{"classifier", image, conv + "m = ReduceMean c axes=2,3 keepdims=0; " +
		"g = Gemm m w:5,8 w:5 transB=1 alpha=0.5 beta=2.0; y = Softmax g", 11, 7},
	{"transposed rows", "12,3", "y = Gemm x w:12,7 w:1,7 transA=1", 13, 2},
	{"sequences", "1,-1,16", "m = MatMul x w:16,16; a = Add w:16 m; g = Gelu a; y = MatMul g w:16,4", 20, 4},
	{"sequences in a late opset", "1,5,16", "m = MatMul x w:16,16; a = Add m w:16; y = MatMul a w:16,4", 21, 3},
	{"attention", "1,5,16", "p = Add x w:5,16; q = MatMul p w:16,16; s = Mul q f:0.25; k = Transpose x perm=0,2,1; " +
		"l = MatMul s k; d = Div l f:4; a = Softmax d; y = MatMul a x", 13, 8},
}

func TestModelsBecomeIntegers(t *testing.T) {
	for _, c := range integerModels {
		t.Run(c.name, func(t *testing.T) {
			m := modelOf(c.opset, c.shape, c.text)
			r := quantized(t, m, defaults(tensor.Int8))
			if got := count(r.Model, "QuantizeLinear"); got != c.roundings {
				t.Errorf("%d tensors are rounded, want %d", got, c.roundings)
			}
			if left := floatLayers(compiled(t, r.Model, samplesOf(m, 1, 1)[0])); left != nil || r.FloatNodes != nil {
				t.Errorf("in float: %q, of which %q are reported", left, r.FloatNodes)
			}
			if snr, reported := heldOutSNR(t, m, r.Model), r.Outputs[0].SNR(); snr < 24 || math.Abs(snr-reported) > 8 {
				t.Errorf("%.1f dB, and %.1f dB are reported", snr, reported)
			}
		})
	}
}

func TestWhatStaysInFloat(t *testing.T) {
	const dense = "d = MatMul x w:16,16; "
	for _, c := range []struct {
		name, text string
		keep, want []string
	}{
		{"spelled normalisation", dense + "m = ReduceMean d axes=-1,; c = Sub d m; p = Pow c f:2; " +
			"v = ReduceMean p axes=-1,; r = Sqrt v; n = Div c r; y = MatMul n w:16,4", nil, strings.Fields("m c p v r n")},
		{"steep function", dense + "e = Exp d; y = MatMul e w:16,4", nil, []string{"e"}},
		{"composed reduction", dense + "l = LogSoftmax d; y = MatMul l w:16,4", nil, []string{"l"}},
		{"mask", dense + "a = Add d x; s = Softmax a; y = MatMul s w:16,4", nil, []string{"a", "s"}},
		{"decoding", dense + "s = Sigmoid d; b = Mul d p:16; y = Concat s b axis=-1", nil, []string{"s", "b"}},
		{"by name", dense + "r = Relu d; e = MatMul r w:16,16; y = MatMul e w:16,4", []string{"d,y"}, strings.Fields("d r y")},
		{"by operator", dense + "y = Softmax d", []string{"Softmax"}, []string{"y"}},
		{"by prefix", dense + "head1 = Tanh d; y = MatMul head1 w:16,4", []string{"head*"}, []string{"head1"}},
	} {
		m, o := modelOf(13, "1,5,16", c.text), defaults(tensor.Int8)
		o.KeepFloat = c.keep
		r := quantized(t, m, o)
		if snr := heldOutSNR(t, m, r.Model); !slices.Equal(r.FloatNodes, c.want) || snr < 24 {
			t.Errorf("%s: %q stay in float, want %q; %.1f dB", c.name, r.FloatNodes, c.want, snr)
		}
	}
}

// ONNX Runtime refuses these patterns of int8 from opset 21 on, after its own rewrites.
func TestNoMoveOrBiasIsLeftForOtherRuntimesToRewrite(t *testing.T) {
	m := modelOf(21, "1,5,16", "m = MatMul x w:16,16; r = Reshape m i:1,5,4,4; t = Transpose r perm=0,2,1,3; "+
		"y = LpNormalization t")
	r := quantized(t, m, defaults(tensor.Int8))
	for _, i := range r.Model.Graph.Initializers {
		if i.Tensor.Type == tensor.Int32 && len(i.Tensor.Shape) != 3 {
			t.Errorf("the bias is %v, and should have the product's rank", i.Tensor)
		}
	}
	if got, snr := count(r.Model, "QuantizeLinear"), heldOutSNR(t, m, r.Model); got != 4 || snr < 24 {
		t.Errorf("%d tensors have a grid, want the input, the product and both moves; %.1f dB", got, snr)
	}
}

// With session.x64quantprecision, ONNX Runtime refuses weights that share their zero points.
func TestWeightsHaveZeroPointsOfTheirOwn(t *testing.T) {
	r := quantized(t, modelOf(13, image, conv+"y = Conv c w:8,8,1,1"), defaults(tensor.Int8))
	zeros := map[string]bool{}
	for _, n := range r.Model.Graph.Nodes {
		if n.OpType == "DequantizeLinear" && len(n.Attributes) > 0 && len(n.Inputs) == 3 {
			zeros[n.Inputs[2]] = true
		}
	}
	if len(zeros) != 2 {
		t.Errorf("two filters have the zero points %v", zeros)
	}
}

func TestIntegerInputsAndOutputs(t *testing.T) {
	m, o := modelOf(13, image, "n = Sub x f:0.5; c = Conv n w:8,4,3,3; y = Sigmoid c"), defaults(tensor.Int8)
	o.IntegerIO = true
	r := quantized(t, m, o)
	parsed := must(parser.Parse(r.Model, parser.Options{}))
	for i, slot := range ports.Slots(slices.Concat(parsed.Inputs, parsed.Outputs)) {
		if p := r.Ports[i]; slot.Type != tensor.Int8 || slot.Scale != p.Scale || slot.ZeroPoint != p.ZeroPoint {
			t.Errorf("%+v is reported as %+v", slot, p)
		}
	}
	sample := samplesOf(m, 2, 1)
	x, in, out := sample[0].Inputs[0].Tensors[0], r.Ports[0], r.Ports[1]
	integers := tensor.New(tensor.Int8, x.Shape)
	for i, v := range x.Floats() {
		integers.SetFloat(i, math.Round(v/float64(in.Scale))+float64(in.ZeroPoint))
	}
	got := must(parsed.Graph.Evaluate(integers))[0].Floats()
	for i := range got {
		got[i] = (got[i] - float64(out.ZeroPoint)) * float64(out.Scale)
	}
	if snr := noiseOf(outputsOf(t, m, sample), got).SNR(); snr < 30 || in.Name != "x" || out.Name != "y" {
		t.Errorf("%.1f dB with %+v", snr, r.Ports)
	}
}

func TestBiasCorrectionRemovesTheMeanError(t *testing.T) {
	for _, text := range []string{"y = Conv x w:8,4,3,3 pads=1,1,1,1", "y = MatMul x w:6,8"} {
		m, o := modelOf(13, image, text), defaults(tensor.Int16)
		samples := samplesOf(m, 1, 32)
		want := outputsOf(t, m, samples)
		meanError := func() (sum float64) {
			for i, v := range outputsOf(t, quantized(t, m, o).Model, samples) {
				sum += v - want[i]
			}
			return math.Abs(sum) / float64(len(want))
		}
		corrected := meanError()
		if o.BiasCorrection = false; corrected > meanError()/10 {
			t.Errorf("%s: the mean error is %g, and %g uncorrected", text, corrected, meanError())
		}
	}
}

func TestRangesLeaveOutliersOut(t *testing.T) {
	x := normal(rand.New(rand.NewPCG(1, 1)), tensor.Shape{1_000_000}, 0, 1)
	x.SetFloat(0, 30)
	h := histogramOf(x, new(binCounts))
	if low, high := h.percentile(99); math.Abs(low+2.33) > 0.05 || math.Abs(high-2.33) > 0.05 || h.high != 30 {
		t.Errorf("99%% lie above %g and below %g", low, high)
	}
	errorOf := func(low, high float64) float64 {
		return noiseOf(x.Floats(), gridOf(tensor.Int8, low, high).round(x).Floats()).noise
	}
	least := errorOf(h.leastError(tensor.Int8, false))
	for _, high := range []float64{3, 4, 6, 10, 20, 30} {
		if other := errorOf(-4, high); other < 0.97*least {
			t.Errorf("up to %g, the error is %g, which is less than %g", high, other, least)
		}
	}
}

func TestRangeEndsWhereTheFunctionIsFlat(t *testing.T) {
	m := modelOf(14, image, conv+"h = HardSwish c"+head)
	for _, i := range quantized(t, m, Options{Activations: tensor.Int8, Ranges: MinMax}).Model.Graph.Initializers {
		// The convolution's results reach about 7 either way.
		if i.Name == "c_zero_point" && i.Tensor.Int(0) < -35 {
			return
		}
	}
	t.Error("the range before a hard-swish goes far below -3")
}

// Training leaves channels whose weights are next to nothing beside their bias.
func TestDeadChannelsStayIntegers(t *testing.T) {
	m := modelOf(13, image, conv+"h = Relu c"+head)
	for i := range 2 * 4 * 9 {
		m.Graph.Initializers[0].Tensor.SetFloat(i, float64(i/36)*1e-30)
	}
	for _, activations := range []tensor.Type{tensor.Int8, tensor.Int16} {
		r := quantized(t, m, defaults(activations))
		g := compiled(t, r.Model, samplesOf(m, 1, 1)[0])
		if snr := heldOutSNR(t, m, r.Model); strings.Count(g.String(), "Elementwise") != 2 || snr < 30 {
			t.Errorf("%.1f dB with\n%v", snr, g)
		}
	}
}

func TestLongSumsOfInt16StayIntegers(t *testing.T) {
	m := modelOf(13, "1,3000", "y = MatMul x w:3000,4")
	weights := m.Graph.Initializers[0].Tensor
	for i := 0; i < weights.Size(); i += 4 {
		weights.SetFloat(i, weights.Float(i)*1e-4)
	}
	r := quantized(t, m, defaults(tensor.Int16))
	g := compiled(t, r.Model, samplesOf(m, 1, 1)[0])
	if snr := heldOutSNR(t, m, r.Model); !strings.Contains(g.String(), "exact") || snr < 36 {
		t.Errorf("%.1f dB with\n%v", snr, g)
	}
}

func TestTheWorstLayerIsFound(t *testing.T) {
	m := modelOf(13, "4,16", "a = MatMul x w:16,16; b = MatMul a w:16,16; s = Slice b i:1 i:16 i:1; "+
		"c = MatMul s w:15,16; y = MatMul c w:16,16")
	m.Graph.Initializers[1].Tensor.SetFloat(0, 50) // a column that is sliced off, but coarsens the grid
	r := quantized(t, m, defaults(tensor.Int8))
	if worst := r.Layers[0]; worst.Node != "c" || worst.Own.SNR() > r.Layers[1].Own.SNR()-10 {
		t.Errorf("the worst are %+v and %+v", worst, r.Layers[1])
	}
}

func TestSharedWeightsAndEmbeddingsAreStoredOnceAsBytes(t *testing.T) {
	m := modelOf(13, "4,32", "i = ArgMax x axis=1 keepdims=0; e = Gather w:32,32 i; a = MatMul e w:32,32; y = MatMul a w1")
	r, sizes := quantized(t, m, defaults(tensor.Int8)), map[tensor.Type]int{}
	for _, i := range r.Model.Graph.Initializers {
		if i.Tensor.Size() > 32 {
			sizes[i.Tensor.Type] += i.Tensor.Size()
		}
	}
	if snr := heldOutSNR(t, m, r.Model); len(sizes) != 1 || sizes[tensor.Int8] != 2*32*32 || snr < 30 {
		t.Errorf("%.1f dB with %v", snr, sizes)
	}
}

func TestTheSameDataGivesTheSameBytes(t *testing.T) {
	m := modelOf(13, image, integerModels[4].text)
	encoded := func() []byte { return must(onnx.EncodeModel(quantized(t, m, defaults(tensor.Int8)).Model)) }
	if first := encoded(); !bytes.Equal(first, encoded()) {
		t.Error("two runs differ")
	}
}

func TestRefusals(t *testing.T) {
	for mention, m := range map[string]*onnx.Model{
		"nothing to quantise":  modelOf(13, image, "y = Relu x"),
		`tensor "l" holds NaN`: modelOf(13, image, "l = Log x; y = MatMul l w:6,2"),
		"already quantised":    modelOf(13, image, "y = QuantizeLinear x f:1"),
		"export the model":     modelOf(6, image, conv+"y = Relu c"),
	} {
		_, err := Quantize(t.Context(), m, samplesOf(m, 1, 4), defaults(tensor.Int8))
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
}
