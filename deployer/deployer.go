// Package deployer takes a model through the phases of compilation. It alone knows their order.
//
// This package is no stable API.
package deployer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/templates/emit"
)

// Model is an ONNX or a TFLite file that has been read.
type Model struct {
	path string
	file *onnx.Model
	// deeployCase says that the model came with Deeploy's test vectors, and so is read in its dialect.
	deeployCase bool
}

// Load reads a model.
func Load(path string) (*Model, error) {
	file, err := Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Model{path, file, tensorfile.IsDeeployCase(path)}, nil
}

// Decode reads a model from memory. If dir is empty, the model may have no external data.
func Decode(data []byte, dir string) (*Model, error) {
	file, err := decode(data, dir)
	if err != nil {
		return nil, err
	}
	return &Model{path: "the model", file: file}, nil
}

// Path names the model's file.
func (m *Model) Path() string { return m.path }

// File is the model as it was read.
func (m *Model) File() *onnx.Model { return m.file }

// Inputs gives the name and container of each input that a caller supplies.
func (m *Model) Inputs() []ports.Port { return parser.Inputs(m.file) }

// Outputs gives the name and container of each output.
func (m *Model) Outputs() []ports.Port { return parser.Outputs(m.file) }

// Passes lists the names that Options.AfterPass is given, in order.
func Passes() []string { return passes.Names() }

// Compile generates the model's code. It may be called again with other options.
func (m *Model) Compile(o Options) (*Deployment, error) {
	if tune := o.Tune; tune != nil {
		o.Tune = nil
		return tune(m, o)
	}
	d, err := m.compile(o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.path, err)
	}
	return d, nil
}

func (m *Model) compile(o Options) (_ *Deployment, err error) {
	if o.States, err = ports.ExpandStates(m.Inputs(), o.States); err != nil {
		return nil, err
	}
	parsed, err := m.parse(o)
	if err != nil {
		return nil, err
	}
	if len(o.Prefill) > 0 {
		o.Target = o.Target.ForAnyRows()
		if o.prefill, err = m.planPrefill(o); err != nil {
			return nil, fmt.Errorf("--prefill: %w", err)
		}
	}
	return Deploy(parsed, o)
}

func (m *Model) parse(o Options) (*parser.Model, error) {
	custom := map[string]parser.Custom{}
	for _, operator := range o.Target.Operators {
		custom[operator.Name] = operator.Op
	}
	return parser.Parse(m.file, parser.Options{
		States: o.States,
		Dims:   o.Dims, Consts: o.Consts, Sample: o.Sample, Types: o.Types, DeeployCase: m.deeployCase, Custom: custom,
	})
}

// Deploy generates the code of a parsed model.
func Deploy(parsed *parser.Model, o Options) (*Deployment, error) {
	if err := requantizeStates(parsed, o.States); err != nil {
		return nil, err
	}
	return deploy(parsed, o)
}

func deploy(parsed *parser.Model, o Options) (*Deployment, error) {
	d := &Deployment{
		Name: cmp.Or(o.Name, "net"), Target: o.Target, Placement: o.Placement, Parsed: parsed,
		Inputs: parsed.Inputs, Outputs: parsed.Outputs, Frozen: parsed.Frozen, Notices: parsed.Notices,
		prefill: o.prefill,
	}
	if err := emit.CheckName(d.Name); err != nil {
		return nil, err
	}
	if err := o.fitToTarget(); err != nil {
		return nil, err
	}
	d.Target = o.Target
	graph, notices, err := passes.RunWatched(parsed.Graph, o.passTarget(), o.AfterPass, o.onDecompose)
	if err != nil {
		return nil, err
	}
	d.Notices = append(d.Notices, notices...)
	d.Notices = append(d.Notices, slowLayers(graph, o.Target)...)
	if err := checkExchanges(graph, parsed.Exchanges); err != nil {
		return nil, err
	}
	if o.Tiling.States, err = d.states(o.States); err != nil {
		return nil, err
	}
	return d.generateInRegions(graph, o)
}

// generate returns a copy of the deployment that has the code of a partitioned graph.
func (d *Deployment) generate(graph *layers.Graph, o Options) (*Deployment, error) {
	d = new(*d)
	program, err := d.fit(graph, o) // schedules and allocates, again and again if memory is short
	if err != nil {
		return nil, o.onBoard(err)
	}
	d.Graph, d.emitted = graph, d.emittable(program)
	if o.isPrefill {
		return d, nil
	} else if err := d.checkPrefill(); err != nil {
		return nil, err
	}
	output, err := emit.Emit(d.emitted)
	if err != nil {
		return nil, err
	}
	d.Files, d.Steps, d.Bounds = output.Files, describeSteps(graph, program, output), output.Bounds
	d.countPrefill(output.PrefillBytes)
	d.Fit, d.pieces = o.fitOf(d), output.Pieces
	if len(d.Parsed.Exchanges) > 0 {
		d.provideForExchanges()
	}
	d.Notices = slices.Concat(d.Notices, d.inexactLayers())
	if o.Target.LacksBfloat16() {
		d.Notices = append(d.Notices, fmt.Sprintf(
			"target %s has no bfloat16 instructions here, so --math bfloat16 leaves its products in float32", o.Target.Name))
	}
	return d, nil
}
