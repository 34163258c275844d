package ri5cy

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

func parseAdd(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.QAdd)
	if op.TiesToEven {
		return errors.New("it rounds ties to even")
	}
	plan.Params = func(c *targets.Call) any { return planAdd(op, c.Flat()) }
	return nil
}

// planAdd plans a routine for the innermost axis of a call.
func planAdd(op layers.QAdd, c *targets.Call) *routine {
	r := newRoutine("const int8_t *a, const int8_t *b, int8_t *y, int count", "A quantised sum.")
	pointers, count := r.take(3), r.take(1)[0]
	values, multipliers, limits, rounding := r.take(2), r.take(2), r.take(2), r.take(1)[0]
	r.spare = r.take(1)[0]
	for i, m := range op.Multipliers {
		r.set(multipliers[i], int(m))
	}
	r.set(rounding, op.Offset()+gemm.Addend(op.Zero, op.Shift))
	prepareClamp(r, op.Range, limits)
	step := func(operation, register string, i int, o targets.Operand) {
		p := &pointer{register: pointers[i]}
		r.access(operation, register, p, 0)
		r.advance(p, o.Strides[o.Rank()-1])
	}
	r.repeatAny(inner, count, func() {
		for i, x := range c.Inputs {
			step("p.lb", values[i], i, x)
		}
		sum := values[0]
		r.emit("mul", sum, sum, multipliers[0])
		r.emit("p.mac", sum, values[1], multipliers[1])
		r.emit("p.addn", sum, sum, rounding, op.Shift)
		clamp(r, op.Range, limits, sum)
		step("p.sb", sum, 2, c.Y())
	})
	return r
}
