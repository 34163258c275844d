package tests

import (
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/tensor"
)

// selfTest builds a case's self-test with make, and runs it with further arguments for the emulator.
func selfTest(t *testing.T, c cases.Case, target, cppflags string, arguments ...string) (console, dir string, passed bool) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := exec.LookPath("make"); err != nil {
		testenv.Missing(t, err)
	}
	d, err := c.SelfTest(deployer.Options{Target: installed(t, target)})
	must(err)
	project, err := deployer.NewProject(d)
	must(err)
	dir = t.TempDir()
	folder, err := project.Into(dir)
	must(err)
	_, err = folder.Write(false)
	must(err)
	if output, err := exec.CommandContext(t.Context(), "make", "-C", dir, "CPPFLAGS="+cppflags).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	words, err := runner.Emulator(t.Context(), d.Target)
	must(err)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "{image}", filepath.Join(dir, "net.elf"))
	}
	output, err := exec.CommandContext(t.Context(), words[0], slices.Concat(arguments, words[1:])...).CombinedOutput()
	return string(output), dir, err == nil
}

func onlyCase(t *testing.T, dir string) cases.Case {
	t.Helper()
	found, _, err := cases.Find(dir)
	if err != nil || len(found) != 1 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	return found[0]
}

// The image for the chip starts at L2, has no monitor, and needs no debugger.
func TestSelfTestOfMemPool(t *testing.T) {
	t.Parallel()
	c := onlyCase(t, filepath.Join(testenv.Root(), "examples", "digits", "int8"))
	verdicts := regexp.MustCompile(`(?m)^set \d: errors 0 of 10, checksum \d+|^PASSED$`)
	monitored, _, passed := selfTest(t, c, "minpool", "-DWITH_MONITOR")
	want := verdicts.FindAllString(monitored, -1)
	if !passed || len(want) != len(c.Sets)+1 {
		t.Fatalf("on 16 cores under the monitor it prints:\n%s", monitored)
	}
	console, dir, passed := selfTest(t, c, "../targets/mempool/testdata/rtl", "", "--no-debugger")
	if !passed || !slices.Equal(verdicts.FindAllString(console, -1), want) {
		t.Errorf("on RTL it prints:\n%s\nbut under the monitor:\n%s", console, monitored)
	}
	image, err := elf.Open(filepath.Join(dir, "net.elf"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = image.Close() }()
	if image.Entry != 0x80000000 || image.Section(".monitor") != nil {
		t.Errorf("its entry point is %#x, or it has the monitor", image.Entry)
	}
}

// The verdict must be that of smelt test, with its relative tolerance of 1e-3.
func TestSelfTestHasTheCasesTolerance(t *testing.T) {
	t.Parallel()
	nan, inf := math.NaN(), math.Inf(1)
	pairs := [][2]float64{
		{1, 1.0009}, {-1, -1.0009}, {-1, -0.9991}, {0, 9e-8}, {-9e-8, 0}, {nan, nan}, {inf, inf},
		{1, 1.0011}, {-1, -0.9989}, {1, -1}, {0, 2e-7}, {nan, 1}, {1, nan}, {inf, nan}, {3e38, inf}, {inf, -inf},
	}
	const wrong = 9
	dir, shape := t.TempDir(), tensor.Shape{len(pairs)}
	model := onnxtest.Encode(t, onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Neg x")), len(pairs)))
	x, y := tensor.New(tensor.Float32, shape), tensor.New(tensor.Float32, shape)
	for i, pair := range pairs {
		x.SetFloat(i, -pair[0])
		y.SetFloat(i, pair[1])
	}
	err := errors.Join(os.WriteFile(filepath.Join(dir, "network.onnx"), model, 0o666),
		tensorfile.WriteOutputs(filepath.Join(dir, "inputs.npz"), []ports.Data{{Name: "x", Tensors: []*tensor.Tensor{x}}}),
		tensorfile.WriteOutputs(filepath.Join(dir, "outputs.npz"), []ports.Data{{Name: "y", Tensors: []*tensor.Tensor{y}}}))
	if err != nil {
		t.Fatal(err)
	}
	console, _, passed := selfTest(t, onlyCase(t, dir), "generic", "")
	if passed || !strings.Contains(console, fmt.Sprintf("errors %d of %d,", wrong, len(pairs))) ||
		!strings.HasSuffix(console, "FAILED\n") {
		t.Errorf("it should fail with %d errors, but prints:\n%s", wrong, console)
	}
}
