package irregular

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/parser"
)

func TestFeaturesAreCommon(t *testing.T) {
	if !testenv.Full() {
		t.Skip("calibrating 50 models belongs to the long run")
	}
	counts := map[string]int{}
	for seed := range uint64(50) {
		model, err := Generate(seed)
		if err != nil {
			t.Fatal(err)
		}
		for _, feature := range model.Features {
			counts[feature]++
		}
	}
	for _, feature := range []string{
		"odd channels", "groups", "depth multiplier", "5x5", "1xN", "stride 3", "dilation", "concatenation",
		"channel shuffle", "squeeze-and-excite", "tables",
	} {
		if counts[feature] < 5 {
			t.Errorf("only %d models have %s", counts[feature], feature)
		}
	}
}

// A model whose activations saturate or vanish would hide a wrong kernel.
func TestQuantizedModelFollowsFloatOne(t *testing.T) {
	for seed := range uint64(2) {
		float := draw(seed, 0, nil)
		ranges, err := float.calibrate()
		if err != nil {
			t.Fatal(err)
		}
		want, got := evaluate(t, float), evaluate(t, draw(seed, 0, ranges))
		for i := range want {
			if math.Abs(got[i]-want[i]) > 0.1*max(slices.Max(want), -slices.Min(want)) {
				t.Fatalf("seed %d gives %v, but %v in float", seed, got, want)
			}
		}
	}
}

func evaluate(t *testing.T, n *network) []float64 {
	t.Helper()
	parsed, err := parser.Parse(n.file(n.output), parser.Options{})
	if err != nil {
		t.Fatal(err)
	}
	results, err := parsed.Graph.Evaluate(n.input)
	if err != nil {
		t.Fatal(err)
	}
	return results[0].Floats()
}
