package randomgraph

import (
	"cmp"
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
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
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
	// shares gives the arena and the flash a part of what they would like, by the names of their memories.
	shares map[string]float64
	// scratchpad is a size in bytes, or 0 for the target's own.
	scratchpad int
	// states keeps each input that has an output of its type and shape.
	states   bool
	external bool
	sanitize bool
	// unoptimised builds at -O0.
	unoptimised bool
	// rival picks among the kernels that --autotune would try. If rivalsVary, it is the seed of each layer's pick.
	rival      int
	rivalsVary bool
	// seen, if set, makes it seek the kernels that have not run.
	seen kernels
	// changes names the flags that changed the target.
	changes []string
}

// runs has a tensor for each input, or for each output, of each of some consecutive runs.
type runs = [][]*tensor.Tensor

// subject is a model's file, with the flags that it needs and its inputs.
type subject struct {
	file   []byte
	states map[string]string
	dims   map[string]int
	inputs runs
}

func (s setup) subjectOf(g *Graph) subject {
	file, _ := g.Model()
	encoded, err := onnx.EncodeModel(file)
	check(err)
	m := subject{file: encoded, states: g.States(), dims: g.Dims(s.rival % 3)}
	for _, run := range g.Runs() {
		_, inputs := run.Model()
		m.inputs = append(m.inputs, inputs)
	}
	return m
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
	case choice == 2:
		s.optimize = []string{"speed", "flash"}[random.IntN(2)]
	}
	if target.BareMetal() && random.IntN(16) == 0 {
		s.shares["flash"] = float64(60+random.IntN(40)) / 100
	}
	if feature := []targets.Feature{targets.FPU, targets.Unaligned}[random.IntN(2)]; random.IntN(8) == 0 {
		if lesser, err := target.Without(feature); err == nil && target.BareMetal() {
			target, s.target, s.changes = lesser, lesser, []string{fmt.Sprint("without ", feature)}
		}
	}
	if target.BareMetal() && target.Cores <= 1 && random.IntN(4) == 0 { // as a user's own chip may have one
		s.target = kerneltest.WithScratchpad(target, 1<<14, 1, random.IntN(2) == 0)
	}
	if s.target.MemoryFor(targets.Scratchpad).Size > 0 && random.IntN(5) > 0 {
		s.scratchpad = (256 + random.IntN(256)) << random.IntN(6)
	}
	s.rival = random.IntN(2) * random.IntN(60)
	s.rivalsVary = s.rival > 0
	s.states = random.IntN(3) == 0
	s.external = random.IntN(10) == 0
	s.sanitize = target.Native() && random.IntN(4) > 0
	if *cheap && random.IntN(8) > 0 {
		s.sanitize, s.unoptimised = false, !target.BareMetal() && !target.HasDevice()
	}
	return s
}

// inMath sets --math, if the target has kernels for that and this machine can run them.
func (s *setup) inMath(math string) bool {
	fast, err := s.target.InInt8()
	if math == "bfloat16" {
		fast, err = s.target.InBfloat16(), nil
	}
	if err != nil || fast.LacksBfloat16() || !*noC && runner.Check(fast) != nil {
		return false
	}
	s.target, s.changes = fast, append(s.changes, "math "+math)
	return true
}

func (s setup) String() string {
	return fmt.Sprintf("%s%v, %d cores, eager %t, optimize %s, memory shares %v, scratchpad %d, states %t, "+
		"external weights %t, sanitizers %t, -O0 %t, rival %d", s.target.Name, s.changes, s.cores, s.eager, s.optimize,
		s.shares, s.scratchpad, s.states, s.external, s.sanitize, s.sanitize || s.unoptimised, s.rival)
}

// compile reads the model from its bytes, and gives it more memory for as long as it is refused for want of that.
func (s setup) compile(m subject) (*deployer.Deployment, error) {
	model, err := deployer.Decode(m.file, "")
	if err != nil {
		return nil, err
	}
	target := *s.target
	if s.eager {
		target.LeastWork = 0
	}
	o := deployer.Options{Target: &target, Cores: s.cores, Optimize: s.optimize, Memory: map[string]int{}}
	o.Placement.ExternalWeights, o.States, o.Dims = s.external, m.states, m.dims
	o.Tiling.Choose = s.choose
	if s.scratchpad > 0 {
		o.Memory[target.MemoryFor(targets.Scratchpad).Name] = s.scratchpad
	}
	pairs := s.states && len(m.inputs) == 1
	if pairs {
		if o.States, err = pairStates(model.File()); err != nil {
			return nil, err
		}
	}
	d, err := deployWithEnough(model, o)
	if pairs && changesStates(d, err) {
		o.States = nil
		d, err = deployWithEnough(model, o)
	}
	if err != nil || len(s.shares) == 0 {
		return d, err
	}
	for name, share := range s.shares {
		o.Memory[name] = 1 + int(share*float64(map[string]int{"ram": d.ArenaBytes, "flash": d.Bounds.Flash}[name]))
	}
	return deployWithEnough(model, o)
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

var (
	wholeNeed = regexp.MustCompile(`is too large: .*?it needs (?:about )?(\d+) bytes`)
	partNeed  = regexp.MustCompile(`(?:needs?|take) (\d+) bytes`)
)

func deployWithEnough(model *deployer.Model, o deployer.Options) (*deployer.Deployment, error) {
	const mostBytes = 1 << 22
	for {
		d, err := model.Compile(o)
		before := maps.Clone(o.Memory)
		for _, memory := range o.Target.Memories {
			name, size := memory.Name, cmp.Or(before[memory.Name], int(memory.Size))
			if err != nil && strings.Contains(err.Error(), "--memory "+name) && size < mostBytes {
				o.Memory[name] = 2 * size
				// A memory gets no more than the refusal says that the whole model needs.
				if need := wholeNeed.FindStringSubmatch(err.Error()); need != nil {
					o.Memory[name], _ = strconv.Atoi(need[1])
				} else if need = partNeed.FindStringSubmatch(err.Error()); need != nil {
					part, _ := strconv.Atoi(need[1])
					o.Memory[name] = max(o.Memory[name], part)
				}
			}
		}
		if maps.Equal(before, o.Memory) {
			return d, err
		}
	}
}

// run compiles, builds and runs a model. The states get their first values from the inputs, and then keep their own.
func (s setup) run(ctx context.Context, m subject) (outputs runs, steps []deployer.Step, err error) {
	defer func() {
		if fault := recover(); fault != nil { // to be shrunk like any other
			err = fmt.Errorf("panic: %v\n%.1000s", fault, debug.Stack())
		}
	}()
	d, err := s.compile(m)
	if err != nil {
		return nil, nil, err
	}
	inputs := make(runs, len(m.inputs))
	for run, given := range m.inputs {
		var data []ports.Data
		for _, t := range given {
			data = append(data, ports.Data{Tensors: []*tensor.Tensor{t}})
		}
		if inputs[run], _, err = tensorfile.ValuesOf(data).RunTensors(d.Inputs, run == 0); err != nil {
			return nil, nil, err
		}
	}
	if *noC {
		outputs, err = evaluateDeployed(d, m.states, inputs)
	} else {
		outputs, err = s.execute(ctx, d, inputs)
	}
	for run, slots := range outputs {
		outputs[run] = nil
		for _, data := range tensorfile.Group(d.Outputs, slots) {
			outputs[run] = append(outputs[run], data.Tensors...)
		}
	}
	return outputs, d.Steps, err
}

func (s setup) execute(ctx context.Context, d *deployer.Deployment, inputs runs) (runs, error) {
	options := runner.BuildOptions{Strict: true, Sanitize: s.sanitize}
	if s.sanitize || s.unoptimised {
		options.Flags = []string{"-O0"} // builds several times faster, and leaves every access to be checked
	}
	image, err := runner.Build(ctx, d, options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = image.Close() }()
	result, err := image.Run(ctx, inputs[0], runner.RunOptions{Timeout: 2 * time.Minute, Later: inputs[1:]})
	if err != nil {
		return nil, err
	}
	outputs := runs{result.Outputs}
	for _, later := range result.Later {
		outputs = append(outputs, later.Outputs)
	}
	return outputs, nil
}

// evaluateDeployed runs in Go what the passes leave.
func evaluateDeployed(d *deployer.Deployment, states map[string]string, inputs runs) (_ runs, err error) {
	graph := d.Graph
	if len(inputs) > 1 { // Scheduling has put the old states in place of the new ones.
		if graph, _, err = passes.Run(d.Parsed.Graph, d.Target, nil); err != nil {
			return nil, err
		}
	}
	return evaluateRuns(d.Parsed, graph, states, inputs)
}

// evaluateRuns carries the states, whose inputs are nil after the first run, and the variables.
func evaluateRuns(parsed *parser.Model, graph *layers.Graph, states map[string]string, inputs runs) (outputs runs, _ error) {
	variables := parsed.AfterReset(nil)
	for run, given := range inputs {
		given = slices.Clone(given)
		for i, port := range parsed.Inputs {
			if given[i] == nil {
				given[i] = outputs[run-1][slices.IndexFunc(parsed.Outputs, func(next ports.Port) bool {
					return next.Name == states[port.Name] || next.Role == ports.Counter
				})]
			}
		}
		results, err := graph.Evaluate(append(given, variables...)...)
		if err != nil {
			return nil, err
		}
		outputs, variables = append(outputs, results[:len(parsed.Outputs)]), results[len(parsed.Outputs):]
	}
	return outputs, nil
}
