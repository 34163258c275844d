package parser_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx"
)

func TestStringLabelsBecomeIndices(t *testing.T) {
	// Each graph has the constant "names", and gets the samples 0 and 2.
	withNames := func(nodes ...*onnx.Node) *onnx.Graph {
		g := listing("x -> y", append(nodes, line("at = Cast x", "to", 7))...)
		g.Initializers = append(g.Initializers,
			onnx.Initializer{Name: "names", Strings: onnx.IndexStrings([]string{"no", "no", "yes"})})
		return g
	}
	for name, g := range map[string]*onnx.Graph{
		"a classifier": withNames(line("y = Identity label"), stump("label p = ai.onnx.ml.TreeEnsembleClassifier x",
			"class", "BRANCH_LEQ", 0, 1, "classlabels_strings", []string{"no", "yes"})),
		"a table": withNames(line("picked = ai.onnx.ml.ArrayFeatureExtractor names at"), line("flat = Flatten picked"),
			line("y = Cast flat", "to", 8)),
		"an encoder": withNames(line("y = ai.onnx.ml.LabelEncoder at", "keys_int64s", []int64{2},
			"values_strings", []string{"yes"}, "default_string", "no")),
	} {
		m, err := parseListing(g, samplesOf(0, 2)...)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		out, err := m.Graph.Evaluate(samplesOf(0, 2)...)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for _, index := range out[0].Ints() {
			got = append(got, m.Outputs[0].Names[index])
		}
		if !slices.Equal(got, []string{"no", "yes"}) {
			t.Errorf("%s gives %q", name, got)
		}
	}
	for _, n := range []*onnx.Node{line("y = Equal names names"), line("y = Cast names", "to", 7)} {
		_, err := parseListing(withNames(n), samplesOf(0)...)
		if err == nil || !strings.Contains(err.Error(), "tensor of strings") {
			t.Errorf("%s of strings gives the error %v", n.OpType, err)
		}
	}
}
