package quantize

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// bodyOf is the graph of modelOf, with other inputs and outputs.
func bodyOf(text, inputs, outputs string) *onnx.Graph {
	g := modelOf(17, "1", text).Graph
	g.Inputs, g.Outputs = nil, nil
	for _, name := range strings.Fields(inputs) {
		g.Inputs = append(g.Inputs, onnx.ValueInfo{Name: name})
	}
	for _, name := range strings.Fields(outputs) {
		g.Outputs = append(g.Outputs, onnx.ValueInfo{Name: name})
	}
	return g
}

func attach(m *onnx.Model, operator, name string, body *onnx.Graph) {
	i := slices.IndexFunc(m.Graph.Nodes, func(n *onnx.Node) bool { return n.OpType == operator })
	m.Graph.Nodes[i].Set(&onnx.Attribute{Name: name, Kind: onnx.AttrGraph, Graph: body})
}

// branching reads h in both branches, which use the same names.
func branching(condition string) *onnx.Model {
	m := modelOf(17, "4,16", "h = MatMul x w:16,16; "+condition+"; o = If c; y = MatMul o w:16,4")
	attach(m, "If", "then_branch", bodyOf("a = MatMul h w:16,16; r = Relu a; z = MatMul r w:16,16", "", "z"))
	attach(m, "If", "else_branch", bodyOf("a = MatMul h w:16,16; z = Mul a f:9", "", "z"))
	return m
}

func floatProducts(g *layers.Graph) (count int) {
	g.Walk(func(l *layers.Layer) {
		if l.MACs() > 0 && l.Outputs[0].Type.IsFloat() {
			count++
		}
	})
	return count
}

// ONNX Runtime refuses two nodes of one name, and weights that are dequantised outside their own graph.
func checkForOtherRuntimes(t *testing.T, g *onnx.Graph) {
	t.Helper()
	names, constants := map[string]bool{}, map[string]bool{}
	for _, i := range g.Initializers {
		constants[i.Name] = true
	}
	for _, n := range g.Nodes {
		if n.Name != "" && names[n.Name] || n.OpType == "DequantizeLinear" && !constants[n.Inputs[1]] {
			t.Errorf("ONNX Runtime would refuse %s", label(n))
		}
		names[n.Name] = true
	}
}

func TestSubgraphsAndFunctionsBecomeIntegers(t *testing.T) {
	loop := modelOf(17, "4,16", "n = Squeeze i:3; l = Cast f:1 to=9; y = Loop n l x")
	attach(loop, "Loop", "body", bodyOf("a = MatMul v w:16,16; b = MatMul x w:16,16; s = Add a b; u = Tanh s; "+
		"on = Identity go", "i go v", "on u"))
	scan := modelOf(17, "5,4,16", "z = ReduceMean x axes=0, keepdims=0; e y = Scan z x num_scan_inputs=1")
	attach(scan, "Scan", "body", bodyOf("a = MatMul v w:16,16; s = Add a row; u = Tanh s; o = MatMul u w:16,4", "v row", "u o"))
	calls := modelOf(17, "4,16", "h = Dense x w:16,16 slope=0.5; y = Dense h w:16,4")
	body := bodyOf("m = MatMul in weights; out = LeakyRelu m", "", "").Nodes
	body[1].Set(&onnx.Attribute{Name: "alpha", Kind: onnx.AttrFloat, Ref: "slope"})
	calls.Opsets["local"], calls.Graph.Nodes[0].Domain, calls.Graph.Nodes[1].Domain = 1, "local", "local"
	calls.Functions = []*onnx.Function{{
		Name: "Dense", Domain: "local", Inputs: []string{"in", "weights"}, Outputs: []string{"out"},
		AttributeNames: []string{"slope"}, Nodes: body, Opsets: map[string]int{"": 17},
	}}
	for name, m := range map[string]*onnx.Model{
		"loop": loop, "scan": scan, "function": calls, "fixed branch": branching("c = Greater f:1 f:0"),
		"old softmax": modelOf(12, "1,4,16", "h = MatMul x w:16,16; s = Softmax h; y = MatMul s w:16,4"),
		"branch":      branching("m = ReduceMean x keepdims=0; c = Greater m f:0.5"),
	} {
		t.Run(name, func(t *testing.T) {
			r := quantized(t, m, withFloor(20))
			left := floatProducts(compiled(t, r.Model, samplesOf(m, 1, 1)[0]))
			r.Model.Graph.Walk(func(g *onnx.Graph) { checkForOtherRuntimes(t, g) })
			if snr := heldOutSNR(t, m, r.Model); snr < 22 || left > 0 || r.Notices != nil {
				t.Errorf("%.1f dB, with %d products in float, and the notices %q", snr, left, r.Notices)
			}
		})
	}
}

func TestABranchThatTheDataNeverTakesStaysInFloat(t *testing.T) {
	m := branching("m = ReduceMean x keepdims=0; c = Greater m f:-9")
	r := quantized(t, m, withFloor(20))
	left := floatProducts(compiled(t, r.Model, samplesOf(m, 1, 1)[0]))
	if left != 1 || len(r.Notices) != 1 || !strings.Contains(r.Notices[0], "no sample reaches") {
		t.Errorf("%d products are in float, with the notices %q", left, r.Notices)
	}
}

// withInput adds an input that is the same in all samples.
func withInput(m *onnx.Model, samples []Sample, name string, data *tensor.Tensor) {
	declared := &onnx.ValueType{Element: data.Type, HasShape: true}
	for _, extent := range data.Shape {
		declared.Dims = append(declared.Dims, onnx.Dim{Value: extent})
	}
	m.Graph.Inputs = append(m.Graph.Inputs, onnx.ValueInfo{Name: name, Type: declared})
	for i := range samples {
		samples[i].Inputs = append(samples[i].Inputs, ports.Data{Name: name, Tensors: []*tensor.Tensor{data}})
	}
}

func TestASettingIsTriedBothWaysOrFixed(t *testing.T) {
	on, off := tensor.FromScalar(tensor.BoolScalar(true)), tensor.FromScalar(tensor.BoolScalar(false))
	build := func(seed uint64, setting *tensor.Tensor) (*onnx.Model, []Sample) {
		m := branching("c = Identity setting")
		samples := samplesOf(m, seed, 16)
		withInput(m, samples, "setting", setting)
		return m, samples
	}
	m, samples := build(1, on)
	r := must(Quantize(t.Context(), m, samples, withFloor(20)))
	m, unseen := build(2, off)
	inputs, g := ports.Tensors(unseen[0].Inputs), compiled(t, r.Model, unseen[0])
	want, got := must(compiled(t, m, unseen[0]).Evaluate(inputs...))[0], must(g.Evaluate(inputs...))[0]
	if snr := noiseOf(want.Floats(), got.Floats()).SNR(); snr < 20 || floatProducts(g) > 0 {
		t.Errorf("the other branch keeps %.1f dB, with %d products in float", snr, floatProducts(g))
	}
	o := withFloor(20)
	o.Consts = map[string]*tensor.Tensor{"setting": off}
	r = must(Quantize(t.Context(), m, samples, o))
	if len(r.Model.Graph.Inputs) != 1 || count(r.Model, "If") != 0 || count(r.Model, "MatMul") != 3 {
		t.Errorf("the fixed model has %d inputs and %d products", len(r.Model.Graph.Inputs), count(r.Model, "MatMul"))
	}
}

// The state grows to many times what one frame adds, so only a calibration that feeds it back can see its range.
func TestStateIsFedBack(t *testing.T) {
	build := func(seed uint64) (*onnx.Model, []Sample) {
		m := modelOf(13, "1,16", "a = MatMul x w:16,16; k = Mul h f:0.9; next = Add a k; y = MatMul next w:16,4")
		m.Graph.Outputs = append(m.Graph.Outputs, onnx.ValueInfo{Name: "next"})
		frames := samplesOf(m, seed, 80)
		withInput(m, frames, "h", tensor.New(tensor.Float32, tensor.Shape{1, 16}))
		for i := range frames {
			frames[i].Continues = true
		}
		return m, frames
	}
	stream := func(m *onnx.Model) (all []float64) {
		_, frames := build(2)
		g, state := compiled(t, m, frames[0]), frames[0].Inputs[1].Tensors[0]
		for _, frame := range frames {
			outputs := must(g.Evaluate(frame.Inputs[0].Tensors[0], state))
			all, state = append(all, outputs[0].Floats()...), outputs[1]
		}
		return all
	}
	o := withFloor(20)
	o.States = map[string]string{"h": "next"}
	m, frames := build(1)
	want, r := stream(m), must(Quantize(t.Context(), m, frames, o))
	if snr := noiseOf(want, stream(r.Model)).SNR(); snr < 20 || r.Outputs[0].SNR() > snr+8 {
		t.Errorf("the stream keeps %.1f dB, and %.1f are reported", snr, r.Outputs[0].SNR())
	}
	o.IntegerPorts = []string{"h"}
	m, frames = build(1)
	got := must(Quantize(t.Context(), m, frames, o)).Ports
	if len(got) != 2 || got[0].Scale != got[1].Scale || got[0].ZeroPoint != got[1].ZeroPoint {
		t.Errorf("the ports are %+v", got)
	}
}
