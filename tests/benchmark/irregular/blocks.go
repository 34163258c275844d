package irregular

import (
	"github.com/smelt/smelt/tensor"
)

// window is how a convolution slides. It is padded to keep the size. A stride or a dilation of 0 is 1.
type window struct {
	kernel           [2]int
	stride, dilation int
}

func square(side int) [2]int { return [2]int{side, side} }

var pointwise = window{kernel: square(1)}

func (n *network) note(feature string, present bool) {
	if present {
		n.features[feature] = true
	}
}

// conv returns the sums of a convolution, not yet quantised.
func (n *network) conv(x value, outputs, groups int, w window) value {
	stride, dilation := max(w.stride, 1), max(w.dilation, 1)
	filters := tensor.Shape{outputs, x.channels() / groups, w.kernel[0], w.kernel[1]}
	shape := tensor.Shape{1, outputs, (x.shape[2]-1)/stride + 1, (x.shape[3]-1)/stride + 1}
	top, left := w.kernel[0]/2*dilation, w.kernel[1]/2*dilation
	n.macs += shape.Size() * filters[1:].Size()
	n.note("odd channels", outputs%2 == 1)
	n.note("groups", groups > 1 && filters[1] > 1)
	n.note("depth multiplier", groups > 1 && filters[1] == 1 && outputs > groups)
	n.note("5x5", w.kernel == square(5))
	n.note("1xN", w.kernel[0] != w.kernel[1])
	n.note("stride 3", stride == 3)
	n.note("dilation", dilation > 1)
	return value{shape: shape, name: n.node("Conv", n.operands(x, filters), integer("group", groups),
		integers("strides", stride, stride), integers("dilations", dilation, dilation),
		integers("pads", top, left, top, left))}
}

// activate quantises sums after a ReLU or, now and then, a function that needs a table.
func (n *network) activate(sums value) value {
	if n.IntN(5) > 0 {
		return n.apply("Relu", sums)
	}
	n.note("tables", true)
	return n.apply(pick(n, "HardSwish", "LeakyRelu"), n.quantize(sums))
}

// width draws a number of channels to follow x's.
func (n *network) width(x value) int {
	return n.between(max(x.channels()*2/3, 5), min(2*x.channels(), 72))
}

// stride draws one that leaves x a few pixels.
func (n *network) stride(x value) int {
	if stride := pick(n, 1, 1, 1, 2, 2, 3); x.side() >= 4*stride {
		return stride
	}
	return 1
}

// divisible returns x, or a projection of it, whose channels part into groups.
func (n *network) divisible(x value, groups int) value {
	if x.channels()%groups == 0 && x.channels() > groups {
		return x
	}
	return n.activate(n.conv(x, (n.width(x)/groups+1)*groups, 1, pointwise))
}

func (n *network) plain(x value) value {
	return n.activate(n.conv(x, n.width(x), 1, window{kernel: square(pick(n, 3, 5)), stride: n.stride(x)}))
}

func (n *network) factorized(x value) value {
	taps := pick(n, 3, 5, 7)
	x = n.activate(n.conv(x, n.width(x), 1, window{kernel: [2]int{1, taps}}))
	return n.activate(n.conv(x, n.width(x), 1, window{kernel: [2]int{taps, 1}}))
}

func (n *network) dilated(x value) value {
	w := window{kernel: square(3), dilation: n.between(2, 3)}
	return n.activate(n.conv(x, x.channels(), pick(n, 1, 1, x.channels()), w))
}

func (n *network) grouped(x value) value {
	groups := pick(n, 2, 3, 4, 8)
	x = n.divisible(x, groups)
	return n.activate(n.conv(x, (n.width(x)/groups+1)*groups, groups, window{kernel: square(3), stride: n.stride(x)}))
}

func (n *network) depthwise(x value, multiplier, stride int) value {
	w := window{kernel: square(pick(n, 3, 3, 5)), stride: stride}
	return n.activate(n.conv(x, multiplier*x.channels(), x.channels(), w))
}

func (n *network) separable(x value) value {
	return n.activate(n.conv(n.depthwise(x, n.between(1, 4), n.stride(x)), n.width(x), 1, pointwise))
}

func (n *network) inverted(x value) value {
	wide := n.activate(n.conv(x, n.between(2, 3)*x.channels(), 1, pointwise))
	return n.apply("Add", x, n.quantize(n.conv(n.depthwise(wide, 1, 1), x.channels(), 1, pointwise)))
}

func (n *network) branches(x value) value {
	n.note("concatenation", true)
	joined := value{shape: x.shape.With(1, 0)}
	var names []string
	for _, side := range []int{1, 3, 5}[:n.between(2, 3)] {
		branch := n.activate(n.conv(x, n.width(x)/2+1, 1, window{kernel: square(side)}))
		names, joined.shape[1] = append(names, branch.name), joined.shape[1]+branch.channels()
	}
	joined.name = n.node("Concat", names, integer("axis", 1))
	return n.quantize(joined)
}

func (n *network) shuffled(x value) value {
	n.note("channel shuffle", true)
	groups := n.between(2, 4)
	x = n.divisible(x, groups)
	x = n.activate(n.conv(x, x.channels(), groups, pointwise))
	members, height, width := x.channels()/groups, x.shape[2], x.shape[3]
	parted := n.reshape(x, 1, groups, members, height, width)
	x = n.reshape(n.move("Transpose", parted, nil, nil, integers("perm", 0, 2, 1, 3, 4)), x.shape...)
	return n.activate(n.conv(n.depthwise(x, 1, n.stride(x)), x.channels(), groups, pointwise))
}

func (n *network) mean(x value) value {
	return n.quantize(value{name: n.node("GlobalAveragePool", []string{x.name}),
		shape: tensor.Shape{1, x.channels(), 1, 1}})
}

func (n *network) excited(x value) value {
	n.note("squeeze-and-excite", true)
	squeezed := n.apply("Relu", n.conv(n.mean(x), x.channels()/4+1, 1, pointwise))
	gates := n.quantize(n.conv(squeezed, x.channels(), 1, pointwise))
	return n.apply("Mul", x, n.apply(pick(n, "Sigmoid", "HardSigmoid"), gates))
}

func (n *network) pooled(x value) value {
	if x.side() < 8 {
		return n.plain(x)
	}
	shape := tensor.Shape{1, x.channels(), x.shape[2] / 2, x.shape[3] / 2}
	return n.move(pick(n, "MaxPool", "AveragePool"), x, shape, nil, integers("kernel_shape", 2, 2),
		integers("strides", 2, 2))
}

func (n *network) classify(x value) value {
	classes := n.between(2, 17)
	n.macs += classes * x.channels()
	operands := n.operands(n.reshape(n.mean(x), 1, x.channels()), tensor.Shape{classes, x.channels()})
	return n.quantize(value{name: n.node("Gemm", operands, integer("transB", 1)), shape: tensor.Shape{1, classes}})
}
