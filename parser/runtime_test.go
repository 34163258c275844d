package parser_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// The values in this file are those of ONNX Runtime 1.32 with its optimiser off.

type inputs = []*tensor.Tensor

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func bytesOf(shape tensor.Shape, values ...int) *tensor.Tensor {
	return tensor.FromInts(tensor.Uint8, shape, values...)
}

// alone is the graph of one node, whose outputs and inputs are the graph's.
func alone(text string, attributes ...any) *onnx.Graph {
	n := line(text, attributes...)
	given := slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return name == "" })
	return listing(strings.Join(given, " ")+" -> "+strings.Join(n.Outputs, " "), n)
}

func TestClassifiersAsInONNXRuntime(t *testing.T) {
	x, two, three := samplesOf(0, 2), []int64{3, 7}, []int64{3, 7, 9}
	trees := func(yes, no float32, labels []int64, more ...any) *onnx.Graph {
		return listing("x -> label p", stump("label p = ai.onnx.ml.TreeEnsembleClassifier x", "class", "BRANCH_LEQ",
			yes, no, append(more, "classlabels_int64s", labels)...))
	}
	classifier := func(op string, labels []int64, more ...any) *onnx.Graph {
		return alone("label p = ai.onnx.ml."+op+" x", append(more, "classlabels_ints", labels)...)
	}
	checkListings(t, map[string]listingCase{
		"positive leaves decide at a half, whatever the transform": {
			graph: trees(0.75, 1.25, two, "post_transform", "LOGISTIC", "base_values", []float32{-0.5}), in: x,
			want: []float64{3, 7, logistic(-0.25), logistic(0.25), logistic(-0.75), logistic(0.75)},
		},
		"one score has no softmax": {
			graph: trees(-1, 0.25, two, "post_transform", "SOFTMAX"), in: x, want: []float64{3, 7, 1, -1, -0.25, 0.25},
		},
		"two base values keep two columns": {
			graph: trees(0.25, 0.5, two, "base_values", []float32{0.125, 1}), in: x, want: []float64{3, 7, 0.375, 0, 0.625, 0},
		},
		"leaves that name both classes give 0 and 1": {
			graph: trees(0.75, 0.25, two, "class_ids", []int64{0, 1}), in: x, want: []float64{1, 1, -0.75, 0.75, 0, 0.25},
		},
		"a class with no score does not win": {
			graph: trees(-1, -2, three, "class_ids", []int64{1, 2}), in: x, want: []float64{7, 9, 0, -1, 0, 0, 0, -2},
		},
		"a linear machine has one rho": {
			graph: classifier("SVMClassifier", three, "coefficients", []float32{-1, 2, 1}, "rho", []float32{0.5, -9, 9}),
			in:    x, want: []float64{3, 7, 0.5, 0.5, 0.5, -1.5, 4.5, 2.5},
		},
		"a positive score picks a linear machine's second class": {
			graph: classifier("SVMClassifier", two, "coefficients", []float32{1, -1}, "rho", []float32{-1}), in: x,
			want: []float64{3, 7, -1, -1, 1, -3},
		},
		"one linear score has no softmax": {
			graph: classifier("LinearClassifier", two, "coefficients", []float32{1}, "intercepts", []float32{-1},
				"post_transform", "SOFTMAX"),
			in: x, want: []float64{3, 7, 2, -1, 0, 1},
		},
	})
}

func TestRegressorsAndEncodersAsInONNXRuntime(t *testing.T) {
	x := samplesOf(0, 2)
	trees := func(more ...any) *onnx.Graph {
		return listing("x -> y", stump("y = ai.onnx.ml.TreeEnsembleRegressor x", "target", "BRANCH_LEQ", 1, 2, more...))
	}
	checkListings(t, map[string]listingCase{
		"one target is not squashed": {graph: trees("post_transform", "LOGISTIC"), in: x, want: []float64{1, 2}},
		"a target that is not reached has no base": {
			graph: trees("n_targets", 2, "target_ids", []int64{0, 1}, "base_values", []float32{10, 20}), in: x,
			want: []float64{11, 0, 0, 22},
		},
		"transform 1 is the logistic function": {
			graph: alone("y = ai.onnx.ml.TreeEnsemble x", "n_targets", 2, "post_transform", 1, "tree_roots", []int64{0},
				"nodes_modes", bytesOf(tensor.Shape{1}, 0), "nodes_splits", realList(1), "nodes_featureids", []int64{0},
				"nodes_truenodeids", []int64{0}, "nodes_trueleafs", []int64{1}, "nodes_falsenodeids", []int64{1},
				"nodes_falseleafs", []int64{1}, "leaf_targetids", []int64{0, 1}, "leaf_weights", realList(1, 2)),
			in: x, want: []float64{logistic(1), 0.5, 0.5, logistic(2)},
		},
		"a machine's regression is not transformed": {
			graph: alone("y = ai.onnx.ml.SVMRegressor x", "coefficients", []float32{2}, "rho", []float32{1},
				"post_transform", "LOGISTIC"),
			in: x, want: []float64{1, 5},
		},
		"the first of equal keys": {
			graph: alone("y = ai.onnx.ml.LabelEncoder x", "keys_floats", []float32{2, 2}, "values_int64s", []int64{5, 6}),
			in:    x, want: []float64{-1, 5},
		},
		"the last of equal categories": {
			graph: alone("y = ai.onnx.ml.OneHotEncoder x", "cats_int64s", []int64{2, 2}), in: x, want: []float64{0, 0, 0, 1},
		},
	})
}

func TestContribOperatorsAsInONNXRuntime(t *testing.T) {
	square := tensor.Shape{2, 2}
	a, identity, one := bytesOf(square, 1, 2, 3, 4), bytesOf(square, 1, 0, 0, 1), realList(1)
	product := func() *onnx.Graph { return alone("y = com.microsoft.MatMulIntegerToFloat a b sa sb _ _ bias") }
	checkListings(t, map[string]listingCase{
		"a vector of scales for A runs along the columns": {
			graph: product(), in: inputs{a, identity, realList(1, 10), one, realList(1, 1)}, want: []float64{2, 21, 4, 41},
		},
		"a scale for each row applies to the bias too": {
			graph: product(), in: inputs{a, identity, reals(tensor.Shape{2, 1}, 1, 10), one, realList(1, 1)},
			want: []float64{2, 3, 40, 50},
		},
		"a scaled tanh": {
			graph: alone("y = com.microsoft.FusedGemm a b", "activation", "ScaledTanh", "activation_alpha", 2.0,
				"activation_beta", 0.5),
			in: slices.Concat(samplesOf(1), samplesOf(3)), want: []float64{2 * math.Tanh(1.5)},
		},
		"rows that do not exist are zeros": {
			graph: alone("y = com.microsoft.GatherBlockQuantized table rows scales", "bits", 8, "block_size", 16),
			in: inputs{bytesOf(tensor.Shape{2, 1}, 129, 130), tensor.FromInts(tensor.Int64, tensor.Shape{4}, 2, -1, -3, 0),
				reals(tensor.Shape{2, 1}, 1, 2)},
			want: []float64{0, 4, 0, 1},
		},
		"the statistics of a normalisation": {
			graph: alone("y mean inverse sum = com.microsoft.SkipLayerNormalization x skip gamma"),
			in:    inputs{reals(tensor.Shape{1, 1, 2}, 0, 4), reals(tensor.Shape{1, 1, 2}, 1, 1), realList(1, 1)},
			want:  []float64{-1, 1, 3, 0.5, 1, 5},
		},
		"a pool counts its overhang": {
			graph: alone("y = com.microsoft.QLinearAveragePool x sx _ sy", "kernel_shape", []int64{2}, "strides", []int64{2},
				"ceil_mode", 1, "count_include_pad", 1),
			in: inputs{bytesOf(tensor.Shape{1, 1, 3}, 2, 4, 8), one, one}, want: []float64{3, 4},
		},
		"rotary tables that are too wide": {
			graph: alone("y = com.microsoft.RotaryEmbedding x at cos sin", "rotary_embedding_dim", 2, "num_heads", 1),
			in: inputs{reals(tensor.Shape{1, 1, 4}, 1, 1, 1, 1), tensor.FromInts(tensor.Int64, tensor.Shape{1, 1}, 1),
				reals(square, 1, 2, 3, 4), reals(square)},
			want: []float64{2, 2, 1, 1},
		},
		"the mean across channels alone": {
			graph: alone("y = MeanVarianceNormalization x", "across_channels", 1, "normalize_variance", 0),
			in:    inputs{reals(tensor.Shape{1, 2, 1, 2}, 0, 2, 4, 10)}, want: []float64{-4, -2, 0, 6},
		},
	})
}

func TestUnknownAttributesAndInputs(t *testing.T) {
	x := realList(1)
	checkListings(t, map[string]listingCase{
		"an attribute of com.microsoft": {
			graph: alone("y = com.microsoft.QuickGelu x", "beta", 1.0), in: inputs{x}, fails: `attribute "beta" is unknown`,
		},
		"an input of com.microsoft": {
			graph: alone("y = com.microsoft.QuickGelu x z"), in: inputs{x, x}, fails: "has no input 1",
		},
		"an input of ai.onnx.ml": {graph: alone("y = ai.onnx.ml.Binarizer x z"), in: inputs{x, x}, fails: "has no input 1"},
		"an output":              {graph: alone("y z = Relu x"), in: inputs{x}, fails: `output 1, "z", is not supported`},
	})
	for attribute, notices := range map[string]int{"slope": 1, "consumed_inputs": 1, "alpha": 0, "__note": 0} {
		m, err := parseListing(alone("y = LeakyRelu x", attribute, 0.5), x)
		if err != nil {
			t.Fatal(err)
		}
		if len(m.Notices) != notices || notices > 0 && !strings.Contains(m.Notices[0], attribute) {
			t.Errorf("%s: the notices are %q, but there should be %d", attribute, m.Notices, notices)
		}
	}
}
