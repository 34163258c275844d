package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"BatchNormalization":        several(parseBatchNorm),
		"LayerNormalization":        stashed(several(parseLayerNorm)),
		"RMSNormalization":          stashed(single(parseRMSNorm)),
		"InstanceNormalization":     single(parseInstanceNorm),
		"GroupNormalization":        stashed(single(parseGroupNorm)),
		"MeanVarianceNormalization": formula(parseMeanVarianceNorm),
		"LpNormalization":           formula(parseLpNorm),
		"LRN":                       formula(parseLRN),
	})
}

// stashed makes a normalisation compute in float64 if its stash_type asks for that. Otherwise it computes in at least
// float32, which serves every other stash_type.
func stashed(parse operator) operator {
	return func(n *node) []*value {
		if n.elementType("stash_type", tensor.Float32) != tensor.Float64 {
			return parse(n)
		}
		call := *n
		call.inputs = slices.Clone(n.inputs)
		for i, v := range n.inputs {
			if v != nil {
				call.inputs[i] = tensorValue(n.Cast(n.wideFloats(n.in(i)), tensor.Float64))
			}
		}
		results := parse(&call)
		results[0] = tensorValue(n.Cast(results[0].tensors[0], n.in(1).Type))
		return results
	}
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

// axesFrom lists the axes of x from one on.
func axesFrom(x *layers.Value, first int) []int { return tensor.RowMajor(x.Rank())[first:] }

// perChannel returns an input that has an entry for each channel of x, so that it broadcasts against x.
func (n *node) perChannel(i int, x *layers.Value) *layers.Value {
	parameter, want := n.in(i), tensor.Shape{1}
	if x.Rank() > 1 {
		want = x.Shape[1:min(1+max(parameter.Rank(), 1), x.Rank())]
	}
	if !parameter.Shape.Equal(want) {
		n.Failf("its input %q is %s, but must have shape %v to suit %s",
			n.proto.Inputs[i], parameter.Describe(), want, x.Describe())
	}
	return n.alignedAt(parameter, 1, x.Rank())
}

// moments returns the mean and the variance of x along some axes.
func (n *node) moments(x *layers.Value, axes ...int) (mean, variance *layers.Value) {
	mean = n.Mean(x, axes...)
	return mean, n.Mean(n.power(n.Sub(x, mean), 2), axes...)
}

// deviation is the standard deviation, kept from zero by the node's epsilon.
func (n *node) deviation(variance *layers.Value) *layers.Value {
	return n.Apply(layers.Sqrt, n.Add(variance, layers.Like(variance, n.epsilon())))
}

// isNoTest reports whether a node asks for training as they did before opset 7. One that says nothing is run for
// inference, as in other runtimes.
func (n *node) isNoTest() bool { return n.opset < 7 && !n.flag("is_test", true) }

func parseBatchNorm(n *node) []*layers.Value {
	x := n.wideFloats(n.in(0))
	n.needRank(x, 1, tensor.MaxRank)
	parameter := func(i int) *layers.Value { return n.Cast(n.perChannel(i, x), x.Type) }
	scale, bias, mean, variance := parameter(1), parameter(2), parameter(3), parameter(4)
	var running []*layers.Value
	if n.flag("training_mode", false) || n.isNoTest() || n.opset < 14 && (n.wants(1) || n.wants(2)) {
		// The shape of the parameters tells the rest of what spatial says.
		if n.opset < 9 && !n.flag("spatial", true) && n.in(3).Rank() < x.Rank()-1 {
			n.Failf("with spatial = 0, its parameters need an entry for each position of %s", x.Describe())
		}
		axes := slices.Concat([]int{0}, axesFrom(x, min(1+n.in(3).Rank(), x.Rank())))
		momentum := n.float("momentum", 0.9)
		update := func(i int, current *layers.Value) *layers.Value {
			blend := n.Add(n.scaled(parameter(i), momentum), n.scaled(current, 1-momentum))
			return n.Cast(n.Reshape(blend, n.in(i).Shape...), n.in(i).Type)
		}
		mean, variance = n.moments(x, axes...)
		running = []*layers.Value{update(3, mean), update(4, variance)}
	}
	factor := n.Div(scale, n.deviation(variance))
	var y *layers.Value
	if factor.IsConstant() && mean.IsConstant() && bias.IsConstant() {
		// In this form a convolution can absorb it.
		y = n.Add(n.Mul(x, factor), n.Sub(bias, n.Mul(mean, factor)))
	} else {
		y = n.Add(n.Mul(n.Sub(x, mean), factor), bias)
	}
	return append([]*layers.Value{n.Cast(y, n.in(0).Type)}, running...)
}

func parseLayerNorm(n *node) []*layers.Value {
	x := n.in(0)
	axes := axesFrom(x, n.axis(n.int("axis", -1), x.Rank()))
	y := n.LayerNorm(x, n.in(1), n.inOr(2, nil), n.epsilon(), axes...)
	mean, variance := n.moments(n.wide(x), axes...)
	stash := n.elementType("stash_type", tensor.Float32)
	return []*layers.Value{y, n.Cast(mean, stash), n.Cast(n.reciprocal(n.deviation(variance)), stash)}
}

func parseRMSNorm(n *node) *layers.Value {
	x, scale := n.in(0), n.in(1)
	axes := axesFrom(x, n.axis(n.int("axis", -1), x.Rank()))
	if x.Type != scale.Type {
		return n.Mul(n.Cast(n.RMSNorm(x, nil, n.epsilon(), axes...), scale.Type), scale)
	}
	return n.RMSNorm(x, scale, n.epsilon(), axes...)
}

func parseInstanceNorm(n *node) *layers.Value {
	x := n.in(0)
	n.needRank(x, 2, tensor.MaxRank)
	return n.LayerNorm(x, n.perChannel(1, x), n.perChannel(2, x), n.epsilon(), axesFrom(x, 2)...)
}

func parseGroupNorm(n *node) *layers.Value {
	x, groups := n.in(0), n.requiredInt("num_groups")
	n.needRank(x, 2, tensor.MaxRank)
	if n.needFixed(x, 1); groups < 1 || x.Shape[1]%groups != 0 {
		n.Failf("the channels of %s cannot form %d equal groups", x.Describe(), groups)
	}
	grouped := n.Reshape(x, slices.Concat([]int{x.Shape[0], groups, x.Shape[1] / groups}, x.Shape[2:])...)
	// Before opset 21 the parameters have an entry for each group, and then for each channel.
	parameter := func(v *layers.Value) *layers.Value {
		shape := grouped.Shape[1:3]
		if n.opset < 21 && v.Shape.Size() == groups {
			shape = shape[:1]
		}
		return n.alignedAt(n.Reshape(v, shape...), 1, grouped.Rank())
	}
	y := n.LayerNorm(grouped, parameter(n.in(1)), parameter(n.in(2)), n.epsilon(), axesFrom(grouped, 2)...)
	return n.Reshape(y, x.Shape...)
}

func parseMeanVarianceNorm(n *node, x *layers.Value) *layers.Value {
	// Before opset 9 the operator was experimental, and had two switches in the place of axes.
	usual := []int{0, 2, 3}
	if n.flag("across_channels", false) {
		usual = []int{0, 1, 2, 3}
	}
	usual = slices.DeleteFunc(usual, func(axis int) bool { return axis >= x.Rank() })
	axes := n.axes(n.ints("axes", usual), x.Rank())
	if len(axes) == 0 {
		axes = axesFrom(x, 0)
	}
	mean, variance := n.moments(x, axes...)
	if !n.flag("normalize_variance", true) {
		return n.Sub(x, mean)
	}
	return n.Div(n.Sub(x, mean), n.Add(n.Apply(layers.Sqrt, variance), layers.Like(x, n.float("epsilon", 1e-9))))
}

func parseLpNorm(n *node, x *layers.Value) *layers.Value {
	measure := map[int]reducer{1: (*node).normL1, 2: (*node).normL2}[n.int("p", 2)]
	if measure == nil {
		n.Failf("its attribute p is %d, but must be 1 or 2", n.int("p", 2))
	}
	norm, zero := measure(n, x, n.axis(n.int("axis", -1), x.Rank())), layers.Like(x, 0)
	return n.Apply(layers.Select, n.Apply(layers.Equal, norm, zero), zero, n.Div(x, norm))
}

func parseLRN(n *node, x *layers.Value) *layers.Value {
	n.needRank(x, 2, tensor.MaxRank)
	size := n.requiredInt("size")
	if size < 1 || size > math.MaxInt16 {
		n.Failf("its attribute size is %d, but must be from 1 to %d", size, math.MaxInt16)
	}
	// A pool averages over neighbouring channels once those are its first spatial axis.
	window := layers.NewWindow(size, 1)
	window.Before[0], window.After[0] = (size-1)/2, size/2
	pool := layers.AveragePool{Averaging: layers.Averaging{Pooling: layers.Pooling{Window: window}, CountPads: true}}
	squares := n.Reshape(n.Mul(x, x), x.Shape[0], 1, x.Shape[1], x.Shape[2:].Size())
	mean := n.Reshape(n.One(pool, squares), x.Shape...)
	base := n.Add(n.scaled(mean, n.float("alpha", 1e-4)), layers.Like(x, n.float("bias", 1)))
	return n.Div(x, n.power(base, n.float("beta", 0.75)))
}
