package cuda

import (
	"cmp"
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// requirePlain refuses the operands that only the generic kernels take.
func requirePlain(l *layers.Layer, values ...*layers.Value) error {
	return cmp.Or(requireStatic(slices.Concat(values, l.Outputs)...), requireBytes(l.Outputs...))
}

func requireStatic(values ...*layers.Value) error {
	for _, v := range values {
		switch {
		case v.IsDynamic():
			return errors.New("a length depends on the data")
		case v.Shape.Size() == 0:
			return errors.New("an operand is empty")
		case v.Shape.Size() > tensor.MaxElements/2:
			return errors.New("an operand is so large that a counter could overflow")
		}
	}
	return nil
}

func requireBytes(values ...*layers.Value) error {
	if slices.ContainsFunc(values, func(v *layers.Value) bool { return v.Type.Bits() < 8 }) {
		return errors.New("its elements share bytes")
	}
	return nil
}

// requireAllPlain is requirePlain for all of a layer's inputs, which must not share bytes either.
func requireAllPlain(l *layers.Layer) error {
	if err := requireBytes(l.Inputs...); err != nil {
		return err
	}
	return requirePlain(l, l.Inputs...)
}
