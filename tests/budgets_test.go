package tests

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets"
)

var (
	budgetTargets = []string{"cortex-m0", "cortex-m4", "cortex-m55", "rv32"}
	leastPatterns = map[string]*regexp.Regexp{
		"ram":   regexp.MustCompile(`it needs (\d+) bytes, but ram has`),
		"flash": regexp.MustCompile(`(?:--memory flash=|they need at least )(\d+)`),
	}
	stackMacroPattern = regexp.MustCompile(`#define NET_STACK_BYTES (\d+)\n`)
)

func TestLeastBudgetsHold(t *testing.T) {
	found, _, err := cases.Find(filepath.Join(testenv.Root(), "examples", "digits"))
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d cases: %v", len(found), err)
	}
	for _, c := range found {
		for _, target := range budgetTargets {
			t.Run(filepath.Base(c.Dir)+"/"+target, func(t *testing.T) {
				t.Parallel()
				ram, flash := checkLeastBudgets(t, c, installed(t, target))
				if ram.measured == 0 || ram.allowed > ram.measured+768 || flash.allowed > flash.measured*7/5 {
					t.Errorf("too much is wasted: ram %+v, flash %+v", ram, flash)
				}
			})
		}
	}
}

func TestLeastBudgetsHoldWithOtherFlags(t *testing.T) {
	for name, level := range map[string]string{"cortex-m0": "-O0", "cortex-m7": "-O3", "rv32": "-Os"} {
		t.Run(name+level, func(t *testing.T) {
			t.Parallel()
			target := *installed(t, name)
			target.Toolchain.Flags = append(slices.Clone(target.Toolchain.Flags), level)
			if ram, _ := checkLeastBudgets(t, digits(t, "int8"), &target); ram.measured == 0 {
				t.Error("it did not run")
			}
		})
	}
}

// The bound is fitted to GCC. Of the models tried, a decoder on Helium comes nearest to it with clang.
func TestTheStackBoundHoldsWithClang(t *testing.T) {
	t.Parallel()
	target := *installed(t, "cortex-m55")
	tools := &target.Toolchain
	tools.LibraryCompiler = append([]string{tools.Compiler}, tools.CPUFlags...)
	clang := strings.Fields(firmware{T: t}.armClang())
	tools.Compiler, tools.CPUFlags = clang[0], slices.Concat(clang[1:], []string{"-Qunused-arguments"}, tools.CPUFlags)
	if err := runner.Check(&target); err != nil {
		testenv.Missing(t, err)
	}
	found, _, err := cases.Find(testenv.Corpus(t, "exported", "llama_step_int4"))
	if err != nil {
		t.Fatal(err)
	}
	outcome := found[0].Run(t.Context(), cases.Options{
		Compile: deployer.Options{Target: &target},
		Observe: func(d *deployer.Deployment, _ *runner.Image, result *runner.Result) error {
			if result.StackBytes == 0 || result.StackBytes > d.Bounds.Stack {
				t.Errorf("the run took %d bytes of stack, and its bound is %d", result.StackBytes, d.Bounds.Stack)
			}
			return nil
		},
	})
	if outcome.Err != nil {
		t.Error(outcome.Err)
	}
}

func TestLeastBudgetsHoldInTheCorpus(t *testing.T) {
	folders := []string{"exported/gru_f32", "mlperf-tiny/kws_int8", "workloads/activity"}
	if testenv.Full() {
		folders = strings.Fields("mlperf-tiny exported workloads edge/accept reports wild deeploy functions onnx-backend")
	}
	for _, folder := range folders {
		dir := testenv.Corpus(t, filepath.FromSlash(folder))
		found, _, err := cases.Find(dir)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range found {
			name, _ := filepath.Rel(dir, c.Dir)
			for _, target := range budgetTargets {
				t.Run(strings.ReplaceAll(filepath.Join(folder, name), "/", ":")+"/"+target, func(t *testing.T) {
					t.Parallel()
					checkLeastBudgets(t, c, installed(t, target))
				})
			}
		}
	}
}

type budget struct{ allowed, measured int }

// checkLeastBudgets runs a case in the least RAM that is accepted, and in the least flash that is with that RAM.
func checkLeastBudgets(t *testing.T, c cases.Case, target *targets.Platform) (ram, flash budget) {
	memory := map[string]int{"ram": 1}
	options := cases.Options{
		Compile: deployer.Options{Target: target, Memory: memory},
		Build:   runner.BuildOptions{KeepObjects: true},
		Observe: func(d *deployer.Deployment, image *runner.Image, result *runner.Result) error {
			sizes, err := image.Sizes(t.Context())
			ram = budget{memory["ram"], d.ArenaBytes + sizes.StaticBytes + result.StackBytes}
			flash = budget{memory["flash"], sizes.FlashBytes}
			stack := budget{measured: result.StackBytes}
			if match := stackMacroPattern.FindSubmatch(d.Files["net.h"]); match != nil {
				stack.allowed, _ = strconv.Atoi(string(match[1]))
			}
			figures := fmt.Sprintf("ram %v, flash %v, stack %v", ram, flash, stack)
			if ram.measured > ram.allowed || flash.measured > flash.allowed || stack.measured > stack.allowed {
				t.Errorf("over a budget: %s", figures)
			}
			t.Log(figures)
			return err
		},
	}
	// Each refusal gives a size to try. Another data set may have other shapes, and need more.
	for raised := true; raised; {
		outcome := c.Run(t.Context(), options)
		raised = false
		for name, pattern := range leastPatterns {
			if match := pattern.FindStringSubmatch(fmt.Sprint(outcome.Err)); match != nil {
				least, _ := strconv.Atoi(match[1])
				if least <= memory[name] {
					t.Fatalf("the size that it asked for is refused: %v", outcome.Err)
				}
				memory[name], raised = least, true
				memory["flash"] = max(memory["flash"], 1)
			}
		}
		for _, m := range target.Memories {
			if memory[m.Name]+int(target.Board.Stack) > int(m.Size) {
				t.Skipf("it needs more %s than the board has", m.Name)
			}
		}
		if !raised && outcome.Err != nil && ram.measured == 0 {
			// Other tests judge what fails with no budget too, such as the cases that draw random numbers.
			if c.Run(t.Context(), cases.Options{Compile: deployer.Options{Target: target}}).Err != nil {
				t.Skip(outcome.Err)
			}
			t.Error(outcome.Err)
		}
	}
	return ram, flash
}
