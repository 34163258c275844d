package trials

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Gates makes a step of an integer recurrent cell. Small products keep its functions from saturating.
func Gates(g *Gen) []*layers.Value {
	op := layers.QGates{
		Step:       Pick(g, layers.RNNState, layers.GRUReset, layers.GRUState, layers.GRUState, layers.LSTMCell, layers.LSTMState),
		InputShift: Pick(g, 0, 1, 3, layers.SumBits), StateShift: Pick(g, 0, 1, 3, layers.SumBits),
		Headroom: Pick(g, 0, 0, 2), LinearBeforeReset: g.OneIn(2),
	}
	if op.StateShift == 1 {
		op.CellLimit = 1 << 17
	}
	rows, units := g.Between(1, 3), g.Between(1, 40)
	operand := func(t tensor.Type, shift int, shape ...int) *layers.Value {
		data := tensor.New(t, shape)
		for i := range data.Size() {
			drawn := int64(g.Uint64()) >> (64 - t.Bits())
			data.SetInt(i, Pick(g, drawn, drawn>>shift, drawn>>shift, drawn>>(shift+2), Pick(g, t.Min(), int64(t.Max()))))
		}
		return g.Feed(data)
	}
	in := []*layers.Value{
		operand(tensor.Int16, op.InputShift, rows, op.Step.Gates()+g.IntN(2), units),
		operand(tensor.Int16, op.StateShift, rows, op.Step.Gates(), units),
	}
	switch op.Step {
	case layers.GRUReset, layers.GRUState:
		in = append(in, operand(tensor.Int16, 0, rows, units))
	case layers.LSTMCell, layers.LSTMState:
		in = append(in, operand(tensor.Int32, 14, rows, units))
	}
	return g.Layer(op, in...)
}
