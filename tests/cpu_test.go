package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
)

var vectorTargets = []string{"x86-avx2", "x86-avx512", "aarch64", "armv7-neon", "wasm"}

// TestMLPerfTiny has the integer models of its corpus on these targets too.
func TestCorporaOnVectorUnits(t *testing.T) {
	t.Parallel()
	dirs := append(wholeModels(t), testenv.Corpus(t, "workloads"), testenv.Corpus(t, "functions"))
	for _, target := range vectorTargets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			eachSampled(t, dirs, []string{"ic_f32", "llama_step_f32"}, 150, func(t *testing.T, c cases.Case) {
				checkBeside(t, c, target)
			})
		})
	}
}

func TestModelsOnThreadsDoNotRace(t *testing.T) {
	t.Parallel()
	build := runner.BuildOptions{Flags: []string{testenv.ThreadSanitizer(t), "-O1"}}
	own, err := os.ReadFile(filepath.Join("testdata", "thread_each.c"))
	if err != nil {
		t.Fatal(err)
	}
	withOwnThreads := func(m *deployer.Model, options deployer.Options) (*deployer.Deployment, error) {
		d, err := m.Compile(options)
		if err == nil && d.Files["net_threads.c"] != nil {
			d.Files["net_threads.c"] = own
		}
		return d, err
	}
	eachSampled(t, wholeModels(t), []string{"kws_int8"}, 0, func(t *testing.T, c cases.Case) {
		options := deployer.Options{Target: installed(t, "host"), Cores: 3}
		if options.Target.Cores < options.Cores {
			t.Skip("this machine's target has no threads")
		}
		mustPass(t)(c.Run(t.Context(), cases.Options{Compile: options, Build: build}))
		options.Tune = withOwnThreads
		mustPass(t)(c.Run(t.Context(), cases.Options{Compile: options, Build: build}))
	})
}
