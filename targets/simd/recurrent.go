package simd

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// multiplyInputsAhead takes the product with a recurrent layer's inputs out of its loop, where each step would fetch
// many weights for few rows.
func multiplyInputsAhead(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	const leastSteps, fewRows, leastWeights, mostGates = 4, 4, 16 << 10, 1 << 20
	op, ok := old.Op.(interface {
		Sizes(in []*layers.Value) (x, weights tensor.Shape)
		DecomposeAhead(*layers.Builder, []*layers.Value) []*layers.Value
	})
	if !ok || old.Outputs[0].IsConstant() {
		return nil
	}
	x, weights := op.Sizes(in)
	steps, rows := x[0], x[1]
	if steps < leastSteps || rows >= fewRows || weights.Size() < leastWeights || steps*rows*weights[0] > mostGates {
		return nil
	}
	return op.DecomposeAhead(b, in)
}

// vectorGates is what vector_gates.c.tmpl sees.
type vectorGates struct {
	Loops vec.Nest
	Gates scalar.Gates
	To    vec.Pointer
}

func (m machine) parseGates(l *layers.Layer, plan *targets.Plan) error {
	units := l.Outputs[0].Shape[1]
	if units < m.Lanes {
		return errors.New("it has less than a vector")
	}
	for i, v := range l.Inputs {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(v.Rank()), Need: targets.Innermost}
	}
	plan.Pack = scalar.PackTanh
	plan.Params = func(c *targets.Call) any {
		p := vectorGates{Gates: scalar.Gates{QGates: l.Op.(layers.QGates), Number: "smelt_vi", Prefix: "smelt_vi_"}}
		row := p.Loops.Span("row", vec.Zero, c.Y().Extent(0), 1)
		unit := p.Loops.Pieces("unit", vec.Zero, symbolic.Const(units), m.Lanes, units)
		load := func(x targets.Operand, index ...symbolic.Int) string {
			return fmt.Sprintf("smelt_vi_load_%v(%v)", x.Type, vec.At(x, index))
		}
		p.Gates.Product = func(input, gate int) string { return load(c.In(input), row, symbolic.Const(gate), unit) }
		if p.To = vec.At(c.Y(), vec.Index{row, unit}); len(c.Inputs) > 2 {
			p.Gates.State = load(c.In(2), row, unit)
		}
		return p
	}
	return nil
}
