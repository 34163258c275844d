package cuda_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// tally picks from a table. It adds the picks to a state, doubles or negates them, and lists those above 15.
func tally(b *layers.Builder) []*layers.Value {
	table := layers.NewLiteral(tensor.FromInts(tensor.Int32, tensor.Shape{4}, 10, 20, 30, 40))
	picked := b.Gather(table, b.Input("indices", tensor.Int64, tensor.Shape{3}), 0)
	double := b.Input("double", tensor.Bool, tensor.Shape{})
	total := b.Input("total", tensor.Int32, tensor.Shape{3})
	then, other := b.Body(), b.Body()
	x, y := then.Capture(picked), other.Capture(picked)
	changed := b.If(double, then, []*layers.Value{then.Add(x, x)},
		other, []*layers.Value{other.Sub(layers.Like(y, 0), y)})
	large := b.Apply(layers.Less, layers.Like(picked, 15), picked)
	return []*layers.Value{b.Add(total, picked), changed[0], b.NonZero(large)}
}

// tripling triples a number until it is 100 or more, in a loop of at most so many rounds.
func tripling(rounds int) func(*layers.Builder) []*layers.Value {
	return func(b *layers.Builder) []*layers.Value {
		start, body := b.Input("start", tensor.Int32, tensor.Shape{}), b.Body()
		x := body.Carry(start)
		body.Carry(b.Apply(layers.Less, start, layers.Like(start, 100)))
		next := body.Mul(x, layers.Like(x, 3))
		loop := layers.Loop{Count: rounds, While: true}
		return body.Loop(loop, next, body.Apply(layers.Less, next, layers.Like(next, 100)))[:1]
	}
}

func portsNamed(values []*layers.Value, names ...string) (described []ports.Port) {
	for i, v := range values {
		slot := ports.Slot{Type: v.Type, Shape: v.Shape, Dynamic: v.IsDynamic()}
		described = append(described, ports.Port{Name: names[i], Slots: []ports.Slot{slot}})
	}
	return described
}

// writeModels compiles the models of testdata/interface.cu into one folder, and returns that and its sources.
func writeModels(t *testing.T, name string) (dir string, sources []string) {
	target, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for name, build := range map[string]func(*layers.Builder) []*layers.Value{
		"tally": tally, "few": tripling(3), "many": tripling(1 << 30), "endless": tripling(layers.Endless),
	} {
		var b layers.Builder
		g, options := b.Finish(build(&b)...), deployer.Options{Target: target, Name: name}
		model := &parser.Model{Graph: g, Inputs: portsNamed(g.Inputs, "x", "twice", "total")}
		if model.Outputs = portsNamed(g.Outputs, "y", "changed", "large"); name == "tally" {
			options.States = map[string]string{"total": "y"}
		}
		d, err := deployer.Deploy(model, options)
		if err != nil {
			t.Fatal(err)
		}
		p, err := deployer.NewProject(d)
		if err != nil {
			t.Fatal(err)
		}
		maps.Copy(files, p.Files)
		sources = append(sources, p.ModelSources...)
	}
	if files["interface.cu"], err = os.ReadFile(filepath.Join("testdata", "interface.cu")); err != nil {
		t.Fatal(err)
	}
	dir = t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, deployer.BoardDir), 0o777); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir, append(sources, "interface.cu")
}

// runIn runs a command that must succeed in silence.
func runIn(t *testing.T, dir, command string, more ...string) {
	words := slices.Concat(strings.Fields(command), more)
	if _, err := exec.LookPath(words[0]); err != nil && !strings.HasPrefix(command, "./") {
		testenv.Missing(t, err)
	}
	process := exec.CommandContext(t.Context(), words[0], words[1:]...)
	process.Dir = dir
	if output, err := process.CombinedOutput(); err != nil || len(output) > 0 {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

func TestInterface(t *testing.T) {
	t.Parallel()
	dir, sources := writeModels(t, "cuda-sim")
	runIn(t, dir, "c++ -std=c++17 -Wall -Wextra -fsanitize=address -pthread -o interface -x c++", sources...)
	runIn(t, dir, "./interface")
}

func TestInterfaceWithNVCC(t *testing.T) {
	t.Parallel()
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	dir, sources := writeModels(t, "cuda")
	const nvcc = "nvcc -arch=sm_80 -Xcompiler -Wall,-Wextra "
	hasGPU := runner.Check(target) == nil
	if !hasGPU && !testenv.Full() {
		runIn(t, dir, nvcc+"-c tally.cu")
		return
	}
	if runIn(t, dir, nvcc+"-o interface", sources...); hasGPU {
		runIn(t, dir, "./interface")
	}
}

func TestSimulatedSourcesAreTheSame(t *testing.T) {
	t.Parallel()
	simulated, _ := writeModels(t, "cuda-sim")
	genuine, _ := writeModels(t, "cuda")
	for _, name := range []string{"tally.h", "tally.cu", "tally_weights.cu", "endless.cu"} {
		var texts [2]string
		for i, dir := range []string{simulated, genuine} {
			text, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			_, texts[i], _ = strings.Cut(string(text), "\n")
		}
		if texts[0] != texts[1] {
			t.Errorf("%s differs in more than the line that names the target", name)
		}
	}
}

// The output has more elements than a launch has threads, too.
func TestLargeWeightsComeFromAFile(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "cuda-sim", Cases: 1, Whole: true,
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			return g.Layer(layers.Concat{}, g.Constant(tensor.Int16, 1030, 1025), g.Operand(tensor.Int16, 1, 1025))
		},
		Observe: func(d *deployer.Deployment) {
			if d.Files["net_weights.cu.bin"] == nil {
				t.Error("the weights are spelled as C")
			}
		},
	}.Run(t)
}
