package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// absorb folds the constant factors and terms that follow a product, such as a BatchNorm, into its weights and bias.
func absorb(_ *context, g *layers.Graph) (*layers.Graph, error) {
	return rewrite(g, absorbBias, absorbChannelwise)
}

// absorbBias makes a constant of any shape that is added to a matrix product its bias.
func absorbBias(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, operands := singleStep(old.Op, in)
	if op != layers.Add {
		return nil
	}
	for y, bias := range eitherOrder(operands) {
		p, ok := productOf(y)
		if ok && !p.IsConvolution() && y.Uses == 1 && bias.IsConstant() && y.Shape.Equal(old.Outputs[0].Shape) &&
			isZero(b, p.Inputs[p.Bias]) {
			b.Absorb(p.Layer)
			return one(b.One(p.Op, with(p.Inputs, p.Bias, bias)...))
		}
	}
	return nil
}

// product is a layer that multiplies floats or plain integers, and adds a bias.
type product struct {
	*layers.Layer
	layers.Product
}

// productOf returns the producer of y if it is a product with no epilogue.
func productOf(y *layers.Value) (product, bool) {
	if y.Producer == nil {
		return product{}, false
	}
	p, ok := layers.ProductOf(y.Producer)
	return product{y.Producer, p}, ok && !p.Quantized && len(p.Epilogue) == 0 && (!p.IsPacked() || !p.IsConvolution())
}

// factor numbers the input to which the result is proportional: the weights, or the scales of packed ones.
func (p product) factor() int {
	if p.IsPacked() {
		return 2
	}
	return 1
}

// absorbChannelwise folds a chain that scales and shifts each channel of a product.
func absorbChannelwise(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	if _, ok := old.Op.(layers.Elementwise); !ok || !y.Type.IsFloat() || !followsProduct(in, longestChain) {
		return nil
	}
	last := b.One(old.Op, in...)
	t := linearTracer{Builder: b, budget: longestChain, passes: func(v *layers.Value) bool {
		// Only the chain's end may round to a narrower type, since the product then does the same.
		wider := operandsOf(v, layers.Cast)
		return v == last || v.Uses <= 1 && (wider == nil || wider[0].Type.Bits() < v.Type.Bits())
	}}
	f := t.trace(last)
	if len(f.terms) != 1 || f.terms[0].x.Describe() != y.Describe() || f.terms[0].x.Uses > 1 {
		return nil
	}
	p, ok := productOf(f.terms[0].x)
	if !ok || !p.Inputs[p.Bias].IsConstant() {
		return nil
	}
	scale, shift := p.perChannel(b, f.terms[0].scale), p.perChannel(b, f.offset)
	if scale == nil || shift == nil {
		return nil
	}
	for _, l := range append(t.layers, p.Layer) {
		b.Absorb(l)
	}
	inputs := slices.Clone(p.Inputs)
	inputs[p.Bias] = b.Cast(b.Add(b.Mul(b.Cast(inputs[p.Bias], tensor.Float64), scale), shift), y.Type)
	if !isNumber(b, f.terms[0].scale, 1) {
		inputs[p.factor()] = scaledWeights(b, inputs[p.factor()], p.WeightAxis, scale)
	}
	if inputs[p.factor()] == nil || !fits(b, inputs[p.Bias]) {
		return nil
	}
	return one(b.One(p.Op, inputs...))
}

// longestChain bounds the steps between a product and the last that it absorbs at once.
const longestChain = 8

// followsProduct is a quick test of whether some operands are constants and a short chain from a product.
func followsProduct(in []*layers.Value, depth int) bool {
	in = slices.DeleteFunc(slices.Clone(in), (*layers.Value).IsConstant)
	if len(in) != 1 || depth == 0 {
		return false
	}
	if _, ok := layers.ProducedBy[layers.Elementwise](in[0]); ok {
		return followsProduct(in[0].Producer.Inputs, depth-1)
	}
	_, ok := productOf(in[0])
	return ok
}

// perChannel returns a finite constant that broadcasts to the product as a vector with an entry for each channel, or
// nil if it varies along another axis.
func (p product) perChannel(b *layers.Builder, v *layers.Value) *layers.Value {
	y := p.Outputs[0]
	if axis := p.ChannelAxis - y.Rank() + v.Rank(); v.Shape.Size() != 1 && (axis < 0 || v.Shape[axis] != v.Shape.Size()) {
		return nil
	}
	if !isFinite(b, v) {
		return nil
	}
	return b.Broadcast(b.Reshape(v, v.Shape.Size()), y.Shape[p.ChannelAxis])
}

// scaledWeights multiplies each channel of constant weights by a factor. Quantised weights stay so. The result is nil
// where the weights would have to be stored twice, or unpacked, or would lose too much.
func scaledWeights(b *layers.Builder, w *layers.Value, channelAxis int, factors *layers.Value) *layers.Value {
	if !w.IsConstant() || isShared(w) {
		return nil
	}
	q, isQuantized := weightsOf(b, w, channelAxis)
	switch {
	case !isQuantized && isPacked(w):
		return nil
	case !isQuantized:
		return scaledAlong(b, w, channelAxis, factors)
	case q.Block == 0:
		channelAxis = 0
	}
	if scale := scaledAlong(b, q.scale, channelAxis, factors); scale != nil {
		return b.One(layers.Dequantize{Granularity: q.Granularity}, q.Value, scale, q.zero)
	}
	return nil
}

// scaledAlong multiplies a constant by a factor for each position of an axis. It returns nil if the products leave the
// range of the constant's type, though the layer's results may not.
func scaledAlong(b *layers.Builder, v *layers.Value, axis int, factors *layers.Value) *layers.Value {
	// Looking at float32 weights would have them computed twice, so that is only done for a factor above this.
	const harmless = 1 << 16
	wide := v.Type.Arithmetic()
	exact := b.Mul(b.Cast(v, wide), b.Cast(along(b, factors, axis, v.Rank()), wide))
	scaled := b.Cast(exact, v.Type)
	if (v.Type != wide || largest(b, factors) > harmless) && !isFinite(b, scaled) ||
		v.Type == tensor.Float16 && hasFaintChannel(b.Data(exact), axis) {
		return nil
	}
	return scaled
}

// hasFaintChannel reports whether, at some position of an axis, float16 could hold the elements only as subnormal
// numbers, which have few digits.
func hasFaintChannel(data *tensor.Tensor, axis int) bool {
	const leastNormal = 0x1p-14
	peaks, stride := make([]float64, data.Shape[axis]), data.Shape[axis+1:].Size()
	for i := range data.Size() {
		peak := &peaks[i/stride%len(peaks)]
		*peak = max(*peak, math.Abs(data.Float(i)))
	}
	return slices.ContainsFunc(peaks, func(peak float64) bool { return peak > 0 && peak < leastNormal })
}

// isShared reports whether other layers read the data behind weights too.
func isShared(w *layers.Value) bool {
	for ; w.Uses <= 1; w = w.Producer.Inputs[0] {
		_, isView := layers.ProducedBy[layers.View](w)
		if _, isQuantized := layers.ProducedBy[layers.Dequantize](w); !isView && !isQuantized {
			return false
		}
	}
	return true
}

// fits is false for a constant that has overflowed a narrow type.
func fits(b *layers.Builder, v *layers.Value) bool { return v.Type.Bits() >= 32 || isFinite(b, v) }
