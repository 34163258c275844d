package parser

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	shaped := func(draw func(*node, tensor.Type, tensor.Shape) *layers.Value) operator {
		return single(func(n *node) *layers.Value {
			n.required("shape", onnx.AttrInts)
			return draw(n, n.elementType("dtype", tensor.Float32), n.ints("shape", nil))
		})
	}
	like := func(draw func(*node, tensor.Type, tensor.Shape) *layers.Value) operator {
		return single(func(n *node) *layers.Value {
			return n.limitedLike(draw(n, n.elementType("dtype", n.in(0).Type), n.in(0).Shape), n.in(0))
		})
	}
	register(onnxDomain, map[string]operator{
		"RandomUniform": shaped(drawUniform), "RandomUniformLike": like(drawUniform),
		"RandomNormal": shaped(drawNormal), "RandomNormalLike": like(drawNormal),
		"Bernoulli": single(func(n *node) *layers.Value {
			return n.Cast(n.drawBelow(n.in(0), n.in(0)), n.elementType("dtype", n.in(0).Type))
		}),
		"Multinomial": single(parseMultinomial),
		"Dropout":     several(parseDropout),
	})
}

// draw returns uniform or normal numbers, in the type in which t is computed.
//
// Nodes with one seed draw the same numbers, as elsewhere. Those with none differ from all others, and so does each
// further use of a node in an unrolled loop or a function.
func (n *node) draw(t tensor.Type, shape tensor.Shape, normal bool) *layers.Value {
	var seeded *onnx.Node
	key := uint64(1) << 63
	if seed := n.findAttribute("seed"); seed != nil {
		seeded, key = n.proto, uint64(seed.Int)^uint64(math.Float32bits(seed.Float))
	}
	if n.draws == nil {
		n.draws = map[*onnx.Node]uint64{}
	}
	key += n.draws[seeded] << 32
	n.draws[seeded]++
	return n.One(layers.Random{Type: t.Arithmetic(), Shape: shape, Normal: normal, Key: key})
}

// limitedLike gives y the run-time lengths of x, which has its shape.
func (s *scope) limitedLike(y, x *layers.Value) *layers.Value {
	for axis, length := range x.Lengths {
		if length != nil {
			y = s.Limit(y, axis, length)
		}
	}
	return y
}

func drawUniform(n *node, t tensor.Type, shape tensor.Shape) *layers.Value {
	low, high := n.float("low", 0), n.float("high", 1)
	u := n.draw(t, shape, false)
	y := n.Add(n.scaled(u, high-low), layers.Like(u, low))
	// Rounding must not reach the upper bound.
	if top := greatestUpTo(t, high, false); top >= low {
		y = n.Apply(layers.Min, y, layers.Like(y, top))
	}
	return n.Cast(y, t)
}

func drawNormal(n *node, t tensor.Type, shape tensor.Shape) *layers.Value {
	z := n.draw(t, shape, true)
	return n.Cast(n.Add(n.scaled(z, n.float("scale", 1)), layers.Like(z, n.float("mean", 0))), t)
}

// drawBelow returns bools in the shape of x, each of which is true with probability p.
func (n *node) drawBelow(p, x *layers.Value) *layers.Value {
	u := n.limitedLike(n.draw(p.Type, x.Shape, false), x)
	return n.Apply(layers.Less, u, n.Cast(p, u.Type))
}

// parseMultinomial finds where a uniform draw falls among the classes' running totals, one sample at a time.
func parseMultinomial(n *node) *layers.Value {
	x, samples := n.Cast(n.in(0), n.in(0).Type.Arithmetic()), n.int("sample_size", 1)
	n.needRank(x, 2, 2)
	if samples < 0 || x.Shape[1] == 0 {
		n.Failf("%d samples cannot be drawn from %s", samples, x.Describe())
	}
	batch, classes := x.Shape[0], x.Shape[1]
	weights := n.Apply(layers.Exp, n.Sub(x, n.Reduce(layers.Max, x, 1)))
	sum := n.Body()
	total := sum.Add(sum.Carry(n.Broadcast(layers.Like(x, 0), batch)), sum.Scan(n.Transpose(weights, 1, 0)))
	totals := sum.Loop(layers.Loop{Count: classes}, total, total)

	// A draw is less than 1, so its product with the sum is less than the sum, and a class of no weight is never hit.
	search := n.Body()
	target := search.Scan(n.Mul(n.draw(x.Type, tensor.Shape{samples, batch}, false), totals[0]))
	passed := search.Cast(search.Apply(layers.LessEqual, search.Capture(totals[1]), target), tensor.Int32)
	chosen := search.Loop(layers.Loop{Count: samples}, search.Reshape(search.Reduce(layers.Add, passed, 0), batch))[0]
	return n.Cast(n.Transpose(chosen, 1, 0), n.elementType("dtype", tensor.Int32))
}

func parseDropout(n *node) []*layers.Value {
	x, maskType := n.in(0), tensor.Bool
	if n.opset < 10 {
		maskType = x.Type
	}
	training := n.inOr(2, layers.NewLiteral(tensor.FromScalar(tensor.BoolScalar(n.isNoTest()))))
	training = n.scalarOf(training, tensor.Bool, "training_mode")
	usual := n.float("ratio", 0.5)
	if training.IsConstant() && !n.isTrue(training) {
		return []*layers.Value{x, n.limitedLike(n.Broadcast(layers.Scalar(maskType, 1), x.Shape...), x)}
	}
	wide := n.Cast(x, x.Type.Arithmetic())
	ratio := n.scalarOf(n.Cast(n.inOr(1, layers.Like(wide, usual)), wide.Type), wide.Type, "ratio")
	share := n.Apply(layers.Select, training, n.Sub(layers.Like(wide, 1), ratio), layers.Like(wide, 1))
	kept := n.drawBelow(share, x)
	scaled := n.Mul(wide, n.Div(layers.Like(wide, 1), share))
	y := n.Apply(layers.Select, kept, scaled, layers.Like(wide, 0))
	return []*layers.Value{n.Cast(y, x.Type), n.Cast(kept, maskType)}
}
