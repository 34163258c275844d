package cuda_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

// The scenarios of testdata/simulator.cu, with a pattern for what each prints, and another if the order matters.
var scenarios = []struct{ name, forward, reverse string }{
	{name: "barrier", forward: "^cudaSuccess 33 34"},
	{name: "race", forward: "^cudaSuccess 0 0", reverse: "^cudaSuccess 33 34"},
	{name: "block-race", forward: "^cudaSuccess 2 2", reverse: "^cudaSuccess 0 0"},
	{name: "poison", forward: "^cudaSuccess nan nan"},
	{name: "fresh", forward: "^cudaSuccess nan nan"},
	{name: "collectives", forward: `^cudaSuccess 1.04755e\+06 5.12116e\+06`},
	{name: "product", forward: "^cudaSuccess 256 0"},
	{name: "late-copy", forward: "^cudaSuccess 0 nan"},
	{name: "graph", forward: "^cudaSuccess 3 3"},
	{name: "no-wait", forward: "^cudaSuccess 0 0"},
	{name: "allowed-shared", forward: "^cudaSuccess 1 0"},
	{name: "early-exit", forward: "early_exit.* thread 40: divergent barrier.*\ncudaErrorLaunchFailure"},
	{name: "two-barriers", forward: "thread 32: divergent barrier.*\ncudaErrorLaunchFailure"},
	{name: "half-shuffle", forward: "divergent warp.*\ncudaErrorLaunchFailure"},
	{name: "half-product", forward: "needs all lanes\ncudaErrorLaunchFailure"},
	{name: "misaligned", forward: "cudaErrorMisalignedAddress"},
	{name: "large-block", forward: "cudaErrorInvalidConfiguration 0"},
	{name: "tall-grid", forward: "cudaErrorInvalidConfiguration 0"},
	{name: "empty-grid", forward: "cudaErrorInvalidConfiguration 0"},
	{name: "large-shared", forward: "limit of 49152\ncudaErrorInvalidValue 0"},
	{name: "large-static", forward: "too much static shared memory\ncudaErrorLaunchFailure"},
	{name: "host-pointer", forward: "argument 1 is not in device memory\ncudaErrorIllegalAddress"},
	{name: "wrong-way", forward: "wrong direction.*\ncudaErrorInvalidValue"},
	{name: "blocking-capture", forward: "cudaErrorStreamCaptureInvalidated 0"},
}

func buildScenarios(t *testing.T, flags ...string) string {
	t.Helper()
	if _, err := exec.LookPath("c++"); err != nil {
		testenv.Missing(t, err)
	}
	program := filepath.Join(t.TempDir(), "simulator")
	flags = append(flags, "-Wall", "-Wextra", "-Werror", "-Iboard", "-xc++", "testdata/simulator.cu", "-o", program)
	if output, err := exec.Command("c++", flags...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func checkScenarios(t *testing.T, program string) {
	t.Helper()
	for _, s := range scenarios {
		for order, want := range map[string]string{"forward": s.forward, "reverse": cmp.Or(s.reverse, s.forward)} {
			command := exec.Command(program, s.name)
			command.Env = append(os.Environ(), "SMELT_CUDA_SIM_ORDER="+order)
			if output, err := command.CombinedOutput(); err != nil || !regexp.MustCompile(want).Match(output) {
				t.Errorf("%s, %s: got %q (%v), want %q", s.name, order, output, err, want)
			}
		}
	}
}

func TestSimulatorExposesMistakes(t *testing.T) {
	checkScenarios(t, buildScenarios(t, "-O2"))
}

func TestSimulatorWithPortableFibres(t *testing.T) {
	checkScenarios(t, buildScenarios(t, "-DCUDA_SIM_UCONTEXT"))
}

func TestSimulatorUnderSanitizers(t *testing.T) {
	program := buildScenarios(t, "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
	checkScenarios(t, program)
	output, err := exec.Command(program, "overrun").CombinedOutput()
	if err == nil || !regexp.MustCompile("global-buffer-overflow|insufficient space").Match(output) {
		t.Errorf("a write beyond shared memory gave %v\n%s", err, output)
	}
}
