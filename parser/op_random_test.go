package parser_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

const drawCount = 20000

// drawInC returns, for each run of testdata/draws.c, the outputs by name.
func drawInC(t *testing.T, g *onnx.Graph) (runs []map[string][]float64) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := exec.LookPath("cc"); err != nil {
		testenv.Missing(t, err)
	}
	parsed, err := parseListing(g)
	must(err)
	target, err := builtin.Lookup("generic")
	must(err)
	d, err := deployer.Deploy(parsed, deployer.Options{Target: target})
	must(err)
	dir := t.TempDir()
	program := filepath.Join(dir, "draws")
	arguments := []string{"-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I", dir, "-o", program,
		"testdata/draws.c"}
	for name, content := range d.Files {
		must(os.WriteFile(filepath.Join(dir, name), content, 0o666))
		if strings.HasSuffix(name, ".c") || strings.HasSuffix(name, ".S") {
			arguments = append(arguments, filepath.Join(dir, name))
		}
	}
	if log, err := exec.CommandContext(t.Context(), "cc", append(arguments, "-lm")...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	raw, err := exec.CommandContext(t.Context(), program).Output()
	must(err)
	all, err := tensor.FromBytes(tensor.Float32, tensor.Shape{5, len(g.Outputs), drawCount}, raw)
	must(err)
	for run := range slices.Chunk(all.Floats(), len(g.Outputs)*drawCount) {
		outputs := map[string][]float64{}
		for i, output := range g.Outputs {
			outputs[output.Name] = run[i*drawCount:][:drawCount]
		}
		runs = append(runs, outputs)
	}
	return runs
}

// stepsAt is the distribution function of some values, given in pairs with their probabilities.
func stepsAt(pairs ...float64) func(float64) float64 {
	return func(x float64) (sum float64) {
		for pair := range slices.Chunk(pairs, 2) {
			if pair[0] <= x {
				sum += pair[1]
			}
		}
		return sum
	}
}

func correlation(a, b []float64) float64 {
	var sa, sb, saa, sbb, sab float64
	for i := range a {
		sa, sb, saa, sbb, sab = sa+a[i], sb+b[i], saa+a[i]*a[i], sbb+b[i]*b[i], sab+a[i]*b[i]
	}
	n := float64(len(a))
	return (n*sab - sa*sb) / math.Sqrt((n*saa-sa*sa)*(n*sbb-sb*sb))
}

func TestDrawsInGeneratedC(t *testing.T) {
	shape, toFloat := []int64{1, drawCount}, []any{"to", int(tensor.Float32)}
	g := listing("-> uniform twin seeded same other normal coin class dropped looped half",
		line("uniform = RandomUniform", "shape", shape, "low", -1.0, "high", 3.0),
		line("twin = RandomUniform", "shape", shape, "low", -1.0, "high", 3.0),
		line("seeded = RandomUniformLike uniform", "seed", 1.0),
		line("same = RandomUniformLike uniform", "seed", 1.0),
		line("other = RandomUniformLike uniform", "seed", 2.0),
		line("normal = RandomNormalLike uniform", "mean", 2.0, "scale", 3.0),
		line("quarters = Expand quarter extents"), line("coin = Bernoulli quarters"),
		line("classes = Multinomial logits", "sample_size", drawCount), line("class = Cast classes", toFloat...),
		line("training = Less 0 1"), line("threes = Expand three extents"), line("dropped = Dropout threes quarter training"),
		line("looped = Loop 5 _", "body", listing("i c -> c row",
			line("row = RandomUniform", "shape", []int64{drawCount / 5}))),
		line("narrow = RandomUniform", "shape", shape, "dtype", int(tensor.Float16)), line("half = Cast narrow", toFloat...))
	g.Initializers = append(g.Initializers,
		onnx.Initializer{Name: "quarter", Tensor: reals(tensor.Shape{}, 0.25)},
		onnx.Initializer{Name: "three", Tensor: reals(tensor.Shape{}, 3)},
		onnx.Initializer{Name: "extents", Tensor: tensor.FromInts(tensor.Int64, tensor.Shape{2}, shape...)},
		onnx.Initializer{Name: "logits", Tensor: reals(tensor.Shape{1, 4}, 100, math.Inf(-1), 100+math.Log(3), math.Inf(-1))})
	runs := drawInC(t, g)

	unit := func(x float64) float64 { return x }
	for name, distribution := range map[string]func(float64) float64{
		"uniform": func(x float64) float64 { return (x + 1) / 4 }, "seeded": unit, "looped": unit, "half": unit,
		"normal": func(x float64) float64 { return math.Erfc((2-x)/3/math.Sqrt2) / 2 },
		"coin":   stepsAt(0, 0.75, 1, 0.25), "class": stepsAt(0, 0.25, 2, 0.75), "dropped": stepsAt(0, 0.25, 4, 0.75),
	} {
		// By Kolmogorov and Smirnov, a right generator strays so far once in some 100,000 tries.
		sorted := slices.Sorted(slices.Values(runs[0][name]))
		for i, x := range sorted {
			last := i == drawCount-1 || sorted[i+1] != x
			if gap := math.Abs(float64(i+1)/drawCount - distribution(x)); last && gap > 2.5/math.Sqrt(drawCount) {
				t.Errorf("%s: the share of draws up to %v is off by %v", name, x, gap)
				break
			}
		}
		if !slices.Equal(runs[0][name], runs[2][name]) || !slices.Equal(runs[3][name], runs[4][name]) {
			t.Errorf("%s does not repeat after a reset or a seed", name)
		}
	}
	first := runs[0]
	for name, pair := range map[string][2][]float64{
		"two runs": {first["normal"], runs[1]["normal"]}, "two seeds": {first["seeded"], runs[3]["seeded"]},
		"two nodes": {first["uniform"], first["twin"]}, "two seed attributes": {first["seeded"], first["other"]},
		"neighbours":     {first["uniform"][1:], first["uniform"]},
		"two iterations": {first["looped"][drawCount/5:], first["looped"]},
	} {
		if r := correlation(pair[0], pair[1]); !(math.Abs(r) < 0.04) {
			t.Errorf("%s have a correlation of %v", name, r)
		}
	}
	if !slices.Equal(first["seeded"], first["same"]) {
		t.Error("two nodes with one seed differ")
	}
	if slices.Max(first["half"]) >= 1 {
		t.Error("rounding to float16 reached the upper bound")
	}
}
