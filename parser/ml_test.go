package parser_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// stump is a tree that compares feature 0 with 1, and has a weight for target 0 on each side.
func stump(text, prefix, mode string, yes, no float32, more ...any) *onnx.Node {
	return line(text, append(more,
		"nodes_treeids", []int64{0, 0, 0}, "nodes_nodeids", []int64{0, 1, 2}, "nodes_featureids", []int64{0, 0, 0},
		"nodes_modes", []string{mode, "LEAF", "LEAF"}, "nodes_values", []float32{1, 0, 0},
		"nodes_truenodeids", []int64{1, 0, 0}, "nodes_falsenodeids", []int64{2, 0, 0},
		prefix+"_treeids", []int64{0, 0}, prefix+"_nodeids", []int64{1, 2}, prefix+"_ids", []int64{0, 0},
		prefix+"_weights", []float32{yes, no})...)
}

func samplesOf(values ...float64) []*tensor.Tensor {
	return []*tensor.Tensor{reals(tensor.Shape{len(values), 1}, values...)}
}

func TestTreeComparisons(t *testing.T) {
	around := samplesOf(float64(math.Nextafter32(1, 0)), 1, float64(math.Nextafter32(1, 2)), math.NaN())
	tree := func(mode string, more ...any) *onnx.Graph {
		return listing("x -> y", stump("y = ai.onnx.ml.TreeEnsembleRegressor x", "target", mode, 1, 0, more...))
	}
	cases := map[string]listingCase{
		"cycle":   {graph: tree("BRANCH_LT", "nodes_truenodeids", []int64{0, 0, 0}), in: around, fails: "cycle"},
		"feature": {graph: tree("BRANCH_LT", "nodes_featureids", []int64{1, 0, 0}), in: around, fails: "feature 1"},
		"target":  {graph: tree("BRANCH_LT", "target_ids", []int64{0, 1}), in: around, fails: "target 1"},
	}
	for mode, want := range map[string][]float64{
		"LEQ": {1, 1, 0, 0}, "LT": {1, 0, 0, 0}, "GTE": {0, 1, 1, 0}, "GT": {0, 0, 1, 0}, "EQ": {0, 1, 0, 0},
		"NEQ": {1, 0, 1, 1},
	} {
		cases[mode] = listingCase{graph: tree("BRANCH_" + mode), in: around, want: want}
		cases[mode+" missing"] = listingCase{
			graph: tree("BRANCH_"+mode, "nodes_missing_value_tracks_true", []int64{1, 0, 0}), in: around,
			want: append(want[:3:3], 1),
		}
	}
	checkListings(t, cases)
}

func TestBinaryClassifiers(t *testing.T) {
	labels, third := []int64{7, 9}, float32(math.Ln2)
	trees := func(yes, no float32, more ...any) *onnx.Graph {
		return listing("x -> label maps", line("maps = ai.onnx.ml.ZipMap p"),
			stump("label p = ai.onnx.ml.TreeEnsembleClassifier x",
				"class", "BRANCH_LEQ", yes, no, append(more, "classlabels_int64s", labels)...))
	}
	svm := func(more ...any) *onnx.Graph {
		return listing("x -> label p", line("label p = ai.onnx.ml.SVMClassifier x", append(more, "classlabels_ints", labels,
			"vectors_per_class", []int64{1, 1}, "support_vectors", []float32{-1, 1}, "coefficients", []float32{1, -1}, "rho",
			[]float32{1})...))
	}
	x := samplesOf(0, 2)
	checkListings(t, map[string]listingCase{
		"a forest gives a probability": {graph: trees(0.25, 0.75), in: x, want: []float64{7, 9, 0.75, 0.25, 0.25, 0.75}},
		"boosting gives a margin": {
			graph: trees(-2*third, 0, "post_transform", "LOGISTIC", "base_values", []float32{third}), in: x,
			want: []float64{7, 9, 2. / 3, 1. / 3, 1. / 3, 2. / 3},
		},
		"raw margins": {graph: trees(-1, 0.25), in: x, want: []float64{7, 9, 1, -1, -0.25, 0.25}},
		"string labels": {graph: trees(0, 1, "classlabels_strings", []string{"a", "b"}), in: x,
			want: []float64{0, 1, 1, 0, 0, 1}},
		"a positive decision is for the first class": {graph: svm(), in: x, want: []float64{7, 9, -1, 1, 3, -3}},
		"even odds": {
			graph: svm("prob_a", []float32{-1}, "prob_b", []float32{1}), in: samplesOf(0), want: []float64{7, 0.5, 0.5},
			loops: 2,
		},
	})
}

func TestFeatureOperators(t *testing.T) {
	one := func(op string, attributes ...any) *onnx.Graph {
		return listing("x -> y", line("y = ai.onnx.ml."+op+" x", attributes...))
	}
	rows := []*tensor.Tensor{reals(tensor.Shape{2, 2}, 3, -4, 0, 0)}
	checkListings(t, map[string]listingCase{
		"scaler": {graph: one("Scaler", "offset", []float32{1, 2}, "scale", []float32{2}), in: rows,
			want: []float64{4, -12, -2, -4}},
		"short list": {graph: one("Scaler", "offset", []float32{1, 2, 3}), in: rows, fails: "offset has 3 values"},
		"zero row":   {graph: one("Normalizer", "norm", "L2"), in: rows, want: []float64{0.6, -0.8, 0, 0}},
		"imputer": {
			graph: one("Imputer", "replaced_value_float", math.NaN(), "imputed_value_floats", []float32{5}),
			in:    samplesOf(1, math.NaN()), want: []float64{1, 5},
		},
		"encoder": {
			graph: one("LabelEncoder", "keys_floats", []float32{3, 0}, "values_int64s", []int64{10, 20}), in: rows,
			want: []float64{10, -1, 20, 20},
		},
		"one hot": {graph: one("OneHotEncoder", "cats_int64s", []int64{4, 2}), in: samplesOf(2, 3),
			want: []float64{0, 1, 0, 0}},
		"unknown category": {graph: one("OneHotEncoder", "cats_int64s", []int64{4, 2}, "zeros", 0), in: samplesOf(2, 3),
			fails: "out of range"},
	})
}
