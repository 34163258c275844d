package gemm

import "github.com/smelt/smelt/symbolic"

// Start is the position in the input of the first tap of an output's window. It is negative in the padding.
func (a Axis) Start(output symbolic.Int) symbolic.Int { return output.Times(a.Stride).Sub(a.Before) }

// TapsInside is the range of taps that meet the input, of a window that starts at a position. If none does, the end
// may lie before the first.
func (a Axis) TapsInside(start symbolic.Int) (first, end symbolic.Int) {
	if end = symbolic.Const(a.Taps); !a.Padded {
		return first, end
	}
	before := func(position symbolic.Int) symbolic.Int {
		return symbolic.Max(position.Sub(start), symbolic.Const(0)).Plus(a.Dilation - 1).Div(a.Dilation)
	}
	return before(symbolic.Const(0)), symbolic.Min(before(a.In), end)
}
