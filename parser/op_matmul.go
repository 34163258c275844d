package parser

import "github.com/smelt/smelt/layers"

func init() {
	register(onnxDomain, map[string]operator{
		"MatMul": single(func(n *node) *layers.Value { return n.MatMul(n.in(0), n.in(1)) }),
		"Gemm":   single(func(n *node) *layers.Value { return n.gemm(n.in(0), n.in(1), n.inOr(2, nil)) }),
	})
}

// gemm computes alpha*a*b + beta*c as the node's attributes say. The term c may be nil.
func (n *node) gemm(a, b, c *layers.Value) *layers.Value {
	y := n.scaled(n.transposedProduct(a, b), n.float("alpha", 1))
	if beta := n.float("beta", 1); c != nil && beta != 0 {
		return n.addTo(y, n.scaled(c, beta))
	}
	return y
}

// transposedProduct multiplies two matrices, each transposed if the node's attributes say so. From opset 29 on, the
// first may also be a vector or a batch.
func (n *node) transposedProduct(a, b *layers.Value) *layers.Value {
	if n.opset < 29 {
		n.needRank(a, 2, 2)
	}
	if n.needRank(b, 2, 2); a.Rank() != 1 {
		a = n.oriented(a, "transA")
	}
	return n.MatMul(a, n.oriented(b, "transB"))
}

// addTo adds a bias, which must not stretch y.
func (n *node) addTo(y, bias *layers.Value) *layers.Value {
	sum := n.Add(y, bias)
	if !sum.Shape.Equal(y.Shape) {
		n.Failf("its bias %s does not broadcast to the product %s", bias.Describe(), y.Describe())
	}
	return sum
}

// scaled returns x times a factor, which need not be of x's type.
func (n *node) scaled(x *layers.Value, factor float64) *layers.Value {
	switch {
	case factor == 1:
		return x
	case x.Type.IsFloat() || layers.Like(x, factor).Literal().Float(0) == factor:
		return n.Mul(x, layers.Like(x, factor))
	}
	n.Failf("the factor %g is no %v", factor, x.Type)
	return nil
}
