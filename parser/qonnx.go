package parser

import (
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// qonnxDomains are those under which Brevitas, FINN and hls4ml write QONNX.
var qonnxDomains = []string{"qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas"}

func init() {
	for _, domain := range qonnxDomains {
		register(domain, map[string]operator{
			"Quant": single(parseQuant), "IntQuant": single(parseQuant), "BipolarQuant": single(parseBipolarQuant),
			"Trunc": single(parseTrunc),
		})
		takeLengths[domain] = []string{"Quant", "IntQuant", "BipolarQuant", "Trunc"}
	}
}

// levels are the integers that a QONNX operator may give.
type levels struct{ low, high float64 }

func (n *node) bitWidth(i int) float64 {
	bits := n.constScalar(i).Float()
	if !(bits >= 1 && bits <= 32) || bits != math.Trunc(bits) {
		n.Failf("its bit width is %g, but must be a whole number from 1 to 32", bits)
	}
	return bits
}

func (n *node) levelsOf(bits float64) levels {
	narrowing := 0.0
	if n.flag("narrow", false) {
		narrowing = 1
	}
	if n.flag("signed", true) {
		return levels{narrowing - math.Exp2(bits-1), math.Exp2(bits-1) - 1}
	}
	return levels{0, math.Exp2(bits) - 1 - narrowing}
}

// typeFor returns the first of some types that holds the levels and a zero point's elements, or 0.
func (l levels) typeFor(zeros []float64, types ...tensor.Type) tensor.Type {
	for _, t := range types {
		if !slices.ContainsFunc(append(zeros, l.low, l.high), func(v float64) bool {
			return v != math.Trunc(v) || v < float64(t.Min()) || v > float64(t.Max())
		}) {
			return t
		}
	}
	return 0
}

func (n *node) roundingMode(fallback string) string {
	if a := n.attribute("rounding_mode", onnx.AttrString); a != nil {
		return strings.ToUpper(a.String)
	}
	return fallback
}

func (n *node) roundAs(mode string, x *layers.Value) *layers.Value {
	magnitude, half := n.Apply(layers.Abs, x), layers.Like(x, 0.5)
	switch mode {
	case "ROUND", "HALF_EVEN":
		return n.Apply(layers.Round, x)
	case "FLOOR":
		return n.Apply(layers.Floor, x)
	case "CEIL":
		return n.Apply(layers.Ceil, x)
	case "UP":
		magnitude = n.Apply(layers.Ceil, magnitude)
	case "DOWN":
		magnitude = n.Apply(layers.Floor, magnitude)
	case "HALF_UP":
		magnitude = n.Apply(layers.Floor, n.Add(magnitude, half))
	case "HALF_DOWN":
		magnitude = n.Apply(layers.Ceil, n.Sub(magnitude, half))
	default:
		n.Failf("its rounding_mode %q is none that QONNX defines", mode)
	}
	return n.Apply(layers.Select, n.Apply(layers.Less, x, layers.Like(x, 0)), n.Apply(layers.Neg, magnitude), magnitude)
}

func (n *node) bipolar(x *layers.Value) *layers.Value {
	return n.Apply(layers.Select, n.Apply(layers.LessEqual, layers.Like(x, 0), x), layers.Like(x, 1), layers.Like(x, -1))
}

func parseBipolarQuant(n *node) *layers.Value {
	x := n.in(0)
	return n.onLevels(n.bipolar(x), levels{-1, 1}, n.in(1), layers.Like(x, 0))
}

func parseQuant(n *node) *layers.Value {
	x, scale, zero, bits := n.in(0), n.in(1), n.Cast(n.in(2), n.in(0).Type), n.bitWidth(3)
	l, mode := n.levelsOf(bits), n.roundingMode("ROUND")
	exact := n.Add(n.Div(x, scale), zero)
	if bits == 1 && n.flag("signed", true) {
		return n.onLevels(n.bipolar(exact), levels{-1, 1}, scale, zero)
	}
	y := n.onLevels(n.roundAs(mode, n.Clamp(exact, l.low, l.high)), l, scale, zero)
	// QuantizeLinear adds the zero point after it has rounded, which gives the same ties if that is even.
	if _, isInteger := layers.ProducedBy[layers.Dequantize](y); isInteger && !x.IsConstant() && x.Shape.Equal(y.Shape) &&
		scale.Shape.Size() == 1 && (mode == "ROUND" || mode == "HALF_EVEN") && n.Data(zero).Int(0)%2 == 0 {
		step, offset, grid := n.Data(scale).Float(0), n.Data(zero).Float(0), y.Producer.Inputs[1:]
		clipped := n.Clamp(x, (l.low-offset)*step, (l.high-offset)*step)
		return n.One(layers.Dequantize{}, n.One(layers.Quantize{}, clipped, grid[0], grid[1]), grid[0], grid[1])
	}
	return y
}

// onLevels returns (q - zero) * scale for whole floats. Where it can it dequantises integers of the narrowest type that
// kernels take, which lets the next layer run in integers and keeps weights packed.
func (n *node) onLevels(q *layers.Value, l levels, scale, zero *layers.Value) *layers.Value {
	real := n.Mul(n.Sub(q, zero), scale)
	if q.Type != tensor.Float32 || !scale.IsConstant() || !zero.IsConstant() || !real.Shape.Equal(q.Shape) ||
		q.Shape.Size() == 0 || slices.ContainsFunc(n.Data(scale).Floats(), func(s float64) bool { return !(s > 0) }) {
		return real
	}
	types := []tensor.Type{tensor.Int8, tensor.Uint8, tensor.Int16}
	if q.IsConstant() {
		types = append([]tensor.Type{tensor.Int2, tensor.Int4, tensor.Uint4}, types...)
	}
	t := l.typeFor(n.Data(zero).Floats(), types...)
	both := n.Add(scale, zero).Shape
	axis := slices.Index(both, both.Size())
	switch {
	case t == 0:
		return real
	case both.Size() == 1:
		return n.One(layers.Dequantize{}, n.Cast(q, t), n.Reshape(scale), n.Cast(n.Reshape(zero), t))
	case axis < 0 || !q.IsConstant():
		return real
	}
	perChannel := func(v *layers.Value) *layers.Value { return n.Reshape(n.Broadcast(v, both...), both.Size()) }
	return n.One(layers.Dequantize{Granularity: layers.Granularity{Axis: axis + q.Rank() - len(both)}},
		n.Cast(q, t), perChannel(scale), n.Cast(perChannel(zero), t))
}

// parseTrunc drops low bits. Its first version has five inputs; the second also gives the result a scale, and clamps it.
func parseTrunc(n *node) *layers.Value {
	x, scale, zero := n.in(0), n.in(1), n.Cast(n.in(2), n.in(0).Type)
	q, mode := n.Apply(layers.Round, n.Add(n.Div(x, scale), zero)), n.roundingMode("FLOOR")
	if !n.has(5) {
		return n.Mul(n.Sub(n.roundAs(mode, n.scaled(q, math.Exp2(n.bitWidth(4)-n.bitWidth(3)))), zero), scale)
	}
	shift := n.Apply(layers.Round, n.scaled(n.Apply(layers.Log, n.Cast(n.Div(n.in(4), scale), tensor.Float64)), math.Log2E))
	divisor, l := n.Cast(n.Apply(layers.Pow, layers.Like(shift, 2), shift), x.Type), n.levelsOf(n.bitWidth(5))
	return n.onLevels(n.roundAs(mode, n.Clamp(n.Div(q, divisor), l.low, l.high)), l, n.in(4), n.Div(zero, divisor))
}
