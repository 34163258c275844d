package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Evaluate computes a constant value, once. It refuses one that is far larger, or far more work, than its literals.
func (v *Value) Evaluate() (*tensor.Tensor, error) {
	if !v.constant {
		return nil, errors.New("the value is not constant")
	}
	if v.data != nil {
		return v.data, nil
	}
	if err := checkFolding(v.Producer); err != nil {
		return nil, err
	}
	return v.evaluate((*Value).Evaluate)
}

// evaluateFreely is Evaluate with no limit, for the parts of a layer that is not being folded.
func (v *Value) evaluateFreely() (*tensor.Tensor, error) {
	if v.data != nil || !v.constant {
		return v.Evaluate()
	}
	return v.evaluate((*Value).evaluateFreely)
}

func (v *Value) evaluate(recurse evaluator) (*tensor.Tensor, error) {
	out, err := evaluateLayer(v.Producer, recurse, recurse)
	if err != nil {
		return nil, err
	}
	for i, sibling := range v.Producer.Outputs {
		sibling.data = out[i]
	}
	return v.data, nil
}

// Evaluate runs the graph in Go.
func (g *Graph) Evaluate(inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	if len(inputs) != len(g.Inputs) {
		return nil, fmt.Errorf("the graph takes %d inputs, but got %d", len(g.Inputs), len(inputs))
	}
	known := map[*Value]*tensor.Tensor{}
	for i, v := range g.Inputs {
		if inputs[i].Type != v.Type || !inputs[i].Shape.Equal(v.Shape) {
			return nil, fmt.Errorf("input %d is %v, but the graph takes %s", i, inputs[i], v.Describe())
		}
		known[v] = inputs[i]
	}
	lookUp := func(v *Value) (*tensor.Tensor, error) {
		if v.constant {
			return v.Evaluate()
		}
		return known[v], nil
	}
	for _, l := range g.Layers {
		if l.Outputs[0].constant {
			continue
		}
		out, err := l.Evaluate(lookUp)
		if err != nil {
			return nil, err
		}
		for i, v := range l.Outputs {
			known[v] = out[i]
		}
	}
	return evaluateAll(g.Outputs, lookUp)
}

// Evaluate runs one layer in Go. It asks lookUp for its inputs, and for the run-time lengths of its outputs.
func (l *Layer) Evaluate(lookUp func(*Value) (*tensor.Tensor, error)) ([]*tensor.Tensor, error) {
	out, err := evaluateLayer(l, lookUp, (*Value).evaluateFreely)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Label(), err)
	}
	return out, nil
}

type evaluator func(*Value) (*tensor.Tensor, error)

func evaluateAll(values []*Value, lookUp evaluator) ([]*tensor.Tensor, error) {
	tensors := make([]*tensor.Tensor, len(values))
	for i, v := range values {
		var err error
		if tensors[i], err = lookUp(v); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// evaluateLayer gets the inputs from lookUp, and the results of a decomposition from fold.
func evaluateLayer(l *Layer, lookUp, fold evaluator) ([]*tensor.Tensor, error) {
	in, err := evaluateAll(l.Inputs, lookUp)
	if err != nil {
		return nil, err
	}
	shapes := make([]tensor.Shape, len(l.Outputs))
	for i, v := range l.Outputs {
		if shapes[i], err = runTimeShape(v, lookUp); err != nil {
			return nil, err
		}
	}
	switch op := l.Op.(type) {
	case Unlimit:
		y := tensor.New(in[0].Type, shapes[0])
		paste(y, in[0], make([]int, len(y.Shape)))
		return []*tensor.Tensor{y}, nil
	case View:
		view, _ := op.View(tensor.Contiguous(in[0].Shape), shapes[0])
		return []*tensor.Tensor{in[0].Select(view)}, nil
	case Primitive:
		out := make([]*tensor.Tensor, len(l.Outputs))
		for i, v := range l.Outputs {
			out[i] = tensor.New(v.Type, shapes[i])
		}
		return out, op.Eval(in, out)
	case Composite:
		return evaluateComposite(op, in, fold)
	}
	return nil, fmt.Errorf("%s has no evaluation", l.Op.Kind())
}

func runTimeShape(v *Value, lookUp evaluator) (tensor.Shape, error) {
	shape := slices.Clone(v.Shape)
	for axis, length := range v.Lengths {
		if length == nil {
			continue
		}
		data, err := lookUp(length)
		if err != nil {
			return nil, err
		}
		if shape[axis] = int(data.Int(0)); shape[axis] < 0 || shape[axis] > v.Shape[axis] {
			return nil, fmt.Errorf("a length of %d is outside %s", shape[axis], v.Describe())
		}
	}
	return shape, nil
}

func evaluateComposite(op Composite, in []*tensor.Tensor, fold evaluator) ([]*tensor.Tensor, error) {
	var b Builder
	literals := make([]*Value, len(in))
	for i, data := range in {
		literals[i] = NewLiteral(data)
	}
	var results []*Value
	if err := Try(func() { results = op.Decompose(&b, literals) }); err != nil {
		return nil, err
	}
	return evaluateAll(results, fold)
}
