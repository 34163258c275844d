package parser

import (
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Deeploy's dialect has operators of its own, keeps integers in tensors that it declares as floats, and is loose about
// opsets and attributes. Nothing in a file announces it.

// dialectDomains are those in which the dialect's operators occur.
var dialectDomains = []string{onnxDomain, microsoftDomain, "PACTOps", "ai.onnx.contrib"}

// dialectOperators are the operators that ONNX does not have. They are filled in like the others.
var dialectOperators = map[string]operator{}

func registerDialect(family map[string]operator) { maps.Copy(dialectOperators, family) }

func dialectOperator(proto *onnx.Node) operator {
	if !slices.Contains(dialectDomains, proto.Domain) || operators[proto.Domain][proto.OpType] != nil {
		return nil
	}
	return dialectOperators[proto.OpType]
}

// dialect is how far a model is read as one of Deeploy's.
type dialect struct {
	// certain is set if the model has a node that is no valid ONNX. Only then may valid nodes change their meaning.
	certain bool
	// lenient is set if forms that ONNX forbids are taken.
	lenient bool
	// constants has the constants that were tried as integers, with nil for those that are none.
	constants map[*layers.Value]*exact
	// guessed has NAME=TYPE for each input whose type came from the data.
	guessed []string
}

func (p *parser) recogniseDialect() {
	p.certain = slices.ContainsFunc(p.file.Graph.Nodes, func(n *onnx.Node) bool {
		return dialectOperator(n) != nil && p.functions.calledBy(n) == nil || p.lossRank(n) == 2
	})
	p.lenient = p.certain || p.DeeployCase || len(p.Types) > 0
	p.constants = map[*layers.Value]*exact{}
}

// lossRank is the declared rank of the only output of a loss that ONNX reduces to a scalar, or -1 if none is declared.
// It is 0 for any other node.
func (p *parser) lossRank(n *onnx.Node) int {
	unreduced := func(a *onnx.Attribute) bool { return a.Name == "reduction" && a.String == "none" }
	if n.OpType != "SoftmaxCrossEntropyLoss" || len(n.Outputs) != 1 || slices.ContainsFunc(n.Attributes, unreduced) {
		return 0
	}
	for _, v := range slices.Concat(p.file.Graph.Outputs, p.file.Graph.ValueInfo) {
		if v.Name == n.Outputs[0] && v.Type != nil && v.Type.HasShape {
			return len(v.Type.Dims)
		}
	}
	return -1
}

// parseWith runs a node's operator, or what the dialect has in its place.
func (n *node) parseWith(parse operator) []*value {
	if !n.lenient || n.proto.Domain != onnxDomain || n.functions.calledBy(n.proto) != nil {
		return parse(n)
	}
	if n.certain && n.proto.OpType == "Softmax" && !n.hasAttribute("axis") {
		n.opset = max(n.opset, 13)
	}
	onIntegers := integerOperators[n.proto.OpType]
	if onIntegers != nil && slices.ContainsFunc(n.inputs, func(v *value) bool { return v != nil && v.exact != nil }) {
		if results := onIntegers(n); results != nil {
			return results
		}
	}
	switch {
	case n.proto.OpType == "Gemm" && (n.in(0).Rank() > 2 || n.in(1).Rank() > 2):
		return single(parseBatchedGemm)(n)
	case n.certain && n.lossRank(n.proto) != 0:
		return single(func(n *node) *layers.Value { return n.logSoftmax(n.in(0), n.axis(-1, n.in(0).Rank())) })(n)
	}
	return parse(n)
}

// oriented swaps the last two axes of a Gemm's operand if an attribute says so.
func (n *node) oriented(x *layers.Value, attribute string) *layers.Value {
	if n.needRank(x, 2, tensor.MaxRank); !n.flag(attribute, false) {
		return x
	}
	perm := tensor.RowMajor(x.Rank())
	slices.Reverse(perm[x.Rank()-2:])
	return n.Transpose(x, perm...)
}

func parseBatchedGemm(n *node) *layers.Value {
	y := n.scaled(n.MatMul(n.oriented(n.in(0), "transA"), n.oriented(n.in(1), "transB")), n.float("alpha", 1))
	if !n.has(2) {
		return y
	}
	return n.addTo(y, n.scaled(n.in(2), n.float("beta", 1)))
}

// numbers returns the elements of a numeric attribute of any kind.
func numbers(a *onnx.Attribute) (values []float64, ok bool) {
	switch a.Kind {
	case onnx.AttrInt:
		return []float64{float64(a.Int)}, true
	case onnx.AttrFloat:
		return []float64{float64(a.Float)}, true
	case onnx.AttrInts:
		return tensor.FromInts(tensor.Int64, tensor.Shape{len(a.Ints)}, a.Ints...).Floats(), true
	case onnx.AttrFloats:
		return tensor.FromFloats(tensor.Float32, tensor.Shape{len(a.Floats)}, a.Floats...).Floats(), true
	case onnx.AttrTensor:
		if a.Tensor != nil {
			return a.Tensor.Floats(), true
		}
	}
	return nil, false
}

func isWhole(v float64) bool { return v == math.Trunc(v) && math.Abs(v) < 0x1p63 }

func allWhole(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !isWhole(v) })
}

// converted returns a numeric attribute as another kind, or unchanged if it does not fit that.
func converted(a *onnx.Attribute, kind onnx.AttributeKind) *onnx.Attribute {
	values, ok := numbers(a)
	c := &onnx.Attribute{Name: a.Name, Kind: kind}
	switch {
	case !ok || a.Kind == kind:
		return a
	case kind == onnx.AttrFloat && len(values) == 1:
		c.Float = float32(values[0])
	case kind == onnx.AttrInt && len(values) == 1 && allWhole(values):
		c.Int = int64(values[0])
	case kind == onnx.AttrInts && allWhole(values):
		for _, v := range values {
			c.Ints = append(c.Ints, int64(v))
		}
	default:
		return a
	}
	return c
}
