package parser

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// oneNode is a model of a node. Each operand is data, or the shape of random floats.
func oneNode(n *onnx.Node, operands ...any) (*onnx.Model, []*tensor.Tensor) {
	random, graph := rand.New(rand.NewPCG(1, 2)), &onnx.Graph{Nodes: []*onnx.Node{n}}
	var inputs []*tensor.Tensor
	for i, name := range slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return name == "" }) {
		data, given := operands[i].(*tensor.Tensor)
		if !given {
			data = tensor.New(tensor.Float32, operands[i].([]int))
			for k := range data.Size() {
				data.SetFloat(k, random.NormFloat64())
			}
		}
		graph.Inputs = append(graph.Inputs, onnx.ValueInfo{Name: name, Type: &onnx.ValueType{Element: data.Type}})
		inputs = append(inputs, data)
	}
	for _, name := range n.Outputs {
		graph.Outputs = append(graph.Outputs, onnx.ValueInfo{Name: name})
	}
	return &onnx.Model{Opsets: map[string]int{"": 25, microsoftDomain: 1}, Graph: graph}, inputs
}

func int32s(shape []int, values ...int) *tensor.Tensor {
	return tensor.FromInts(tensor.Int32, shape, values...)
}

func int64s(shape []int, values ...int) *tensor.Tensor {
	return tensor.FromInts(tensor.Int64, shape, values...)
}

func mustEvaluate(t *testing.T, n *onnx.Node, operands ...any) []*tensor.Tensor {
	t.Helper()
	outputs, _, err := evaluateModel(oneNode(n, operands...))
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func TestLengthsGiveWhatFixedShapesGive(t *testing.T) {
	type s = []int
	node, heads := onnxtest.Node, []any{"num_heads", 4, "kv_num_heads", 2}
	for name, c := range map[string]struct {
		node     *onnx.Node
		operands []any
		// needed are axes that must not be refused.
		needed []inputAxis
	}{
		"causal": {node("y = Attention q k v", "is_causal", 1),
			[]any{s{2, 4, 3, 8}, s{2, 2, 5, 8}, s{2, 2, 5, 6}}, []inputAxis{{1, 2}, {2, 2}}},
		"causal self-attention": {node("y = Attention q k v", "is_causal", 1, "q_num_heads", 2, "kv_num_heads", 2),
			[]any{s{1, 3, 8}, s{1, 3, 8}, s{1, 3, 8}}, []inputAxis{{0, 1}, {1, 1}, {2, 1}}},
		"a window after a past": {node("y a b s = Attention q k v m pk pv", "left_window_size", 2, "right_window_size", 1,
			"qk_matmul_output_mode", 2), []any{s{2, 1, 3, 8}, s{2, 1, 4, 8}, s{2, 1, 4, 8}, s{3, 7}, s{2, 1, 5, 8},
			s{2, 1, 5, 8}}, []inputAxis{{4, 2}, {5, 2}}},
		"an outer cache": {node("y = Attention q k v _ _ _ n", "is_causal", 1, "left_window_size", 2),
			[]any{s{2, 1, 3, 8}, s{2, 1, 7, 8}, s{2, 1, 7, 8}, int64s(s{2}, 4, 6)}, []inputAxis{{0, 2}}},
		"multi-head": {node("y a b = com.microsoft.MultiHeadAttention q k v _ m _ pk pv", "num_heads", 2,
			"unidirectional", 1), []any{s{2, 3, 8}, s{2, 3, 8}, s{2, 3, 8}, int32s(s{4}, 7, 6, 0, 1), s{2, 2, 5, 4},
			s{2, 2, 5, 4}}, []inputAxis{{0, 1}, {1, 1}, {2, 1}}},
		"projected": {node("y p = com.microsoft.Attention x w b m", "num_heads", 2, "unidirectional", 1),
			[]any{s{2, 3, 8}, s{8, 24}, s{24}, int32s(s{2}, 3, 2)}, []inputAxis{{0, 1}}},
		"a grouped prompt": {node("y a b = com.microsoft.GroupQueryAttention q k v _ _ l t c s",
			append(heads, "do_rotary", 1, "local_window_size", 2)...), []any{s{1, 5, 32}, s{1, 5, 16}, s{1, 5, 16},
			int32s(s{1}, 4), int32s(nil, 5), s{9, 4}, s{9, 4}}, []inputAxis{{0, 1}, {1, 1}, {2, 1}}},
		"a grouped step": {node("y a b = com.microsoft.GroupQueryAttention q k v pk pv l t",
			append(heads, "smooth_softmax", 1)...), []any{s{1, 3, 32}, s{1, 3, 16}, s{1, 3, 16}, s{1, 2, 5, 8},
			s{1, 2, 5, 8}, int32s(s{1}, 7), int32s(nil, 8)}, []inputAxis{{3, 2}, {4, 2}}},
		"rotary": {node("y = com.microsoft.RotaryEmbedding x p c s"),
			[]any{s{2, 3, 16}, int64s(s{1}, 2), s{9, 4}, s{9, 4}}, []inputAxis{{0, 1}}},
		"embedding": {node("y m = com.microsoft.EmbedLayerNormalization w _ words places _ g b"),
			[]any{int32s(s{2, 3}, 1, 0, 4, 2, 2, 3), s{5, 4}, s{9, 4}, s{4}, s{4}}, []inputAxis{{0, 1}}},
		"cross entropy": {node("y = SoftmaxCrossEntropyLoss x l"),
			[]any{s{3, 4}, int64s(s{3}, 1, 3, 0)}, []inputAxis{{0, 0}, {1, 0}}},
		"likelihood": {node("y = NegativeLogLikelihoodLoss x l", "ignore_index", 1),
			[]any{s{2, 4, 3}, int64s(s{2, 3}, 1, 3, 0, 2, 2, 1)}, []inputAxis{{0, 2}, {1, 1}}},
		"indices of a pool": {node("y i = MaxPool x", "kernel_shape", []int64{1, 2}),
			[]any{s{2, 3, 5, 4}}, []inputAxis{{0, 1}}},
		"fewer indices than data": {node("y = GatherElements x i"),
			[]any{s{4, 5}, int64s(s{2, 3}, 1, 3, 0, 2, 2, 1)}, []inputAxis{{0, 1}}},
		"fewer updates than data": {node("y = ScatterElements x i u"),
			[]any{s{4, 5}, int64s(s{2, 3}, 1, 3, 0, 2, 2, 1), s{2, 3}}, []inputAxis{{0, 1}}},
		"a padded transform": {node("y = DFT x n"), []any{s{2, 5, 1}, int64s(nil, 8)}, []inputAxis{{0, 1}}},
		"unpooling": {node("y = MaxUnpool x i", "kernel_shape", []int64{2}, "strides", []int64{2}),
			[]any{s{2, 1, 3}, int64s(s{2, 1, 3}, 0, 3, 4, 7, 8, 11)}, nil},
		"groups":  {node("y = GroupNormalization x s b", "num_groups", 2), []any{s{3, 4, 5}, s{4}, s{4}}, nil},
		"experts": {node("y = com.microsoft.MoE x r a _ b", "k", 2), []any{s{3, 4}, s{3, 5}, s{5, 4, 4}, s{5, 4, 4}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			mustEvaluate(t, c.node, c.operands...)
			file, inputs := oneNode(c.node, c.operands...)
			if checkLengths(t, name, file, inputs); c.needed != nil {
				if _, _, err := evaluateModel(withLengths(file, inputs, c.needed)); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestACausalQuerySeesTheFilledPartOfAState(t *testing.T) {
	floats := func(positions onnx.Dim) *onnx.ValueType {
		return &onnx.ValueType{Element: tensor.Float32, HasShape: true,
			Dims: []onnx.Dim{{Value: 1}, {Value: 1}, positions, {Value: 1}}}
	}
	g := onnxtest.Graph("q new past n -> y present", onnxtest.Node("present = Concat past new", "axis", 2),
		onnxtest.Node("y = Attention q present present _ _ _ n", "is_causal", 1))
	g.Inputs[0].Type, g.Inputs[1].Type = floats(onnx.Dim{Value: 1}), floats(onnx.Dim{Value: 1})
	g.Inputs[2].Type = floats(onnx.Dim{Value: -1, Param: "P"})
	g.Inputs[3].Type = &onnx.ValueType{Element: tensor.Int64, HasShape: true, Dims: []onnx.Dim{{Value: 1}}}
	m, err := Parse(&onnx.Model{Opsets: map[string]int{"": 24}, Graph: g},
		Options{States: map[string]string{"past": "present"}, Dims: map[string]int{"P": 6}})
	if err != nil || m.Inputs[2].Role != ports.Cache {
		t.Fatalf("there is no cache: %v", err)
	}
	column := func(values ...int) *tensor.Tensor {
		return tensor.FromInts(tensor.Float32, tensor.Shape{1, 1, len(values), 1}, values...)
	}
	// A query of zero weighs all keys alike.
	inputs := []*tensor.Tensor{column(0), column(6), column(1, 2, 9, 9, 9, 9), int64s([]int{1}, 3), int64s(nil, 2)}
	for _, evaluate := range []func([]*tensor.Tensor) ([]*tensor.Tensor, error){
		m.EvaluateWithFixedLengths,
		func(in []*tensor.Tensor) ([]*tensor.Tensor, error) { return m.Graph.Evaluate(in...) },
	} {
		if got, err := evaluate(inputs); err != nil || math.Abs(got[0].Float(0)-3) > 1e-6 {
			t.Errorf("got %v and the error %v, want the mean of 1, 2 and 6", got, err)
		}
	}
}

func TestAFirstPromptCountsOnFromItsFirstPosition(t *testing.T) {
	type s = []int
	rotated := func(total int, positions ...int) *tensor.Tensor {
		n := onnxtest.Node("y = com.microsoft.GroupQueryAttention q k v pk pv l t c s p", "num_heads", 1,
			"kv_num_heads", 1, "do_rotary", 1)
		return mustEvaluate(t, n, s{1, 3, 8}, s{1, 3, 8}, s{1, 3, 8}, s{1, 1, 4, 8}, s{1, 1, 4, 8}, int32s(s{1}, total-1),
			int32s(nil, total), s{9, 4}, s{9, 4}, int64s(s{1, 3}, positions...))[0]
	}
	if !rotated(3, 2, 7, 0).Equal(rotated(3, 2, 3, 4)) || rotated(3, 2, 3, 4).Equal(rotated(3, 1, 2, 3)) {
		t.Error("a first prompt must read its first position id, and no other")
	}
	if rotated(4, 2, 7, 0).Equal(rotated(4, 2, 3, 4)) {
		t.Error("a later prompt must read all position ids")
	}
}

// The counts are those of ONNX Runtime 1.32.
func TestTheLastOfUnidirectionalQueriesSeesAllKeys(t *testing.T) {
	const keys = 5
	identity := tensor.New(tensor.Float32, tensor.Shape{1, keys, keys})
	for i := range keys {
		identity.SetFloat(i*keys+i, 1)
	}
	n := onnxtest.Node("y = com.microsoft.MultiHeadAttention q k v", "num_heads", 1, "unidirectional", 1)
	weights := mustEvaluate(t, n, tensor.New(tensor.Float32, tensor.Shape{1, 3, keys}), identity, identity)[0]
	for row, seen := range []float64{1, 2, 5} {
		if got := weights.Float(row * keys); math.Abs(got-1/seen) > 1e-6 {
			t.Errorf("query %d gives the first key a weight of %g, but should see %g keys", row, got, seen)
		}
	}
}

func TestScoresComeFromTheStageThatIsAskedFor(t *testing.T) {
	one := func(v int) *tensor.Tensor { return tensor.FromInts(tensor.Float32, tensor.Shape{1, 1, 1, 1}, v) }
	capped := 4 * math.Tanh(1.5)
	for softcap, wants := range map[float64][]float64{0: {6, 6, 16, 1}, 4: {6, capped, capped + 10, 1}} {
		for mode, want := range wants {
			n := onnxtest.Node("y a b s = Attention q k v m", "qk_matmul_output_mode", mode, "softcap", softcap)
			if got := mustEvaluate(t, n, one(2), one(3), one(1), one(10))[3].Float(0); math.Abs(got-want) > 1e-5 {
				t.Errorf("mode %d with a softcap of %g gives %g, want %g", mode, softcap, got, want)
			}
		}
	}
}

func TestAttentionRefusesWhatItDoesNotHonour(t *testing.T) {
	type s = []int
	node, x, heads := onnxtest.Node, s{1, 1, 8}, s{1, 1, 1, 8}
	grouped := func(attributes ...any) *onnx.Node {
		return node("y = com.microsoft.GroupQueryAttention q k v _ _ l t",
			append(attributes, "num_heads", 1, "kv_num_heads", 1)...)
	}
	step := []any{x, x, x, int32s(s{1}, 0), int32s(nil, 1)}
	for mention, c := range map[string]struct {
		node     *onnx.Node
		operands []any
	}{
		"softmax_precision": {node("y = Attention q k v", "softmax_precision", 10), []any{heads, heads, heads}},
		"q_num_heads":       {node("y = Attention q k v", "q_num_heads", 2), []any{heads, heads, heads}},
		"left_window_size":  {node("y = Attention q k v", "left_window_size", -2), []any{heads, heads, heads}},
		"past values":       {node("y = Attention q k v _ p"), []any{heads, heads, heads, heads}},
		"k_quant_type":      {grouped("k_quant_type", "PER_TENSOR"), step},
		"qk_output":         {grouped("qk_output", 1), step},
		"must be causal":    {grouped("causal", 0, "local_window_size", 2), step},
		"input 6": {node("y = com.microsoft.Attention x w b _ _ _ n", "num_heads", 1),
			[]any{x, s{8, 24}, s{24}, int32s(s{1}, 0)}},
	} {
		if _, _, err := evaluateModel(oneNode(c.node, c.operands...)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("the error is %v, but should mention %q", err, mention)
		}
	}
}

func TestAnOperatorThatIsNotListedIsRefusedALength(t *testing.T) {
	register(onnxDomain, map[string]operator{"Unaudited": operators[onnxDomain]["Relu"]})
	defer delete(operators[onnxDomain], "Unaudited")
	file, inputs := oneNode(onnxtest.Node("y = Unaudited x"), []int{3})
	if _, _, err := evaluateModel(withLengths(file, inputs, []inputAxis{{0, 0}})); err == nil ||
		!strings.Contains(err.Error(), "depends on the data") {
		t.Errorf("the error is %v", err)
	}
	for domain, names := range takeLengths {
		for _, name := range names {
			if operators[domain][name] == nil {
				t.Errorf("there is no operator %s in %q", name, domain)
			}
		}
	}
}

func TestASqueezeWithNoAxesNeverKeepsALengthOfOne(t *testing.T) {
	for extent, fails := range map[int]bool{1: true, 2: false} {
		file, inputs := oneNode(onnxtest.Node("y = Squeeze x"), []int{extent, 1, 3})
		if _, parsed, err := evaluateModel(withLengths(file, inputs, []inputAxis{{0, 0}})); !parsed || (err != nil) != fails {
			t.Errorf("a length of %d gives the error %v", extent, err)
		}
	}
}
