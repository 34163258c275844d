// Package smelt compiles a model to C or CUDA from a Go program, as `smelt compile` does: bytes in, sources out.
//
// The packages below it follow the pipeline, which deployer calls in this order:
//
//	onnx -> parser -> passes -> targets -> tiling -> memory -> templates
package smelt

import (
	"context"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/settings"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Model is a model that has been read. It may be compiled any number of times, also concurrently.
type Model struct{ model *deployer.Model }

// Load reads an ONNX or a TFLite file, and any external data beside it.
func Load(path string) (*Model, error) {
	return wrap(deployer.Load(path))
}

// Decode reads a model from the bytes of its file, which must not change while the model is in use. Its external data
// must lie below externalDataDir; if that is empty, the model may have none, and no file is read.
func Decode(data []byte, externalDataDir string) (*Model, error) {
	return wrap(deployer.Decode(data, externalDataDir))
}

func wrap(model *deployer.Model, err error) (*Model, error) {
	if err != nil {
		return nil, err
	}
	return &Model{model}, nil
}

// Options has a field for each flag of `smelt compile`. The zero value gives portable C.
type Options struct {
	// Target is one that builtin.Lookup returns. The default is "generic".
	Target *targets.Platform
	// Name is the prefix of the generated files and symbols. The default is "net".
	Name string
	// Dims fixes symbolic dimensions, and bounds computed lengths, by name.
	Dims map[string]int
	// Prefill gives the dimensions that differ in a second entry point, which only advances the states, as for --prefill.
	Prefill map[string]int
	// Memory gives the capacity in bytes of the target's memories, such as "ram" and "flash".
	Memory map[string]int
	// Consts fixes inputs by name.
	Consts map[string]*tensor.Tensor
	// Types declares the inputs of a model in Deeploy's dialect.
	Types map[string]tensor.Type
	// States names, for each input that is kept between runs, the output that replaces it.
	States map[string]string
	// Optimize is what to favour, as for --optimize. The default is "speed".
	Optimize string
	// Math is "bfloat16" or "int8" to let CPUs round operands of float products, as for --math. The default is "float32".
	Math string
	// Cores is how many to use, or 0 for the target's default.
	Cores int
	// ExternalWeights keeps the weights in one checksummed blob, outside the code.
	ExternalWeights bool
	// WeightsSection and ArenaSection name linker sections.
	WeightsSection, ArenaSection string
	// CodeSection is the linker section of the kernels, such as one in ITCM.
	CodeSection string
	// Board is one of builtin.Boards. It gives the defaults of Target and Memory.
	Board string
	// NoFPU uses no floating-point or vector register, and StrictAlign no unaligned load or store.
	NoFPU, StrictAlign bool
	// NoBoard leaves out the start-up code, the linker script and the test program.
	NoBoard bool
	// Package makes the folder a library of an ecosystem, as for --package.
	Package string
	// Autotune chooses among kernels by running them, which needs the target's toolchain and emulator.
	Autotune bool
	// TuningCache is the file in which Autotune keeps its choices. If it is empty, none are kept.
	TuningCache string
}

// Compile generates the model's sources in memory. An error names the node, the cause and the way out.
func (m *Model) Compile(ctx context.Context, o Options) (*Output, error) {
	options, err := settings.Settings(o).Resolve(ctx)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	deployment, err := m.model.Compile(options)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newOutput(deployment, deployer.Layout{NoBoard: o.NoBoard, Package: o.Package})
}
