package quantize

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/weights"
	"github.com/smelt/smelt/tensor"
)

func withFloor(decibels float64) Options {
	o := defaults(tensor.Int8)
	o.MinSNR = decibels
	return o
}

func raisedNodes(r *Result) (nodes []string) {
	for _, l := range r.Raised {
		nodes = append(nodes, l.Node+":"+l.Type.String())
	}
	return nodes
}

// A column that is sliced off coarsens the grid of b, and that alone.
func coarseModel() *onnx.Model {
	m := modelOf(13, "4,16", "a = MatMul x w:16,16; t = Tanh a; b = MatMul t w:16,16; s = Slice b i:1 i:16 i:1; "+
		"c = MatMul s w:15,16; u = Tanh c; y = MatMul u w:16,16")
	m.Graph.Initializers[1].Tensor.SetFloat(0, 200)
	return m
}

func TestOnlyWhatHurtsIsRaised(t *testing.T) {
	m := coarseModel()
	if snr := heldOutSNR(t, m, quantized(t, m, withFloor(0)).Model); snr > 12 {
		t.Fatalf("with no floor the model keeps %.1f dB, so it tests nothing", snr)
	}
	r := quantized(t, m, withFloor(20))
	if snr, want := heldOutSNR(t, m, r.Model), []string{"b:int16", "c:int16"}; snr < 20 || !slices.Equal(raisedNodes(r), want) {
		t.Errorf("%.1f dB with %q raised, want %q", snr, raisedNodes(r), want)
	}
	if left := floatLayers(compiled(t, r.Model, samplesOf(m, 1, 1)[0])); left != nil || r.Slowdown <= 1 || r.FloatMACs > 0 {
		t.Errorf("%q are in float, with %+v", left, r.Costs)
	}
}

func TestEachFloorIsMetOnUnseenData(t *testing.T) {
	for _, c := range integerModels {
		for _, floor := range []float64{20, 32} {
			m := modelOf(c.opset, c.shape, c.text)
			r := quantized(t, m, withFloor(floor))
			if snr := heldOutSNR(t, m, r.Model); snr < floor || floor == 20 && r.Raised != nil {
				t.Errorf("%s: %.1f dB for a floor of %g, with %q raised", c.name, snr, floor, raisedNodes(r))
			}
		}
	}
}

func TestWeightsThatHurtStayInFloat(t *testing.T) {
	m := modelOf(13, "4,16", "a = MatMul x w:16,16; t = Tanh a; y = MatMul t w:16,16")
	// Two equal inputs cancel large weights, which leave the rest of their columns no precision.
	first, second := m.Graph.Initializers[0].Tensor, m.Graph.Initializers[1].Tensor
	for i := range 16 {
		first.SetFloat(16*i+1, first.Float(16*i))
		second.SetFloat(i, 300)
		second.SetFloat(16+i, -300)
	}
	r := quantized(t, m, withFloor(20))
	if snr := heldOutSNR(t, m, r.Model); snr < 20 || !slices.Contains(raisedNodes(r), "y:float32") || r.FloatMACs != 4*16*16 {
		t.Errorf("%.1f dB with %q raised", snr, raisedNodes(r))
	}
}

const detectorHead = "d = MatMul x w:16,16; s = Sigmoid d; e = MatMul x w:16,16; b = Mul e f:100; " +
	"j = Concat b s axis=1; y = Transpose j"

func TestSmallPartsOfAConcatAreJudgedApart(t *testing.T) {
	m, o := modelOf(13, "4,16", detectorHead), withFloor(20)
	o.IntegerIO = true
	r := quantized(t, m, o)
	if len(r.Ports) != 1 || r.Ports[0].Name != "x" || len(r.Outputs) != 2 || r.Outputs[1].Part != "s" || r.Outputs[1].SNR() < 23 {
		t.Errorf("the ports are %+v, and the last output %+v", r.Ports, r.Outputs[len(r.Outputs)-1])
	}
	o.MinSNR = 0
	if r := quantized(t, m, o); len(r.Ports) != 2 || r.Outputs[0].SNR() < 30 || r.Outputs[1].SNR() > 5 {
		t.Errorf("with no floor the ports are %+v, and the outputs %+v and %+v", r.Ports, r.Outputs[0], r.Outputs[1])
	}
}

func TestNamedPortsAreIntegers(t *testing.T) {
	m, o := modelOf(13, "4,16", "e = Exp x; d = MatMul e w:16,16; y = LogSoftmax d"), withFloor(20)
	for _, name := range []string{"x", "y"} {
		o.IntegerPorts = []string{name}
		if r := quantized(t, m, o); len(r.Ports) != 1 || r.Ports[0].Name != name {
			t.Errorf("for %s the ports are %+v", name, r.Ports)
		}
	}
}

func TestAFloorThatCannotBeMetFails(t *testing.T) {
	named := withFloor(20)
	named.IntegerPorts = []string{"y"}
	for mention, o := range map[string]Options{`the part "s" of "y" keeps only`: named, "no layer would be left": withFloor(110)} {
		m := modelOf(13, "4,16", detectorHead)
		if _, err := Quantize(t.Context(), m, samplesOf(m, 1, 8), o); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
}

func TestAChoiceIsJudgedByItsScores(t *testing.T) {
	r := quantized(t, modelOf(13, "4,16", "d = MatMul x w:16,64; y i = TopK d i:5"), withFloor(20))
	if len(r.Outputs) != 1 || r.Outputs[0].Name != "d" || r.Raised != nil {
		t.Errorf("%+v is judged, with %q raised", r.Outputs[0], raisedNodes(r))
	}
}

func TestNoZeroReachesALogarithm(t *testing.T) {
	for _, text := range []string{"p = Pow d f:2; y = Log p", "a = Abs d; c = Clip a f:1e-9; y = Log c"} {
		m := modelOf(13, "4,16", "h = MatMul x w:16,16; d = MatMul h w:16,16; "+text)
		for floor, least := range map[float64]float64{0: -10, 20: 20} {
			if snr := heldOutSNR(t, m, quantized(t, m, withFloor(floor)).Model); snr < least {
				t.Errorf("%s: %.1f dB for a floor of %g", text, snr, floor)
			}
		}
	}
}

func TestTinyScoresKeepTheirRange(t *testing.T) {
	m := modelOf(13, "4,16", "d = MatMul x w:16,16; a = Add d f:-11; y = Sigmoid a")
	if r := quantized(t, m, withFloor(20)); heldOutSNR(t, m, r.Model) < 20 || r.Int8MACs == 0 {
		t.Errorf("%.1f dB with %q raised", heldOutSNR(t, m, r.Model), raisedNodes(r))
	}
}

func TestGroupedTransposeHasPerChannelScales(t *testing.T) {
	for _, filter := range []string{"4,1,2,2 group=4", "4,2,2,2 group=2", "4,2,2,2 group=4", "4,1,2,2 group=2"} {
		m := modelOf(13, image, "y = ConvTranspose x w:"+filter+" strides=2,2")
		w := m.Graph.Initializers[0].Tensor
		for i := range w.Size() / 2 {
			w.SetFloat(i, w.Float(i)/40)
		}
		r, samples := quantized(t, m, defaults(tensor.Int16)), samplesOf(m, 2, 1)
		want, got := outputsOf(t, m, samples), outputsOf(t, r.Model, samples)
		left := floatLayers(compiled(t, r.Model, samples[0]))
		if snr := noiseOf(want[:len(want)/2], got[:len(want)/2]).SNR(); snr < 35 || left != nil {
			t.Errorf("%s: the faint channels keep %.1f dB, and %q are in float", filter, snr, left)
		}
	}
}

func TestFaintChannelsAreEqualised(t *testing.T) {
	const residual = "r = Relu c; d = Conv r w:8,1,3,3 group=8 pads=1,1,1,1; a = Add d r; h = MaxPool a kernel_shape=2,2"
	for _, between := range []string{"h = Relu c", "h = Clip c f:0 f:6", "h = LeakyRelu c", residual} {
		m := modelOf(13, image, "c = Conv x w:8,4,3,3 pads=1,1,1,1; "+between+head)
		first, last := m.Graph.Initializers[0].Tensor, m.Graph.Initializers[len(m.Graph.Initializers)-1].Tensor
		for i := range first.Size() / 2 {
			first.SetFloat(i, first.Float(i)/40)
		}
		for i := range last.Size() {
			last.SetFloat(i, last.Float(i)*math.Pow(40, float64(1-i%8/4)))
		}
		// With no equalisation these keep about 13 dB.
		if snr := heldOutSNR(t, m, quantized(t, m, withFloor(0)).Model); snr < 26 {
			t.Errorf("%s: %.1f dB", between, snr)
		}
	}
}

// The second product's inputs are strongly correlated, which is what carrying errors feeds on.
func correlatedModel() *onnx.Model {
	m := modelOf(13, "16,4", "a = MatMul x w:4,64; t = Identity a; y = MatMul t w:64,16")
	m.Graph.Nodes[0].Name = "first"
	return m
}

func TestRoundingHeedsTheInputs(t *testing.T) {
	m, o := correlatedModel(), defaults(tensor.Int16)
	o.KeepFloat = []string{"first"}
	// To the nearest, int8 weights keep about 44 dB.
	if snr := heldOutSNR(t, m, quantized(t, m, o).Model); snr < 52 {
		t.Errorf("%.1f dB", snr)
	}
}

func TestCalibratedInt4LosesLess(t *testing.T) {
	format := weights.Options{Format: weights.Formats[3], KeepFloat: []string{"first"}}
	m, nearest, carried := correlatedModel(), correlatedModel(), correlatedModel()
	must(weights.Shrink(t.Context(), nearest, format))
	_, outputs, err := ShrinkWeights(t.Context(), carried, samplesOf(m, 1, 32), Options{}, format)
	if err != nil {
		t.Fatal(err)
	}
	before, after := heldOutSNR(t, m, nearest), heldOutSNR(t, m, carried)
	if after < before+8 || math.Abs(outputs[0].SNR()-after) > 2 {
		t.Errorf("%.1f dB, from %.1f, and %.1f are reported", after, before, outputs[0].SNR())
	}
	if _, _, err := ShrinkWeights(t.Context(), correlatedModel(), samplesOf(m, 1, 4), Options{MinSNR: 60}, format); err == nil {
		t.Error("a floor that is missed gives no error")
	}
}

// Large weights make the sums inside an integer recurrence coarse, which the model's own nodes do not show.
func TestTheFloorHoldsForTheIntegersOfARecurrence(t *testing.T) {
	m := modelOf(17, "9,2,64", "a = MatMul x w:64,64; y = GRU a w:1,18,64 w:1,18,6 w:1,36")
	w := m.Graph.Initializers[1].Tensor
	for i := range 64 {
		w.SetFloat(i, 20)
	}
	for _, floor := range []float64{0, 30} {
		r := quantized(t, m, withFloor(floor))
		if snr := heldOutSNR(t, m, r.Model); snr < floor || r.Outputs[0].SNR() > snr+3 {
			t.Errorf("%.1f dB for a floor of %g, and %.1f are reported", snr, floor, r.Outputs[0].SNR())
		}
	}
}
