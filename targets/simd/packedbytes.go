package simd

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// roundedGroupBytes is what smelt_round_row makes of a group of inputs: their int8, their scale and their sum.
const roundedGroupBytes = layers.RoundedGroup + 8

// packedBytes is what packed_bytes.c.tmpl sees. Its Rows are rounded at once, and multiplied a tile at a time.
type packedBytes struct {
	packedProduct
	TileRows, Pitch int
	// Each word of weights is used in so many Steps, on bytes of FieldBits each. If Split, those are the two halves of
	// the same weights, and have sums of their own. Otherwise each step has the next four weights.
	Steps, FieldBits int
	Split            bool
}

// takesBytes reports whether a matrix product rounds its inputs to int8.
func (m machine) takesBytes(l *layers.Layer) bool { return m.Int8 && layers.RoundsToInt8(l) }

// byteOffset is what is added to each weight, so that a dot product can take it.
func (m machine) byteOffset(bits int) int {
	if bits == 8 && m.DotProduct == "int8" {
		return m.InputFlip
	}
	return 1 << (bits - 1)
}

func (m machine) parsePackedBytes(l *layers.Layer, plan *targets.Plan) error {
	if !m.Int8 {
		return errors.New("it is for --math int8")
	} else if !m.takesBytes(l) {
		return fmt.Errorf("its inputs are not float32, or its blocks not multiples of %d", layers.RoundedGroup)
	}
	product, err := m.newPackedProduct(l, plan)
	if err != nil {
		return err
	}
	const blockBytes, mostRows = 128 << 10, 128
	p, groups := packedBytes{packedProduct: product, FieldBits: product.Bits()}, product.Depth/layers.RoundedGroup
	if p.Split = p.Bits() == 8 && m.DotProduct != "int8"; p.Split {
		p.FieldBits = 4
	}
	p.Steps, p.Pitch = 8/p.FieldBits, groups*roundedGroupBytes

	// The sums take half of the registers. A few rows take the whole panel, and many rows two of its vectors.
	rows, sums := l.Outputs[0].Shape.Size()/p.Outputs, m.Registers/2
	if p.Split {
		sums /= 2
	}
	for p.Vectors = p.Columns / m.Lanes; p.Vectors*rows > sums && p.Vectors > 2 || p.Columns/m.Lanes%p.Vectors != 0; {
		p.Vectors--
	}
	rows = max(rows, 1)
	p.TileRows = symbolic.CeilDiv(rows, symbolic.CeilDiv(rows, max(min(sums/p.Vectors, 8), 1)))
	p.Rows = symbolic.RoundUp(max(min(rows, mostRows, blockBytes/p.Pitch), 1), p.TileRows)
	plan.In[0].Need = targets.Innermost
	plan.Scratch = func(tensor.Shape) int { return p.Rows * p.Pitch }
	plan.Params = func(c *targets.Call) any {
		p := p
		p.packedProduct = p.params(c)
		return p
	}
	return nil
}

// packedGather is what packed_gather.c.tmpl sees.
type packedGather struct {
	packedPanels
	Loops targets.Loops
}

// parsePackedGather packs the table just as the product with it does, so that the two constants become one.
func (m machine) parsePackedGather(l *layers.Layer, plan *targets.Plan) error {
	product := l.Op.(layers.PackedGather).Product(l.Inputs)
	like := &targets.Plan{In: make([]targets.Layout, 1), Out: make([]targets.Layout, 1), Splits: make([]targets.Split, 2)}
	p, err := m.newPackedProduct(product, like)
	if err != nil {
		return err
	}
	plan.Pack = func() ([]targets.Packed, error) {
		all, err := like.Pack()
		for i := range all {
			all[i].Reach = layers.Reach{}
		}
		return all, err
	}
	plan.Params = func(c *targets.Call) any { return packedGather{p.packed(c), c.Y().Loops("i").Except(-1)} }
	return nil
}
