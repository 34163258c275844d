package ri5cy_test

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

// testdata/probe.c has the experiments.
func TestBoard(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	target, err := builtin.Lookup("ri5cy")
	must(err)
	if err := runner.Check(target); err != nil {
		testenv.Missing(t, err)
	}
	var b layers.Builder
	x := b.Input("x", tensor.Int32, tensor.Shape{2})
	port := []ports.Port{{Slots: []ports.Slot{{Type: x.Type, Shape: x.Shape}}}}
	d, err := deployer.Deploy(&parser.Model{Graph: b.Finish(x), Inputs: port, Outputs: port}, deployer.Options{Target: target})
	must(err)
	probe, err := os.ReadFile("testdata/probe.c")
	must(err)
	helpers := "#include <string.h>\n#include <stdint.h>\n" + strings.Join(target.Helpers(string(probe)), "\n") + "\n"
	d.Files["net.c"] = append([]byte(helpers), probe...)
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{})
	must(err)
	defer func() { must(image.Close()) }()
	run := func(experiment, parameter int) (*runner.Result, error) {
		input := tensor.FromInts(x.Type, x.Shape, experiment, parameter)
		return image.Run(t.Context(), []*tensor.Tensor{input}, runner.RunOptions{})
	}

	// A hardware loop has no overhead, and mulh takes five cycles.
	short, err := run(0, 1000)
	must(err)
	long, err := run(0, 3000)
	must(err)
	if long.Cycles-short.Cycles != 2000*6 {
		t.Errorf("1,000 turns take %d cycles, and 3,000 take %d", short.Cycles, long.Cycles)
	}
	if _, err := run(1, 0); err != nil {
		t.Errorf("copying: %v", err)
	}
	for experiment, mention := range map[int]string{2: "stack overflow", 3: "nothing answers at 0x00000000", 4: "mcause"} {
		if _, err := run(experiment, 500); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("experiment %d gives %v, but should mention %q", experiment, err, mention)
		}
	}
}
