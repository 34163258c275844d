package randomgraph

import (
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

var (
	quantizedWindows = []recipe{
		quantizedConv, quantizedConv, quantizedConv, quantizedPool, quantizedBinary, quantizedConcat,
		quantizedActivation, quantizedUpsampling,
	}
	quantizedLayers = []recipe{
		quantizedDense, quantizedDense, quantizedMatMul, quantizedSoftmax, quantizedMean, quantizedMove,
		quantizedBinary, quantizedFormula,
	}
)

// quantized is integers with the scale and the zero point that give their meaning.
type quantized struct{ steps, scale, zero *value }

func (q quantized) operands() []*value { return []*value{q.steps, q.scale, q.zero} }

// parameters are the operands that say how to quantise.
func (q quantized) parameters() []*value { return []*value{q.scale, q.zero} }

func (g *generator) dequantize(q quantized) *value {
	x := g.op("DequantizeLinear", q.operands())
	x.real = &q
	return x
}

// scaleNear is a power of two in a graph of short numbers, so that ties are exact, and else a little off.
func (g *generator) scaleNear(scale float64) float64 {
	if g.short {
		return math.Exp2(math.Round(math.Log2(scale)))
	}
	return scale * (0.8 + 0.4*g.Float64())
}

// newBytes returns quantised data with a spread of about 1.
func (g *generator) newBytes(t tensor.Type, shape tensor.Shape, source func(*tensor.Tensor) *value) *value {
	require(g.Opset >= 10 && shape.Size() <= g.most.elements)
	if t == tensor.Int16 {
		steps := source(g.varying(func() *tensor.Tensor { return g.uniform(t, shape, -32768, 32767) }))
		zero := g.scalar(t, usually(g, 0.0, -900, 77))
		return g.dequantize(quantized{steps, g.scalar(tensor.Float32, g.scaleNear(1./16384)), zero})
	}
	zero := g.constant(g.uniform(t, nil, int(t.Min())+pick(g, 0, 100), int(t.Max())-100))
	return g.dequantize(quantized{g.viewed(t, shape, source), g.scalar(tensor.Float32, g.scaleNear(1./64)), zero})
}

// takeBytes returns floats that were just dequantised.
func (g *generator) takeBytes(r ranks, shape func(rank int) tensor.Shape) *value {
	g.since(10)
	x, rank := g.recent(func(v *value) bool { return v.real != nil || !v.dequantized }), g.between(r.least, r.most)
	switch {
	case x == nil && (g.oneIn(2) || g.stepTypes[0] == tensor.Int16):
		x = g.newBytes(pick(g, g.stepTypes...), shape(rank), g.input)
	case x == nil:
		x = g.dequantize(g.quantize(g.input(g.data(tensor.Float32, shape(rank), 1)), pick(g, byteTypes...)))
	case x.real == nil:
		require(!x.halved)
		x = g.dequantize(g.quantize(g.cast(x, tensor.Float32), pick(g, byteTypes...)))
	}
	if g.pool = append(g.pool, x); x.rank() < r.least || x.rank() > r.most {
		return g.requantizeAs(g.reshape(x, g.factors(x.Size(), rank)...), x)
	}
	return x
}

func (g *generator) imageOfBytes() *value {
	if g.images || len(g.pool) == 0 && !g.oneIn(4) {
		return g.takeBytes(ranks{4, 4}, g.imageShape)
	}
	return g.takeBytes(withChannels, g.imageShape)
}

// calibrate returns a scale and a zero point for about the range of y.
func (g *generator) calibrate(y *value, t tensor.Type) quantized {
	require(y.Size() > 0 && y.isModest())
	low, high := min(slices.Min(y.Floats()), 0), max(slices.Max(y.Floats()), 0.01)
	scale := g.scaleNear((high - low) / float64(int64(t.Max())-t.Min()))
	zero := min(float64(t.Min())-math.Round(low/scale), float64(t.Max()))
	return quantized{scale: g.scalar(tensor.Float32, scale), zero: g.scalar(t, usually(g, zero, 0, 3))}
}

// tieMargin is the share of a step by which the fixed-point factors of an integer layer may miss.
const tieMargin = 0x1p-13

// tiesExactly reports whether every runtime finds the same elements of y on a tie.
func (g *generator) tiesExactly(y *value) bool { return g.short && y.bounds == nil }

// quantize draws scales until no element of y is near a tie, unless it is exactly on one.
func (g *generator) quantize(y *value, t tensor.Type) quantized {
	for range 40 {
		if q := g.calibrate(y, t); g.isClear(y, q.scale.Float(0)) {
			q.steps = g.op("QuantizeLinear", y, q.parameters(), rule(g.clearOfTies))
			return q
		}
	}
	require(false)
	return quantized{}
}

func (g *generator) isClear(y *value, scale float64) bool {
	for i := 0; i < y.Size() && !g.tiesExactly(y); i++ {
		steps := math.Abs(y.Float(i) / scale)
		if math.Abs(steps-math.Floor(steps)-0.5) <= y.bound(i)/scale+steps*roundoff(y.Type)+tieMargin {
			return false
		}
	}
	return true
}

// clearOfTies is the rule of a QuantizeLinear that ends an integer layer, and whose result is to be exact.
func (g *generator) clearOfTies(n *onnx.Node, in []*value) ([]*value, error) {
	if !g.isClear(in[0], in[1].Float(0)) {
		return nil, errUnsuitable
	}
	return g.apply(n, in)
}

// requantizeAs quantises the moved elements of x as they were.
func (g *generator) requantizeAs(y, x *value) *value {
	q := *x.real
	q.steps = g.op("QuantizeLinear", y, q.parameters())
	return g.dequantize(q)
}

// finish quantises the result y of a layer on x. If the layer has a fused operator, that may take the place of its
// nodes: it gets the operands before the result's scale and zero point, and the arguments after them.
func (g *generator) finish(y, x *value, fused string, before []any, after ...any) *value {
	const mostClear = 2500 // of more elements, or with finer steps, one is nearly always close to a tie
	t := x.real.steps.Type
	if t == tensor.Int16 || g.wide && y.Size() > mostClear && !g.tiesExactly(y) {
		return g.roughly(pick(g, y, y, g.op("Relu", y)))
	}
	if fused == "" || !g.oneIn(3) || g.options.Runs > 1 { // A fused operator hides the ties of later runs.
		if g.oneIn(3) {
			y = pick(g, g.op("Relu", y), g.clip(y))
		}
		fused, t = "", usually(g, t, byteTypes...)
	}
	q := g.quantize(y, t)
	// Microsoft's operators leave ties open, and ONNX Runtime rounds them after adding the zero point.
	if isOpen := strings.HasPrefix(fused, microsoft) && g.short && q.zero.Int(0)%2 != 0; fused != "" && !isOpen {
		q.steps = g.op(fused, before, q.parameters(), after)
	}
	if g.oneIn(3) {
		g.results = append(g.results, q.steps)
	}
	return g.dequantize(q)
}

// roughly quantises a value whose integer form is defined only to within a step. Nothing may read the result.
func (g *generator) roughly(y *value) *value {
	return g.op("QuantizeLinear", y, g.calibrate(y, pick(g, g.stepTypes...)).parameters(), rule(g.withinAStep))
}

func (g *generator) withinAStep(n *onnx.Node, in []*value) ([]*value, error) {
	if in[0].bounds != nil && slices.Max(in[0].bounds) >= in[1].Float(0)/2 {
		return nil, errUnsuitable
	}
	out, err := g.evaluate(n, in)
	for _, steps := range out {
		steps.bounds = slices.Repeat([]float64{0.5}, steps.Size())
	}
	return out, err
}

// quantizedWeights returns weights for x with their output channels on an axis, and the floats that they stand for.
func (g *generator) quantizedWeights(x *value, shape tensor.Shape, axis int) (quantized, *value) {
	require(shape.Size() <= g.most.elements)
	t := tensor.Int8
	if x.real.steps.Type == tensor.Uint8 && g.oneIn(2) {
		t = tensor.Uint8
	}
	var channels tensor.Shape
	if g.Opset >= 13 && shape[axis] > 1 && g.oneIn(2) {
		channels = shape[axis : axis+1]
	}
	zero := float64(t.Min()+128) + usually(g, 0.0, -7, 20)
	unit := spreadFor(shape.Size()/shape[axis]) / 64
	q := quantized{
		g.constant(g.pruned(g.data(t, shape, 1), zero)),
		g.constant(filled(tensor.Float32, channels, func() float64 { return g.scaleNear(unit * pick(g, 1, 1, 0.3)) })),
		g.constant(filled(t, channels, func() float64 { return zero })),
	}
	return q, g.op("DequantizeLinear", q.operands(), when(channels != nil, attr("axis", axis)))
}

// quantizedBias counts in the steps of the products of x and w. Both results may be nil.
func (g *generator) quantizedBias(x *value, w quantized, channels int) (steps, real *value) {
	if g.oneIn(4) || w.scale.Size() > 1 && w.scale.Size() != channels {
		return nil, nil
	}
	scales := tensor.New(tensor.Float32, w.scale.Shape)
	for i := range scales.Size() {
		scales.SetFloat(i, w.scale.Float(i)*x.real.scale.Float(0))
	}
	steps = g.constant(g.uniform(tensor.Int32, tensor.Shape{channels}, -5000, 5000))
	return steps, g.op("DequantizeLinear", steps, g.constant(scales), when(w.scale.rank() > 0, attr("axis", 0)))
}

// afterProduct is finish, or seldom something that only follows a product.
func (g *generator) afterProduct(y, x *value, channelAxis int, fused string, before []any, after ...any) *value {
	switch g.IntN(14) {
	case 0:
		return y
	case 1:
		return g.roughly(g.epilogue(y, channelAxis))
	}
	return g.finish(y, x, fused, before, after...)
}

func (g *generator) paddedBytes(x *value) *value {
	if y := g.padded(x); y != x {
		return g.requantizeAs(y, x)
	}
	return x
}

func quantizedConv(g *generator) *value {
	x := g.paddedBytes(g.imageOfBytes())
	channels, groups := g.grouping(x)
	return g.convolveBytes(x, channels, groups, g.window(x, true))
}

func (g *generator) convolveBytes(x *value, channels, groups int, slide window) *value {
	w, weights := g.quantizedWeights(x, g.filterShape(x, channels, groups, slide), 0)
	steps, bias := g.quantizedBias(x, w, channels)
	attributes := []any{slide.attributes(), attr("group", groups)}
	return g.afterProduct(g.op("Conv", x, weights, bias, attributes), x, 1,
		"QLinearConv", []any{x.real.operands(), w.operands()}, steps, attributes)
}

func quantizedUpsampling(g *generator) *value {
	x := g.imageOfBytes()
	switch g.IntN(3) {
	case 0:
		return g.requantizeAs(g.resize(x, "nearest"), x)
	case 1:
		return g.roughly(g.resize(x, "linear"))
	}
	shape, groups, attributes := g.transposedFilter(x)
	w, weights := g.quantizedWeights(x, shape, 1)
	var bias *value
	if groups == 1 || w.scale.rank() == 0 {
		_, bias = g.quantizedBias(x, w, shape[1]*groups)
	}
	return g.afterProduct(g.op("ConvTranspose", x, weights, bias, attributes), x, 1, "", nil)
}

func quantizedDense(g *generator) *value {
	x := g.takeBytes(ranks{2, pick(g, 2, 4)}, g.shape)
	depth, columns := x.Shape[x.rank()-1], g.columns(x)
	if x.rank() == 2 && g.oneIn(2) {
		w, weights := g.quantizedWeights(x, tensor.Shape{columns, depth}, 0)
		_, bias := g.quantizedBias(x, w, columns)
		require(bias != nil || g.Opset >= 11)
		return g.afterProduct(g.op("Gemm", x, weights, bias, attr("transB", 1)), x, 1, "", nil)
	}
	w, weights := g.quantizedWeights(x, tensor.Shape{depth, columns}, 1)
	y := g.op("MatMul", x, weights)
	if _, bias := g.quantizedBias(x, w, columns); bias != nil && g.oneIn(2) {
		return g.afterProduct(g.op("Add", y, bias), x, y.rank()-1, "", nil)
	}
	return g.afterProduct(y, x, y.rank()-1, "QLinearMatMul", []any{x.real.operands(), w.operands()})
}

// otherBytes is a second operand for x.
func (g *generator) otherBytes(x *value, shape tensor.Shape) *value {
	t := x.real.steps.Type
	if v := g.recent(func(v *value) bool {
		return v.real != nil && v.real.steps.Type == t && v.Shape.Equal(shape) && (v != x || g.oneIn(4))
	}); v != nil {
		return v
	}
	return g.newBytes(t, shape, g.given)
}

func quantizedMatMul(g *generator) *value {
	x := g.takeBytes(ranks{2, 4}, g.shape)
	last := x.rank() - 1
	y := g.otherBytes(x, slices.Concat(g.narrowed(x.Shape[:last-1]), []int{x.Shape[last], g.columns(x)}))
	return g.finish(g.op("MatMul", x, y), x, "QLinearMatMul", []any{x.real.operands(), y.real.operands()})
}

func quantizedBinary(g *generator) *value {
	x := g.takeBytes(ranks{1, 4}, g.shape)
	if g.images {
		x = g.imageOfBytes()
	}
	name := pick(g, "Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min")
	in := g.eitherOrder(x, g.otherBytes(x, pick(g, x.Shape, g.narrowed(x.Shape))))
	fused := map[string]string{"Add": microsoft + ":QLinearAdd", "Mul": microsoft + ":QLinearMul"}[name]
	return g.finish(g.op(name, in), x, fused, []any{in[0].real.operands(), in[1].real.operands()})
}

func quantizedPool(g *generator) *value {
	x := g.paddedBytes(g.imageOfBytes())
	switch g.IntN(5) {
	case 0, 1:
		return g.requantizeAs(g.slide(x, "MaxPool"), x)
	case 2:
		require(!g.images)
		return g.finish(g.op("GlobalAveragePool", x), x, microsoft+":QLinearGlobalAveragePool", []any{x.real.operands()})
	}
	return g.finish(g.slide(x, "AveragePool"), x, "", nil)
}

func quantizedConcat(g *generator) *value {
	x := g.imageOfBytes()
	axis := pick(g, 1, g.IntN(x.rank()))
	in := g.eitherOrder(x, g.otherBytes(x, pick(g, x.Shape, x.Shape.With(axis, g.between(1, 5)))))
	y := g.op("Concat", in, attr("axis", axis))
	if g.oneIn(3) && x.real.steps.Type != tensor.Int16 {
		q := g.quantize(y, x.real.steps.Type)
		q.steps = g.op(microsoft+":QLinearConcat", q.parameters(), in[0].real.operands(), in[1].real.operands(),
			attr("axis", axis))
		return g.dequantize(q)
	}
	return g.finish(y, x, "", nil)
}

func quantizedActivation(g *generator) *value {
	x := g.imageOfBytes()
	switch g.IntN(6) {
	case 0:
		return g.finish(g.op("Sigmoid", x), x, microsoft+":QLinearSigmoid", []any{x.real.operands()})
	case 1:
		alpha := attr("alpha", 0.125)
		return g.finish(g.op("LeakyRelu", x, alpha), x, microsoft+":QLinearLeakyRelu", []any{x.real.operands()}, alpha)
	}
	y := g.activate(x)
	if g.nodes[len(g.nodes)-1].OpType == "PRelu" {
		return g.roughly(y)
	}
	return g.finish(y, x, "", nil)
}

func quantizedSoftmax(g *generator) *value {
	x := g.takeBytes(ranks{2, 4}, g.shape)
	return g.finish(g.op("Softmax", x, attr("axis", pick(g, x.rank()-1, g.IntN(x.rank())))), x, "", nil)
}

func quantizedMean(g *generator) *value {
	x := g.takeBytes(ranks{1, 4}, g.shape)
	_, axes := g.axes(x.rank())
	return g.finish(g.reduce(pick(g, "Mean", "Mean", "Sum", "Max"), x, axes, g.oneIn(2)), x, "", nil)
}

func quantizedMove(g *generator) *value {
	x := g.takeBytes(atLeastOne, g.shape)
	axis := g.IntN(x.rank())
	y := pick(g, g.transpose(x, g.Perm(x.rank())...), g.slice(x), g.reshape(x, g.factors(x.Size(), g.between(1, 4))...),
		g.op("Gather", x, g.indices(tensor.Shape{3}, x.Shape[axis]), attr("axis", axis)))
	if g.oneIn(3) {
		return g.finish(y, x, "", nil)
	}
	return g.requantizeAs(y, x)
}

// quantizedFormula has several float nodes between its quantised ends.
func quantizedFormula(g *generator) *value {
	x := g.takeBytes(ranks{1, 4}, g.shape)
	y := x
	for range g.between(1, 3) {
		switch other := g.narrowed(y.Shape); g.IntN(5) {
		case 0:
			y = g.activate(y)
		case 1:
			y = g.reduce("Mean", y, []int{g.IntN(y.rank())}, true)
		case 2:
			y = g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(y, g.weights(y.Type, 1, other...)))
		default:
			y = g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(y, g.otherBytes(x, other)))
		}
	}
	return g.roughly(y)
}
