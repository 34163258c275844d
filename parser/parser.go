// Package parser turns an ONNX model into a graph of layers. It knows opsets, attributes and domains, so that nothing
// after it has to. Each family of operators has a file, which registers them.
//
// This package is no stable API.
package parser

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Options fix what a model leaves open.
type Options struct {
	// Dims gives symbolic dimensions by name, and bounds for tensors that decide a length.
	Dims map[string]int
	// Consts fixes inputs by name.
	Consts map[string]*tensor.Tensor
	// Sample is a value for each of Inputs, or nil. It gives symbolic dimensions, the lengths of sequences, and the
	// values of those inputs that decide a shape.
	Sample []ports.Data
	// Types gives the types in which the caller writes inputs, where a model in Deeploy's dialect leaves them open.
	Types map[string]tensor.Type
	// DeeployCase says that the model is one of Deeploy's test cases, whose inputs take their types from Sample.
	DeeployCase bool
	// Custom has the operators that the target defines, by their domain and type.
	Custom map[string]Custom
	// States names, for each input that is kept between runs, the output that replaces it.
	States map[string]string
	// AllTensors makes the graph compute each tensor that the main graph names, for Model.Tensors.
	AllTensors bool
}

// Model is a parsed model. The graph has one input or output for each slot of the ports.
type Model struct {
	Graph           *layers.Graph
	Inputs, Outputs []ports.Port
	// Variables follow the ports among the graph's inputs and outputs.
	Variables []ports.Variable
	// Frozen names the inputs that were fixed to their sample values.
	Frozen  []string
	Notices []string
	// Tensors is set if Options.AllTensors is. They follow the ports among the graph's outputs.
	Tensors map[string]*layers.Value
	// Inner has, likewise, the tensors that subgraphs name. One that is parsed several times has its first value.
	Inner map[string]*layers.Value
	// Exchanges names the node of each layers.Collective, in their order.
	Exchanges []string

	// source is the attempt that gave the model.
	source *parser
}

// parser is one attempt at a model.
type parser struct {
	Options
	file      *onnx.Model
	functions library
	Model
	dialect
	knowledge
	caches
	// inputNames has the name of the port of each of the main graph's inputs.
	inputNames map[*layers.Value]string
	// dims has the symbolic dimensions that are settled so far.
	dims map[string]int
	// batch names the last of those that was taken for a batch of 1.
	batch string
	// bounds has the greatest value of some tensors, by name.
	bounds map[string]int
	// calls are the functions being expanded, outermost first, and nodes counts all that have been parsed.
	calls []*onnx.Function
	nodes int
	// claimedNodes counts those in the functions that the target claims.
	claimedNodes int
	// bodies are the subgraphs being parsed, outermost first.
	bodies []*layers.Body
	// draws counts, for each node that has a seed, how often it was parsed. The others share the key nil.
	draws map[*onnx.Node]uint64
	// turn is the second output of the last layers.Collective.
	turn *layers.Value
}

// Parse turns a model into layers.
func Parse(file *onnx.Model, o Options) (*Model, error) {
	functions := newLibrary(file)
	if err := checkOperators(file, functions, o.Custom); err != nil {
		return nil, err
	}
	parse := func(g growth) (*Model, error) {
		return parseFreezing(Inputs(file), o, func(frozen []string) (*Model, error) {
			p := newParser(file, functions, o, g, frozen)
			return &p.Model, p.withBatch(layers.Try(p.parse))
		})
	}
	growing, growthErr := parseGrowing(guessGrowth(file.Graph, o.States), parse)
	if growing != nil && growthErr == nil {
		return growing, nil
	}
	model, err := parse(growth{})
	if growthErr != nil && (err != nil || !model.keepsShapes(o.States)) {
		return nil, growthErr
	}
	return model, err
}

func newParser(file *onnx.Model, functions library, o Options, g growth, frozen []string) *parser {
	p := &parser{Options: o, file: file, inputNames: map[*layers.Value]string{}, dims: map[string]int{}}
	p.Frozen, p.knowledge, p.functions, p.growth, p.source = frozen, newKnowledge(), functions, g, p
	p.Inner = map[string]*layers.Value{}
	return p
}

func (p *parser) parse() {
	s := &scope{parser: p, Builder: &layers.Builder{}, opsets: p.file.Opsets, values: map[string]*value{}}
	p.recogniseDialect()
	s.defineInitializers(p.file.Graph)
	s.defineInputs()
	s.limitInputs()
	s.defineVariables()
	s.parseNodes(p.file.Graph.Nodes)
	s.finish()
}

// withBatch adds to an error the guess that may have caused it, as where the first axis is time.
func (p *parser) withBatch(err error) error {
	if err == nil || p.batch == "" {
		return err
	}
	return fmt.Errorf("%w (the dimension %q was taken for a batch of 1; --dim %s=N sets it)", err, p.batch, p.batch)
}

// notef tells the user something, once.
func (p *parser) notef(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !slices.Contains(p.Notices, notice) {
		p.Notices = append(p.Notices, notice)
	}
}
