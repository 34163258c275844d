package layers

import (
	"fmt"
	"iter"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// largestWindow bounds positions, so that a kernel can add two of them in an int.
const largestWindow = tensor.MaxElements / 2

// Window is how a convolution or a pool slides over the spatial axes of a tensor whose axes are batch, channels and
// then space. Each list has one entry for each spatial axis.
type Window struct {
	Kernel             tensor.Shape
	Strides, Dilations []int
	// Before and After are the padding.
	Before, After []int
	// Ceil keeps a last window that overhangs the padding, unless it starts in it.
	Ceil bool
}

// NewWindow returns a window with no padding that moves one position at a time.
func NewWindow(kernel ...int) Window {
	ones, zeros := slices.Repeat([]int{1}, len(kernel)), make([]int, len(kernel))
	return Window{
		Kernel: kernel, Strides: ones, Dilations: slices.Clone(ones), Before: zeros, After: slices.Clone(zeros),
	}
}

// Span is the number of positions from the first tap to the last on a spatial axis.
func (w Window) Span(axis int) int { return (w.Kernel[axis]-1)*w.Dilations[axis] + 1 }

// IsPadded reports whether a tap may fall outside the input on a spatial axis.
func (w Window) IsPadded(axis int) bool { return w.Ceil || w.Before[axis] > 0 || w.After[axis] > 0 }

// HasPadding reports whether a tap may fall outside the input on any axis.
func (w Window) HasPadding() bool {
	return slices.ContainsFunc(tensor.RowMajor(len(w.Kernel)), w.IsPadded)
}

func (w Window) tapCount() int { return w.Kernel.Size() }

func (w Window) String() string {
	differ := func(plain int, values ...[]int) bool {
		return slices.ContainsFunc(slices.Concat(values...), func(v int) bool { return v != plain })
	}
	return attributes(fmt.Sprint("kernel=", []int(w.Kernel)),
		when(differ(1, w.Strides), "strides=%v", w.Strides),
		when(differ(1, w.Dilations), "dilations=%v", w.Dilations),
		when(differ(0, w.Before, w.After), "pads=%v%v", w.Before, w.After),
		when(w.Ceil, "ceil"))
}

// check refuses a window that does not suit x, or on which arithmetic could overflow.
func (w Window) check(x *Value) error {
	rank := len(w.Kernel)
	if rank == 0 || x.Rank() != rank+2 {
		return fmt.Errorf("a window of %d axes cannot slide over %s", rank, x.Describe())
	}
	if len(w.Strides) != rank || len(w.Dilations) != rank || len(w.Before) != rank || len(w.After) != rank {
		return fmt.Errorf("strides, dilations and pads must cover the %d axes of the kernel", rank)
	}
	if slices.Min(slices.Concat(w.Kernel, w.Strides, w.Dilations)) < 1 {
		return fmt.Errorf("the window (%v) needs a positive kernel, strides and dilations", w)
	}
	all := slices.Concat(w.Before, w.After, w.Dilations)
	if slices.Min(all) < -largestWindow || slices.Max(all) > largestWindow || tensor.Shape(w.Strides).Check() != nil {
		return fmt.Errorf("the window (%v) is too large", w)
	}
	return w.Kernel.Check()
}

// outputShape is the shape of a layer that slides the window over x and has the given channels.
func (w Window) outputShape(x *Value, channels int) (tensor.Shape, error) {
	if err := w.check(x); err != nil {
		return nil, err
	}
	shape := tensor.Shape{x.Shape[0], channels}
	for axis, extent := range x.Shape[2:] {
		stride, padded := w.Strides[axis], extent+w.Before[axis]+w.After[axis]
		if min(w.Before[axis], w.After[axis]) < 0 {
			return nil, fmt.Errorf("the window (%v) has negative pads", w)
		}
		if max(stride, padded) > largestWindow {
			return nil, fmt.Errorf("the window (%v) is too large", w)
		}
		room := padded - w.Span(axis)
		if w.Ceil {
			room += stride - 1
		}
		if room < 0 {
			return nil, fmt.Errorf("the window (%v) is larger than its input %s", w, x.Describe())
		}
		count := room/stride + 1
		if w.Ceil && (count-1)*stride >= extent+w.Before[axis] {
			count--
		}
		shape = append(shape, count)
	}
	return shape, nil
}

// reach is the footprint of the input that the window slides over.
func (w Window) reach(channels Reach) []Reach {
	reaches := []Reach{Follow(0), channels}
	for axis, before := range w.Before {
		reaches = append(reaches, Reach{
			Axis: axis + 2, Scale: w.Strides[axis], First: -before, Last: w.Span(axis) - 1 - before, Divisor: 1,
			Block: 1,
		})
	}
	return reaches
}

// Taps yields, for the window at a spatial index of the output, each tap that falls inside a space: its row-major
// number in the kernel and its row-major position in the space.
func (w Window) Taps(space tensor.Shape, at []int) iter.Seq2[int, int] {
	return w.tapsAt(space, func(axis, offset int) int { return w.place(axis, at[axis], offset) })
}

// place is where, on one axis, a tap of the window at a position of the output falls.
func (w Window) place(axis, at, offset int) int {
	return at*w.Strides[axis] + offset*w.Dilations[axis] - w.Before[axis]
}

// tapsAt is Taps, given where each tap on each axis falls.
func (w Window) tapsAt(space tensor.Shape, place func(axis, offset int) int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
	next:
		for tap, offsets := range w.Kernel.Indices() {
			position := 0
			for axis, offset := range offsets {
				i := place(axis, offset)
				if i < 0 || i >= space[axis] {
					continue next
				}
				position = position*space[axis] + i
			}
			if !yield(tap, position) {
				return
			}
		}
	}
}

// countTaps is how many taps of the window at one position of an axis fall inside the input, or its padding too.
func (w Window) countTaps(axis, extent, at int, padsToo bool) int {
	low, high := 0, extent
	if padsToo {
		low, high = -w.Before[axis], extent+w.After[axis]
	}
	count := 0
	for tap := range w.Kernel[axis] {
		if i := at*w.Strides[axis] + tap*w.Dilations[axis] - w.Before[axis]; i >= low && i < high {
			count++
		}
	}
	return count
}
