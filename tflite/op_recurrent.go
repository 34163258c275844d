package tflite

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){"UNIDIRECTIONAL_SEQUENCE_LSTM": lowerLSTM, "SVDF": lowerSVDF})
}

// The inputs of an LSTM. Weights and biases have one for each gate: input, forget, cell and output.
const (
	lstmInput      = 0
	lstmWeights    = 1
	lstmRecurrence = 5
	lstmPeepholes  = 9
	lstmBiases     = 12
	lstmProjection = 16
	lstmHidden     = 18
	lstmCell       = 19
	lstmNorms      = 20
)

// gateOrder lists TFLite's gates as ONNX has them.
var gateOrder = []int{0, 3, 1, 2}

func lowerLSTM(c *call) {
	const activation, cellClip, isTimeMajor field = 0, 1, 3
	if !c.has(lstmWeights) || c.has(lstmPeepholes+1) || c.has(lstmProjection) || c.has(lstmNorms+1) {
		failf("coupled gates, peepholes, projection and layer normalisation are not supported, as in TFLite Micro")
	}
	c.shapeOf(lstmInput, 3)
	x, units := c.plain(c.in(lstmInput)), c.shapeOf(lstmRecurrence, 2)[0]
	if !c.options.bool(isTimeMajor) {
		x = c.permuted(x, 1, 0, 2)
	}
	var biases []string
	for _, gate := range gateOrder {
		biases = append(biases, c.biasFor(x, c.in(lstmWeights+gate), lstmBiases+gate))
	}
	operands := []string{
		c.real(x), c.gateWeights(lstmWeights), c.gateWeights(lstmRecurrence),
		c.reshape(c.op("Pad", c.concat(0, biases...), c.ints(0, len(gateOrder)*units)), 1, -1), "",
	}
	states := []int{lstmHidden, lstmCell}
	for _, i := range states {
		state := c.in(i)
		operands = append(operands, c.real(state.named(c.reshape(c.stored(state), 1, -1, units))))
	}

	a, limit := attrs{"hidden_size": units}, max(c.options.float(cellClip), 0)
	if kind := c.options.byte(activation); kind == activationRelu && !x.isQuantized() {
		a["activations"] = []string{"Sigmoid", "Relu", "Relu"}
	} else if kind != activationTanh && !x.isQuantized() {
		failf("its activation %d is not supported", kind)
	}
	if cell := c.in(lstmCell); cell.isQuantized() && (limit == 0 || cell.scales[0]*math.MaxInt16 < limit) {
		limit = cell.scales[0] * math.MaxInt16
	}
	if limit > 0 {
		a[onnx.CellClip] = limit
	}
	results := c.node("LSTM", a, 3, operands...).Outputs

	for k, i := range states {
		c.assign(c.stateIn(i), c.in(i).named(c.quantized(results[1+k], c.in(i))))
	}
	y := c.op("Squeeze", c.asOutput(0, results[0]), c.ints(1))
	if !c.options.bool(isTimeMajor) {
		y = c.transpose(y, 1, 0, 2)
	}
	c.give(0, y)
}

// gateWeights stacks the constant matrices of the gates, with a scale for each row.
func (c *call) gateWeights(first int) string {
	shape, like := c.shapeOf(first, 2), c.weightsFor(c.in(lstmInput), first)
	stacked := &value{label: like.label, element: like.element, shape: tensor.Shape{1, len(gateOrder) * shape[0], shape[1]}}
	if err := stacked.shape.Check(); err != nil || shape.Size() == 0 {
		failf("its weights have the shape %v", shape)
	}
	c.spend(like.element.Bytes(stacked.shape.Size()) + 12*stacked.shape[1])
	stacked.data, stacked.axis = tensor.New(like.element, stacked.shape), 1
	for k, gate := range gateOrder {
		w := c.weightsFor(c.in(lstmInput), first+gate)
		if w.data == nil {
			return c.computedGateWeights(first)
		}
		if w.element != like.element || !w.shape.Equal(shape) || w.isQuantized() != like.isQuantized() || w.axis != 0 {
			failf("the weights of its gates, %q and %q, differ in type or shape", like.label, w.label)
		}
		for i := range shape.Size() {
			stacked.data.Set(k*shape.Size()+i, w.data.At(i))
		}
		if w.isQuantized() {
			stacked.scales = append(stacked.scales, slices.Repeat(w.scales, shape[0]/len(w.scales))...)
			stacked.zeros = append(stacked.zeros, slices.Repeat(w.zeros, shape[0]/len(w.zeros))...)
		}
	}
	return c.real(stacked)
}

func (c *call) computedGateWeights(first int) string {
	var gates []string
	for _, gate := range gateOrder {
		gates = append(gates, c.realIn(first+gate))
	}
	return c.op("Unsqueeze", c.concat(0, gates...), c.ints(0))
}

// lowerSVDF shifts each filter's newest activation into its memory, and convolves the memories of each unit.
func lowerSVDF(c *call) {
	const rankOption, activation field = 0, 1
	const input, features, times, bias, state = 0, 1, 2, 3, 4
	filters, depth, rank := c.shapeOf(times, 2)[0], c.shapeOf(times, 2)[1], c.options.int(rankOption)
	if rank < 1 || filters%rank != 0 {
		failf("its rank %d does not divide its %d filters", rank, filters)
	}
	x, old := c.plain(c.in(input)), c.in(state)
	newest := c.quantized(c.dense(c.real(x), c.real(c.weightsFor(x, features)), ""), old)
	memory := old.named(c.concat(2,
		c.slice(c.reshape(c.stored(old), -1, filters, depth), 2, 1, depth), c.reshape(newest, -1, filters, 1)))
	c.assign(c.stateIn(state), memory)

	w := c.weightsFor(x, times)
	y := c.opWith("Conv", attrs{"group": filters / rank},
		c.real(memory), c.reshape(c.real(w), filters/rank, rank, depth), c.biasFor(old, w, bias))
	// The integer kernels of TFLite leave the activation to the output's range.
	if !x.isQuantized() {
		y = c.activate(y, c.options.byte(activation))
	}
	c.give(0, c.op("Flatten", c.asOutput(0, y)))
}
