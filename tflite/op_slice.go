package tflite

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){
		"SLICE": lowerSlice, "STRIDED_SLICE": lowerStridedSlice, "REVERSE_V2": lowerReverse, "GATHER": lowerGather,
		"DYNAMIC_UPDATE_SLICE": lowerUpdateSlice, "ONE_HOT": lowerOneHot,
		"EMBEDDING_LOOKUP": func(c *call) { c.pick(1, func(table string) string { return c.gather(table, c.storedIn(0), 0) }) },
		"GATHER_ND":        func(c *call) { c.give(0, c.op("GatherND", c.storedIn(0), c.cast(c.storedIn(1), tensor.Int64))) },
		"WHERE":            func(c *call) { c.give(0, c.transpose(c.op("NonZero", c.storedIn(0)), 1, 0)) },
		"SCATTER_ND": func(c *call) {
			zeros := c.op("Expand", c.scalar(c.out(0).element, 0), c.indicesIn(2))
			c.give(0, c.opWith("ScatterND", attrs{"reduction": "add"}, zeros, c.cast(c.storedIn(0), tensor.Int64), c.storedIn(1)))
		},
	})
}

// lowerSlice gathers where the start is computed and the size is not, so that the result has no run-time length.
func lowerSlice(c *call) {
	starts := c.indicesIn(1)
	if c.in(1).data == nil && c.in(2).data != nil && !slices.Contains(c.intsIn(2), -1) {
		y := c.exactIn(0)
		for axis, size := range c.listIn(2, c.rank(0)) {
			if size != c.in(0).shape[axis] {
				y = c.gather(y, c.op("Add", c.slice(starts, 0, axis, axis+1), c.iota(tensor.Int64, size)), axis)
			}
		}
		c.give(0, y)
		return
	}
	x, sizes := c.storedIn(0), c.indicesIn(2)
	ends := c.op("Where", c.op("Less", sizes, c.ints(0)), c.op("Shape", x), c.op("Add", starts, sizes))
	c.give(0, c.op("Slice", x, starts, ends))
}

// elementsIn returns each element of a vector as a list of one int64.
func (c *call) elementsIn(i, count int) []string {
	elements := make([]string, count)
	if c.in(i).data != nil {
		for k, element := range c.listIn(i, count) {
			elements[k] = c.ints(element)
		}
		return elements
	}
	whole := c.reshape(c.indicesIn(i), count)
	for k := range elements {
		elements[k] = c.slice(whole, 0, k, k+1)
	}
	return elements
}

// lowerStridedSlice takes one index after the other, as NumPy's x[...] lists them.
func lowerStridedSlice(c *call) {
	const beginMask, endMask, ellipsisMask, newAxisMask, shrinkMask, endIsOffset field = 0, 1, 2, 3, 4, 5
	steps := c.intsIn(3)
	if len(steps) > tensor.MaxRank {
		failf("it has %d indices, which are too many", len(steps))
	}
	begins, ends := c.elementsIn(1, len(steps)), c.elementsIn(2, len(steps))
	y, axis, left := c.storedIn(0), 0, c.rank(0)
	for i, step := range steps {
		isIn := func(mask field) bool { return c.options.int(mask)>>i&1 != 0 }
		switch {
		case isIn(ellipsisMask):
			later := len(steps) - 1 - i
			skipped := max(left-later+bits.OnesCount(uint(c.options.int(newAxisMask)>>(i+1)&(1<<later-1))), 0)
			axis, left = axis+skipped, left-skipped
		case isIn(newAxisMask):
			y, axis = c.op("Unsqueeze", y, c.ints(axis)), axis+1
		case isIn(shrinkMask):
			if isIn(beginMask) {
				begins[i] = c.ints(0)
			}
			y, left = c.element(y, axis, begins[i], c.in(1).data != nil), left-1
		default:
			first, last := 0, math.MaxInt
			if step < 0 {
				first, last = -1, math.MinInt
			}
			if isIn(beginMask) {
				begins[i] = c.ints(first)
			}
			if isIn(endMask) {
				ends[i] = c.ints(last)
			} else if c.options.bool(endIsOffset) {
				fromEnd := c.op("Add", begins[i], c.slice(c.op("Shape", y), 0, axis, axis+1))
				ends[i] = c.op("Add", c.op("Where", c.op("Less", begins[i], c.ints(0)), fromEnd, begins[i]), ends[i])
			}
			y, axis, left = c.op("Slice", y, begins[i], ends[i], c.ints(axis), c.ints(step)), axis+1, left-1
		}
	}
	c.give(0, y)
}

// element drops an axis at an index, which is a list of one. A constant index gives a view.
func (s *scope) element(x string, axis int, index string, isConstant bool) string {
	if !isConstant {
		return s.gather(x, s.reshape(index), axis)
	}
	rest := s.op("Slice", x, index, s.ints(math.MaxInt), s.ints(axis))
	return s.op("Squeeze", s.slice(rest, axis, 0, 1), s.ints(axis))
}

func lowerReverse(c *call) {
	y := c.storedIn(0)
	for _, axis := range c.intsIn(1) {
		y = c.op("Slice", y, c.ints(-1), c.ints(math.MinInt), c.ints(axis), c.ints(-1))
	}
	c.give(0, y)
}

// pick defines the output by a choice among an input's elements. A hybrid table gives floats.
func (c *call) pick(input int, choose func(x string) string) {
	if c.in(input).element != c.out(0).element {
		c.giveReal(0, choose(c.realIn(input)))
	} else {
		c.give(0, choose(c.storedIn(input)))
	}
}

func lowerGather(c *call) {
	const along, batchAxes field = 0, 1
	batch := c.options.int(batchAxes)
	if batch < 0 {
		batch += c.rank(1)
	}
	if batch == 0 {
		c.pick(0, func(x string) string { return c.gather(x, c.storedIn(1), c.options.int(along)) })
		return
	}
	shape, indices, axis := c.in(0).shape, c.in(1).shape, c.axis(c.options.int(along), 0)
	if batch < 0 || batch > min(axis, len(indices)) {
		failf("it has %d batch axes, and gathers on axis %d", batch, axis)
	}
	grouped := tensor.Shape{shape[:batch].Size(), shape[batch:axis].Size(), shape[axis], shape[axis+1:].Size()}
	count := indices[batch:].Size()
	chosen := c.filled(c.reshape(c.storedIn(1), grouped[0], 1, count, 1), grouped.With(2, count)...)
	c.pick(0, func(x string) string {
		y := c.opWith("GatherElements", attrs{"axis": 2}, c.reshape(x, grouped...), chosen)
		return c.reshape(y, slices.Concat(shape[:axis], indices[batch:], shape[axis+1:])...)
	})
}

// lowerUpdateSlice moves the starts so that the update lies inside the tensor.
func lowerUpdateSlice(c *call) {
	shape := c.in(0).shape
	update, starts := c.shapeOf(1, len(shape)), c.elementsIn(2, len(shape))
	positions := c.ints(0)
	for axis, stride := range tensor.Contiguous(shape).Strides {
		along := c.iota(tensor.Int64, update[axis])
		if update[axis] != shape[axis] {
			along = c.op("Add", along, c.clip(starts[axis], tensor.Int64, 0, float64(shape[axis]-update[axis])))
		}
		positions = c.reshape(c.op("Add", c.reshape(positions, -1, 1), c.op("Mul", along, c.ints(stride))), -1)
	}
	y := c.op("ScatterElements", c.reshape(c.storedIn(0), shape.Size()), positions, c.reshape(c.storedIn(1), update.Size()))
	c.give(0, c.reshape(y, shape...))
}

// lowerOneHot gives a negative index no position, unlike ONNX's OneHot.
func lowerOneHot(c *call) {
	const along field = 0
	axis, rank := c.options.int(along), c.rank(0)
	if axis == -1 {
		axis = rank
	}
	if axis < 0 || axis > rank {
		failf("axis %d is out of range for a tensor of %d axes", axis, rank+1)
	}
	column := append([]int{-1}, slices.Repeat([]int{1}, rank-axis)...)
	classes := c.reshape(c.iota(c.in(0).element, c.listIn(1, 1)[0]), column...)
	isHot := c.op("Equal", c.op("Unsqueeze", c.storedIn(0), c.ints(axis)), classes)
	c.give(0, c.op("Where", isHot, c.reshape(c.storedIn(2)), c.reshape(c.storedIn(3))))
}
