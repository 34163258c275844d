package cuda

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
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
	downRows            bool
}

// results is what the template "results" needs to finish a sum. It lacks what the layer does.
type results struct {
	ending
	// Type is that of the left operand.
	Type                        tensor.Type
	Y, Bias, Multiplier, Offset *access
	Joined                      []*access
}

// Sum is the C type of the sums. Those of integers wrap.
func (r results) Sum() string {
	if r.Type.IsFloat() {
		return "float"
	}
	return "uint32_t"
}

func parseProduct(t tiling, l *layers.Layer, plan *targets.Plan) error {
	p, err := productOf(l)
	if err != nil {
		return err
	}
	fastest, err := t.suits(p)
	plan.OnlyTuned, plan.Pack = !fastest, p.pack
	if p.isConvolution() || p.isInteger() || t == (vector{}) && l.Inputs[1].IsLiteral() {
		p.preferDepthInnermost(plan)
	}
	cooperate(plan, func(c *targets.Call) *productKernel { return p.kernel(t, c) })
	return err
}

func (p *product) kernel(t tiling, c *targets.Call) *productKernel {
	k := &productKernel{Size: p.size(), Left: p.left(c.X()), Results: p.results(c, p.atResult)}
	if p.codes == nil {
		k.Right = p.right(c.In(1))
	}
	k.downRows = k.Results.Y.counters[1].innermost().stride == 1
	switch p.layer.Op.(type) {
	case layers.QConv:
		if zeros, ok := c.Packed["zeros"]; ok {
			k.RightZero = p.atResult(p.byChannel(zeros))
		}
	case layers.QMatMul:
		for i, zero := range []**access{&k.LeftZero, &k.RightZero} {
			if !isZero(p.layer.Inputs[2+i]) {
				*zero = p.atResult(c.In(2 + i))
			}
		}
	}
	t.arrange(p, k)
	if zeros, ok := c.Packed["zeros"]; ok && k.Codes != nil {
		k.Codes.Zeros = &zeros
	}
	tiles := divideUp(k.Size.rows, k.Tile.rows) * divideUp(k.Size.columns, k.Tile.columns)
	k.Blocks = tiles * extentOf(p.batch)
	k.Batch, k.OwnTile = k.block().Div(tiles), k.block().Mod(tiles)
	return k
}

func isZero(v *layers.Value) bool {
	return v.IsLiteral() && !slices.ContainsFunc(v.Literal().Data, func(b byte) bool { return b != 0 })
}

// results takes a function that finds a sum's element in an operand that broadcasts to the output.
func (p *product) results(c *targets.Call, find func(targets.Operand) *access) results {
	r := results{ending: p.ending, Type: c.X().Type, Y: find(c.Y())}
	for name, to := range map[string]**access{"bias": &r.Bias, "multipliers": &r.Multiplier, "offsets": &r.Offset} {
		if list, ok := c.Packed[name]; ok {
			*to = find(p.byChannel(list))
		}
	}
	if _, unbiased := p.layer.Op.(layers.QMatMul); r.Bias == nil && !unbiased {
		r.Bias = find(p.byChannel(c.In(p.bias)))
		for _, o := range c.Inputs[p.bias+1:] {
			r.Joined = append(r.Joined, find(o))
		}
	}
	return r
}

// pack makes the codes of quantised weights, or the lists of a QConv that differ among its channels.
func (p *product) pack() (lists []targets.Packed, err error) {
	if p.codes != nil {
		return packCodes(p.codes)
	}
	op, ok := p.layer.Op.(layers.QConv)
	if !ok {
		return nil, nil
	}
	if slices.ContainsFunc(op.WeightZeros, func(zero int) bool { return zero != 0 }) {
		lists = append(lists, channelList("zeros", op.WeightZeros))
	}
	if op.Requant != nil && !op.Requant.IsUniform() {
		lists = append(lists, channelList("multipliers", op.Requant.Multipliers))
	}
	if op.HasOffsets() {
		lists = append(lists, channelList("offsets", op.Requant.Offsets))
	}
	return lists, nil
}

func channelList[N int | int32](name string, values []N) targets.Packed {
	return targets.Packed{Name: name, Data: tensor.FromInts(tensor.Int32, tensor.Shape{len(values)}, values...)}
}
