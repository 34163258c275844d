package cuda

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// productKernel is what product.cu.tmpl sees.
type productKernel struct {
	grid
	// Function is a template in runtime/, whose first arguments are Size, Tile, Team and the Options.
	Function         string
	Size, Tile, Team size
	Options          []any
	// Batch is the block's, and OwnTile numbers the block within that.
	Batch, OwnTile symbolic.Int
	// Codes, if set, is the right operand.
	Left, Right matrix
	Codes       *quantized
	// The zero points are nil where there is none to take off.
	LeftZero, RightZero *access
	Results             results
	// Tiles is the blocks of each batch. PartDepth is the depth of each of the Parts, and PartSums the sums that those
	// of one batch leave.
	Tiles, PartDepth, PartSums int
	// round is the depth that a block covers in each round of its main loop.
	round    int
	downRows bool
}

// Parameters spells those of the function that finishes a sum. An index that is always 0 gets no name.
func (k *productKernel) Parameters() string {
	return parameters(k.Results.Y.Offset(), "row", "column") + ", " + k.Results.Sum() + " sum"
}

func parseProduct(t tiling, l *layers.Layer, plan *targets.Plan) error {
	p, err := productOf(l, plan)
	if err != nil {
		return err
	}
	fastest, err := t.suits(p)
	plan.OnlyTuned, plan.Pack = !fastest, p.pack
	if p.IsConvolution() || p.Quantized || t == (vector{}) && l.Inputs[1].IsLiteral() {
		p.preferDepthInnermost(plan)
	}
	cooperate(plan, func(c *targets.Call) *productKernel { return p.kernel(t, c) })
	return err
}

func (p *product) kernel(t tiling, c *targets.Call) *productKernel {
	k := &productKernel{Size: p.size(), Left: p.left(c.X()), Results: p.results(c, p.atResult)}
	if !p.IsPacked() {
		k.Right = p.right(c.In(1))
	}
	k.downRows = k.Results.Y.counters[1].innermost().stride == 1
	k.RightZero = p.list(c, "weight_zeros", p.atResult)
	if _, ok := c.Op.(layers.QMatMul); ok {
		for i, zero := range []**access{&k.LeftZero, &k.RightZero} {
			if !isZero(p.Layer.Inputs[2+i]) {
				*zero = p.atResult(c.In(2 + i))
			}
		}
	}
	t.arrange(p, k)
	if zeros, ok := c.Packed["zeros"]; ok && k.Codes != nil {
		k.Codes.Zeros = &zeros
	}
	k.Tiles = symbolic.CeilDiv(k.Size.rows, k.Tile.rows) * symbolic.CeilDiv(k.Size.columns, k.Tile.columns)
	k.Blocks = k.Tiles * extentOf(p.batch)
	k.Batch, k.OwnTile = k.block().Div(k.Tiles), k.block().Mod(k.Tiles)
	k.splitDepth(p)
	return k
}

// splitDepth is split-K.
func (k *productKernel) splitDepth(p *product) {
	const leastRounds = 4
	k.PartDepth = k.round * k.split(symbolic.CeilDiv(k.Size.depth, k.round), leastRounds, p.multiprocessors)
	k.PartSums = k.Parts * k.Size.rows * k.Size.columns
	k.scratchBytes = k.Results.sumType().Bytes(extentOf(p.batch) * k.PartSums)
}

func isZero(v *layers.Value) bool {
	return v.IsLiteral() && !slices.ContainsFunc(v.Literal().Data, func(b byte) bool { return b != 0 })
}
