package layers

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// isAllFloat32 reports whether a program is nothing but arithmetic on float32.
func (p Program) isAllFloat32() bool {
	return !slices.ContainsFunc(p, func(s Step) bool { return s.Type != tensor.Float32 || s.Op == Cast || s.Op == Bitcast })
}

// evalFloatRows is evalPointwise for such a program. It gives the same results several times faster, by taking each
// step for a run of elements.
func evalFloatRows(p Program, in []*tensor.Tensor, y *tensor.Tensor) {
	const run = 256
	operands := make([][]float64, len(in))
	for i, x := range in {
		if x.Size() != y.Size() {
			operands[i] = stretched(x, y.Shape)
		}
	}
	rows := make([][]float64, len(p))
	for i, step := range p {
		rows[i] = slices.Repeat([]float64{step.Value.Float()}, min(run, y.Size()))
	}
	for first, size := 0, y.Size(); first < size; first += run {
		count := min(run, size-first)
		for i, step := range p {
			switch {
			case step.Op == Const:
			case step.Op != Arg:
				applyToRows(step.Op, rows[i][:count], rows[step.Args[0]], rows[step.Args[len(step.Args)-1]])
			case operands[step.Input] != nil:
				rows[i] = operands[step.Input][first:]
			default:
				for k, row, data := 0, rows[i], in[step.Input].Data[4*first:]; k < count; k++ {
					row[k] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*k:])))
				}
			}
		}
		for k, v := range rows[len(p)-1][:count] {
			binary.LittleEndian.PutUint32(y.Data[4*(first+k):], math.Float32bits(float32(v)))
		}
	}
}

// applyToRows spares the commonest steps a call for each element.
func applyToRows(op ScalarOp, y, a, b []float64) {
	a, b = a[:len(y)], b[:len(y)]
	switch f := arithmetics[op].float; op {
	case Add:
		for k := range y {
			y[k] = float64(float32(a[k] + b[k]))
		}
	case Mul:
		for k := range y {
			y[k] = float64(float32(a[k] * b[k]))
		}
	default:
		for k := range y {
			y[k] = float64(float32(f(a[k], b[k])))
		}
	}
}

// stretched returns the elements of x, broadcast to a shape.
func stretched(x *tensor.Tensor, shape tensor.Shape) []float64 {
	elements := x.Floats()
	if len(elements) == shape.Size() || shape.Size() == 0 {
		return elements
	}
	view, last := tensor.Contiguous(x.Shape).Broadcast(shape), len(shape)-1
	all := make([]float64, 0, shape.Size())
	for _, index := range shape.With(last, 1).Indices() {
		first := view.At(index)
		for i := range shape[last] {
			all = append(all, elements[first+i*view.Strides[last]])
		}
	}
	return all
}
