package layers

import (
	"fmt"
	"slices"
)

// Verify checks what every pass relies on: each value is defined once and before it is read, and has the type and
// shape that its op infers. It looks into subgraphs, which may read nothing but their own values and literals.
func (g *Graph) Verify() error {
	defined := map[*Value]bool{}
	for _, v := range g.Inputs {
		defined[v] = true
	}
	isUndefined := func(v *Value) bool { return !defined[v] && !v.IsLiteral() }
	for _, l := range g.Layers {
		if i := slices.IndexFunc(l.Inputs, isUndefined); i >= 0 {
			return fmt.Errorf("%s: input %d is read before it is defined", l.Label(), i)
		}
		if err := l.verify(); err != nil {
			return fmt.Errorf("%s: %w", l.Label(), err)
		}
		for i, v := range l.Outputs {
			if defined[v] || v.Producer != l {
				return fmt.Errorf("%s: output %d has another producer", l.Label(), i)
			}
			defined[v] = true
		}
	}
	if i := slices.IndexFunc(g.Outputs, isUndefined); i >= 0 {
		return fmt.Errorf("output %d of the graph is never defined", i)
	}
	return nil
}

func (l *Layer) verify() error {
	inferred, err := l.Op.Infer(l.Inputs)
	if err != nil {
		return err
	}
	if len(inferred) != len(l.Outputs) {
		return fmt.Errorf("it has %d outputs, but its op gives %d", len(l.Outputs), len(inferred))
	}
	for i, v := range l.Outputs {
		if v.Type != inferred[i].Type || !v.Shape.Equal(inferred[i].Shape) {
			return fmt.Errorf("output %d is %s, but its op gives %s", i, v.Describe(), inferred[i].Describe())
		}
	}
	if op, ok := l.Op.(Nested); ok {
		for _, subgraph := range op.Subgraphs() {
			if err := subgraph.Verify(); err != nil {
				return err
			}
		}
	}
	return nil
}
