package layers

import "slices"

// Role is the kind of work that a layer does. The phases that treat whole kinds alike ask for it, and list no layers.
type Role int

// The roles.
const (
	// NoRole is that of a layer that does not say.
	NoRole Role = iota
	// Moving selects or rearranges elements, and computes no new values.
	Moving
	// Pointwise computes each element from one element of each input.
	Pointwise
	// Combining sums or averages many elements for each result, with no weights to learn.
	Combining
	// Multiplying is the role of the layers that ProductOf describes.
	Multiplying
)

// Role is what the op's own method Role says, or follows from its being a View or a product.
func (l *Layer) Role() Role {
	switch op := l.Op.(type) {
	case interface{ Role() Role }:
		return op.Role()
	case View:
		return Moving
	}
	if _, ok := ProductOf(l); ok {
		return Multiplying
	}
	return NoRole
}

func (Concat) Role() Role        { return Moving }
func (Pad) Role() Role           { return Moving }
func (Gather) Role() Role        { return Moving }
func (MaxPool) Role() Role       { return Moving }
func (ResizeNearest) Role() Role { return Moving }
func (Compact) Role() Role       { return Moving }

func (Elementwise) Role() Role { return Pointwise }
func (Lookup) Role() Role      { return Pointwise }
func (QAdd) Role() Role        { return Pointwise }
func (QMul) Role() Role        { return Pointwise }
func (Recenter) Role() Role    { return Pointwise }

func (AveragePool) Role() Role { return Combining }
func (Interpolate) Role() Role { return Combining }
func (Softmax) Role() Role     { return Combining }
func (LayerNorm) Role() Role   { return Combining }
func (RMSNorm) Role() Role     { return Combining }

// Role is Moving for the reductions that pick an element.
func (op Reduce) Role() Role {
	return map[ScalarOp]Role{Min: Moving, Max: Moving, Add: Combining}[op.Op]
}

// SuitsTables reports whether a step, alone, keeps evenly spaced values fairly even, so that a quantiser may give its
// result 256 levels. That is not so for exp, log or a reciprocal.
func (op ScalarOp) SuitsTables() bool {
	return slices.Contains([]ScalarOp{Abs, Neg, Sigmoid, Tanh, Erf, Pow, Add, Sub, Mul, Min, Max}, op)
}
