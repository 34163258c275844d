package layers

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Custom is an operator that a target's manifest defines. It has no Go evaluation, so it is never constant, and it is
// always computed whole.
type Custom struct {
	Name string
	// Attributes are ints, float64s, strings and lists of numbers.
	Attributes map[string]any
	// Blobs are the attributes that reach a kernel as constant arrays, by name.
	Blobs   map[string]*tensor.Tensor
	Results []Info
}

func (op Custom) Kind() string                   { return op.Name }
func (op Custom) String() string                 { return fmt.Sprint(op.Attributes)[len("map"):] }
func (op Custom) Infer([]*Value) ([]Info, error) { return slices.Clone(op.Results), nil }
func (op Custom) custom() Custom                 { return op }

// CustomOf returns the target's operator that an op is, with or without a body.
func CustomOf(op Op) (Custom, bool) {
	if own, ok := op.(interface{ custom() Custom }); ok {
		return own.custom(), true
	}
	return Custom{}, false
}

// Function is a Custom that is also a function of the model. The target still computes it; the body says what is right.
type Function struct {
	Custom
	Body *Graph
}

func (op Function) Eval(in, out []*tensor.Tensor) error {
	results, err := op.Body.Evaluate(in...)
	if err != nil {
		return err
	}
	for i, y := range out[:min(len(out), len(results))] {
		if results[i].Type != y.Type || !results[i].Shape.Equal(y.Shape) {
			return fmt.Errorf("the model's function gives %v as output %d, but the target's operator gives %v; "+
				"correct its outputs in target.yaml", results[i], i, y)
		}
		copy(y.Data, results[i].Data)
	}
	if len(results) < len(out) {
		return fmt.Errorf("the model's function has %d outputs, but the target's operator has %d; "+
			"correct its outputs in target.yaml", len(results), len(out))
	}
	return nil
}

// IsEvaluable reports whether Go can compute the graph, with one right result.
func (g *Graph) IsEvaluable() bool {
	evaluable := true
	g.Walk(func(l *Layer) {
		switch l.Op.(type) {
		case Custom, Collective:
			evaluable = false
		}
		evaluable = evaluable && !IsRandom(l.Op)
	})
	return evaluable
}

// isOpaque reports whether an op, or one in its subgraphs, is to be computed only on the target.
func isOpaque(op Op) bool {
	_, found := CustomOf(op)
	if _, ok := op.(Collective); ok {
		return true
	}
	if nested, ok := op.(Nested); ok {
		for _, g := range nested.Subgraphs() {
			found = found || slices.ContainsFunc(g.Layers, func(l *Layer) bool { return isOpaque(l.Op) })
		}
	}
	return found
}
