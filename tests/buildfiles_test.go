package tests

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// The image that each target's Makefile and CMakeLists.txt build must compute what Smelt's own build does.
func TestBuildFiles(t *testing.T) {
	sample := []string{"minpool/make", "minpool/cmake", "rv32/make", "rv32-vector/make", "rv32-vector/cmake"}
	for _, target := range builtin.Names() {
		for tool, commands := range map[string][]string{
			"make":  {"make"},
			"cmake": {"cmake -S . -B build -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=..", "cmake --build build"},
		} {
			if name := target + "/" + tool; testenv.Full() || slices.Contains(sample, name) {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					if _, err := exec.LookPath(tool); err != nil {
						testenv.Missing(t, err)
					}
					checkBuildFile(t, target, commands)
				})
			}
		}
	}
}

func checkBuildFile(t *testing.T, target string, commands []string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	model, err := deployer.Load(filepath.Join(testenv.Root(), "examples", "digits", "int8", "model.onnx"))
	check(err)
	platform, err := builtin.Lookup(target)
	check(err)
	canRun := platform.Run.Lacks == "" || runtime.GOARCH != "amd64" // Code for a later x86 processor is still built.
	if canRun {
		installed(t, target)
	}
	d, err := model.Compile(deployer.Options{Target: platform})
	check(err)
	files, err := deployer.NewProject(d)
	check(err)
	dir := t.TempDir()
	folder, err := files.Into(dir)
	check(err)
	_, err = folder.Write(false)
	check(err)

	run := func(words []string) {
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", words, err, output)
		}
	}
	for _, command := range commands {
		run(strings.Fields(command))
	}
	if !canRun {
		return
	}
	launch, err := runner.Emulator(t.Context(), d.Target)
	check(err)
	for i, word := range launch {
		launch[i] = strings.ReplaceAll(word, "{image}", "./net.elf")
	}
	run(launch)
	reply, err := os.ReadFile(filepath.Join(dir, "output.bin"))
	check(err)
	input := ports.Slots(d.Inputs)[0]
	if want := buildAndRun(t, d, []*tensor.Tensor{tensor.New(input.Type, input.Shape)})[0]; !bytes.HasSuffix(reply, want.Data) {
		t.Errorf("on zeros the image does not give %v", want.Floats())
	}
}
