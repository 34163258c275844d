package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// classes is what a classifier chooses among.
type classes struct {
	// labels has the integer that stands for each class. For classes that have names, it is the index.
	labels []int
	names  []string
}

func (n *node) classes(integers string) classes {
	labels := n.ints(integers, nil)
	if a := n.attribute("classlabels_strings", onnx.AttrStrings); a != nil && len(a.Strings) > 0 {
		labels := onnx.IndexStrings(a.Strings)
		return classes{labels.Indices.Ints(), labels.Names}
	}
	if len(labels) == 0 {
		n.Failf("its attribute %q is missing", integers)
	}
	return classes{labels: labels}
}

// zeroAndOne stands in for the classes where ONNX Runtime answers 0 or 1, whatever the labels are.
func (n *node) zeroAndOne(c classes) classes {
	if slices.Equal(c.labels, []int{0, 1}) {
		return c
	} else if c.names != nil {
		n.Failf("it needs two different class labels, but has %q", c.names)
	}
	n.notef("node %q gives the labels 0 and 1 rather than %v, as in ONNX Runtime", nodeName(n.proto), c.labels)
	return classes{labels: []int{0, 1}}
}

// classified gives a classifier's outputs from the number of each sample's class, [N,1], and the final scores.
func (n *node) classified(c classes, class, scores *layers.Value) []*value {
	class = n.Cast(n.ReshapeTo(class, class.Extents()[0]), tensor.Int64)
	if !slices.Equal(c.labels, tensor.RowMajor(len(c.labels))) {
		class = n.Gather(intList(c.labels...), class, 0)
	}
	label := tensorValue(class)
	label.names = c.names
	return []*value{label, tensorValue(n.Cast(scores, tensor.Float32))}
}

// bestClass numbers the first of the highest scores in each row.
func (n *node) bestClass(scores *layers.Value) *layers.Value {
	return n.One(layers.ArgReduce{Op: layers.Max, Axis: 1}, scores)
}

// twoSided turns the one score of a binary model into the final scores of both classes: total - score and score,
// unless the post transform is LOGISTIC or PROBIT.
func (n *node) twoSided(score *layers.Value, total float64) *layers.Value {
	pair := func(a, b float64) *layers.Value {
		return layers.NewLiteral(tensor.FromFloats(score.Type, tensor.Shape{2}, a, b))
	}
	switch transform := n.postTransform(); transform {
	case "LOGISTIC":
		return n.transformed(n.Mul(score, pair(-1, 1)), transform)
	case "PROBIT":
		return n.firstColumnOnly(n.transformed(score, transform))
	default:
		return n.Add(n.Mul(n.untransformed(score, transform), pair(-1, 1)), pair(total, 0))
	}
}

// firstColumnOnly serves the binary models whose second score ONNX Runtime never writes.
func (n *node) firstColumnOnly(score *layers.Value) *layers.Value {
	n.notef("node %q gives 0 as the second class's score where ONNX Runtime leaves that undefined", nodeName(n.proto))
	return n.fitted(score, 1, 2)
}

func anyNegative(weights []float64) bool {
	return slices.ContainsFunc(weights, func(weight float64) bool { return weight < 0 })
}

func parseLinearClassifier(n *node) []*value {
	c, transform := n.classes("classlabels_ints"), n.postTransform()
	x, rows := n.samples(), len(c.labels)
	// The intercepts tell how many scores there are; a binary model may have one.
	if given := len(n.floats("intercepts")); rows == 2 && (given == 1 || len(n.floats("coefficients")) == x.Shape[1]) {
		rows = 1
	}
	scores := n.offsetBy("intercepts", n.dotRows(x, "coefficients", rows))
	if rows < len(c.labels) {
		return n.classified(c, n.above(scores, 0), n.twoSided(scores, 1))
	}
	return n.classified(c, n.bestClass(scores), n.transformed(scores, transform))
}
