package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// integerOperators are ONNX's operators as the dialect means them on its integers. One that gives nil leaves the node
// to ONNX's own operator, which sees the integers in their declared type.
var integerOperators map[string]operator

func init() {
	integerOperators = map[string]operator{
		"Add":        onIntegers(parseExactSum),
		"Sum":        onIntegers(parseExactSum),
		"Sub":        onIntegers(func(n *node) *exact { return n.minus(n.operand(0), n.operand(1)) }),
		"Mul":        onIntegers(func(n *node) *exact { return n.times(n.operand(0), n.operand(1)) }),
		"Div":        onIntegers(parseExactDiv),
		"Relu":       onIntegers(parseExactRelu),
		"Concat":     onIntegers(parseExactConcat),
		"Pad":        onIntegers(parseExactPad),
		"ReduceSum":  onIntegers(parseExactReduceSum),
		"ReduceMean": onIntegers(func(n *node) *exact { return n.roundedMean(n.operand(0)) }),
		"Conv":       onIntegers(parseExactConv),
		"MatMul":     onIntegers(func(n *node) *exact { return n.exactMatMul(n.operand(0), n.operand(1)) }),
		"Gemm": onIntegers(func(n *node) *exact {
			if !isWhole(n.float("alpha", 1)) || !isWhole(n.float("beta", 1)) {
				return nil
			}
			return n.exactGemm()
		}),
		"MatMulInteger": onIntegers(parseExactMatMulInteger),
	}
	for _, name := range []string{
		"Expand", "Flatten", "Gather", "MaxPool", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze",
	} {
		integerOperators[name] = parseExactMove
	}
}

// onIntegers is the operator that applies only if all of a node's inputs are integers, and parse gives a result.
func onIntegers(parse func(n *node) *exact) operator {
	return func(n *node) []*value {
		for i := range n.inputs {
			if n.has(i) && n.integers(i) == nil {
				return nil
			}
		}
		// Integers that the model itself declares keep ONNX's meaning, unless it is certainly in the dialect.
		if slices.Contains([]string{"ReduceMean", "Div"}, n.proto.OpType) && !n.certain && !n.in(0).Type.IsFloat() {
			return nil
		}
		if y := parse(n); y != nil {
			return n.result(y)
		}
		return nil
	}
}

// withInputs runs ONNX's own operator with other tensors in the place of the first inputs.
func (n *node) withInputs(tensors ...*layers.Value) []*value {
	call := *n
	call.inputs = slices.Clone(n.inputs)
	for i, x := range tensors {
		if x != nil {
			call.inputs[i] = tensorValue(x)
		}
	}
	return operators[onnxDomain][n.proto.OpType](&call)
}

// parseExactMove serves the operators whose outputs are elements of their first input.
func parseExactMove(n *node) []*value {
	x := n.value(0).exact
	if x == nil || n.proto.OpType == "MaxPool" && n.wants(1) {
		return nil
	}
	// Unsigned bytes stay as the int8 kernels left them, for the next one.
	source := x.Value
	_, recentred := layers.ProducedBy[layers.Recenter](source)
	if recentred {
		source = n.Recenter(source)
	}
	results := n.withInputs(source)
	for i, v := range results {
		if v == nil || v.tensors[0] == nil || v.tensors[0].Type != source.Type {
			continue
		}
		y := v.tensors[0]
		if recentred {
			y = n.Recenter(y)
		}
		results[i] = n.result(x.with(y))[0]
	}
	return results
}

func parseExactSum(n *node) *exact {
	sum := n.operand(0)
	for i := 1; i < len(n.inputs); i++ {
		sum = n.biased(sum, n.operand(i))
	}
	return sum
}

func parseExactDiv(n *node) *exact {
	if !n.hasAttribute("Delta") {
		return nil
	}
	return parseIntegerDiv(n)
}

func parseExactRelu(n *node) *exact {
	x := n.operand(0)
	return n.stored(n.exactStep(layers.Max, x, whole(0)), x.Type)
}

// holding is the type of x if that holds the bounds, and otherwise the narrowest that does.
func holding(b bounds, x *exact) tensor.Type {
	if b.fit(x.Type) {
		return x.Type
	}
	return b.storage()
}

func parseExactConcat(n *node) *exact {
	var all bounds
	model := n.operand(0)
	for i := range n.inputs {
		if x := n.operand(i); x.Shape.Size() > 0 {
			all, model = all.join(x.bounds), x
		}
	}
	parts := make([]*layers.Value, len(n.inputs))
	for i := range parts {
		parts[i] = n.Cast(n.operand(i).Value, holding(all, model))
	}
	return &exact{Value: n.withInputs(parts...)[0].tensors[0], bounds: all}
}

func parseExactPad(n *node) *exact {
	x, filler := n.operand(0), n.float("value", 0)
	if !isWhole(filler) {
		return nil
	}
	all := x.join(covering(filler))
	if n.has(2) {
		all = all.join(n.operand(2).bounds)
	}
	inputs := []*layers.Value{n.Cast(x.Value, holding(all, x))}
	if n.has(2) {
		inputs = append(inputs, nil, n.Cast(n.operand(2).Value, holding(all, x)))
	}
	return &exact{Value: n.withInputs(inputs...)[0].tensors[0], bounds: all}
}

func parseExactReduceSum(n *node) *exact {
	x := n.operand(0)
	axes := n.reducedAxes(x.Value)
	sum := n.total(x, axes...)
	return sum.with(n.keptIfAsked(sum.Value, axes...))
}

// roundedMean averages to the nearest integer, with halves going up.
func (n *node) roundedMean(x *exact) *exact {
	n.needFixed(x.Value, axesFrom(x.Value, 0)...)
	axes := n.reducedAxes(x.Value)
	count := max(tensor.Permute(x.Shape, axes).Size(), 1)
	mean := n.floored(n.plus(n.times(n.total(x, axes...), whole(2)), whole(count)), 2*count)
	return &exact{Value: n.keptIfAsked(n.Cast(mean.Value, x.Type), axes...), bounds: x.join(bounds{})}
}
