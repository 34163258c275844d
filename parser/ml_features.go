package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(mlDomain, map[string]operator{
		"Scaler": single(parseScaler),
		"Binarizer": single(func(n *node) *layers.Value {
			return n.Cast(n.above(n.asFloats(n.in(0)), n.float("threshold", 0)), n.in(0).Type)
		}),
		"Normalizer":            single(parseNormalizer),
		"Imputer":               single(parseImputer),
		"OneHotEncoder":         single(parseOneHotEncoder),
		"LabelEncoder":          parseLabelEncoder,
		"ArrayFeatureExtractor": single(parseArrayFeatureExtractor),
		"FeatureVectorizer":     single(parseFeatureVectorizer),
	})
}

func parseScaler(n *node) *layers.Value {
	x := n.asFloats(n.in(0))
	if n.hasAttribute("offset") {
		x = n.Sub(x, n.perFeature("offset", x))
	}
	if n.hasAttribute("scale") {
		x = n.Mul(x, n.perFeature("scale", x))
	}
	return n.Cast(x, tensor.Float32)
}

func parseNormalizer(n *node) *layers.Value {
	x := n.asFloats(n.in(0))
	n.needRank(x, 1, 2)
	var norm *layers.Value
	switch last := x.Rank() - 1; n.choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.Reduce(layers.Max, x, last)
	case "L1":
		norm = n.normL1(x, last)
	default:
		norm = n.normL2(x, last)
	}
	return n.Cast(n.Apply(layers.Select, n.Apply(layers.Equal, norm, layers.Like(x, 0)), x, n.Div(x, norm)),
		tensor.Float32)
}

// matches is Equal, but a NaN matches a NaN.
func (n *node) matches(a, b *layers.Value) *layers.Value {
	equal := n.Apply(layers.Equal, a, b)
	if !a.Type.IsFloat() {
		return equal
	}
	either := n.Apply(layers.Or, n.Apply(layers.Equal, a, a), n.Apply(layers.Equal, b, b))
	return n.Apply(layers.Or, equal, n.Apply(layers.Not, either))
}

func (n *node) intTable(name string, t tensor.Type) *layers.Value {
	values := n.required(name, onnx.AttrInts).Ints
	return layers.NewLiteral(tensor.FromInts(t, tensor.Shape{len(values)}, values...))
}

func parseImputer(n *node) *layers.Value {
	x, name := n.in(0), "imputed_value_floats"
	var missing, fillers *layers.Value
	if x.Type.IsFloat() {
		missing = n.matches(x, layers.Like(x, n.float("replaced_value_float", 0)))
		fillers = n.table(name, x.Type, len(n.floats(name)))
	} else {
		name = "imputed_value_int64s"
		missing = n.matches(n.Cast(x, tensor.Int64), integer(n.int("replaced_value_int64", 0)))
		fillers = n.intTable(name, x.Type)
	}
	if count := fillers.Shape[0]; count > 1 && x.Rank() > 0 && count != x.Shape[min(1, x.Rank()-1)] {
		n.needFixed(x, min(1, x.Rank()-1))
		n.notef("node %q has %d values for %s, so the first stands for all, as in ONNX Runtime", nodeName(n.proto),
			count, x.Describe())
		fillers = n.Slice(fillers, 0, 0, 1, 1)
	}
	return n.Apply(layers.Select, missing, n.overFeatures(fillers, name, x), x)
}

// refuseStrings refuses a node that has any of some lists of strings.
func (n *node) refuseStrings(names ...string) {
	for _, name := range names {
		if a := n.findAttribute(name); a != nil && len(a.Strings) > 0 {
			n.Failf("its attribute %s holds strings, but Smelt has only numeric types; encode them as integers", name)
		}
	}
}

// against tells, along a new last axis, which of some keys each element of x is.
func (n *node) against(x, keys *layers.Value) *layers.Value {
	return n.matches(n.ReshapeTo(x, append(x.Extents(), layers.Extent{Bound: 1})...), keys)
}

func parseOneHotEncoder(n *node) *layers.Value {
	n.refuseStrings("cats_strings")
	hot := n.against(n.Cast(n.in(0), tensor.Int64), n.intTable("cats_int64s", tensor.Int64))
	// Of equal categories, the last counts.
	categories, last := n.ints("cats_int64s", nil), map[int]int{}
	for i, category := range categories {
		last[category] = i
	}
	if len(last) < len(categories) {
		counts := tensor.New(tensor.Bool, tensor.Shape{len(categories)})
		for _, i := range last {
			counts.SetInt(i, 1)
		}
		hot = n.Apply(layers.And, hot, layers.NewLiteral(counts))
	}
	y := n.Cast(hot, tensor.Float32)
	if n.flag("zeros", true) {
		return y
	}
	// An unknown category must end the run, as the index 1 into a single factor does.
	unknown := n.Cast(n.Apply(layers.Not, n.Reduce(layers.Max, hot, hot.Rank()-1)), tensor.Int32)
	return n.Mul(y, n.Gather(n.Reshape(layers.Like(y, 1), 1), unknown, 0))
}

// encoderList returns the keys or the values of a LabelEncoder, in whichever attribute they are.
func (n *node) encoderList(prefix string) *layers.Value {
	switch {
	case n.hasAttribute(prefix + "_tensor"):
		data := n.tensorAttribute(prefix + "_tensor")
		return layers.NewLiteral(data.Reshaped(tensor.Shape{data.Size()}))
	case n.hasAttribute(prefix + "_floats"):
		return n.table(prefix+"_floats", tensor.Float32, len(n.floats(prefix+"_floats")))
	}
	return n.intTable(prefix+"_int64s", tensor.Int64)
}

// encodedValues returns what a LabelEncoder gives for each key, and then its default.
func (n *node) encodedValues() *value {
	if a := n.attribute("values_strings", onnx.AttrStrings); a != nil && len(a.Strings) > 0 {
		fallback := "_Unused"
		if n.hasAttribute("default_tensor") {
			n.Failf("a default_tensor of strings is not supported; give default_string instead")
		} else if given := n.attribute("default_string", onnx.AttrString); given != nil {
			fallback = given.String
		}
		return labelValue(onnx.IndexStrings(append(slices.Clone(a.Strings), fallback)))
	}
	values, fallback := n.encoderList("values"), integer(n.int("default_int64", -1))
	if n.hasAttribute("default_tensor") {
		fallback = layers.NewLiteral(n.tensorAttribute("default_tensor"))
	} else if values.Type.IsFloat() {
		fallback = layers.Scalar(tensor.Float32, n.float("default_float", float32(math.Copysign(0, -1))))
	}
	return tensorValue(n.Concat(0, values, n.Reshape(n.Cast(fallback, values.Type), 1)))
}

func parseLabelEncoder(n *node) []*value {
	n.refuseStrings("classes_strings", "keys_strings")
	x, keys, values := n.in(0), n.encoderList("keys"), n.encodedValues()
	count := keys.Shape[0]
	if given := values.tensors[0].Shape[0] - 1; given != count || count == 0 {
		n.Failf("it has %d keys and %d values", count, given)
	}
	// Of equal keys, the first counts.
	entries := n.positions(tensor.Int32, count)
	found := n.Apply(layers.Select, n.against(x, n.Cast(keys, x.Type)), entries, layers.Like(entries, float64(count)))
	entry := n.ReshapeTo(n.Reduce(layers.Min, found, x.Rank()), x.Extents()...)
	return []*value{values.mapped(func(table *layers.Value) *layers.Value { return n.Gather(table, entry, 0) })}
}

func parseArrayFeatureExtractor(n *node) *layers.Value {
	x, indices := n.in(0), n.in(1)
	if n.needRank(x, 1, math.MaxInt); x.Rank() == 1 {
		x = n.Reshape(x, 1, x.Shape[0])
	}
	return n.Gather(x, n.Reshape(indices, indices.Shape.Size()), x.Rank()-1)
}

func parseFeatureVectorizer(n *node) *layers.Value {
	parts := n.all()
	for i, width := range n.intsFor("inputdimensions", len(parts)) {
		x := n.Cast(parts[i], tensor.Float32)
		if x.Rank() < 2 {
			x = n.Reshape(x, 1, x.Shape.Size())
		}
		x = n.Reshape(x, x.Shape[0], x.Shape[1:].Size())
		if parts[i] = n.Slice(x, 1, 0, min(width, x.Shape[1]), 1); width > x.Shape[1] {
			parts[i] = n.Pad(x, []int{0, 0}, []int{0, width - x.Shape[1]}, layers.Like(x, 0))
		}
	}
	return n.Concat(1, parts...)
}
