package tests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/tensor"
)

// One image must give the same bits on registers of each length, and stay within its bounds on all.
func TestCorporaOnAnyVectorLength(t *testing.T) {
	t.Parallel()
	dirs := append(wholeModels(t), testenv.Corpus(t, "workloads"))
	eachSampled(t, dirs, []string{"sww_int8"}, 0, func(t *testing.T, c cases.Case) {
		cache, err := runner.OpenCache(t.TempDir(), 1<<30)
		if err != nil {
			t.Fatal(err)
		}
		build := runner.BuildOptions{Strict: true, KeepObjects: true, Cache: cache}
		var want []*tensor.Tensor
		if slices.Contains(integerModels, filepath.Base(c.Dir)) {
			want = outputsOn(t, c, "generic")
		}
		for _, bits := range []int{128, 256, 512} {
			if got := outputsOnRegistersOf(t, c, bits, build); want == nil {
				want = got
			} else if !slices.EqualFunc(got, want, (*tensor.Tensor).Equal) {
				t.Errorf("the bits differ on registers of %d bits:\n%v\n%v", bits, got, want)
			}
		}
	})
}

func outputsOnRegistersOf(t *testing.T, c cases.Case, bits int, build runner.BuildOptions) (outputs []*tensor.Tensor) {
	target := *installed(t, "rv32-vector")
	target.Run.Command = slices.Clone(target.Run.Command)
	for i, word := range target.Run.Command {
		target.Run.Command[i] = strings.Replace(word, "vlen=128", fmt.Sprint("vlen=", bits), 1)
	}
	mustPass(t)(c.Run(t.Context(), cases.Options{
		Compile: deployer.Options{Target: &target}, Build: build,
		Observe: func(d *deployer.Deployment, image *runner.Image, result *runner.Result) error {
			outputs = append(outputs, result.Outputs...)
			sizes, err := image.Sizes(t.Context())
			stack, flash := budget{d.Bounds.Stack, result.StackBytes}, budget{d.Bounds.Flash, sizes.FlashBytes}
			t.Logf("%d bits: stack %v, flash %v", bits, stack, flash)
			if stack.measured > stack.allowed || flash.measured > flash.allowed {
				t.Error("over a bound")
			}
			return err
		},
	}))
	return outputs
}
