package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// plugIn extends a target with a kernel for element-wise layers of one float32, if a body is given.
func plugIn(t *testing.T, extends, more, body string) *targets.Platform {
	t.Helper()
	manifest := fmt.Sprintf("version: 1\nname: chip\nextends: %s\n%s\n", extends, more)
	if body != "" {
		manifest += `engines: [{name: chip, templates: [k.tmpl], bindings: [
  {name: planted, kind: Elementwise, signatures: ["(float32) -> float32"], template: k.tmpl}]}]`
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"target.yaml": manifest, "k.tmpl": body} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	target := must(builtin.Lookup(dir))
	if err := runner.Check(target); err != nil {
		testenv.Missing(t, err)
	}
	return target
}

const unoptimised = "toolchain: {flags: [-O0, -pthread]}"

func subject(d *deployer.Deployment) Subject {
	return Subject{Deployment: d, Inputs: tensorfile.RandomInputs(d.Inputs)}
}

func digits(o deployer.Options) Subject {
	model := must(deployer.Load(filepath.Join(testenv.Root(), "examples", "digits", "int8", "model.onnx")))
	return subject(must(model.Compile(o)))
}

// chainOf compiles nodes from x, a float32[64,64], to y.
func chainOf(o deployer.Options, nodes ...*onnx.Node) Subject {
	x := &onnx.ValueType{Element: tensor.Float32, HasShape: true, Dims: []onnx.Dim{{Value: 64}, {Value: 64}}}
	graph := &onnx.Graph{Nodes: nodes, Inputs: []onnx.ValueInfo{{Name: "x", Type: x}}, Outputs: []onnx.ValueInfo{{Name: "y"}}}
	parsed := must(parser.Parse(&onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: graph}, parser.Options{}))
	return subject(must(deployer.Deploy(parsed, o)))
}

func node(operator, output string, inputs ...string) *onnx.Node {
	return &onnx.Node{Name: output, OpType: operator, Inputs: inputs, Outputs: []string{output}}
}

func has[S schedule.Step](s Subject) (found bool) {
	schedule.Walk(s.Deployment.Program().Body, func(step schedule.Step) {
		_, is := step.(S)
		found = found || is
	})
	return found
}

func TestEveryScheduleGivesTheSameTensors(t *testing.T) {
	streamed := digits(deployer.Options{Target: plugIn(t, "generic", unoptimised, ""), Optimize: "ram"})
	tiled := digits(deployer.Options{
		Target: plugIn(t, "scratchpad-sim", unoptimised, ""), Memory: map[string]int{"L1": 3000},
	})
	if !has[*schedule.For](streamed) || !has[*schedule.Parallel](tiled) || !has[*schedule.Copy](tiled) {
		t.Fatal("the model is no longer streamed, or no longer tiled over cores")
	}
	var dumps []map[string]*tensor.Tensor
	for _, s := range []Subject{streamed, tiled} {
		f := must(s.Trace(t.Context(), Goals{Verify: true, Dump: true}))
		if f.Difference != nil || f.Verified != len(s.Deployment.Steps) {
			t.Errorf("%d layers agree, and the difference is %+v", f.Verified, f.Difference)
		}
		dump := map[string]*tensor.Tensor{}
		for _, named := range f.Tensors {
			dump[named.Name] = named.Tensors[0]
		}
		dumps = append(dumps, dump)
	}
	const name = "depthwise_relu_QuantizeLinear_Output"
	if a, b := dumps[0][name], dumps[1][name]; a == nil || b == nil || !a.Equal(b) {
		t.Errorf("%s is %v when streamed, and %v when tiled", name, a, b)
	}
}

// The kernel is right for a whole tensor, so only the real schedule shows its fault.
func TestAKernelThatIsWrongOnlyInTilesIsNamed(t *testing.T) {
	target := plugIn(t, "scratchpad-sim", unoptimised, `{{$l := .Y.Loops "i"}}{{$l.Open}}
{{.Y.At $l.Index | printf "y[%s]"}} = {{index .Y.Origin 0}} + {{index .Y.Origin 1}} > 0 ? 9 : -{{.X.Load $l.Index}};
{{$l.Close}}`)
	s := chainOf(deployer.Options{Target: target, Memory: map[string]int{"L1": 8192}},
		node("Neg", "negated", "x"), node("MatMul", "y", "negated", "x"))
	d := must(s.Trace(t.Context(), Goals{Verify: true})).Difference
	if d == nil || !slices.Contains(d.Layer.Nodes, "negated") || d.Got.Float() != 9 || d.Wrong >= d.Size {
		t.Errorf("the difference is %+v", d)
	}
}

func TestAWrongLayerBeforeAFailureIsNamed(t *testing.T) {
	target := plugIn(t, "generic", unoptimised, "for (int i = 0; i < 4096; i++) y[i] = 1e6f + x[i];")
	cast := node("Cast", "indices", "scaled")
	cast.Attributes = []*onnx.Attribute{{Name: "to", Kind: onnx.AttrInt, Int: int64(tensor.Int64)}}
	s := chainOf(deployer.Options{Target: target},
		node("Floor", "floor", "x"), node("MatMul", "scaled", "floor", "x"), cast, node("GatherElements", "y", "x", "indices"))
	f, err := s.Trace(t.Context(), Goals{Verify: true})
	if err == nil || f.Difference == nil || !slices.Contains(f.Difference.Layer.Nodes, "floor") {
		t.Errorf("the error is %v, and the difference %+v", err, f.Difference)
	}
}

func TestAKernelThatGoesWrongInALaterIterationIsNamed(t *testing.T) {
	target := plugIn(t, "generic", unoptimised,
		"static int calls; calls++; for (int i = 0; i < 64; i++) y[i] = calls == 40 && i == 7 ? 5 : -x[i];")
	scan := node("Scan", "y", "x")
	scan.Attributes = []*onnx.Attribute{
		{Name: "num_scan_inputs", Kind: onnx.AttrInt, Int: 1},
		{Name: "body", Kind: onnx.AttrGraph, Graph: &onnx.Graph{
			Nodes:  []*onnx.Node{node("Neg", "negated", "row")},
			Inputs: []onnx.ValueInfo{{Name: "row"}}, Outputs: []onnx.ValueInfo{{Name: "negated"}},
		}},
	}
	f := must(chainOf(deployer.Options{Target: target}, scan).Trace(t.Context(), Goals{Verify: true}))
	if d := f.Difference; d == nil || !slices.Contains(d.Layer.Nodes, "negated") || !slices.Equal(d.Index, []int{7}) {
		t.Errorf("the difference is %+v", d)
	}
}

func TestSpareRowsAreNoDifference(t *testing.T) {
	s := chainOf(deployer.Options{Target: plugIn(t, "generic", unoptimised, "")},
		node("Round", "sparse", "x"), node("NonZero", "y", "sparse"))
	if f := must(s.Trace(t.Context(), Goals{Verify: true})); f.Difference != nil || f.Verified != len(s.Deployment.Steps) {
		t.Errorf("%d layers agree, and the difference is %+v", f.Verified, f.Difference)
	}
}

func TestAProfileCountsEveryInstruction(t *testing.T) {
	for _, board := range []string{"cortex-m4", "rv32"} {
		t.Run(board, func(t *testing.T) {
			profile := func(nops int) []int64 {
				body := fmt.Sprintf(`y[0] = x[0]; __asm__ volatile(".rept %d\n nop\n .endr");`, nops)
				s := chainOf(deployer.Options{Target: plugIn(t, board, "", body)}, node("Neg", "y", "x"))
				return must(s.Profile(t.Context())).Costs
			}
			// A few instructions pass the arguments, call, copy and return.
			if few, many := profile(3)[0], profile(1003)[0]; many-few != 1000 || few < 3+4 || few > 3+10 {
				t.Errorf("3 nops cost %d instructions, and 1003 cost %d", few, many)
			}
		})
	}
}

func TestAProfileAddsUpStreamedRows(t *testing.T) {
	s := digits(deployer.Options{Target: plugIn(t, "cortex-m0", "", ""), Optimize: "ram"})
	image := must(runner.Build(t.Context(), s.Deployment, runner.BuildOptions{}))
	defer func() { _ = image.Close() }()
	total, sum := must(image.Run(t.Context(), s.Inputs, s.Options)).Instructions, int64(0)
	for _, cost := range must(s.Profile(t.Context())).Costs {
		sum += cost
	}
	if !has[*schedule.For](s) || sum > total+total/200 || sum < total-total/100 {
		t.Errorf("the layers take %d instructions, and the run %d", sum, total)
	}
}

func TestRoundingIsNoDifference(t *testing.T) {
	floats := func(values ...float64) []*tensor.Tensor {
		return []*tensor.Tensor{tensor.FromFloats(tensor.Float32, tensor.Shape{len(values)}, values...)}
	}
	for name, c := range map[string]struct {
		op      layers.ScalarOp
		in, got []*tensor.Tensor
		differs bool
	}{
		"a sum that cancels":     {layers.Add, append(floats(1e6), floats(-1e6)...), floats(0.0625), false},
		"a wrong sum":            {layers.Add, append(floats(1), floats(-1)...), floats(0.001), true},
		"a small wrong sum":      {layers.Add, append(floats(1e-4), floats(1e-4)...), floats(2.1e-4), true},
		"beside a great element": {layers.Neg, floats(1e30, 1), floats(-1e30, -1.01), true},
		"tiny, as zeros":         {layers.Neg, floats(1e-7, 3e-8), floats(0, 0), true},
		"tiny and near":          {layers.Neg, floats(1e-7, 1e-14), floats(-1.00001e-7, 0), false},
		"a tie":                  {layers.Floor, floats(3), floats(2), false},
		"no tie":                 {layers.Floor, floats(3.1), floats(2), true},
	} {
		var operands []*layers.Value
		for _, data := range c.in {
			operands = append(operands, &layers.Value{Info: layers.Info{Type: data.Type, Shape: data.Shape}})
		}
		l := new(layers.Builder).Apply(c.op, operands...).Producer
		if d := compareLayer(l, targets.Accuracy{}, c.in, c.got, must(evaluate(l.Op, c.in, c.got)), 0); (d != nil) != c.differs {
			t.Errorf("%s: the difference is %+v", name, d)
		}
	}
}
