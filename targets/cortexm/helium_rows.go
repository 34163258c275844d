package cortexm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// heliumRow is the plan of the templates in helium/rows.tmpl: a routine that computes one row of an element-wise layer.
type heliumRow struct {
	thumb
	// Bits is the width of a vector's lanes. It is 0 where no offsets can express the strides.
	Bits   int
	Inputs []rowOperand
	Output rowOperand
	// Saves says that the routine uses q4-q7, which its caller expects to be kept.
	Saves bool
	// Predicated says that the loop sets its own predicate, for the loads and the store alone.
	Predicated bool
}

type rowOperand struct {
	Type tensor.Type
	// Pitch is the bytes from one element to the next.
	Pitch int
	// Pointer is its register. Offsets is the vector by which it is gathered or scattered, if it must be.
	Pointer, Offsets string
}

func isStrided(stride int) bool { return stride != 0 && stride != 1 }

// vectorRows favours long, contiguous rows.
func vectorRows(flat *targets.Call) rows {
	return cheapestRows(flat, func(extent int, strides []int) float64 {
		const perRow, gathering = 20, 2
		cost := perRow / float64(extent)
		if slices.ContainsFunc(strides, isStrided) {
			cost += gathering
		}
		return cost
	})
}

// onHelium takes the narrowest lanes from leastBits to mostBits that hold the offsets. Those get the vectors
// from q7 down.
func (r rows) onHelium(leastBits, mostBits int) heliumRow {
	var operands []rowOperand
	next, farthest := 7, 0
	for i, o := range slices.Concat(r.Flat.Inputs, r.Flat.Outputs) {
		operand := rowOperand{Type: o.Type, Pitch: o.Type.Bytes(1) * o.Stride(r.axis), Pointer: register("r", i)}
		if operand.Pitch < 0 {
			return heliumRow{}
		} else if isStrided(o.Stride(r.axis)) {
			operand.Offsets, next, farthest = register("q", next), next-1, max(farthest, operand.Pitch)
		}
		operands = append(operands, operand)
	}
	row := heliumRow{Inputs: operands[:len(r.Flat.Inputs)], Output: operands[len(r.Flat.Inputs)], Saves: next < 7}
	row.Output.Pointer = "r3"
	for bits := mostBits; bits >= leastBits; bits /= 2 {
		if int64(8*vectorBytes/bits-1)*int64(farthest) < 1<<bits {
			row.Bits = bits
		}
	}
	return row
}

// Strided lists the operands that have offsets.
func (r heliumRow) Strided() []rowOperand {
	operands := append(slices.Clone(r.Inputs), r.Output)
	return slices.DeleteFunc(operands, func(o rowOperand) bool { return o.Offsets == "" })
}

// Arguments spells the routine's three inputs.
func (r heliumRow) Arguments() string {
	names := []string{"in0", "in1", "in2"}[:len(r.Inputs)]
	return strings.Join(append(names, "NULL", "NULL")[:3], ", ")
}

// rowAccess loads or stores the next elements of an operand, and moves its pointer by Step.
type rowAccess struct {
	thumb
	rowOperand
	Mnemonic, Vector string
	Predicated       bool
	Step             int
}

func (r heliumRow) access(o rowOperand, verb, sign, vector string) rowAccess {
	if verb += r.Letter(o.Type); r.Predicated {
		verb += "t"
	}
	return rowAccess{
		rowOperand: o, Mnemonic: fmt.Sprintf("%s.%s%d", verb, sign, r.Bits), Vector: vector, Predicated: r.Predicated,
		Step: o.Pitch * 8 * vectorBytes / r.Bits,
	}
}

func (r heliumRow) Load(input int, vector string, signed bool) rowAccess {
	if o := r.Inputs[input]; signed && o.Type.Bits() < r.Bits {
		return r.access(o, "vldr", "s", vector)
	}
	return r.access(r.Inputs[input], "vldr", "u", vector)
}

func (r heliumRow) Store(vector string) rowAccess { return r.access(r.Output, "vstr", "", vector) }

// LoadScalar fetches the one element that an input has for the row.
func (r heliumRow) LoadScalar(input int, to string) string {
	o := r.Inputs[input]
	suffix := strings.TrimPrefix(r.Letter(o.Type), "w")
	if suffix != "" && o.Type.IsSigned() {
		suffix = "s" + suffix
	}
	return fmt.Sprintf("ldr%s %s, [%s]", suffix, to, o.Pointer)
}

// heliumMove is the plan of a copy or, if it Looks, of a Lookup. Row is nil where the strides do not suit.
type heliumMove struct {
	rows
	Row   *heliumRow
	Looks bool
}

func parseHeliumMove(l *layers.Layer, plan *targets.Plan) error {
	_, looks := l.Op.(layers.Lookup)
	plan.Params = func(call *targets.Call) any {
		p := heliumMove{rows: vectorRows(withoutTable(call)), Looks: looks}
		row := p.onHelium(call.Y().Type.Bits(), 32)
		if row.Bits > 0 && row.Inputs[0].Pitch != 0 && (!looks || call.In(1).Stride(0) == 1) {
			p.Row = &row
		}
		return p
	}
	return nil
}

// heliumMul is the plan of a QMul. It falls back on the dspMul if its Row has no Bits.
type heliumMul struct {
	dspMul
	Row      heliumRow
	Scale    heliumScaling
	Operands []mulOperand
	scheduler
}

// Whole is the plan for vectors that need no predicate.
func (p heliumMul) Whole() heliumMul {
	p.Row.Predicated = false
	return p
}

// mulOperand is an input, to which Offset is added in Vector. Register has the offset or, unless it Varies, the sum.
type mulOperand struct {
	Vector, Register string
	Offset           int
	Varies           bool
}

func parseHeliumMul(l *layers.Layer, plan *targets.Plan) error {
	m, err := parseMul(l)
	plan.Params = func(call *targets.Call) any {
		p := heliumMul{dspMul: m.along(vectorRows(call.Flat())), Scale: heliumScaling{m.Scaling}}
		p.Row = p.onHelium(16, 16)
		p.Row.Saves, p.Row.Predicated = true, true
		p.scheduler = scheduler{vectors(1, vectorRegisters-1-len(p.Row.Strided()))}
		for i, x := range p.Row.Inputs {
			operand := mulOperand{register("%operand", i), register("r", 4+i), -m.zeros[i], x.Pitch != 0}
			p.Operands = append(p.Operands, operand)
		}
		return p
	}
	return err
}
