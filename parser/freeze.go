package parser

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// freezer fixes the inputs that decide shapes to their sample values. It takes only settings: a model that was compiled
// for its data would be right on that data alone.
type freezer struct {
	inputs []ports.Port
	sample []ports.Data
	consts map[string]*tensor.Tensor
	frozen []string
	// reasons has, for each frozen input, the first error that asked for it.
	reasons map[string]*valuesNeeded
}

// parseFreezing calls parse again and again, until no more inputs need to be frozen. That shows only when a node asks
// for one.
func parseFreezing(inputs []ports.Port, o Options, parse func(frozen []string) (*Model, error)) (*Model, error) {
	f := freezer{inputs: inputs, sample: o.Sample, consts: o.Consts, reasons: map[string]*valuesNeeded{}}
	for {
		model, err := parse(f.frozen)
		needed, _ := errors.AsType[*valuesNeeded](err)
		switch {
		case err == nil && (f.frozen == nil || o.AllTensors): // The latter is parsed for each sample, and never compiled.
			return model, nil
		case err == nil:
			return model, f.accept(model)
		case needed == nil || o.Sample == nil || len(needed.inputs) == 0:
			return model, err
		}
		for i, input := range inputs {
			if !slices.Contains(needed.inputs, input.Name) {
				continue
			}
			if o.Sample[i].IsMissing() {
				return model, err
			}
			if !o.AllTensors && !isSmall(o.Sample[i]) {
				return model, isData(input.Name, err)
			}
			f.frozen, f.reasons[input.Name] = append(f.frozen, input.Name), needed
		}
	}
}

func isData(input string, cause error) error {
	return fmt.Errorf("input %q is data and no small setting, so it is not frozen: %w", input, cause)
}

func isSmall(value ports.Data) bool {
	return !slices.ContainsFunc(value.Tensors, func(t *tensor.Tensor) bool {
		return t.Size() > mostFollowed || t.Size() > 1 && len(t.Shape) > 1 && t.Type.IsFloat()
	})
}

// accept tells of each frozen input, or refuses one whose use shows that it is data.
func (f *freezer) accept(m *Model) error {
	largestFree := -1
	for i, input := range f.inputs {
		if f.reasons[input.Name] == nil && f.consts[input.Name] == nil {
			for _, t := range f.sample[i].Tensors {
				largestFree = max(largestFree, t.Size())
			}
		}
	}
	for i, input := range f.inputs {
		reason := f.reasons[input.Name]
		if reason == nil {
			continue
		}
		for _, t := range f.sample[i].Tensors {
			if !isSettingOf(m.Graph, input.Name, t, reason, largestFree) {
				return isData(input.Name, reason)
			}
		}
		m.Notices = append(m.Notices, fmt.Sprintf("input %q decides a shape, so it is frozen to the value given; "+
			"smelt compile needs --const %s=FILE", input.Name, input.Name))
	}
	return nil
}

// isSettingOf judges a small frozen tensor. largestFree is the size of the largest input that stays one, or -1.
func isSettingOf(g *layers.Graph, name string, t *tensor.Tensor, reason *valuesNeeded, largestFree int) bool {
	switch {
	case reason.tensor == name: // An operator takes it for a shape, as it is.
		return true
	case reason.isCondition:
		return t.Size() == 1 && (t.Type == tensor.Bool || t.Type.IsInteger() && largestFree >= 0)
	case t.Size() <= 1:
		return true
	}
	// A shape may enter the values too, as the divisor of a mean does.
	const mostAxes = 8
	isShape := t.Type.IsInteger() && len(t.Shape) == 1 && t.Size() <= min(mostAxes, largestFree-1)
	return largestFree >= 0 && (isShape || !isComputedOn(g, t))
}

// isComputedOn reports whether the values of the outputs, and not only their shapes, depend on a literal.
func isComputedOn(g *layers.Graph, t *tensor.Tensor) bool {
	isIt := func(v *layers.Value) bool { return v.Literal() == t }
	found := slices.ContainsFunc(g.Outputs, isIt)
	g.Walk(func(l *layers.Layer) { found = found || slices.ContainsFunc(l.Inputs, isIt) })
	return found
}
