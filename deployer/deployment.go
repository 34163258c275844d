package deployer

import (
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates/bounds"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
	"github.com/smelt/smelt/tiling/schedule"
)

// Options steer one compilation.
type Options struct {
	Target *targets.Platform
	// Name begins every external symbol and file name. It must be a C identifier; the default is "net".
	Name string
	// Dims fixes symbolic dimensions by name.
	Dims map[string]int
	// Prefill, if set, has the dimensions that differ in a second entry point, which only advances the states.
	Prefill map[string]int
	// Consts fixes the values of inputs by name. Such an input keeps its index, and what is written to it is ignored.
	Consts map[string]*tensor.Tensor
	// Types gives the types of inputs by name, where a model in Deeploy's dialect leaves them open.
	Types map[string]tensor.Type
	// Sample is a value for each of Model.Inputs, in order, or nil. It gives symbolic dimensions and the lengths of
	// sequences, and the values of those inputs that decide a shape.
	Sample []ports.Data
	// Memory lowers or raises the capacity of the target's memories, by name.
	Memory map[string]int
	// Board names the chip whose capacities Memory has, if there is one.
	Board string
	// Optimize is what to favour: "speed", which is also the default, "ram" or "flash".
	Optimize string
	// Cores is how many cores to use, or 0 for the target's default.
	Cores int
	// States names, for each input that is kept between runs, the output that replaces it. Compile takes a * on
	// both sides for any text.
	States map[string]string
	// Placement says where the weights and the arena lie.
	Placement emit.Placement
	// AfterPass, if set, is given the graph as text after parsing and after each pass.
	AfterPass func(pass, graph string)
	// Tiling steers how layers are cut.
	Tiling tiling.Options
	// Tune, if set, takes over Model.Compile, which it may call with the options that it is given.
	Tune func(*Model, Options) (*Deployment, error)
	// KeepBuffers gives each buffer bytes of its own, so that a kernel's stray writes can be seen.
	KeepBuffers bool

	// spill lets tensors lie in the external memory, until ram has room for so many bytes beside the arena.
	spill bool
	spare int

	onDecompose func(*layers.Layer)
	// prefill is the planned second entry point, and isPrefill is set while that is planned.
	prefill   *Deployment
	isPrefill bool
}

// Deployment is a model compiled for a target.
type Deployment struct {
	Name   string
	Target *targets.Platform
	// Files are the sources that a firmware needs, by file name: the header, C, assembly and what those include.
	Files     map[string][]byte
	Placement emit.Placement

	Inputs, Outputs []ports.Port
	// Frozen names the inputs that were fixed to their sample values because they decide a shape.
	Frozen  []string
	Notices []string

	ArenaBytes, StateBytes, ConstantBytes int
	// Bounds are the most that the built model takes of stack, static data and flash.
	Bounds bounds.Bounds
	// ArenaLowerBound is the most bytes that are live at one time.
	ArenaLowerBound int
	// ArenaCapacity is the most that the arena may take, or 0 where there is no limit.
	ArenaCapacity int
	// Fit is nil unless the options name a board.
	Fit *Fit
	// Levels are the memories that a run uses besides the arena's: the scratchpad, the external one and the engines' own.
	Levels []Level
	Steps  []Step
	// Parsed is the model before the first pass.
	Parsed *parser.Model
	// Graph is the one after the last pass, with each region as one layer.
	Graph *layers.Graph

	emitted emit.Model
	prefill *Deployment
	pieces  func(compilers int) (emit.Pieces, error)
	apart   func() (*Deployment, error)
}

// Step describes one layer that runs as a kernel, in the order of execution.
type Step struct {
	Layer *layers.Layer
	Kind  string
	// Nodes are the model's nodes that the layer computes.
	Nodes []string
	// Engine and Kernel name the binding, and Function the generated C function.
	Engine, Kernel, Function string
	// Inputs and Outputs are types with shapes, such as "int8[1,64,25,5]".
	Inputs, Outputs             []string
	MACs                        int
	ConstantBytes, ScratchBytes int
	// Tiling is nil for one core with no scratchpad.
	Tiling *schedule.Tiling
	// Accuracy is what the binding declares.
	Accuracy targets.Accuracy
	// Inner has the layers of a region.
	Inner []Step
}
