package mempool_test

import (
	"os"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// probe builds testdata/probe.c, and returns what runs one of its experiments.
func probe(t *testing.T, name string) func(experiment, parameter int) (*runner.Result, error) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	target, err := builtin.Lookup(name)
	must(err)
	if err := runner.Check(target); err != nil {
		testenv.Missing(t, err)
	}
	var b layers.Builder
	x := b.Input("x", tensor.Int32, tensor.Shape{2})
	port := []ports.Port{{Slots: []ports.Slot{{Type: x.Type, Shape: x.Shape}}}}
	model := &parser.Model{Graph: b.Finish(x), Inputs: port, Outputs: port}
	d, err := deployer.Deploy(model, deployer.Options{Target: target})
	must(err)
	d.Files["net.c"], err = os.ReadFile("testdata/probe.c")
	must(err)
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{})
	must(err)
	t.Cleanup(func() { must(image.Close()) })
	return func(experiment, parameter int) (*runner.Result, error) {
		input := tensor.FromInts(x.Type, x.Shape, experiment, parameter)
		return image.Run(t.Context(), []*tensor.Tensor{input}, runner.RunOptions{})
	}
}

func TestMonitorCountsExactly(t *testing.T) {
	for _, target := range []string{"mempool", checked} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			run := probe(t, target)
			// The last experiment's slowest core makes 20 turns of two instructions for each.
			for experiment, perTurn := range []int64{3, 5, 4, 4, 40} {
				var counts [2]int64
				for i, turns := range []int{1000, 6000} {
					result, err := run(experiment, turns)
					if err != nil {
						t.Fatal(err)
					}
					counts[i] = result.Instructions
				}
				// The path through a barrier depends a little on which core comes last.
				slack := int64(experiment / 4 * 8)
				if off := counts[1] - counts[0] - 5000*perTurn; max(off, -off) > slack || counts[0]-1000*perTurn > 300 {
					t.Errorf("experiment %d, of %d instructions a turn, counts %d", experiment, perTurn, counts)
				}
			}
		})
	}
}

func TestMonitorFailsBadRuns(t *testing.T) {
	t.Parallel()
	run := probe(t, "minpool")
	for _, c := range []struct {
		experiment, parameter int
		mention               string
	}{
		{5, 0, "stack overflow"}, {5, 1, "stack overflow"}, {5, 15, "stack overflow"},
		{6, 0, "NET_ERROR_INDEX"}, {6, 9, "NET_ERROR_INDEX"},
		{7, 0, "deadlock"},
		{8, 1, "nothing answers at 0x00010000"},
		{9, 1, "illegal instruction"},
		{10, 1, "misaligned load"},
	} {
		if _, err := run(c.experiment, c.parameter); err == nil || !strings.Contains(err.Error(), c.mention) {
			t.Errorf("experiment %d of %d gives %v, but should mention %q", c.experiment, c.parameter, err, c.mention)
		}
	}
}

func TestCopiesGoOnDuringATaskAndCodeIsCached(t *testing.T) {
	t.Parallel()
	run := probe(t, checked)
	for _, c := range [][2]int{{11, 2}, {11, 9}, {11, 16}, {12, 0}} {
		if _, err := run(c[0], c[1]); err != nil {
			t.Errorf("experiment %d of %d: %v", c[0], c[1], err)
		}
	}
}
