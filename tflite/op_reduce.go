package tflite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	for name, op := range map[string]string{
		"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_PROD": "ReduceProd", "REDUCE_MAX": "ReduceMax",
		"REDUCE_MIN": "ReduceMin", "REDUCE_ANY": "ReduceMax", "REDUCE_ALL": "ReduceMin",
	} {
		lowerings[name] = func(c *call) { c.reduce(op) }
	}
	register(map[string]func(*call){
		"ARG_MAX": func(c *call) { c.locate("ArgMax") },
		"ARG_MIN": func(c *call) { c.locate("ArgMin") },
		"SOFTMAX": func(c *call) {
			const beta field = 0
			x := c.realIn(0)
			if factor := c.options.float(beta); factor != 1 {
				x = c.op("Mul", x, c.scalar(c.in(0).realType(), float64(factor)))
			}
			c.giveReal(0, c.op("Softmax", x))
		},
		"LOG_SOFTMAX": func(c *call) { c.giveReal(0, c.op("LogSoftmax", c.realIn(0))) },
		"L2_NORMALIZATION": func(c *call) {
			const activation field = 0
			const leastNorm = 1e-6
			x := c.realIn(0)
			norm := c.op("Max", c.op("ReduceL2", x, c.ints(-1)), c.scalar(c.in(0).realType(), leastNorm))
			c.finish(c.op("Div", x, norm), activation)
		},
		"CUMSUM": func(c *call) {
			const isExclusive, isReversed field = 0, 1
			a := attrs{"exclusive": c.options.bool(isExclusive), "reverse": c.options.bool(isReversed)}
			c.giveReal(0, c.opWith("CumSum", a, c.realIn(0), c.reshape(c.indicesIn(1))))
		},
		"TOPK_V2": func(c *call) {
			results := c.node("TopK", nil, 2, c.storedIn(0), c.indicesIn(1)).Outputs
			c.give(0, results[0])
			c.give(1, c.cast(results[1], c.out(1).element))
		},
	})
}

func (c *call) reduce(op string) {
	const keepsAxes field = 0
	keeps := c.options.bool(keepsAxes)
	if c.in(1).data == nil {
		a := attrs{"keepdims": keeps, "noop_with_empty_axes": true}
		c.giveReal(0, c.opWith(op, a, c.realIn(0), c.indicesIn(1)))
		return
	}
	axes := c.intsIn(1)
	if c.rank(0) == 0 {
		axes = nil
	}
	for i, axis := range axes {
		axes[i] = c.axis(axis, 0)
	}
	axes = slices.Compact(slices.Sorted(slices.Values(axes)))
	if op == "ReduceMean" && c.rank(0) == len(toPlanar) && slices.Equal(axes, []int{1, 2}) && c.in(0).realType().IsFloat() {
		c.usePlanar(0)
		y := c.asOutput(0, c.op("GlobalAveragePool", c.realIn(0)))
		if c.isPlanar = keeps; !keeps {
			y = c.op("Flatten", y)
		}
		c.give(0, y)
		return
	}
	c.giveReal(0, c.opWith(op, attrs{"keepdims": keeps, "noop_with_empty_axes": true}, c.realIn(0), c.ints(axes...)))
}

func (c *call) locate(op string) {
	a := attrs{"axis": c.listIn(1, 1)[0], "keepdims": false}
	x := c.storedIn(0)
	if c.in(0).element == tensor.Bool {
		x = c.cast(x, tensor.Uint8)
	}
	c.give(0, c.cast(c.opWith(op, a, x), c.out(0).element))
}
