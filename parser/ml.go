package parser

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// mlDomain has the operators of classical machine learning. They mean what ONNX Runtime computes, since the
// converters are tested against that.
const mlDomain = "ai.onnx.ml"

func init() {
	register(mlDomain, map[string]operator{
		"LinearClassifier": parseLinearClassifier,
		"LinearRegressor":  single(parseLinearRegressor),
		"ZipMap": single(func(n *node) *layers.Value {
			n.notef("ZipMap is dropped: %q is the tensor of scores, with a column for each class in the model's order",
				nodeName(&onnx.Node{Outputs: n.proto.Outputs}))
			return n.in(0)
		}),
	})
}

// floats returns a list of floats, which may be given as NAME or as NAME_as_tensor. It is nil if there is neither.
func (n *node) floats(name string) []float64 {
	if n.hasAttribute(name + "_as_tensor") {
		return n.tensorAttribute(name + "_as_tensor").Floats()
	}
	var values []float64
	if a := n.attribute(name, onnx.AttrFloats); a != nil {
		for _, v := range a.Floats {
			values = append(values, float64(v))
		}
	}
	return values
}

func (n *node) tensorAttribute(name string) *tensor.Tensor {
	data := n.required(name, onnx.AttrTensor).Tensor
	if data == nil {
		n.Failf("its attribute %q holds no tensor", name)
	}
	return data
}

// table returns a list of floats as a literal of a type and a shape, which it must fill.
func (n *node) table(name string, t tensor.Type, shape ...int) *layers.Value {
	values := n.floats(name)
	if tensor.Shape(shape).Check() != nil || len(values) != tensor.Shape(shape).Size() {
		n.Failf("its attribute %s has %d values, but its input and other attributes call for %v", name, len(values), shape)
	}
	return layers.NewLiteral(tensor.FromFloats(t, shape, values...))
}

// offsetBy adds a list with a value for each column of x, or one for all, if the node has it.
func (n *node) offsetBy(name string, x *layers.Value) *layers.Value {
	if len(n.floats(name)) == 0 {
		return x
	}
	return n.Add(x, n.perFeature(name, x))
}

// perFeature returns a list that has a value for each feature of x, or one for all.
func (n *node) perFeature(name string, x *layers.Value) *layers.Value {
	return n.overFeatures(n.table(name, x.Type, len(n.floats(name))), name, x)
}

// overFeatures makes a list broadcast against x. One that is as long as the second axis repeats over the elements of a
// sample, as in ONNX Runtime; any other follows the last axis.
func (n *node) overFeatures(list *layers.Value, name string, x *layers.Value) *layers.Value {
	count := list.Shape[0]
	switch {
	case count == 1:
		return n.Reshape(list)
	case x.Rank() > 2 && count == x.Shape[1]:
		n.needFixed(x, axesFrom(x, 1)...)
		return n.Reshape(n.Broadcast(list, x.Shape[2:].Size(), count), x.Shape[1:]...)
	case x.Rank() == 0 || count != x.Shape[x.Rank()-1]:
		n.Failf("its attribute %s has %d values, which is not one for each feature of %s", name, count, x.Describe())
	}
	return list
}

// asFloats converts anything but float64 to float32.
func (n *node) asFloats(x *layers.Value) *layers.Value {
	if x.Type == tensor.Float64 {
		return x
	}
	return n.Cast(x, tensor.Float32)
}

// samples returns the first input as floats, with a row for each sample.
func (n *node) samples() *layers.Value {
	x := n.asFloats(n.in(0))
	if n.needRank(x, 1, 2); x.Rank() == 1 {
		return n.Reshape(x, 1, x.Shape[0])
	}
	return x
}

func (n *node) above(x *layers.Value, bound float64) *layers.Value {
	return n.Apply(layers.Less, layers.Like(x, bound), x)
}

// postTransforms are in the order in which ONNX Runtime numbers them.
var postTransforms = []string{"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"}

func (n *node) postTransform() string { return n.choice("post_transform", postTransforms...) }

func (n *node) regressed(scores *layers.Value) *layers.Value {
	return n.Cast(n.transformed(scores, n.postTransform()), tensor.Float32)
}

// transformed applies a post transform to each row of scores. Only PROBIT changes a row that has just one.
func (n *node) transformed(x *layers.Value, transform string) *layers.Value {
	if x.Shape[1] == 1 && transform != "PROBIT" {
		return n.untransformed(x, transform)
	}
	switch transform {
	case "SOFTMAX":
		return n.One(layers.Softmax{Axis: 1}, x)
	case "LOGISTIC":
		return n.Apply(layers.Sigmoid, x)
	case "SOFTMAX_ZERO":
		counts := n.above(n.Apply(layers.Abs, x), 1e-7)
		shares := n.One(layers.Softmax{Axis: 1}, n.Apply(layers.Select, counts, x, layers.Like(x, math.Inf(-1))))
		// A row of nothing but zeros gives 0 / 0.
		total := n.Cast(n.Reduce(layers.Max, counts, 1), x.Type)
		return n.Div(n.Apply(layers.Select, counts, shares, layers.Like(x, 0)), total)
	case "PROBIT":
		// Winitzki's inverse of erf, which runtimes use here. It is off by up to 0.2%.
		const a = 0.147
		z := n.Sub(n.scaled(x, 2), layers.Like(x, 1))
		log := n.Apply(layers.Log1p, n.Apply(layers.Neg, n.Mul(z, z)))
		v := n.Add(layers.Like(x, 2/(math.Pi*a)), n.scaled(log, 0.5))
		square := n.Sub(n.Apply(layers.Sqrt, n.Sub(n.Mul(v, v), n.scaled(log, 1/a))), v)
		size := n.Apply(layers.Sqrt, n.scaled(n.relu(square), 2))
		return n.Apply(layers.Select, n.isNegative(z), n.Apply(layers.Neg, size), size)
	}
	return x
}

// untransformed returns scores whose post transform ONNX Runtime does not apply.
func (n *node) untransformed(x *layers.Value, transform string) *layers.Value {
	if transform != "NONE" {
		n.notef("node %q has one score, to which its post_transform %s does not apply, as in ONNX Runtime",
			nodeName(n.proto), transform)
	}
	return x
}

// dotRows multiplies x by the rows of a list of floats.
func (n *node) dotRows(x *layers.Value, name string, rows int) *layers.Value {
	return n.MatMul(x, n.Transpose(n.table(name, x.Type, rows, x.Shape[1]), 1, 0))
}

func parseLinearRegressor(n *node) *layers.Value {
	targets := n.int("targets", 1)
	y := n.dotRows(n.samples(), "coefficients", targets)
	if given := len(n.floats("intercepts")); given == targets {
		y = n.offsetBy("intercepts", y)
	} else if given > 0 {
		n.notef("node %q has %d intercepts for %d targets, so none is added, as in ONNX Runtime", nodeName(n.proto),
			given, targets)
	}
	return n.regressed(y)
}
