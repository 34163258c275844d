package tflite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){
		"RESHAPE": lowerReshape, "SQUEEZE": lowerSqueeze, "CONCATENATION": lowerConcatenation, "PACK": lowerPack,
		"UNPACK": lowerUnpack, "SPLIT": lowerSplit, "SPLIT_V": lowerSplitV, "PAD": lowerPad, "PADV2": lowerPad,
		"MIRROR_PAD": lowerMirrorPad, "BROADCAST_ARGS": lowerBroadcastArgs,
		"EXPAND_DIMS":  func(c *call) { c.give(0, c.op("Unsqueeze", c.storedIn(0), c.indicesIn(1))) },
		"TILE":         func(c *call) { c.give(0, c.op("Tile", c.storedIn(0), c.indicesIn(1))) },
		"BROADCAST_TO": func(c *call) { c.give(0, c.op("Expand", c.storedIn(0), c.indicesIn(1))) },
		"FILL":         func(c *call) { c.give(0, c.op("Expand", c.reshape(c.storedIn(1)), c.indicesIn(0))) },
		"SHAPE":        func(c *call) { c.give(0, c.cast(c.op("Shape", c.storedIn(0)), c.out(0).element)) },
		"RANK":         func(c *call) { c.give(0, c.cast(c.op("Size", c.op("Shape", c.storedIn(0))), c.out(0).element)) },
		"ZEROS_LIKE": func(c *call) {
			c.give(0, c.op("Expand", c.scalar(c.out(0).element, 0), c.op("Shape", c.storedIn(0))))
		},
		"RANGE": func(c *call) {
			c.give(0, c.op("Range", c.all(func(i int) string { return c.reshape(c.storedIn(i)) })...))
		},
		"TRANSPOSE": func(c *call) {
			perm := c.listIn(1, c.rank(0))
			for i, axis := range perm {
				perm[i] = c.axis(axis, 0)
			}
			c.give(0, c.transpose(c.storedIn(0), perm...))
		},
	})
}

// lowerReshape goes by the shape of the output, as TFLite Micro does, unless the converter left that open.
func lowerReshape(c *call) {
	const newShape field = 0
	x, out := c.storedIn(0), c.output(0)
	switch given := c.options.ints(newShape); {
	case out.isFixed():
	case c.has(1) && c.rank(1) == 1:
		x = c.opWith("Reshape", attrs{"allowzero": true}, x, c.indicesIn(1))
	case len(given) > 0 && !slices.Equal(given, []int{0}): // Old converters write a scalar's shape so.
		x = c.reshape(x, given...)
	default:
		x = c.reshape(x, out.shape...)
	}
	c.give(0, x)
}

func lowerSqueeze(c *call) {
	const axes field = 0
	switch x, given := c.storedIn(0), c.options.ints(axes); {
	case c.output(0).isFixed():
		c.give(0, x)
	case len(given) == 0:
		c.give(0, c.op("Squeeze", x))
	default:
		c.give(0, c.op("Squeeze", x, c.ints(given...)))
	}
}

func lowerConcatenation(c *call) {
	const axis, activation field = 0, 1
	if c.options.byte(activation) != activationNone {
		c.finish(c.concat(c.options.int(axis), c.all(c.realIn)...), activation)
		return
	}
	along := c.options.int(axis)
	if c.followLayout(len(c.inputs)); c.isPlanar {
		along = c.axis(along, 0)
	}
	c.join(func(parts []string) string { return c.concat(along, parts...) })
}

func lowerPack(c *call) {
	const axis field = 1
	c.join(func(parts []string) string {
		for i, part := range parts {
			parts[i] = c.op("Unsqueeze", part, c.ints(c.options.int(axis)))
		}
		return c.concat(c.options.int(axis), parts...)
	})
}

func (c *call) splitEvenly(x string, axis int) []string {
	return c.node("Split", attrs{"axis": axis, "num_outputs": len(c.outputs)}, len(c.outputs), x).Outputs
}

func lowerUnpack(c *call) {
	const axis field = 1
	for i, part := range c.splitEvenly(c.storedIn(0), c.options.int(axis)) {
		c.give(i, c.op("Squeeze", part, c.ints(c.options.int(axis))))
	}
}

func lowerSplit(c *call) {
	c.isPlanar = c.in(1).isPlanar
	for i, part := range c.splitEvenly(c.storedIn(1), c.axis(c.listIn(0, 1)[0], 1)) {
		c.give(i, part)
	}
}

// lowerSplitV gives the rest of the axis to a size of -1.
func lowerSplitV(c *call) {
	c.followLayout(1)
	x, sizes, axis := c.storedIn(0), c.listIn(1, len(c.outputs)), c.axis(c.listIn(2, 1)[0], 0)
	given := c.ints(sizes...)
	if open := slices.Index(sizes, -1); open >= 0 {
		rest := c.op("Sub", c.slice(c.op("Shape", x), 0, axis, axis+1), c.op("ReduceSum", given))
		given = c.concat(0, c.ints(sizes[:open]...), c.op("Sub", rest, c.ints(1)), c.ints(sizes[open+1:]...))
	}
	for i, part := range c.node("Split", attrs{"axis": axis}, len(sizes), x, given).Outputs {
		c.give(i, part)
	}
}

// beforesThenAfters turns pairs of pads into ONNX's order.
func beforesThenAfters(pairs []int) []int {
	pads := make([]int, len(pairs))
	for i, pad := range pairs {
		pads[i/2+i%2*len(pairs)/2] = pad
	}
	return pads
}

// zeroOf returns the element that stands for 0.
func (s *scope) zeroOf(v *value) string {
	if v.isQuantized() {
		return s.scalar(v.element, float64(v.zeros[0]))
	}
	return s.scalar(v.element, 0)
}

// padsIn returns the second input as the pads of the first, in ONNX's order.
func (c *call) padsIn() string {
	if c.in(1).data == nil {
		return c.reshape(c.transpose(c.reshape(c.indicesIn(1), -1, 2), 1, 0), -1)
	}
	c.followLayout(1)
	pairs := slices.Collect(slices.Chunk(c.listIn(1, 2*c.rank(0)), 2))
	if c.isPlanar {
		pairs = tensor.Permute(pairs, toPlanar)
	}
	return c.ints(beforesThenAfters(slices.Concat(pairs...))...)
}

func lowerPad(c *call) {
	pads := c.padsIn()
	switch {
	case c.has(2):
		c.give(0, c.op("Pad", c.storedIn(0), pads, c.reshape(c.storedIn(2))))
	case c.in(0).equal(c.out(0).grid):
		c.giveReal(0, c.op("Pad", c.realIn(0), pads))
	default:
		c.give(0, c.op("Pad", c.storedIn(0), pads, c.zeroOf(c.out(0))))
	}
}

func lowerMirrorPad(c *call) {
	const isSymmetric field = 0
	if !c.options.bool(isSymmetric) {
		pads := c.padsIn()
		c.give(0, c.opWith("Pad", attrs{"mode": "reflect"}, c.storedIn(0), pads))
		return
	}
	y, pads := c.exactIn(0), c.listIn(1, 2*c.rank(0))
	for axis, extent := range c.in(0).shape {
		before, after := pads[2*axis], pads[2*axis+1]
		if min(before, after) < 0 || max(before, after) > extent {
			failf("its pads %v do not suit the shape %v", pads, c.in(0).shape)
		}
		if before+after > 0 {
			y = c.gather(y, c.positions(before+extent+after, func(i int) int {
				return min(max(i-before, before-1-i), 2*extent-1-i+before)
			}), axis)
		}
	}
	c.give(0, y)
}

func lowerBroadcastArgs(c *call) {
	one, rank := c.scalar(c.out(0).element, 1), max(c.shapeOf(0, 1)[0], c.shapeOf(1, 1)[0])
	shapes := c.all(func(i int) string { return c.op("Pad", c.exactIn(i), c.ints(rank-c.shapeOf(i, 1)[0], 0), one) })
	c.give(0, c.op("Where", c.op("Equal", shapes[0], one), shapes[1], shapes[0]))
}
