package scalar

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Gates is what the template "gates" sees: a QGates on scalars or on vectors, whose operators are spelled alike.
type Gates struct {
	layers.QGates
	// Number is the C type of a value, and Prefix begins the names of its functions tanh and limit.
	Number, Prefix string
	// Product spells a gate's value in the first or the second input, and State the third input.
	Product func(input, gate int) string
	State   string
}

// Scaled spells a Product in the format of a sum.
func (g Gates) Scaled(input, gate int) string {
	if shift := []int{g.InputShift, g.StateShift}[input]; shift > 0 {
		return fmt.Sprintf("%s * %d", g.Product(input, gate), 1<<shift)
	}
	return g.Product(input, gate)
}

// Sum spells a gate before its activation.
func (g Gates) Sum(gate int) string { return g.Scaled(0, gate) + " + " + g.Scaled(1, gate) }

// Tanh spells that function of a sum.
func (g Gates) Tanh(sum string) string { return fmt.Sprintf("%stanh(table + 256, %s)", g.Prefix, sum) }

// Sigmoid spells a gate.
func (g Gates) Sigmoid(gate int) string {
	return fmt.Sprintf("(%s + 32769) >> 1", g.Tanh("("+g.Sum(gate)+") >> 1"))
}

// ResetShift takes the product of a reset gate and a Product to the format of a sum, and ResetHalf rounds it.
func (g Gates) ResetShift() int { return layers.GateBits - g.StateShift }
func (g Gates) ResetHalf() int  { return 1 << g.ResetShift() / 2 }

// PackTanh gives a QGates its table.
func PackTanh() ([]targets.Packed, error) {
	return []targets.Packed{{Name: "table", Data: layers.TanhTable()}}, nil
}

// ParseGates plans qgates.c.tmpl, whose counters are row and unit.
func ParseGates(l *layers.Layer, plan *targets.Plan) error {
	plan.Pack = PackTanh
	for i, v := range l.Inputs {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(v.Rank())}
	}
	plan.Params = func(c *targets.Call) any {
		load := func(input int, index ...any) string {
			text, _ := c.In(input).Load(index...) // It fails only for too few indices.
			return text
		}
		g := Gates{QGates: l.Op.(layers.QGates), Number: "int32_t", Prefix: "smelt_fixed_"}
		g.Product = func(input, gate int) string { return "(int32_t)" + load(input, "row", gate, "unit") }
		if len(c.Inputs) > 2 {
			g.State = load(2, "row", "unit")
		}
		return g
	}
	return nil
}
