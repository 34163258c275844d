package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"DFT":             single(parseDFT),
		"STFT":            single(parseSTFT),
		"HannWindow":      cosineWindow(0.5, -0.5),
		"HammingWindow":   parseHammingWindow,
		"BlackmanWindow":  cosineWindow(0.42, -0.5, 0.08),
		"MelWeightMatrix": single(parseMelWeightMatrix),
	})
}

// longestSignal bounds lengths that a model gives as a number.
const longestSignal = 1 << 26

// signalLength returns an input that is a number of samples or bins.
func (n *node) signalLength(input, least int) int {
	length := int(n.constScalar(input).Int())
	if length < least || length > longestSignal {
		n.Failf("its input %q is %d, but must be from %d to %d", n.proto.Inputs[input], length, least, longestSignal)
	}
	return length
}

func parseDFT(n *node) *layers.Value {
	x := n.wideFloats(n.in(0))
	n.needRank(x, 2, tensor.MaxRank)
	axis, parts := n.int("axis", 1), x.Rank()-1
	if n.has(2) {
		axis = int(n.constScalar(2).Int())
	} else if n.opset >= 20 {
		axis = n.int("axis", -2)
	}
	if axis = n.axis(axis, x.Rank()); axis == parts {
		n.Failf("the last axis of %s holds the parts of its numbers, and cannot be transformed", x.Describe())
	}
	swap := tensor.RowMajor(x.Rank())
	swap[axis], swap[parts-1] = parts-1, axis
	x, axis = n.Transpose(x, swap...), parts-1

	inverse, onesided, length := n.flag("inverse", false), n.flag("onesided", false), x.Shape[axis]
	if n.has(1) {
		length = n.signalLength(1, 1)
	} else if n.needFixed(x, axis); inverse && onesided {
		length = 2 * (length - 1)
	}
	if length < 1 {
		n.Failf("%s is too short to be transformed", n.in(0).Describe())
	}
	op, window := layers.Fourier{Bins: length, Inverse: inverse}, layers.Like(x, 1)
	switch {
	case inverse && onesided:
		x, window = n.fitted(x, axis, length/2+1), n.bothSides(x.Type, length)
	case inverse:
		window = layers.Like(x, 1/float64(length))
	case onesided:
		op.Bins = length/2 + 1
	}
	y := n.One(op, n.fitted(x, axis, length), n.Broadcast(window, length))
	if inverse && onesided {
		y = n.Slice(y, parts, 0, 1, 1)
	}
	return n.Cast(n.Transpose(y, swap...), n.in(0).Type)
}

// bothSides weighs the first half of a real signal's spectrum, so that the real part of its inverse transform is the
// signal: each bin counts for its mirror image too, unless it is its own.
func (n *node) bothSides(t tensor.Type, length int) *layers.Value {
	weights := slices.Repeat([]float64{2 / float64(length)}, length)
	if weights[0] /= 2; length%2 == 0 {
		weights[length/2] /= 2
	}
	return layers.NewLiteral(tensor.FromFloats(t, tensor.Shape{length}, weights...))
}

// fitted cuts an axis to a length, or fills it up with zeros.
func (n *node) fitted(x *layers.Value, axis, length int) *layers.Value {
	return n.extended(x, axis, length, layers.Like(x, 0))
}

// extended cuts an axis to a fixed length, or fills it up with a value.
func (n *node) extended(x *layers.Value, axis, length int, filler *layers.Value) *layers.Value {
	if x.Length(axis) != nil {
		x = n.filledPast(x, axis, filler)
	}
	if length <= x.Shape[axis] {
		return n.Slice(x, axis, 0, length, 1)
	}
	none := make(tensor.Shape, x.Rank())
	return n.Pad(x, none, none.With(axis, length-x.Shape[axis]), filler)
}

func parseSTFT(n *node) *layers.Value {
	x := n.wideFloats(n.in(0))
	if n.needRank(x, 2, 3); x.Rank() == 2 { // as PyTorch writes it
		x = n.unsqueeze(x, 2)
	}
	window, length := n.wide(n.inOr(2, layers.Like(x, 1))), x.Shape[1]
	if n.has(3) {
		length = n.signalLength(3, 1)
	} else if window.Rank() > 0 {
		length = window.Shape[0]
	} else {
		n.needFixed(x, 1)
	}
	op := layers.Fourier{Bins: length}
	if n.flag("onesided", true) {
		op.Bins = length/2 + 1
	}
	framing := layers.Frames{Axis: 1, Length: length, Step: n.signalLength(1, 1)}
	y := n.One(op, n.One(framing, n.Unlimit(x, 1)), n.Broadcast(window, length))
	if x.Length(1) != nil {
		y = n.Limit(y, 1, n.windowCount(x.Length(1), -length, framing.Step))
	}
	return n.Cast(y, n.in(0).Type)
}

func parseHammingWindow(n *node) []*value {
	if n.opset < 29 {
		return cosineWindow(25.0/46, -21.0/46)(n)
	}
	return cosineWindow(n.float("alpha", 0.54), -n.float("beta", 0.46))(n)
}

// cosineWindow is the operator whose window is a sum of harmonics with the given amplitudes.
func cosineWindow(amplitudes ...float64) operator {
	return single(func(n *node) *layers.Value {
		window := tensor.New(n.elementType("output_datatype", tensor.Float32), tensor.Shape{n.signalLength(0, 0)})
		period := float64(window.Size())
		if !n.flag("periodic", true) {
			period--
		}
		for i := range window.Size() {
			sum := 0.0
			for harmonic, amplitude := range amplitudes {
				sum += amplitude * math.Cos(2*math.Pi*float64(harmonic*i)/period)
			}
			window.SetFloat(i, sum)
		}
		return layers.NewLiteral(window)
	})
}

func parseMelWeightMatrix(n *node) *layers.Value {
	bands, length := n.signalLength(0, 0), n.signalLength(1, 0)
	number := func(input int) *layers.Value { return n.Reshape(n.Cast(n.in(input), tensor.Float64)) }
	rate := number(2)
	one, corner := layers.Like(rate, 1), layers.Like(rate, 700)
	// The mel scale, but for a factor that cancels.
	low, high := n.Apply(layers.Log1p, n.Div(number(3), corner)), n.Apply(layers.Log1p, n.Div(number(4), corner))
	mels := n.Add(low, n.Mul(n.positions(rate.Type, bands+2), n.scaled(n.Sub(high, low), 1/float64(bands+2))))
	hertz := n.Mul(n.Apply(layers.Expm1, mels), corner)
	edges := n.Apply(layers.Floor, n.Div(n.scaled(hertz, float64(length+1)), rate))
	left, centre, right := n.Slice(edges, 0, 0, bands, 1), n.Slice(edges, 0, 1, bands, 1),
		n.Slice(edges, 0, 2, bands, 1)
	offset := n.Sub(n.unsqueeze(n.positions(rate.Type, length/2+1), 1), centre)
	slope := n.Apply(layers.Select, n.isNegative(offset), n.Sub(centre, left), n.Sub(right, centre))
	weights := n.relu(n.Sub(one, n.Div(n.Apply(layers.Abs, offset), n.Apply(layers.Max, slope, one))))
	return n.Cast(weights, n.elementType("output_datatype", tensor.Float32))
}
