package tests

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

const maxStackBytes = 1536

// Float models are slow on the other boards, or try nothing there that these do not.
var floatTargets = []string{"generic", "cortex-m4", "cortex-m55"}

var borrowingTargets = []string{"cortex-m0plus", "cortex-m3", "cortex-m33", "cortex-m85", "x86-avx-vnni", "armv7-neon", "wasm"}

func TestDigits(t *testing.T) {
	checkModels(t, filepath.Join(testenv.Root(), "examples", "digits"), 2)
}

func TestMLPerfTiny(t *testing.T) {
	checkModels(t, testenv.Corpus(t, "mlperf-tiny"), 8)
}

// TestReportedModels has the models that need run-time lengths or QONNX, none of whose inputs may be frozen.
func TestReportedModels(t *testing.T) {
	found, _, err := cases.Find(testenv.Corpus(t, "reports", "refused"))
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	for _, c := range found {
		for _, target := range []string{"generic", "cortex-m4"} {
			t.Run(filepath.Base(c.Dir)+"/"+target, func(t *testing.T) {
				t.Parallel()
				outcome := c.Run(t.Context(), cases.Options{Compile: deployer.Options{Target: installed(t, target)}})
				if outcome.Err != nil || outcome.Frozen != nil {
					t.Errorf("%v, with %q frozen", outcome.Err, outcome.Frozen)
				}
			})
		}
	}
}

// checkModels runs each case below dir on every target. An integer model must give the same bits on all.
func checkModels(t *testing.T, dir string, count int) {
	found, _, err := cases.Find(dir)
	if err != nil || len(found) != count {
		t.Fatalf("found %d cases, want %d: %v", len(found), count, err)
	}
	for _, c := range found {
		name := filepath.Base(c.Dir)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			integer := strings.HasSuffix(name, "int8")
			var reference []*tensor.Tensor
			t.Run("sanitized", func(t *testing.T) {
				reference = runCase(t, c, "generic", runner.BuildOptions{Strict: true, Sanitize: true})
			})
			for _, target := range builtin.Names() {
				// MemPool's monitor and RTL are slow, so the short run tries them on the two least models.
				slow := strings.Contains(target, "pool") || target == "ri5cy"
				sampled := (target == "minpool" || target == "ri5cy") && (name == "int8" || name == "sww_int8")
				// These have the kernels of other cores, so the short run tries them on the least model.
				if slices.Contains(borrowingTargets, target) && name != "int8" && !testenv.Full() {
					continue
				}
				// The targets with a device have tests of their own.
				if !integer && !slices.Contains(floatTargets, target) || strings.HasPrefix(target, "cuda") ||
					slow && !sampled && !testenv.Full() {
					continue
				}
				t.Run(target, func(t *testing.T) {
					outputs := runCase(t, c, target, runner.BuildOptions{Strict: true, KeepObjects: true})
					if integer && reference != nil && !slices.EqualFunc(outputs, reference, (*tensor.Tensor).Equal) {
						t.Errorf("the bits differ from generic's:\n%v\n%v", outputs, reference)
					}
				})
			}
		})
	}
}

var installed = kerneltest.Installed

// runCase returns the outputs of all data sets of a case, which must pass.
func runCase(t *testing.T, c cases.Case, target string, build runner.BuildOptions) (outputs []*tensor.Tensor) {
	outcome := c.Run(t.Context(), cases.Options{
		Compile: deployer.Options{Target: installed(t, target)},
		Build:   build,
		Observe: func(d *deployer.Deployment, image *runner.Image, result *runner.Result) error {
			outputs = append(outputs, result.Outputs...)
			if build.Sanitize || target == "scratchpad-sim" { // its imitation of a chip needs threads and a heap
				return nil
			} else if result.StackBytes >= maxStackBytes {
				return fmt.Errorf("the run took %d bytes of stack", result.StackBytes)
			}
			objects, err := image.Objects(t.Context())
			for _, object := range objects {
				if target == "wasm" {
					checkWasmImports(t, object, d.Name)
				} else {
					checkSymbols(t, object, d.Name)
				}
			}
			return err
		},
	})
	if outcome.Status != cases.Passed {
		t.Fatal(outcome.Err)
	}
	return outputs
}

// allowedImport matches <string.h>, <math.h> and the compiler's own helpers: so no heap and no stdio.
var allowedImport = regexp.MustCompile(`^(mem(cpy|move|set|cmp)|_GLOBAL_OFFSET_TABLE_|__stack_chk_\w+|__mem\w+_chk|` +
	`__(aeabi|gnu|riscv)_\w+|__[a-z]+[sd][if][0-9]?|` +
	`(exp|expm1|log|log1p|pow|sqrt|tanh|erf|fabs|fma|fmax|fmin|floor|ceil|trunc|l?rint|nearbyint|l?round)f?)$`)

func checkSymbols(t *testing.T, object, name string) {
	file, err := elf.Open(object)
	if err != nil {
		testenv.Missing(t, err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, symbol := range symbols {
		switch {
		case elf.ST_BIND(symbol.Info) == elf.STB_LOCAL || strings.HasPrefix(symbol.Name, name+"_"):
		case symbol.Section != elf.SHN_UNDEF:
			t.Errorf("the external symbol %s does not begin with the model's name", symbol.Name)
		case !allowedImport.MatchString(symbol.Name):
			t.Errorf("the model needs %s", symbol.Name)
		}
	}
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_WRITE != 0 && section.Size > 0 && !strings.HasPrefix(section.Name, ".data.rel.ro") {
			t.Errorf("the model has %d bytes of mutable state in %s", section.Size, section.Name)
		}
	}
}

func TestTwoModelsShareAnArena(t *testing.T) {
	for _, target := range floatTargets {
		t.Run("digits/"+target, func(t *testing.T) {
			t.Parallel()
			checkSharing(t, target, filepath.Join(testenv.Root(), "examples", "digits"), "float", "int8")
		})
		t.Run("mlperf-tiny/"+target, func(t *testing.T) {
			t.Parallel()
			checkSharing(t, target, testenv.Corpus(t, "mlperf-tiny"), "kws_int8", "ic_int8")
		})
	}
}

// checkSharing links two models under testdata/shared_arena, which runs them in turn in one arena. Each must give what
// it gives alone.
func checkSharing(t *testing.T, target, dir string, models ...string) {
	pair := &deployer.Deployment{Name: "pair", Target: installed(t, target), Files: map[string][]byte{}}
	var inputs, want []*tensor.Tensor
	for i, name := range []string{"first", "second"} {
		model, err := deployer.Load(filepath.Join(dir, models[i], "model.onnx"))
		if err != nil {
			t.Fatal(err)
		}
		d, err := model.Compile(deployer.Options{Target: pair.Target, Name: name})
		if err != nil {
			t.Fatal(err)
		}
		maps.Copy(pair.Files, d.Files)
		pair.Inputs, pair.Outputs = append(pair.Inputs, d.Inputs...), append(pair.Outputs, d.Outputs...)
		random := tensorfile.RandomInputs(d.Inputs)
		inputs, want = append(inputs, random...), append(want, buildAndRun(t, d, random)...)
	}
	for _, name := range []string{"pair.h", "pair.c"} {
		var err error
		if pair.Files[name], err = os.ReadFile(filepath.Join("testdata", "shared_arena", name)); err != nil {
			t.Fatal(err)
		}
	}
	sizes := fmt.Sprintf("-DPAIR_BYTES=%d,%d,%d,%d",
		len(inputs[0].Data), len(inputs[1].Data), len(want[0].Data), len(want[1].Data))
	if got := buildAndRun(t, pair, inputs, sizes); !slices.EqualFunc(got, want, (*tensor.Tensor).Equal) {
		t.Errorf("together the models give %v, but alone %v", got, want)
	}
}

func buildAndRun(t *testing.T, d *deployer.Deployment, inputs []*tensor.Tensor, flags ...string) []*tensor.Tensor {
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true, Flags: flags})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Outputs
}
