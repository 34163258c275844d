package probe

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets"
)

// boundForLength is a fault: it makes a mean divide by 64, however many elements there are.
func boundForLength(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, ok := old.Op.(layers.Elementwise)
	if !ok || op.Program[len(op.Program)-1].Op != layers.Div || len(in) != 2 {
		return nil
	}
	return []*layers.Value{b.Div(in[0], layers.Like(in[0], 64))}
}

func TestAGraphThatHasChangedItsMeaningIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		inParser, inPass bool
		want             []Comparison
	}{
		"no fault":           {want: []Comparison{{Reference: AsParsed}, {Reference: FixedLengths}}},
		"a fault in a pass":  {inPass: true, want: []Comparison{{Reference: AsParsed}}},
		"a fault in parsing": {inParser: true, want: []Comparison{{Reference: AsParsed}, {Reference: FixedLengths}}},
	} {
		t.Run(name, func(t *testing.T) {
			node := onnxtest.Node
			file := onnxtest.Model(onnxtest.Graph("x z -> y", node("keep = Less z x"), node("kept = Compress x keep"),
				node("y = ReduceMean kept")), 64)
			parsed, target := must(parser.Parse(file, parser.Options{})), plugIn(t, "generic", unoptimised, "")
			if c.inParser {
				parsed.Graph = must(layers.Rewrite(parsed.Graph, boundForLength))
			} else if c.inPass {
				target.Passes = append(slices.Clone(target.Passes), boundForLength)
			}
			f := must(subject(must(deployer.Deploy(parsed, deployer.Options{Target: target}))).Trace(t.Context(),
				Goals{Verify: true}))
			if !slices.Equal(f.Comparisons, c.want) || (f.Difference != nil) != (c.inParser || c.inPass) {
				t.Errorf("the comparisons %v find %+v", f.Comparisons, f.Difference)
			}
		})
	}
}

func TestQuantisedOutputsMayStrayByStepsButNoFurther(t *testing.T) {
	s := digits(deployer.Options{Target: plugIn(t, "generic", unoptimised, "")})
	outputs := must(s.Deployment.Graph.Evaluate(s.Inputs...))
	comparisons, difference := compareWithModel(t.Context(), s.Deployment.Parsed, s.Inputs, outputs, targets.Vector{})
	if difference != nil || !slices.Equal(comparisons, []Comparison{{Reference: AsParsed}}) {
		t.Errorf("the comparisons %v find %+v", comparisons, difference)
	}
	scores := outputs[0].Floats()
	outputs[0].SetFloat(slices.Index(scores, slices.Max(scores)), slices.Min(scores))
	if _, difference := compareWithModel(t.Context(), s.Deployment.Parsed, s.Inputs, outputs, targets.Vector{}); difference == nil {
		t.Error("the best score may become the worst")
	}
}
