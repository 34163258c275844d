package runner_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// convolutions deploys a chain of them, each with a kernel of its own.
func convolutions(t *testing.T, target string, count int) *deployer.Deployment {
	t.Helper()
	var nodes []*onnx.Node
	for i := range count {
		w := tensor.New(tensor.Float32, tensor.Shape{17 + i, 16 + i, 3, 3})
		for j := range w.Size() {
			w.SetFloat(j, float64(j%13-6)/50)
		}
		nodes = append(nodes, onnxtest.Node(fmt.Sprintf("w%d = Constant", i), "value", w),
			onnxtest.Node(fmt.Sprintf("x%d = Conv x%d w%[2]d", i+1, i), "pads", []int64{1, 1, 1, 1}))
	}
	path := filepath.Join(t.TempDir(), "model.onnx")
	graph := onnxtest.Graph(fmt.Sprint("x0 -> x", count), nodes...)
	if err := os.WriteFile(path, onnxtest.Encode(t, onnxtest.Model(graph, 1, 16, 12, 12)), 0o666); err != nil {
		t.Fatal(err)
	}
	model, err := deployer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	d, err := model.Compile(deployer.Options{Target: lookup(t, target)})
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(d.Target); err != nil {
		testenv.Missing(t, err)
	}
	return d
}

func objectNames(t *testing.T, image *runner.Image) (names []string) {
	t.Helper()
	paths, err := image.Objects(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

func TestAQuickBuildGivesTheSameResults(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	d := convolutions(t, "x86-avx2", 9)
	inputs := tensorfile.RandomInputs(d.Inputs)
	var outputs [][]byte
	for _, c := range []struct {
		flags, objects []string
	}{
		{nil, []string{"net.kernels0.c.o", "net.kernels1.c.o", "net.steps.c.o", "net_weights.S.o"}},
		// The pieces do not build so, and the sources as users get them take their place.
		{[]string{"-Werror=missing-prototypes"}, []string{"net.c.o", "net_weights.c.o"}},
	} {
		image := build(t, d, runner.BuildOptions{Quick: true, Flags: c.flags})
		if got := objectNames(t, image); !slices.Equal(got, c.objects) {
			t.Errorf("with %v the objects are %v, want %v", c.flags, got, c.objects)
		}
		result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, result.Outputs[0].Data)
	}
	if !bytes.Equal(outputs[0], outputs[1]) {
		t.Error("the outputs differ")
	}
}

func TestAnIntrinsicThatTheLeanHeaderLacksStillBuilds(t *testing.T) {
	t.Parallel()
	d := convolutions(t, "x86-avx2", 1)
	d.Files["net.c"] = append(d.Files["net.c"], "unsigned spread(unsigned a) { return _pdep_u32(a, 0x55); }\n"...)
	if got := objectNames(t, build(t, d, runner.BuildOptions{})); !slices.Contains(got, "net.c.o") {
		t.Errorf("the objects are %v", got)
	}
}

func TestPrepareLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, name := range builtin.Names() {
		if !strings.HasPrefix(name, "cuda") || testenv.Full() {
			runner.Prepare(t.Context(), lookup(t, name))()
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%v is left: %v", left, err)
	}
}
