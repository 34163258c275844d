package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// dspMul is the plan of dsp_mul.c.tmpl.
type dspMul struct {
	rows
	Scaling    scaling
	Multiplier int
	zeros      [2]int
}

func parseMul(l *layers.Layer) (dspMul, error) {
	op := l.Op.(layers.QMul)
	s, err := scalingOf(op.Requant)
	return dspMul{Scaling: s, Multiplier: int(op.Requant.Multipliers[0]), zeros: op.Zeros}, err
}

func parseDSPMul(l *layers.Layer, plan *targets.Plan) error {
	m, err := parseMul(l)
	plan.Params = func(call *targets.Call) any { return m.along(scalarRows(call.Flat())) }
	return err
}

func (m dspMul) along(r rows) dspMul {
	m.rows = r
	return m
}

// factor is an input less its zero point. If it is the same along a row, the variable Name gets that Value before it.
type factor struct{ Name, Value string }

func (m dspMul) Factors() []factor {
	var factors []factor
	for i, zero := range m.zeros {
		f := factor{Name: "(" + sum(m.In(i), -zero) + ")"}
		if m.strides()[i] == 0 {
			f = factor{fmt.Sprint("same", i), f.Name}
		}
		factors = append(factors, f)
	}
	return factors
}

// dspAdd16 is the plan of dsp_add16.c.tmpl. A constant is added Early and, for ties to even, one Late.
type dspAdd16 struct {
	rows
	Early, Late int
}

func newDSPAdd16(r rows) dspAdd16 {
	op := r.Flat.Op.(layers.QAdd)
	rounding := gemm.Addend(op.Zero, op.Shift)
	if op.TiesToEven {
		return dspAdd16{r, op.Offset(), rounding - 1}
	}
	return dspAdd16{r, op.Offset() + rounding, 0}
}

func parseDSPAdd16(_ *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(call *targets.Call) any { return newDSPAdd16(scalarRows(call.Flat())) }
	return nil
}
