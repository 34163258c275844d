package tflite

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){
		"AVERAGE_POOL_2D": pool(func(c *call, a attrs, x string) string { return c.opWith("AveragePool", a, x) }),
		"MAX_POOL_2D":     pool(func(c *call, a attrs, x string) string { return c.opWith("MaxPool", a, x) }),
		"L2_POOL_2D": pool(func(c *call, a attrs, x string) string {
			return c.op("Sqrt", c.opWith("AveragePool", a, c.square(x)))
		}),
		"DEPTH_TO_SPACE":               byBlocks("DepthToSpace"),
		"SPACE_TO_DEPTH":               byBlocks("SpaceToDepth"),
		"SPACE_TO_BATCH_ND":            lowerSpaceToBatch,
		"BATCH_TO_SPACE_ND":            lowerBatchToSpace,
		"RESIZE_BILINEAR":              lowerResizeBilinear,
		"RESIZE_NEAREST_NEIGHBOR":      lowerResizeNearest,
		"LOCAL_RESPONSE_NORMALIZATION": lowerLocalResponse,
	})
}

func pool(formula func(c *call, window attrs, x string) string) func(*call) {
	return func(c *call) {
		const width, height, activation field = 3, 4, 5
		c.usePlanar(0)
		a := c.window()
		a["kernel_shape"] = []int{c.options.int(height), c.options.int(width)}
		c.finish(formula(c, a, c.realIn(0)), activation)
	}
}

func byBlocks(op string) func(*call) {
	return func(c *call) {
		const block field = 0
		c.usePlanar(0)
		c.give(0, c.opWith(op, attrs{"blocksize": c.options.int(block)}, c.storedIn(0)))
	}
}

// blocks returns the block's extents, and the pads or crops of all axes, as pairs.
func (c *call) blocks() (block, margins []int) {
	block = c.intsIn(1)
	if len(block) == 0 || len(block) >= c.rank(0) || slices.Min(block) < 1 || tensor.Shape(block).Check() != nil {
		failf("its block %v does not suit the shape %v", block, c.in(0).shape)
	}
	margins = slices.Concat([]int{0, 0}, c.listIn(2, 2*len(block)), make([]int, 2*(c.rank(0)-1-len(block))))
	if slices.Min(margins) < 0 {
		failf("its pads or crops are negative")
	}
	return block, margins
}

func lowerSpaceToBatch(c *call) {
	block, pads := c.blocks()
	x := c.in(0)
	split, joined := []int{x.shape[0]}, []int{-1}
	var inner, outer []int
	for i, step := range block {
		count := (x.shape[1+i] + pads[2+2*i] + pads[3+2*i]) / step
		split, joined = append(split, count, step), append(joined, count)
		outer, inner = append(outer, 1+2*i), append(inner, 2+2*i)
	}
	rest := x.shape[1+len(block):]
	padded := c.op("Pad", c.exactIn(0), c.ints(beforesThenAfters(pads)...), c.zeroOf(x))
	y := c.transpose(c.reshape(padded, append(split, rest.Size())...),
		slices.Concat(inner, []int{0}, outer, []int{len(split)})...)
	c.give(0, c.reshape(y, slices.Concat(joined, rest)...))
}

func lowerBatchToSpace(c *call) {
	block, crops := c.blocks()
	shape, count := c.in(0).shape, len(block)
	order, joined, rest := []int{count}, []int{-1}, shape[1+count:]
	for i, step := range block {
		order, joined = append(order, count+1+i, i), append(joined, shape[1+i]*step)
	}
	// Only the batch may differ from what the file declares.
	x := c.storedIn(0)
	x = c.op("Reshape", x, c.ints(shape.With(0, 0)...))
	y := c.reshape(x, slices.Concat(block, []int{-1}, shape[1:1+count], []int{rest.Size()})...)
	y = c.reshape(c.transpose(y, append(order, 2*count+1)...), slices.Concat(joined, rest)...)
	for i := range block {
		y = c.slice(y, 1+i, crops[2+2*i], joined[1+i]-crops[3+2*i])
	}
	c.give(0, y)
}

func (c *call) resize(x string, a attrs) string {
	sizes := c.concat(0, c.opWith("Shape", attrs{"end": 2}, x), c.indicesIn(1))
	return c.opWith("Resize", a, x, "", "", sizes)
}

// checkNewSize finds a damaged size before its millions of coordinates are computed.
func (c *call) checkNewSize() {
	if out := c.output(0); c.in(1).data != nil && out.isFixed() && len(out.shape) == len(toPlanar) &&
		!slices.Equal(c.intsIn(1), out.shape[1:3]) {
		damaged("it resizes to %v, but its output has the shape %v", c.listIn(1, 2), out.shape)
	}
}

func lowerResizeBilinear(c *call) {
	const alignsCorners, hasHalfPixels field = 2, 3
	c.usePlanar(0)
	c.checkNewSize()
	coordinates := "asymmetric"
	if c.options.bool(alignsCorners) {
		coordinates = "align_corners"
	} else if c.options.bool(hasHalfPixels) {
		coordinates = "half_pixel"
	}
	c.giveReal(0, c.resize(c.realIn(0), attrs{"mode": "linear", "coordinate_transformation_mode": coordinates}))
}

// lowerResizeNearest lists the pixels unless they simply repeat, since TFLite's rounding in float32 decides ties.
func lowerResizeNearest(c *call) {
	const alignsCorners, hasHalfPixels field = 0, 1
	c.usePlanar(0)
	c.checkNewSize()
	from, to := c.in(0).shape[1:3], c.out(0).shape
	if c.in(1).data != nil || !c.output(0).isFixed() || len(to) != len(toPlanar) {
		to = c.listIn(1, 2)
	} else {
		to = to[1:3]
	}
	if min(slices.Min(from), slices.Min(to)) < 1 || to.Check() != nil {
		failf("it cannot resize %v to %v", from, to)
	}
	y, aligns := c.exactIn(0), c.options.bool(alignsCorners)
	if !aligns && to[0]%from[0] == 0 && to[1]%from[1] == 0 {
		c.give(0, c.resize(y, attrs{"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}))
		return
	}
	offset, round := float32(0), math.Floor
	if c.options.bool(hasHalfPixels) {
		offset = 0.5
	}
	if aligns {
		round = math.Round
	}
	for axis, count := range to {
		scale := float32(from[axis]) / float32(count)
		if aligns && count > 1 {
			scale = float32(from[axis]-1) / float32(count-1)
		}
		y = c.gather(y, c.positions(count, func(i int) int {
			return min(int(round(float64((float32(i)+offset)*scale))), from[axis]-1)
		}), 2+axis)
	}
	c.give(0, y)
}

func lowerLocalResponse(c *call) {
	const radius, bias, alpha, beta field = 0, 1, 2, 3
	c.usePlanar(0)
	size := 2*c.options.int(radius) + 1
	c.giveReal(0, c.opWith("LRN", attrs{
		"size": size, "bias": c.options.float(bias), "alpha": c.options.float(alpha) * float32(size),
		"beta": c.options.float(beta),
	}, c.realIn(0)))
}
