package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// columns are the loops that take the positions of an axis several at a time: whole panels, and then what is left.
type columns []columnLoop

// columnLoop takes Lanes positions at a time, up to End. It starts at First if End is a constant, and otherwise where
// the loop before it stopped.
type columnLoop struct {
	Lanes, First int
	End          symbolic.Int
	// Leads marks the first loop.
	Leads bool
}

// columnsOf takes the positions that the panels leave one by one.
func columnsOf(extent symbolic.Int, width int) columns {
	if !extent.IsConst() {
		return columns{{Lanes: width, End: extent, Leads: true}, {Lanes: 1, End: extent}}
	}
	whole := extent.High() / width * width
	loops := columns{{Lanes: width, End: symbolic.Const(whole), Leads: true}}
	if whole < extent.High() {
		loops = append(loops, columnLoop{Lanes: 1, First: whole, End: extent})
	}
	return loops
}

// lastAxisOf is columnsOf for the last axis of a call's output.
func lastAxisOf(c *targets.Call) columns {
	extent := c.Y().Extent(-1)
	return columnsOf(extent, max(1, min(scalar.PanelWidth, extent.High())))
}

// matMul is what matmul.c.tmpl and qmatmul.c.tmpl see.
type matMul struct {
	Columns columns
	// Accumulator is the type of a MatMul's sums. Those of integers are unsigned, so that they wrap.
	Accumulator tensor.Type
}

// parseMatMul asks for the second operand in row-major order, so that a panel of its columns is contiguous.
func parseMatMul(l *layers.Layer, plan *targets.Plan) error {
	plan.In[1] = targets.Layout{Order: tensor.RowMajor(l.Inputs[1].Rank())}
	product, _ := layers.ProductOf(l)
	plan.Params = func(c *targets.Call) any {
		p := matMul{lastAxisOf(c), c.X().Type}
		if rest := &p.Columns[len(p.Columns)-1]; !product.Quantized && rest.First > 0 {
			rest.Lanes = rest.End.High() - rest.First
		}
		if t := p.Accumulator; !t.IsFloat() {
			if p.Accumulator = tensor.Uint32; t.Bits() == 64 {
				p.Accumulator = tensor.Uint64
			}
		}
		return p
	}
	return nil
}
