package tensor

import (
	"cmp"
	"slices"
)

// Order lists a tensor's axes as they lie in memory, outermost first.
type Order []int

// RowMajor is ONNX's order.
func RowMajor(rank int) Order {
	order := make(Order, rank)
	for axis := range order {
		order[axis] = axis
	}
	return order
}

// ChannelsLast moves axis 1 innermost: NHWC for a tensor whose axes are N, C, H, W.
func ChannelsLast(rank int) Order {
	if rank < 2 {
		return RowMajor(rank)
	}
	return append(slices.Delete(RowMajor(rank), 1, 2), 1)
}

// View places the elements of a shape in a buffer. Strides and the offset count elements.
type View struct {
	Shape   Shape
	Strides []int
	Offset  int
}

// Dense lays a shape out without gaps, in the given order.
func Dense(s Shape, order Order) View {
	strides := make([]int, len(s))
	stride := 1
	for _, axis := range slices.Backward(order) {
		strides[axis] = stride
		stride *= max(s[axis], 1)
	}
	return View{Shape: s, Strides: strides}
}

// Contiguous lays a shape out in row-major order.
func Contiguous(s Shape) View { return Dense(s, RowMajor(len(s))) }

// At is the offset of the element at an index.
func (v View) At(index []int) int {
	offset := v.Offset
	for axis, i := range index {
		offset += i * v.Strides[axis]
	}
	return offset
}

// IsDense reports whether the elements lie without gaps in the given order. Axes of one element lie anywhere.
func (v View) IsDense(order Order) bool { return v.SameSteps(Dense(v.Shape, order)) }

// SameSteps reports whether two views have one shape and step through it alike, whatever their offsets.
func (v View) SameSteps(other View) bool {
	if !v.Shape.Equal(other.Shape) {
		return false
	}
	for axis, extent := range v.Shape {
		if extent > 1 && v.Strides[axis] != other.Strides[axis] {
			return v.Shape.Size() == 0
		}
	}
	return true
}

// Order sorts the axes by falling stride.
func (v View) Order() Order {
	order := RowMajor(len(v.Shape))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(max(v.Strides[b], -v.Strides[b]), max(v.Strides[a], -v.Strides[a]))
	})
	return order
}

// Transpose returns the view whose axis i is axis perm[i] of v.
func (v View) Transpose(perm []int) View {
	return View{Permute(v.Shape, perm), Permute(v.Strides, perm), v.Offset}
}

// Slice returns the view of the given shape that starts at an index and takes steps along each axis.
func (v View) Slice(starts, steps []int, s Shape) View {
	sliced := View{s, slices.Clone(v.Strides), v.Offset}
	for axis, step := range steps {
		sliced.Strides[axis] *= step
	}
	if s.Size() > 0 {
		sliced.Offset = v.At(starts)
	}
	return sliced
}

// Broadcast stretches v to a shape to which it broadcasts.
func (v View) Broadcast(s Shape) View {
	strides := make([]int, len(s))
	added := len(s) - len(v.Shape)
	for axis, extent := range v.Shape {
		if extent == s[added+axis] {
			strides[added+axis] = v.Strides[axis]
		}
	}
	return View{s, strides, v.Offset}
}

// Reshape returns the same elements, in row-major order, under another shape of the same size.
// It fails where no strides can express that.
func (v View) Reshape(s Shape) (View, bool) {
	reshaped := Contiguous(s)
	if s.Size() == 0 {
		return reshaped, true
	}
	reshaped.Offset = v.Offset
	// From the innermost axis outwards, hand out runs of evenly spaced elements.
	from, run, stride := len(v.Shape)-1, 1, 1
	for axis := len(s) - 1; axis >= 0; axis-- {
		for ; run%s[axis] != 0; from-- {
			switch {
			case v.Shape[from] == 1:
			case run == 1:
				run, stride = v.Shape[from], v.Strides[from]
			case v.Strides[from] == run*stride:
				run *= v.Shape[from]
			default:
				return View{}, false
			}
		}
		reshaped.Strides[axis] = stride
		run, stride = run/s[axis], stride*s[axis]
	}
	return reshaped, true
}

// Permute returns the slice whose element i is s[perm[i]].
func Permute[S ~[]E, E any](s S, perm []int) S {
	permuted := make(S, len(perm))
	for i, from := range perm {
		permuted[i] = s[from]
	}
	return permuted
}

// Inverse is the permutation that undoes the given one.
func Inverse(perm []int) []int {
	inverted := make([]int, len(perm))
	for position, axis := range perm {
		inverted[axis] = position
	}
	return inverted
}
