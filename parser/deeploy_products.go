package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// sums describes a layer that multiplies bytes, so that it can be made again with a bias or a requantisation.
type sums struct {
	// axis is that of the output's channels, each of which has a bias.
	axis int
	bias []int
	// reach bounds the magnitude of a sum without its bias.
	reach float64
	// weights are constant int8 with the channels on weightAxis and one zero point. They are nil for a product of
	// two activations, which has one channel and can take no bias.
	weights          *tensor.Tensor
	weightAxis, zero int
	layer            func(p layers.Products, w, bias *layers.Value) *layers.Value
}

// build adds the layer. The sums of a channel are negated where its sign is -1; signs may be nil.
func (s *sums) build(requant *layers.Requant, signs []int) *layers.Value {
	p := layers.Products{Requant: requant, WeightZeros: slices.Repeat([]int{s.zero}, len(s.bias))}
	if s.weights == nil {
		return s.layer(p, nil, nil)
	}
	w := s.weights
	if slices.Contains(signs, -1) {
		w = &tensor.Tensor{Type: w.Type, Shape: w.Shape, Data: slices.Clone(w.Data)}
		// -128 has no negative, so weights that include it are complemented, and their zero point too.
		complement := s.zero != 0 || slices.Contains(w.Data, 0x80)
		for i, weight := range w.Data {
			if channel := s.channel(i); signs[channel] < 0 && complement {
				w.Data[i], p.WeightZeros[channel] = ^weight, ^s.zero
			} else if signs[channel] < 0 {
				w.Data[i] = -weight
			}
		}
	}
	bias := tensor.FromInts(tensor.Int32, tensor.Shape{len(s.bias)}, s.bias...)
	return s.layer(p, layers.NewLiteral(w), layers.NewLiteral(bias))
}

// channel is the one to which a weight belongs.
func (s *sums) channel(position int) int {
	return position / s.weights.Shape[s.weightAxis+1:].Size() % len(s.bias)
}

func (s *sums) bounds() bounds {
	return bounds{float64(slices.Min(s.bias)) - s.reach, float64(slices.Max(s.bias)) + s.reach}
}

// exact adds the layer, or gives nil if its sums might not fit its 32 bits.
func (s *sums) exact() *exact {
	if !s.bounds().fit(tensor.Int32) {
		return nil
	}
	return &exact{Value: s.build(nil, nil), bounds: s.bounds(), sums: s}
}

// centre is the zero point that bytes have once they are moved to int8.
func centre(x *layers.Value) int {
	if x.Type == tensor.Uint8 {
		return -128
	}
	return 0
}

// weighted starts the sums of bytes times constant bytes, or gives nil for other operands.
func (n *node) weighted(x, w *exact, weightAxis int) *sums {
	bytes := n.asBytes(w)
	if bytes == nil || n.asBytes(x) == nil || !w.IsConstant() || w.Shape.Size() == 0 {
		return nil
	}
	s := &sums{
		weights: n.Data(n.Signed(bytes)), weightAxis: weightAxis, zero: centre(bytes), bias: make([]int, w.Shape[weightAxis]),
	}
	totals := make([]int, len(s.bias))
	for i, stored := range s.weights.Data {
		weight := int(int8(stored)) - s.zero
		totals[s.channel(i)] += max(weight, -weight)
	}
	s.reach = float64(slices.Max(totals)) * x.magnitude()
	return s
}

// reachOf bounds a sum of depth products.
func reachOf(a, b *exact, depth int) bounds {
	reach := a.magnitude() * b.magnitude() * float64(depth)
	return bounds{-reach, reach}
}

func parseExactConv(n *node) *exact {
	x, w := n.operand(0), n.operand(1)
	filter := n.filter(x.Value, w.Value)
	var y *exact
	if s := n.weighted(x, w, 0); s != nil {
		bytes := n.asBytes(x)
		s.axis, s.layer = 1, func(p layers.Products, w, bias *layers.Value) *layers.Value {
			p.InputZero = centre(bytes)
			return n.One(layers.QConv{Filter: filter, Products: p}, n.Signed(bytes), w, bias)
		}
		y = s.exact()
	}
	if y == nil {
		y = n.wideConv(filter, x, w)
	}
	if !n.has(2) {
		return y
	}
	bias := n.operand(2)
	return n.biased(y, bias.with(n.alignedAt(n.Reshape(bias.Value, w.Shape[0]), 1, y.Rank())))
}

// wideConv convolves operands that are wider than bytes, or not constant.
func (n *node) wideConv(filter layers.Filter, x, w *exact) *exact {
	b := reachOf(x, w, w.Shape[1:].Size())
	if xBytes, wBytes := n.asBytes(x), n.asBytes(w); xBytes != nil && wBytes != nil && b.fit(tensor.Int32) {
		op := layers.QConv{Filter: filter, Products: layers.Products{WeightZeros: make([]int, w.Shape[0])}}
		return &exact{Value: n.One(op, xBytes, wBytes, noBias(w.Shape[0])), bounds: b}
	}
	if b.high > 0x1p53 {
		n.Failf("its sums could need more than 53 bits; give the model's inputs narrower types with --type")
	}
	y := n.conv(n.Cast(x.Value, tensor.Float64), n.Cast(w.Value, tensor.Float64), nil)
	return &exact{Value: n.Cast(y, b.arithmetic()), bounds: b}
}

func (n *node) exactMatMul(a, b *exact) *exact {
	// This checks the shapes, and serves operands that are wider than bytes.
	n.needRank(a.Value, 1, tensor.MaxRank)
	depth := a.Shape[a.Rank()-1]
	reach := reachOf(a, b, depth)
	t := reach.join(a.bounds).join(b.bounds).arithmetic()
	if !reach.fit(t) {
		reach = limits(t)
	}
	wide := &exact{Value: n.MatMul(n.Cast(a.Value, t), n.Cast(b.Value, t)), bounds: reach}
	left, right := n.asBytes(a), n.asBytes(b)
	if left == nil || right == nil || wide.Shape.Size() == 0 || depth == 0 {
		return wide
	}
	s := &sums{axis: -1, bias: []int{0}, reach: reach.high}
	s.layer = func(p layers.Products, _, _ *layers.Value) *layers.Value {
		return n.AsMatrices(left, right, func(x, y *layers.Value) *layers.Value {
			return n.One(layers.QMatMul{Requant: p.Requant}, x, y, layers.Like(x, 0), layers.Like(y, 0))
		})
	}
	if columns := b.Shape[b.Rank()-1]; b.IsConstant() && b.Rank() >= 2 && b.Shape.Size() == depth*columns {
		s = n.weighted(a, b.with(n.Reshape(b.Value, depth, columns)), 1)
		s.axis, s.layer = wide.Rank()-1, func(p layers.Products, w, bias *layers.Value) *layers.Value {
			p.InputZero = centre(left)
			rows := n.Reshape(n.Signed(left), a.Shape.Size()/depth, depth)
			return n.Reshape(n.One(layers.QDense{Products: p}, rows, w, bias), wide.Shape...)
		}
	}
	if y := s.exact(); y != nil {
		return y
	}
	return wide
}

func parseExactMatMulInteger(n *node) *exact {
	a, b := n.operand(0), n.operand(1)
	if n.has(2) && n.operand(2).bounds != (bounds{}) {
		a = n.minus(a, n.operand(2).with(n.perRow(n.operand(2).Value)))
	}
	if n.has(3) && n.operand(3).bounds != (bounds{}) {
		b = n.minus(b, n.operand(3))
	}
	return n.exactMatMul(a, b)
}

func (n *node) exactGemm() *exact {
	scaled := func(x *exact, attribute string) *exact {
		switch factor := n.float(attribute, 1); {
		case factor == 1:
			return x
		case isWhole(factor):
			return n.times(x, whole(int(factor)))
		}
		n.Failf("its attribute %s must be a whole number", attribute)
		return nil
	}
	a, b := n.operand(0), n.operand(1)
	y := scaled(n.exactMatMul(a.with(n.oriented(a.Value, "transA")), b.with(n.oriented(b.Value, "transB"))), "alpha")
	if !n.has(2) {
		return y
	}
	sum := n.biased(y, scaled(n.operand(2), "beta"))
	if !sum.Shape.Equal(y.Shape) {
		n.Failf("its bias %s does not broadcast to the product %s", n.in(2).Describe(), y.Describe())
	}
	return sum
}

// byChannel returns the entry of p for each channel of x's sums, or nil unless p is a constant that varies only so.
func (n *node) byChannel(p, x *exact) []int {
	if x.sums == nil || !p.IsConstant() || p.Rank() > x.Rank() || !p.fit(tensor.Int64) {
		return nil
	}
	channels, axis := len(x.sums.bias), x.sums.axis-x.Rank()+p.Rank()
	if p.Shape.Size() == 1 {
		return slices.Repeat(n.Data(p.Value).Ints(), channels)
	}
	if p.Shape.Size() != channels || axis < 0 || p.Shape[axis] != channels {
		return nil
	}
	return n.Data(p.Value).Ints()
}

// biased adds two tensors, as a layer's bias if it can.
func (n *node) biased(a, b *exact) *exact {
	if a.sums == nil {
		a, b = b, a
	}
	if more := n.byChannel(b, a); more != nil && a.sums.weights != nil && b.fit(tensor.Int32) {
		n.Absorb(a.Producer)
		s := *a.sums
		s.bias = slices.Clone(s.bias)
		for c := range more {
			s.bias[c] += more[c]
		}
		if y := s.exact(); y != nil {
			return y
		}
	}
	return n.plus(a, b)
}
