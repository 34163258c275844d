package passes

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// affine is the meaning of a tensor of int8 or int16: an element q stands for (q - Zero) * scale.
type affine struct {
	scale float64
	layers.Range
}

// affineOf reads the constant scale and zero point of a tensor of int16, or of bytes once it is recentred to int8.
func affineOf(b *layers.Builder, scale, zero *layers.Value) (affine, bool) {
	if !scale.IsConstant() || !zero.IsConstant() || scale.Shape.Size() != 1 ||
		!isByte(zero.Type) && zero.Type != tensor.Int16 {
		return affine{}, false
	}
	a := affine{b.Data(scale).Float(0), layers.FullRange(zero.Type, int(b.Data(zero).Int(0)))}
	if zero.Type == tensor.Uint8 {
		a.Range = layers.FullRange(tensor.Int8, a.Zero-128)
	}
	return a, a.scale > 0 && !math.IsInf(a.scale, 0)
}

func isByte(t tensor.Type) bool { return t == tensor.Int8 || t == tensor.Uint8 }

// quantize gives the integer that stands for a real value. That for NaN is what a cast makes of it.
func (a affine) quantize(real float64) int {
	q := math.RoundToEven(float64(float32(real)/float32(a.scale))) + float64(a.Zero)
	if math.IsNaN(q) {
		q = 0
	}
	return int(min(max(q, float64(a.Min)), float64(a.Max)))
}

func (a affine) isByte() bool { return isByte(a.Type) }

// reach is the greatest distance of an element from the zero point.
func (a affine) reach() int { return max(a.Max-a.Zero, a.Zero-a.Min) }

func (a affine) zeroPoint() *layers.Value { return layers.Scalar(a.Type, float64(a.Zero)) }

// quantized is a tensor of int8 or int16 with its meaning.
type quantized struct {
	*layers.Value
	affine
}

// dequantized returns the integers from which a float value was made, if it has one scale.
func dequantized(b *layers.Builder, v *layers.Value) (quantized, bool) {
	if _, ok := layers.ProducedBy[layers.Dequantize](v); !ok {
		return quantized{}, false
	}
	in := v.Producer.Inputs
	a, ok := affineOf(b, in[1], in[2])
	if ok && in[0].Type == tensor.Uint8 {
		defer func(nodes []string) { b.Nodes = nodes }(b.Nodes)
		b.Nodes = v.Producer.Nodes
		return quantized{b.Recenter(in[0]), a}, true
	}
	return quantized{in[0], a}, ok
}

// bothDequantized is dequantized for the first two of some values.
func bothDequantized(b *layers.Builder, in []*layers.Value) (x, y quantized, ok bool) {
	if x, ok = dequantized(b, in[0]); ok {
		y, ok = dequantized(b, in[1])
	}
	return x, y, ok
}

// movedInputs counts the inputs, from the first, whose elements an op only moves or selects, so that a rising function
// of each element may be applied before or after it.
func movedInputs(op layers.Op, in []*layers.Value) int {
	switch op := op.(type) {
	case layers.View, layers.MaxPool, layers.Gather, layers.GatherElements, layers.ResizeNearest:
		return 1
	case layers.Concat, layers.Pad:
		return len(in)
	case layers.Reduce:
		if (op.Op == layers.Min || op.Op == layers.Max) && in[0].Shape.Size() > 0 && !in[0].IsDynamic() {
			return 1
		}
	}
	return 0
}

// sinkConversions moves a Dequantize or a Recenter below an op that only moves elements, towards the layer that will
// absorb it.
func sinkConversions(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	moved := in[:movedInputs(old.Op, in)]
	if len(moved) == 0 {
		return nil
	}
	if moved[0].Type == tensor.Uint8 && !old.Outputs[0].IsConstant() {
		return one(sinkRecenter(b, old.Op, in, len(moved)))
	}
	first, ok := dequantized(b, in[0])
	if !ok {
		return nil
	}
	inputs := with(in, 0, first.Value)
	for i, v := range moved[1:] {
		if q, ok := dequantized(b, v); ok && q.affine == first.affine {
			inputs[1+i] = q.Value
		} else if v.Rank() == 0 && isNumber(b, v, 0) {
			inputs[1+i] = first.zeroPoint()
		} else {
			return nil
		}
	}
	y := b.One(old.Op, inputs...)
	return one(b.One(layers.Dequantize{}, y, b.Reshape(in[0].Producer.Inputs[1]), first.zeroPoint()))
}

func sinkRecenter(b *layers.Builder, op layers.Op, in []*layers.Value, moved int) *layers.Value {
	found := false
	for i, v := range in[:moved] {
		_, isRecentred := layers.ProducedBy[layers.Recenter](v)
		if !isRecentred && !v.IsConstant() {
			return nil
		}
		found, in = found || isRecentred, with(in, i, b.Recenter(v))
	}
	if !found {
		return nil
	}
	return b.Recenter(b.One(op, in...))
}
