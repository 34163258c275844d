package cortexm

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// heliumAdd is the plan of a QAdd of int8. Its rows are the innermost.
//
// Binutils 2.40 assembles VQSHRN as VQRSHRN, so both narrowing shifts are written as rounding ones. The second rounds
// as the layer does, and the constants take back what the first adds.
type heliumAdd struct {
	thumb
	heliumScaling
	rows
	scheduler
	First, Second int
	// A constant is added Early and, where ties go to even, one Late.
	Early, Late int
}

func parseHeliumAdd(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.QAdd)
	plan.Params = func(call *targets.Call) any {
		flat, rounding := call.Flat(), op.Zero<<op.Shift-1<<(op.Shift-9)
		p := heliumAdd{
			heliumScaling: heliumScaling{scaling{Rounding: op.Rounding}}, rows: rows{flat, flat.Y().Rank() - 1},
			First: int(op.Multipliers[0]), Second: int(op.Multipliers[1]), Early: op.Offset() + rounding,
		}
		p.scheduler = scheduler{vectors(1, 3)} // which need not be saved
		if op.TiesToEven {
			p.Early, p.Late = op.Offset(), rounding-1
		}
		return p
	}
	return nil
}

// HasRest says that a row may not be a multiple of sixteen elements.
func (p heliumAdd) HasRest() bool { return !p.Length().IsConst() || p.Length().High()%vectorBytes != 0 }

// heliumAdd16 is the plan of a QAdd of int16, which can fall back on the dspAdd16.
//
// Its lanes have 32 bits. The two multipliers and the constant are each High << 15 plus Low. The low products fit
// 32 bits, and their sum shifted right joins the high ones with no effect on the rounding.
type heliumAdd16 struct {
	thumb
	heliumScaling
	dspAdd16
	Low, High [3]int
}

func parseHeliumAdd16(l *layers.Layer, plan *targets.Plan) error {
	const bits = 15
	op := l.Op.(layers.QAdd)
	plan.Params = func(call *targets.Call) any {
		p := heliumAdd16{
			heliumScaling: heliumScaling{scaling{Rounding: op.Rounding}},
			dspAdd16:      newDSPAdd16(vectorRows(call.Flat())),
		}
		for i, whole := range []int{int(op.Multipliers[0]), int(op.Multipliers[1]), op.Offset() + op.Zero<<op.Shift} {
			high := (whole + 1<<(bits-1)) >> bits
			p.Low[i], p.High[i] = whole-high<<bits, int(int32(high))
		}
		return p
	}
	return nil
}
