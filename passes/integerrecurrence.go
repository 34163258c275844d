package passes

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// recurInIntegers gives a recurrent layer its integer definition, if its input and its weights are quantised.
func (n floatNotes) recurInIntegers(b *layers.Builder, old *layers.Layer, in []*layers.Value) (out []*layers.Value) {
	op, ok := old.Op.(layers.Recurrent)
	if !ok || old.Outputs[0].IsConstant() || !isPacked(in[1]) || !isPacked(in[2]) {
		return nil
	}
	x, ok := dequantized(b, in[0])
	if !ok {
		return nil
	}
	r := integerRecurrence{Recurrent: op, units: in[2].Shape[1]}
	if err := layers.Try(func() { out = r.build(b, x, in) }); err != nil {
		n.note(b, err)
		return nil
	}
	return out
}

// integerRecurrence builds a loop whose products are dense layers that give int16. Each has a scale with which it
// cannot saturate.
type integerRecurrence struct {
	layers.Recurrent
	units  int
	hidden affine
	gates  layers.QGates
}

func (r *integerRecurrence) build(b *layers.Builder, x quantized, in []*layers.Value) []*layers.Value {
	// So many products of an int16 and a byte cannot overflow.
	const safeDepth, mostHeadroom = 512, 6
	if !r.HasPlainGates() {
		b.Check(errors.New("it has peepholes, coupled gates, a clip or other activations than sigmoid and tanh"))
	}
	if !in[3].IsConstant() {
		b.Check(errors.New("its bias is not constant"))
	}
	low, high := boundsOf(b, in[4])
	reach := max(-low, high, 1)
	if !(reach <= 1<<mostHeadroom) {
		b.Check(errors.New("its first hidden state has no known range within 64; put a Clip before it"))
	}
	headroom := max(int(math.Ceil(math.Log2(reach))), bits.Len(uint(r.units-1)/safeDepth))
	r.gates = layers.QGates{Headroom: headroom, LinearBeforeReset: r.LinearBeforeReset}
	if r.CellClip > 0 {
		r.gates.CellLimit = int(min(math.Ceil(math.Ldexp(r.CellClip, layers.GateBits)), layers.MostCell))
	}
	r.hidden = affine{math.Ldexp(1, headroom-layers.GateBits), layers.FullRange(tensor.Int16, 0)}
	if x.isByte() {
		x = widened(b, x, in[1])
	}

	const cellScale = 1.0 / (1 << layers.GateBits)
	first := []*layers.Value{firstState(b, in[4], r.hidden)}
	if r.Cell == layers.LSTM {
		cells := layers.Range{Type: tensor.Int32, Min: -layers.MostCell, Max: layers.MostCell}
		first = append(first, firstState(b, in[5], affine{cellScale, cells}))
	}
	body := b.Body()
	x.Value = body.Scan(x.Value)
	w, recurrence, bias := body.Capture(in[1]), body.Capture(in[2]), body.Capture(in[3])
	out := r.Iterate(body, in, first, func(states []*layers.Value) []*layers.Value {
		return r.step(body.Builder, x, w, recurrence, bias, states)
	})
	for i, v := range out {
		if t := in[0].Type; v.Type == tensor.Int32 {
			out[i] = b.Mul(b.Cast(v, t), layers.Scalar(t, cellScale))
		} else {
			out[i] = b.One(layers.Dequantize{}, v, layers.Scalar(t, r.hidden.scale), r.hidden.zeroPoint())
		}
	}
	return out
}

// firstState converts a state to fixed point, with no floats if it is stored in integers.
func firstState(b *layers.Builder, v *layers.Value, to affine) *layers.Value {
	if _, ok := dequantized(b, v); ok && !v.IsConstant() {
		defer func(nodes []string) { b.Nodes = nodes }(b.Nodes)
		if fixed, err := (&former{b, mostFormSteps}).linear(v, to); err == nil {
			return fixed
		}
	}
	return b.Cast(b.Apply(layers.Round, b.Mul(v, layers.Like(v, 1/to.scale))), to.Type)
}

// widened returns bytes as int16, in steps so fine that a bias loses nothing in the sums of their product with weights.
// They stay bytes where those steps serve, and the dense kernels take them.
func widened(b *layers.Builder, x quantized, weights *layers.Value) quantized {
	const mostFactor, coarsestUnit = 128, 1.0 / (4 << layers.SumBits)
	low, high := boundsOf(b, weights)
	wide, factor := b.Cast(x.Value, tensor.Int16), 1
	for factor < mostFactor && x.scale/float64(factor)*max(-low, high)/math.MaxInt8 > coarsestUnit {
		factor *= 2
	}
	if factor > 1 {
		wide = b.Mul(wide, layers.Like(wide, float64(factor)))
	} else if w, ok := weightsOf(b, weights, 0); ok && x.Shape[1] == 1 && w.Type.IsSigned() && isZero(b, w.zero) {
		return x
	}
	limits := layers.Range{Type: tensor.Int16, Zero: x.Zero * factor, Min: x.Min * factor, Max: x.Max * factor}
	return quantized{wide, affine{x.scale / float64(factor), limits}}
}

// step returns the next states.
func (r *integerRecurrence) step(b *layers.Builder, x quantized, w, recurrence, biases *layers.Value, states []*layers.Value,
) []*layers.Value {
	rows, last := w.Shape[0], w.Shape[0]-r.units
	// The input's product takes all of the bias that no reset gate scales.
	both := b.Data(biases).Floats()
	shared, scaled := both[:rows], make([]float64, rows)
	for i, bias := range both[rows:] {
		if r.Cell == layers.GRU && r.LinearBeforeReset && i >= last {
			scaled[i] = bias
		} else {
			shared[i] += bias
		}
	}
	h := quantized{states[0], r.hidden}
	driving, remembering := gateSums(b, x, w, shared), gateSums(b, h, recurrence, scaled)
	r.gates.InputShift, r.gates.StateShift = driving.gateShift(b), remembering.gateShift(b)
	product := func(s *weightedSum, shift int) *layers.Value {
		y, err := s.requantized(b, affine{math.Ldexp(1, shift-layers.SumBits), r.hidden.Range})
		b.Check(err)
		return b.Reshape(y, y.Shape[0], y.Shape[1]/r.units, r.units)
	}
	driven := product(driving, r.gates.InputShift)
	gates := func(step layers.GateStep, in ...*layers.Value) *layers.Value {
		r.gates.Step = step
		return b.One(r.gates, append([]*layers.Value{driven}, in...)...)
	}
	if r.Cell == layers.GRU && !r.LinearBeforeReset {
		part := func(v *layers.Value, first, count int) *layers.Value {
			sums := gateSums(b, quantized{v, r.hidden}, b.Slice(recurrence, 0, first, count, 1), scaled[:count])
			return product(sums, r.gates.StateShift)
		}
		early := part(h.Value, 0, last)
		late := part(gates(layers.GRUReset, early, h.Value), last, r.units)
		return one(gates(layers.GRUState, b.Concat(1, early, late), h.Value))
	}
	remembered := product(remembering, r.gates.StateShift)
	switch r.Cell {
	case layers.RNN:
		return one(gates(layers.RNNState, remembered))
	case layers.GRU:
		return one(gates(layers.GRUState, remembered, h.Value))
	}
	cell := gates(layers.LSTMCell, remembered, states[1])
	return []*layers.Value{gates(layers.LSTMState, remembered, cell), cell}
}

// gateSums describes the product of x with the rows of some weights, plus a bias.
func gateSums(b *layers.Builder, x quantized, weights *layers.Value, bias []float64) *weightedSum {
	floats := b.One(layers.Dequantize{}, x.Value, layers.Scalar(weights.Type, x.scale), x.zeroPoint())
	p, _ := productOf(b.One(layers.MatMul{}, floats, b.Transpose(weights, 1, 0), vector(weights.Type, bias)))
	s, err := weightedSumOf(b, p)
	b.Check(err)
	for c := range s.greatest { // x may not fill its type
		s.greatest[c] *= float64(x.reach()) / float64(s.x.reach())
	}
	return s
}

// gateShift is the least for a QGates at which no result saturates an int16.
func (s *weightedSum) gateShift(b *layers.Builder) int {
	most := 0.0
	for c, bias := range b.Data(s.Inputs[s.Bias]).Floats() {
		most = max(most, s.greatest[c]*s.units[c]+math.Abs(bias))
	}
	for shift := range layers.SumBits + 1 {
		if math.Ldexp(most, layers.SumBits-shift) < math.MaxInt16 {
			return shift
		}
	}
	b.Check(errTooCoarse)
	return 0
}

// boundsOf returns limits of the elements of v, which are infinite where nothing is known.
func boundsOf(b *layers.Builder, v *layers.Value) (low, high float64) {
	if v.IsConstant() && v.Shape.Size() > 0 {
		elements := b.Data(v).Floats()
		return slices.Min(elements), slices.Max(elements)
	}
	v = v.Root()
	if q, ok := dequantized(b, v); ok {
		return float64(q.Min-q.Zero) * q.scale, float64(q.Max-q.Zero) * q.scale
	}
	if op, ok := layers.ProducedBy[layers.Elementwise](v); ok && len(v.Producer.Inputs) == 1 {
		if least, most, isClamp := op.Program.Clamp(); isClamp {
			low, high = boundsOf(b, v.Producer.Inputs[0])
			return min(max(low, least), most), min(max(high, least), most)
		}
	}
	return math.Inf(-1), math.Inf(1)
}
