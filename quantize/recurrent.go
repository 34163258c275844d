package quantize

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// The inputs of RNN, GRU and LSTM.
const (
	recurrentWeights, recurrentRecurrence = 1, 2
	recurrentBias, recurrentHidden        = 3, 5
)

// recurrence is an RNN, a GRU or an LSTM whose input and weights are quantised. Its states and results are wider than
// a grid, and stay floats in the model.
type recurrence struct {
	// first is the first hidden state, if that varies.
	first string
}

// classifyRecurrence reports whether a step is a recurrent layer that has an integer definition, and makes it a product.
func (p *plan) classifyRecurrence(s *step) bool {
	if !slices.Contains([]string{"RNN", "GRU", "LSTM"}, p.operator(s.Node)) || !p.varies(s.Inputs[0]) {
		return false
	}
	for i := recurrentWeights; i <= recurrentBias; i++ {
		if name := inputOf(s.Node, i); name != "" && (p.constant(name) == nil || !isFinite(p.constant(name).Floats())) {
			return false
		}
	}
	if op, ok := recurrentLayerOf(p.tensors[s.results[0]]); !ok || !op.HasPlainGates() {
		return false
	}
	for _, y := range s.results {
		p.isRecurrent[y] = true
	}
	s.role, s.operands, s.results, s.recurrence = multiplying, s.Inputs[:1], nil, &recurrence{}
	if first := inputOf(s.Node, recurrentHidden); p.varies(first) {
		s.recurrence.first = first
	}
	return true
}

// recurrentLayerOf finds the layer of which a node's output is made.
func recurrentLayerOf(v *layers.Value) (layers.Recurrent, bool) {
	for v.Producer != nil && len(v.Producer.Inputs) > 0 {
		if op, ok := v.Producer.Op.(layers.Recurrent); ok {
			return op, true
		}
		i := slices.IndexFunc(v.Producer.Inputs, func(x *layers.Value) bool { return x.Type.IsFloat() })
		v = v.Producer.Inputs[max(i, 0)]
	}
	return layers.Recurrent{}, false
}

// recurrence makes a node read int8 weights, and a first hidden state whose range a Clip states. That range is a power
// of two, and at least that of tanh, so it changes no state that the layer itself has left.
func (w *writer) recurrence(s *step, n *onnx.Node) {
	for _, i := range []int{recurrentWeights, recurrentRecurrence} {
		n.Inputs[i] = w.byRows(s, i, quantizeGates)
	}
	r := s.recurrence
	if r.first == "" {
		return
	} else if w.simulates { // Calibration watches what is guarded, and a tensor with no floor passes unchanged.
		n.Inputs[recurrentHidden] = w.guarded(r.first, n.Inputs[recurrentHidden])
		return
	}
	seen := w.seen.histograms[r.first]
	if seen == nil || !isFinite([]float64{seen.low, seen.high}) {
		return
	}
	limit := math.Exp2(math.Ceil(math.Log2(max(-seen.low, seen.high, 1))))
	bound := func(role string, v float64) string {
		return w.add(r.first, role, tensor.FromFloats(tensor.Float32, tensor.Shape{}, v))
	}
	clip := &onnx.Node{
		Name: w.fresh(r.first, "Clip"), OpType: "Clip", Outputs: []string{w.fresh(r.first, "clipped")},
		Inputs: []string{n.Inputs[recurrentHidden], bound("least", -limit), bound("most", limit)},
	}
	w.emit(clip)
	n.Inputs[recurrentHidden] = clip.Outputs[0]
}

// quantizeGates gives each row of weights [directions, rows, columns] a scale, which the directions share.
func quantizeGates(original *tensor.Tensor) (weights, scales *tensor.Tensor) {
	// A row that training has all but switched off must leave its bias room in 32 bits.
	const leastRowScale = 1.0 / (1 << 13)
	rows, columns := original.Shape[1], original.Shape[2]
	steps, elements := slices.Repeat([]float64{leastRowScale}, rows), original.Floats()
	if most := max(slices.Max(elements), -slices.Min(elements), leastScale); most < 1 {
		steps = slices.Repeat([]float64{leastRowScale * most}, rows)
	}
	for i, v := range elements {
		steps[i/columns%rows] = max(steps[i/columns%rows], math.Abs(v)/largestWeight)
	}
	weights, scales = tensor.New(tensor.Int8, original.Shape), floatVector(steps)
	for i, v := range elements {
		weights.SetFloat(i, math.RoundToEven(v/scales.Float(i/columns%rows)))
	}
	return weights, scales
}

// movesSteps reports whether a step only moves the result of a recurrence. That is not rounded before it is used, so
// that the compiler sees which steps are read.
func (p *plan) movesSteps(s *step) bool {
	if s.role != moving || len(s.operands) > 1 {
		return false
	}
	producer := p.producers[s.operands[0]]
	return p.isRecurrent[s.operands[0]] || producer != nil && p.movesSteps(producer)
}
