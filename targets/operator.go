package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Operator is an ONNX operator that a target defines. Its nodes become layers.Custom, which bindings compute.
type Operator struct {
	// Name is the domain, a dot and the operator's type. It is also the layers' kind.
	Name string `yaml:"name"`
	// Attributes has the default of each attribute, or nil for one that a node must give.
	Attributes map[string]any `yaml:"attributes"`
	// Blobs names the attributes, each a string of any bytes or a tensor, that a kernel gets as packed constants.
	Blobs []string `yaml:"blobs"`
	// Outputs is by default one, like the first input.
	Outputs []operatorOutput `yaml:"outputs"`
}

type operatorOutput struct {
	Type  string `yaml:"type"`
	Shape string `yaml:"shape"`

	element tensor.Type
	shape   *pipeline
}

func (o *Operator) prepare(at yamlfile.Node, kinds []string) (err error) {
	if o.Name == "" || slices.Contains(kinds, o.Name) {
		return at.At("name").Errorf("an operator needs a name that no other layer has, such as com.example.Cube")
	}
	for i, name := range o.Blobs {
		if _, plain := o.Attributes[name]; plain || !isPackedName(name) || slices.Index(o.Blobs, name) != i {
			return at.At("blobs", i).Errorf("a blob's name goes into C: it must be in lower case, and not that of an " +
				"operand, another blob or one of the attributes")
		}
	}
	if len(o.Outputs) == 0 {
		o.Outputs = []operatorOutput{{}}
	}
	for i := range o.Outputs {
		output, at := &o.Outputs[i], at.At("outputs", i)
		if output.Type != "" {
			if output.element, err = tensor.ParseType(output.Type); err != nil {
				return at.At("type").Blame(err)
			}
		}
		if output.shape, err = newPipeline(at.At("shape"), cmp.Or(output.Shape, ".X.Shape")); err != nil {
			return err
		}
	}
	return nil
}

var wordPattern = regexp.MustCompile(`^\w*$`)

// Op returns the op of a node, given its attributes and inputs.
func (o *Operator) Op(attributes map[string]any, in []*layers.Value) (layers.Op, error) {
	op := layers.Custom{Name: o.Name, Attributes: map[string]any{}, Blobs: map[string]*tensor.Tensor{}}
	if len(in) == 0 {
		return nil, errors.New("it has no input")
	}
	for _, name := range o.Blobs {
		blob, _ := attributes[name].(*tensor.Tensor)
		if text, isText := attributes[name].(string); isText {
			blob = byteTensor([]byte(text))
		}
		if op.Blobs[name] = blob; blob == nil || blob.Size() == 0 {
			return nil, fmt.Errorf("its attribute %q must be a string or a tensor that is not empty", name)
		}
	}
	maps.Copy(op.Attributes, o.Attributes)
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if op.Blobs[name] != nil {
			continue
		}
		if _, isTensor := attributes[name].(*tensor.Tensor); isTensor {
			return nil, fmt.Errorf("its attribute %q is a tensor; declare it under the operator's blobs", name)
		}
		if _, declared := o.Attributes[name]; !declared {
			return nil, fmt.Errorf("the target does not know its attribute %q; declare it under attributes", name)
		}
		// A template prints attributes into C, which a model must never write.
		if text, isText := attributes[name].(string); isText && !wordPattern.MatchString(text) {
			return nil, fmt.Errorf("its attribute %q may have only letters, digits and underscores; "+
				"for any bytes, declare it under the operator's blobs", name)
		}
		op.Attributes[name] = attributes[name]
	}
	for _, name := range slices.Sorted(maps.Keys(op.Attributes)) {
		if op.Attributes[name] == nil {
			return nil, fmt.Errorf("its attribute %q is missing", name)
		}
	}
	for _, output := range o.Outputs {
		shape, err := output.shape.shape(subject{Layer: &layers.Layer{Op: op, Inputs: in}})
		if err != nil {
			return nil, err
		}
		op.Results = append(op.Results, layers.Info{Type: cmp.Or(output.element, in[0].Type), Shape: shape})
	}
	return op, nil
}
