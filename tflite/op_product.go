package tflite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	register(map[string]func(*call){
		"CONV_2D": lowerConv, "DEPTHWISE_CONV_2D": lowerDepthwise, "TRANSPOSE_CONV": lowerTransposeConv,
		"FULLY_CONNECTED": lowerFullyConnected, "BATCH_MATMUL": lowerBatchMatMul,
	})
}

// The options of every operator with a window begin alike.
const (
	windowIsValid field = iota
	windowStrideW
	windowStrideH
)

// window returns the padding and the strides.
func (c *call) window() attrs {
	a := attrs{"auto_pad": "SAME_UPPER", "strides": []int{c.options.int(windowStrideH), c.options.int(windowStrideW)}}
	if c.options.bool(windowIsValid) {
		a["auto_pad"] = "VALID"
	}
	return a
}

// weightsFor returns the weights that multiply x. Old hybrid models call their int8 weights uint8.
func (c *call) weightsFor(x *value, i int) *value {
	w := c.plain(c.in(i))
	if x.element.IsFloat() && w.element == tensor.Uint8 && w.data != nil && slices.Equal(w.zeros, []int{0}) {
		w.element, w.name, w.permutations = tensor.Int8, "", nil
		w.data = &tensor.Tensor{Type: tensor.Int8, Shape: w.shape, Data: w.data.Data}
	}
	return w
}

// biasFor returns an optional input as real numbers. As in TFLite Micro, a unit of an integer bias is that of the
// accumulator, whatever scale the file gives it.
func (c *call) biasFor(x, w *value, i int) string {
	if !c.has(i) || c.declared(i).shape.Equal(tensor.Shape{0}) {
		return ""
	}
	bias := c.plain(c.in(i))
	if !bias.element.IsInteger() || !x.isQuantized() || !w.isQuantized() {
		return c.reshape(c.real(bias), -1)
	}
	c.spend(4 * max(bias.shape.Size(), len(w.scales)))
	if bias.data == nil {
		scales := c.constant(tensor.FromFloats(tensor.Float32, tensor.Shape{len(w.scales)}, w.scales...))
		return c.op("Mul", c.cast(c.reshape(bias.name, -1), tensor.Float32), c.op("Mul", scales, c.float(x.scale(0))))
	}
	reals := tensor.New(tensor.Float32, tensor.Shape{bias.data.Size()})
	for channel := range reals.Size() {
		reals.SetFloat(channel, bias.data.Float(channel)*x.scale(0)*w.scale(channel))
	}
	return c.initializer(bias.label, reals)
}

// convolve takes weights in ONNX's order, and the fields of the options that differ between the convolutions.
func (c *call) convolve(w *value, activation, dilationW, dilationH field) {
	c.usePlanar(0)
	a := c.window()
	a["dilations"] = []int{c.options.intOr(dilationH, 1), c.options.intOr(dilationW, 1)}
	a["group"] = c.in(0).shape[3] / max(w.shape[1], 1)
	c.finish(c.opWith("Conv", a, c.realIn(0), c.real(w), c.biasFor(c.in(0), w, 2)), activation)
}

func lowerConv(c *call) {
	const activation, dilationW, dilationH field = 3, 4, 5
	c.convolve(c.permuted(c.weightsFor(c.in(0), 1), toPlanar...), activation, dilationW, dilationH)
}

func lowerDepthwise(c *call) {
	const activation, dilationW, dilationH field = 4, 5, 6
	c.convolve(c.permuted(c.weightsFor(c.in(0), 1), 3, 0, 1, 2), activation, dilationW, dilationH)
}

func lowerTransposeConv(c *call) {
	const activation field = 3
	const shape, weights, image, bias = 0, 1, 2, 3
	c.usePlanar(image)
	x, wanted := c.in(image), c.out(0).shape
	if c.in(shape).data != nil || len(wanted) != len(toPlanar) {
		wanted = c.listIn(shape, len(toPlanar))
	}
	w := c.permuted(c.weightsFor(x, weights), 3, 0, 1, 2)
	strides := []int{c.options.int(windowStrideH), c.options.int(windowStrideW)}
	pads, extra := make([]int, 4), make([]int, 2)
	for axis, stride := range strides {
		if stride < 1 {
			failf("its strides %v must be positive", strides)
		}
		extent, kernel := wanted[1+axis], w.shape[2+axis]
		if !c.options.bool(windowIsValid) {
			pads[axis] = max((extent-1)/stride*stride+kernel-extent, 0) / 2
		}
		after := (x.shape[1+axis]-1)*stride + kernel - pads[axis] - extent
		pads[2+axis], extra[axis] = max(after, 0), max(-after, 0)
	}
	exact := x.named(c.exactIn(image))
	c.finish(c.opWith("ConvTranspose", attrs{"strides": strides, "pads": pads, "output_padding": extra},
		c.real(exact), c.real(w), c.biasFor(x, w, bias)), activation)
}

// dense multiplies the rows of x by weights that have a row for each output.
func (s *scope) dense(x, w, bias string) string {
	return s.opWith("Gemm", attrs{"transB": true}, x, w, bias)
}

func lowerFullyConnected(c *call) {
	const activation, isShuffled, keepsAxes field = 0, 1, 2
	if c.options.bool(isShuffled) {
		failf("its weights are shuffled, which is not supported; convert the model with the default format")
	}
	x, w := c.plain(c.in(0)), c.weightsFor(c.in(0), 1)
	shape := c.shapeOf(1, 2)
	rows := x.named(c.reshape(c.stored(x), -1, shape[1]))
	y := c.activate(c.dense(c.real(rows), c.real(w), c.biasFor(x, w, 2)), c.options.byte(activation))
	if y = c.asOutput(0, y); c.options.bool(keepsAxes) && !c.output(0).isFixed() {
		y = c.op("Reshape", y, c.concat(0, c.opWith("Shape", attrs{"end": -1}, x.name), c.ints(shape[0])))
	}
	c.give(0, y)
}

func lowerBatchMatMul(c *call) {
	operands := []*value{c.plain(c.in(0)), c.weightsFor(c.in(0), 1)}
	for i, v := range operands {
		// The first fields of the options say whether each operand is transposed.
		if rank := len(v.shape); c.options.bool(field(i)) {
			operands[i] = c.permuted(v, append(tensor.RowMajor(max(rank-2, 0)), rank-1, rank-2)...)
		}
	}
	c.giveReal(0, c.op("MatMul", c.real(operands[0]), c.real(operands[1])))
}
