package tests

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const simulator = "scratchpad-sim"

// mayRunOutside are the layers of the corpora that can need more of an operand at once than a scratchpad holds.
var mayRunOutside = []string{"Gather", "ScatterElements"}

// runTiled returns the outputs of a case, which must pass, and whether the model is all in integers.
func runTiled(
	t *testing.T,
	c cases.Case,
	o deployer.Options,
	check func(*deployer.Deployment) error,
) (outputs []*tensor.Tensor, integer bool) {
	outcome := c.Run(t.Context(), cases.Options{
		Compile: o, Build: runner.BuildOptions{Strict: true},
		Observe: func(d *deployer.Deployment, _ *runner.Image, result *runner.Result) error {
			outputs = append(outputs, result.Outputs...)
			integer = !slices.ContainsFunc(d.Steps, func(s deployer.Step) bool {
				return s.Kind != "Elementwise" && strings.HasPrefix(s.Outputs[0], "float")
			}) && strings.HasSuffix(c.Dir, "int8")
			return check(d)
		},
	})
	if outcome.Status != cases.Passed {
		t.Fatal(outcome.Err)
	}
	return outputs, integer
}

func onScratchpad(d *deployer.Deployment) error {
	for _, s := range d.Steps {
		if s.Tiling != nil && s.Tiling.Outside != "" && !slices.Contains(mayRunOutside, s.Kind) {
			return fmt.Errorf("%s of %v runs outside the scratchpad: %s", s.Kind, s.Inputs, s.Tiling.Outside)
		}
	}
	return nil
}

// checkTiled runs a case with each of the options. An integer model must give the bits that it gives untiled.
func checkTiled(
	t *testing.T,
	c cases.Case,
	options map[string]deployer.Options,
	check func(*deployer.Deployment) error,
) {
	var untiled []*tensor.Tensor
	for name, o := range options {
		t.Run(name, func(t *testing.T) {
			outputs, integer := runTiled(t, c, o, check)
			if integer && untiled == nil {
				untiled, _ = runTiled(t, c, deployer.Options{Target: installed(t, "generic")}, onScratchpad)
			}
			if integer && !slices.EqualFunc(outputs, untiled, (*tensor.Tensor).Equal) {
				t.Errorf("the bits differ from the untiled ones:\n%v\n%v", outputs, untiled)
			}
		})
	}
}

func TestCorporaOnAScratchpad(t *testing.T) {
	sample := map[string]string{
		"kws_int8": "16K double", "vww_int8": "16K single", "ic_f32": "16K double", "gru_f32": "16K single",
		"bert_dynamic_int8": "64K double",
	}
	for _, corpus := range []string{"mlperf-tiny", "exported"} {
		found, _, err := cases.Find(testenv.Corpus(t, corpus))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range found {
			options := map[string]deployer.Options{}
			for _, kilobytes := range []int{16, 64} {
				for buffers, double := range map[string]bool{"single": false, "double": true} {
					if name := fmt.Sprintf("%dK %s", kilobytes, buffers); testenv.Full() ||
						sample[filepath.Base(c.Dir)] == name {
						target := installed(t, simulator)
						changed := kerneltest.WithScratchpad(target, kilobytes<<10, target.Cores, double)
						changed.LeastWork = target.LeastWork
						options[name] = deployer.Options{Target: changed}
					}
				}
			}
			if len(options) > 0 {
				t.Run(filepath.Base(c.Dir), func(t *testing.T) {
					t.Parallel()
					checkTiled(t, c, options, onScratchpad)
				})
			}
		}
	}
}

func digits(t *testing.T, kind string) cases.Case {
	found, _, err := cases.Find(filepath.Join(testenv.Root(), "examples", "digits", kind))
	if err != nil {
		t.Fatal(err)
	}
	return found[0]
}

func TestThreeLevels(t *testing.T) {
	// On bare metal, ram also holds the stack.
	for target, ram := range map[string]int{simulator: 128, filepath.Join("testdata", "three_levels"): 640} {
		t.Run(filepath.Base(target), func(t *testing.T) {
			t.Parallel()
			o := deployer.Options{Target: installed(t, target), Memory: map[string]int{"ram": ram, "L1": 1200}}
			checkTiled(
				t,
				digits(t, "int8"),
				map[string]deployer.Options{"spilled": o},
				func(d *deployer.Deployment) error {
					if len(d.Levels) != 2 || d.Levels[1].Role != targets.External || d.RAMBytes() > ram {
						return fmt.Errorf("the arena has %d bytes, and the other levels are %v", d.ArenaBytes, d.Levels)
					}
					return onScratchpad(d)
				},
			)
		})
	}
}

func TestStreamingThroughAScratchpad(t *testing.T) {
	seeds := uint64(2)
	if testenv.Full() {
		seeds = 40
	}
	t.Parallel()
	for seed := range seeds {
		target := kerneltest.WithScratchpad(installed(t, "generic"), 4096*int(seed%3), 3, true)
		checkStreaming(t, seed, deployer.Options{Target: target})
	}
}

// gatherRows compiles a Gather of 64 rows, whose indices are the input.
func gatherRows(t *testing.T, target *targets.Platform) *deployer.Deployment {
	var b layers.Builder
	indices := b.Input("indices", tensor.Int32, tensor.Shape{64})
	y := b.Gather(layers.NewLiteral(tensor.New(tensor.Float32, tensor.Shape{4, 8})), indices, 0)
	port := func(v *layers.Value) []ports.Port {
		return []ports.Port{{Slots: []ports.Slot{{Type: v.Type, Shape: v.Shape}}}}
	}
	d, err := deployer.Deploy(
		&parser.Model{Graph: b.Finish(y), Inputs: port(indices), Outputs: port(y)},
		deployer.Options{Target: target},
	)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func tryRun(t *testing.T, d *deployer.Deployment, inputs ...*tensor.Tensor) (*runner.Result, error) {
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	return image.Run(t.Context(), inputs, runner.RunOptions{})
}

func TestAFailureOnOneCoreEndsTheRun(t *testing.T) {
	t.Parallel()
	indices := tensor.New(tensor.Int32, tensor.Shape{64})
	indices.SetInt(41, 4)
	for _, target := range []string{"generic", simulator} {
		d := gatherRows(t, kerneltest.WithScratchpad(installed(t, target), 1024, 4, true))
		_, err := tryRun(t, d, indices)
		if status, ok := errors.AsType[*runner.StatusError](err); !ok || status.Status != 1 ||
			d.Steps[0].Tiling.Cores != 4 {
			t.Errorf("%s: a bad index on one of %d cores gives %v", target, d.Steps[0].Tiling.Cores, err)
		}
	}
}

// The simulator is worth something only if it notices what a chip would not survive.
func TestTheSimulatorCatchesFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range []struct{ right, wrong, complaint string }{
		{"smelt_sim_wait(0);", "", "INDEX"}, // the poison is no index
		{"smelt_sim_check_local((float *)(net_l1_memory", "smelt_sim_check_local((float *)(memory", "outside the scratchpad"},
	} {
		d := gatherRows(t, installed(t, simulator))
		d.Files["net.c"] = []byte(strings.Replace(string(d.Files["net.c"]), fault.right, fault.wrong, 1))
		if _, err := tryRun(t, d, tensor.New(tensor.Int32, tensor.Shape{64})); err == nil ||
			!strings.Contains(err.Error(), fault.complaint) {
			t.Errorf("%q for %q gives %v", fault.wrong, fault.right, err)
		}
	}
}
