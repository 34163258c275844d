package quantize

import (
	"iter"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/internal/rounding"
	"github.com/smelt/smelt/tensor"
)

// product is a convolution or a dense layer with constant weights, and with what scales and shifts its channels
// afterwards, such as a BatchNorm, folded in.
type product struct {
	*onnx.Node
	// weights and biases have all that folded in, and reaches is the greatest magnitude in each channel's weights.
	weights         *tensor.Tensor
	biases, reaches []float64
	// axis is that of the weights along which their scales run, and groups counts how often it repeats in the output's
	// channels, as it does in a grouped ConvTranspose.
	axis, groups int
	// factors has, while nodes are being folded, what each channel's weights are yet to be multiplied by.
	factors []float64
	folded  []*onnx.Node
	// window is set for a convolution.
	window *layers.Window
	// rounders is set once the weights have been rounded.
	rounders []*rounding.Carrier
}

// productOf returns nil if a node's weights or bias are not constant, or not finite.
func (p *plan) productOf(n *onnx.Node) *product {
	w := p.constant(inputOf(n, 1))
	if w == nil || w.Size() == 0 || !p.varies(n.Inputs[0]) || len(w.Shape) < 2 || !isFinite(w.Floats()) {
		return nil
	}
	l := &product{Node: n, weights: w, groups: 1}
	alpha, beta := 1.0, 1.0
	switch n.OpType {
	case "Conv":
	case "ConvTranspose":
		l.axis, l.groups = 1, int(n.Int("group", 1))
	case "Gemm":
		if n.Int("transB", 0) == 0 {
			l.axis = 1
		}
		alpha, beta = floatAttribute(n, "alpha", 1), floatAttribute(n, "beta", 1)
	case "MatMul":
		if l.axis = 1; len(w.Shape) != 2 {
			return nil
		}
	default:
		return nil
	}
	if made := p.tensors[n.Outputs[0]].Root().Producer; made != nil {
		if op, ok := layers.ProductOf(made); ok && op.IsConvolution() && op.Filter.Kernel.Equal(w.Shape[2:]) {
			l.window = &op.Filter.Window
		}
	}
	channels := w.Shape[l.axis] * l.groups
	l.factors, l.biases = slices.Repeat([]float64{alpha}, channels), make([]float64, channels)
	if bias := inputOf(n, 2); bias != "" {
		terms := l.perChannel(p.constant(bias), 0)
		if terms == nil || !isFinite(terms) {
			return nil
		}
		for c, term := range terms {
			l.biases[c] = beta * term
		}
	}
	for y := n.Outputs[0]; p.fold(l, y); {
		y = l.folded[len(l.folded)-1].Outputs[0]
	}
	if l.scale(func(output, _ int) float64 { return l.factors[output] }); !isFinite(l.reaches) {
		return nil
	}
	return l
}

func floatAttribute(n *onnx.Node, name string, otherwise float32) float64 {
	if a := n.Attribute(name); a != nil {
		return float64(a.Float)
	}
	return float64(otherwise)
}

func isFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) })
}

// spatialAxes counts the axes of the result that follow its channels.
func (l *product) spatialAxes() int { return len(l.weights.Shape) - 2 }

// perChannel returns a constant's value for each channel, or nil if it varies along any axis but the one that has the
// given number after it.
func (l *product) perChannel(data *tensor.Tensor, axesAfter int) []float64 {
	switch channels := len(l.factors); {
	case data == nil:
	case data.Size() == 1:
		return slices.Repeat(data.Floats(), channels)
	case data.Size() == channels && len(data.Shape) > axesAfter && data.Shape[len(data.Shape)-1-axesAfter] == channels:
		return data.Floats()
	}
	return nil
}

// fold takes in the reader of the product's result y, if that only scales and shifts each channel.
func (p *plan) fold(l *product, y string) bool {
	n := p.onlyReader(y)
	if p.operator(n) == "" || p.kept[n] || len(n.Outputs) != 1 || !p.varies(n.Outputs[0]) ||
		!p.tensors[n.Outputs[0]].Shape.Equal(p.tensors[y].Shape) {
		return false
	}
	channelwise := p.channelwise(l, n, y)
	if channelwise == nil {
		return false
	}
	factors, biases := slices.Clone(l.factors), slices.Clone(l.biases)
	for c := range factors {
		factor, term := channelwise(c)
		factors[c], biases[c] = factors[c]*factor, biases[c]*factor+term
	}
	if !isFinite(factors) || !isFinite(biases) {
		return false
	}
	l.factors, l.biases, l.folded = factors, biases, append(l.folded, n)
	return true
}

// channelwise returns what a node multiplies each channel of y by and then adds to it, or nil if it does more.
func (p *plan) channelwise(l *product, n *onnx.Node, y string) func(c int) (factor, term float64) {
	if n.OpType == "BatchNormalization" {
		return p.batchNorm(l, n, y)
	}
	if len(n.Inputs) != 2 {
		return nil
	}
	isFirst, other := n.Inputs[0] == y, n.Inputs[0]
	if isFirst {
		other = n.Inputs[1]
	}
	switch v := l.perChannel(p.constant(other), l.spatialAxes()); {
	case v == nil:
	case n.OpType == "Add":
		return func(c int) (float64, float64) { return 1, v[c] }
	case n.OpType == "Mul":
		return func(c int) (float64, float64) { return v[c], 0 }
	case n.OpType == "Sub" && isFirst:
		return func(c int) (float64, float64) { return 1, -v[c] }
	case n.OpType == "Div" && isFirst:
		return func(c int) (float64, float64) { return 1 / v[c], 0 }
	}
	return nil
}

func (p *plan) batchNorm(l *product, n *onnx.Node, y string) func(c int) (factor, term float64) {
	if n.Inputs[0] != y || n.Int("training_mode", 0) != 0 || p.tensors[y].Rank() != l.spatialAxes()+2 {
		return nil
	}
	var parameters [4][]float64
	for i := range parameters {
		if parameters[i] = l.perChannel(p.constant(inputOf(n, 1+i)), 0); parameters[i] == nil {
			return nil
		}
	}
	scale, bias, mean, variance := parameters[0], parameters[1], parameters[2], parameters[3]
	return func(c int) (float64, float64) {
		factor := scale[c] / math.Sqrt(variance[c]+floatAttribute(n, "epsilon", 1e-5))
		return factor, bias[c] - mean[c]*factor
	}
}

// depth counts the weights of one output channel.
func (l *product) depth() int { return l.weights.Size() / len(l.biases) }

// rows yields each output channel with the places of its weights, by input channel and then by tap.
func (l *product) rows() iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		places, extent, taps := make([]int, l.depth()), l.weights.Shape[l.axis], l.weights.Shape[2:].Size()
		for output := range l.biases {
			for k := range places {
				if places[k] = output*len(places) + k; l.axis == 1 {
					places[k] = output/extent*extent*len(places) + (k/taps*extent+output%extent)*taps + k%taps
				}
			}
			if !yield(output, places) {
				return
			}
		}
	}
}

// inputChannels returns a function that gives the input channel that a weight of a row multiplies.
func (l *product) inputChannels() func(output, k int) int {
	taps, outputs := l.weights.Shape[2:].Size(), len(l.biases)/int(l.Int("group", 1))
	inputs := l.depth() / taps
	return func(output, k int) int { return output/outputs*inputs + k/taps }
}

// scale multiplies each weight by a factor for its channels.
func (l *product) scale(factor func(output, input int) float64) {
	weights, inputOf := l.weights.Floats(), l.inputChannels()
	l.weights, l.reaches = tensor.New(tensor.Float32, l.weights.Shape), make([]float64, len(l.biases))
	for output, places := range l.rows() {
		for k, i := range places {
			w := weights[i] * factor(output, inputOf(output, k))
			l.weights.SetFloat(i, w)
			l.reaches[output] = max(l.reaches[output], math.Abs(w))
		}
	}
}

// rowsOf returns the input of a dense layer with the depth as its last axis.
func (l *product) rowsOf(x *tensor.Tensor) *tensor.Tensor {
	if l.Int("transA", 0) != 0 {
		return x.Select(tensor.Contiguous(x.Shape).Transpose([]int{1, 0}))
	}
	return x
}

// withInputs returns the product's node with other inputs, and with no factors of its own.
func (l *product) withInputs(inputs ...string) *onnx.Node {
	n := *l.Node
	n.Inputs = inputs
	n.Take("alpha")
	n.Take("beta")
	return &n
}
