package randomgraph

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// setup is how the graphs of one trial are compiled and built.
type setup struct {
	target *targets.Platform
	// eager has cores share even the least work, since these graphs are small.
	eager    bool
	cores    int
	optimize string
	// shares gives the arena and the constants a part of what they would like, by the names of their memories.
	shares map[string]float64
	// scratchpad is a size in bytes, or 0 for the target's own.
	scratchpad int
	// states keeps each input that has an output of its type and shape.
	states   bool
	external bool
	sanitize bool
	// rival picks among the kernels that --autotune would try.
	rival int
}

func drawSetup(random *rand.Rand, target *targets.Platform, images bool) setup {
	s := setup{target: target, eager: random.IntN(4) > 0, optimize: "speed", shares: map[string]float64{}}
	if target.Cores > 1 && random.IntN(4) > 0 {
		s.cores = 1 + random.IntN(min(target.Cores, 16))
	}
	switch choice := random.IntN(6); {
	case choice == 0 || images && choice < 3:
		s.optimize = "ram"
	case choice == 1 || images && choice < 5:
		s.shares["ram"] = float64(40+random.IntN(55)) / 100
	}
	if target.BareMetal() && random.IntN(8) == 0 {
		s.shares["flash"] = 1
	}
	if target.BareMetal() && target.Cores <= 1 && random.IntN(4) == 0 { // as a user's own chip may have one
		s.target = kerneltest.WithScratchpad(target, 1<<14, 1, random.IntN(2) == 0)
	}
	if s.target.MemoryFor(targets.Scratchpad).Size > 0 && random.IntN(5) > 0 {
		s.scratchpad = (256 + random.IntN(256)) << random.IntN(6)
	}
	s.states = random.IntN(3) == 0
	s.external = random.IntN(10) == 0
	s.sanitize = target.Native() && random.IntN(4) > 0
	return s
}

func (s setup) String() string {
	return fmt.Sprintf("%s, %d cores, eager %t, optimize %s, memory shares %v, scratchpad %d, states %t, "+
		"external weights %t, sanitizers %t, rival %d", s.target.Name, s.cores, s.eager, s.optimize, s.shares,
		s.scratchpad, s.states, s.external, s.sanitize, s.rival)
}

// compile reads the model from its bytes, and gives it more memory for as long as it is refused for want of that.
func (s setup) compile(file *onnx.Model) (*deployer.Deployment, error) {
	encoded, err := onnx.EncodeModel(file)
	if err != nil {
		return nil, err
	}
	if file, err = onnx.DecodeModel(encoded, ""); err != nil {
		return nil, err
	}
	target := *s.target
	if s.eager {
		target.LeastWork = 0
	}
	o := deployer.Options{Target: &target, Cores: s.cores, Optimize: s.optimize, Memory: map[string]int{}}
	o.Placement.ExternalWeights = s.external
	o.Tiling.Choose = func(_ *layers.Layer, rivals []*targets.Match) *targets.Match {
		return rivals[s.rival%len(rivals)]
	}
	if s.scratchpad > 0 {
		o.Memory[target.MemoryFor(targets.Scratchpad).Name] = s.scratchpad
	}
	if s.states {
		if o.States, err = pairStates(file); err != nil {
			return nil, err
		}
	}
	d, err := deployWithEnough(file, o)
	if changesStates(d, err) {
		o.States = nil
		d, err = deployWithEnough(file, o)
	}
	if err != nil || len(s.shares) == 0 {
		return d, err
	}
	for name, share := range s.shares {
		o.Memory[name] = 1 + int(share*float64(map[string]int{"ram": d.ArenaBytes, "flash": d.ConstantBytes}[name]))
	}
	return deployWithEnough(file, o)
}

// pairStates lets outputs replace inputs. The board writes those after the reset, so one run gives the same results.
func pairStates(file *onnx.Model) (map[string]string, error) {
	parsed, err := parser.Parse(file, parser.Options{})
	if err != nil {
		return nil, err
	}
	states := map[string]string{}
	for _, output := range parsed.Outputs {
		for _, input := range parsed.Inputs {
			old, next := input.Slots[0], output.Slots[0]
			if states[input.Name] == "" && old.Type == next.Type && old.Shape.Equal(next.Shape) && !next.Dynamic {
				states[input.Name] = output.Name
				break
			}
		}
	}
	return states, nil
}

// changesStates reports whether pairStates has paired tensors of different scales. Such an output is requantised, or
// refused, and so is no longer the one that the oracle gives.
func changesStates(d *deployer.Deployment, err error) bool {
	if err != nil {
		return strings.Contains(err.Error(), "quantise the input and the output alike")
	}
	return slices.ContainsFunc(d.Outputs, func(p ports.Port) bool { return p.Requantize != nil })
}

var arenaNeed = regexp.MustCompile(`the arena is too large: it needs (\d+) bytes`)

func deployWithEnough(file *onnx.Model, o deployer.Options) (*deployer.Deployment, error) {
	const mostBytes = 1 << 22
	for {
		parsed, err := parser.Parse(file, parser.Options{})
		if err != nil {
			return nil, err
		}
		d, err := deployer.Deploy(parsed, o)
		before := maps.Clone(o.Memory)
		for name, size := range before {
			if err != nil && strings.Contains(err.Error(), "--memory "+name) && size < mostBytes {
				o.Memory[name] = 2 * size
				// The arena gets no more than the refusal says that it needs.
				if need := arenaNeed.FindStringSubmatch(err.Error()); name == "ram" && need != nil {
					o.Memory[name], _ = strconv.Atoi(need[1])
				}
			}
		}
		if maps.Equal(before, o.Memory) {
			return d, err
		}
	}
}

// run compiles, builds and runs a graph.
func (s setup) run(ctx context.Context, g *Graph) (outputs []*tensor.Tensor, steps []deployer.Step, err error) {
	defer func() {
		if fault := recover(); fault != nil { // to be shrunk like any other
			err = fmt.Errorf("panic: %v\n%.1000s", fault, debug.Stack())
		}
	}()
	file, inputs := g.Model()
	d, err := s.compile(file)
	if err != nil {
		return nil, nil, err
	} else if *noC {
		outputs, err = d.Graph.Evaluate(inputs...)
		return outputs, d.Steps, err
	}
	options := runner.BuildOptions{Strict: true, Sanitize: s.sanitize}
	if s.sanitize {
		options.Flags = []string{"-O0"} // builds several times faster, and leaves every access to be checked
	}
	image, err := runner.Build(ctx, d, options)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = image.Close() }()
	result, err := image.Run(ctx, inputs, runner.RunOptions{Timeout: 2 * time.Minute})
	if err != nil {
		return nil, nil, err
	}
	return result.Outputs, d.Steps, nil
}
