package parser

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// bounds are the least and the greatest value that an integer may have.
type bounds struct{ low, high float64 }

// integerTypes are the dialect's, from the narrowest.
var integerTypes = []tensor.Type{
	tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16, tensor.Uint32, tensor.Int32, tensor.Uint64, tensor.Int64,
}

func limits(t tensor.Type) bounds { return bounds{float64(t.Min()), float64(t.Max())} }

func covering(values ...float64) bounds { return bounds{slices.Min(values), slices.Max(values)} }

// boundsOf fails unless all elements are whole numbers.
func boundsOf(data *tensor.Tensor) (b bounds, ok bool) {
	if data.Size() == 0 {
		return b, true
	}
	values := data.Floats()
	return covering(values...), data.Type.IsInteger() || data.Type.IsFloat() && allWhole(values)
}

func (b bounds) join(other bounds) bounds { return covering(b.low, b.high, other.low, other.high) }
func (b bounds) fit(t tensor.Type) bool   { return b.join(limits(t)) == limits(t) }
func (b bounds) magnitude() float64       { return max(-b.low, b.high) }

// storage is the narrowest type that holds the values.
func (b bounds) storage() tensor.Type {
	if i := slices.IndexFunc(integerTypes, b.fit); i >= 0 {
		return integerTypes[i]
	}
	return b.arithmetic()
}

// arithmetic is the type in which to compute the values. Past 64 bits they wrap.
func (b bounds) arithmetic() tensor.Type {
	switch {
	case b.fit(tensor.Int32):
		return tensor.Int32
	case b.low >= 0 && !b.fit(tensor.Int64):
		return tensor.Uint64
	}
	return tensor.Int64
}

// exact is a tensor of the dialect's integers, whose arithmetic never overflows: each step takes a type that holds
// its bounds.
type exact struct {
	*layers.Value
	bounds
	// origin is the node that gave the tensor, if one did.
	origin *node
	// sums is set if the tensor is the sums of a layer that could requantise them itself.
	sums *sums
	// table is set if the tensor is a Lookup in it.
	table *exact
}

// exactValue is e under a name. Operators that know nothing of the dialect get it in the declared type.
func (s *scope) exactValue(e *exact, declared tensor.Type) *value {
	if !declared.IsFloat() && (!declared.IsInteger() || !e.fit(declared)) {
		declared = e.Type
	}
	v := tensorValue(s.Cast(e.Value, declared))
	v.exact = e
	return v
}

// result makes the node's output of e.
func (n *node) result(e *exact) []*value {
	named := *e
	named.origin = n
	return []*value{n.exactValue(&named, n.in(0).Type)}
}

// integers returns an input as integers, or nil if it is not known to hold any.
func (n *node) integers(i int) *exact {
	x := n.in(i)
	switch {
	case n.inputs[i].exact != nil:
		return n.inputs[i].exact
	case x.IsConstant():
		if _, tried := n.constants[x]; !tried {
			n.constants[x] = n.exactConstant(x)
		}
		return n.constants[x]
	case slices.Contains(integerTypes, x.Type):
		return &exact{Value: x, bounds: limits(x.Type)}
	}
	return nil
}

func (n *node) exactConstant(x *layers.Value) *exact {
	b, ok := boundsOf(n.Data(x))
	if !ok {
		return nil
	}
	// Weights that happen to have no negative element stay signed.
	y := n.Cast(x, b.join(bounds{-1, 0}).storage())
	if b.fit(tensor.Uint64) && b.high >= 0x1p63 {
		y = n.Cast(x, tensor.Uint64)
	}
	literal := layers.NewLiteral(n.Data(y))
	literal.Name = x.Name
	return &exact{Value: literal, bounds: b}
}

// operand returns an input that must hold integers.
func (n *node) operand(i int) *exact {
	e := n.integers(i)
	if e == nil {
		n.failForFloats(i)
	}
	return e
}

func whole(v int) *exact {
	data := tensor.FromInts(tensor.Int64, tensor.Shape{}, v)
	return &exact{Value: layers.NewLiteral(data), bounds: covering(float64(v))}
}

// with returns other elements that have e's bounds.
func (e *exact) with(v *layers.Value) *exact { return &exact{Value: v, bounds: e.bounds} }

// known returns e with bounds that follow from a formula, though not from its steps.
func (e *exact) known(low, high float64) *exact {
	return &exact{Value: e.Value, bounds: bounds{max(low, e.low), min(high, e.high)}}
}

func (n *node) stored(e *exact, t tensor.Type) *exact { return e.with(n.Cast(e.Value, t)) }

// corners gives the steps whose extremes lie at the extremes of their operands.
var corners = map[layers.ScalarOp]func(a, b float64) float64{
	layers.Add:        func(a, b float64) float64 { return a + b },
	layers.Sub:        func(a, b float64) float64 { return a - b },
	layers.Mul:        func(a, b float64) float64 { return a * b },
	layers.Min:        math.Min,
	layers.Max:        math.Max,
	layers.ShiftRight: func(a, b float64) float64 { return math.Floor(math.Ldexp(a, -int(min(max(b, 0), 64)))) },
	layers.Div:        func(a, b float64) float64 { return math.Trunc(a / b) },
}

// exactStep applies one of corners. Division rounds towards zero.
func (n *node) exactStep(op layers.ScalarOp, a, b *exact) *exact {
	f := corners[op]
	result := bounds{-a.magnitude(), a.magnitude()}
	if op != layers.Div || b.low > 0 || b.high < 0 {
		result = covering(f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high))
	}
	t := result.join(a.bounds).join(b.bounds).arithmetic()
	if !result.fit(t) {
		result = limits(t)
	}
	return &exact{Value: n.Apply(op, n.Cast(a.Value, t), n.Cast(b.Value, t)), bounds: result}
}

func (n *node) plus(a, b *exact) *exact     { return n.exactStep(layers.Add, a, b) }
func (n *node) minus(a, b *exact) *exact    { return n.exactStep(layers.Sub, a, b) }
func (n *node) times(a, b *exact) *exact    { return n.exactStep(layers.Mul, a, b) }
func (n *node) quotient(a, b *exact) *exact { return n.exactStep(layers.Div, a, b) }

func (n *node) square(e *exact) *exact { return n.times(e, e).known(0, math.Inf(1)) }

func (n *node) shifted(e *exact, count int) *exact {
	return n.exactStep(layers.ShiftRight, e, whole(count))
}

func (n *node) clipped(e *exact, low, high int) *exact {
	return n.exactStep(layers.Min, n.exactStep(layers.Max, e, whole(low)), whole(high))
}

// floored divides by a positive number, rounding down.
func (n *node) floored(e *exact, divisor int) *exact {
	if e.low < 0 {
		negative := n.clipped(e, -1, 0)
		e = n.plus(e, n.times(negative, whole(divisor-1)))
	}
	return n.quotient(e, whole(divisor))
}

// total sums along axes, which stay.
func (n *node) total(e *exact, axes ...int) *exact {
	count := float64(tensor.Permute(e.Shape, axes).Size())
	b := bounds{e.low * count, e.high * count}
	t := b.join(e.bounds).arithmetic()
	if !b.fit(t) {
		b = limits(t)
	}
	return &exact{Value: n.Reduce(layers.Add, n.Cast(e.Value, t), axes...), bounds: b}
}

// root is the square root of positive integers, rounded down. It settles one bit at a time.
func (n *node) root(e *exact) *exact {
	t, top := e.arithmetic(), bits.Len64(uint64(math.Sqrt(e.high)))
	if top >= 16 {
		t = tensor.Uint64
	}
	v := n.Cast(e.Value, t)
	root := layers.Like(v, 0)
	for bit := min(top, 32) - 1; bit >= 0; bit-- {
		tried := n.Add(root, layers.Like(v, math.Ldexp(1, bit)))
		root = n.Apply(layers.Select, n.Apply(layers.LessEqual, n.Mul(tried, tried), v), tried, root)
	}
	return &exact{Value: root, bounds: bounds{1, math.Ceil(math.Sqrt(e.high))}}
}

// asBytes returns e as int8 or uint8, or nil if it fits neither.
func (n *node) asBytes(e *exact) *layers.Value {
	for _, t := range []tensor.Type{e.Type, tensor.Int8, tensor.Uint8} {
		if t.Bits() == 8 && e.fit(t) {
			return n.Cast(e.Value, t)
		}
	}
	return nil
}

// tabulated applies a function of single elements. If x is bytes, or came from a table, that is done at compile time.
func (n *node) tabulated(x *exact, f func(*exact) *exact) *exact {
	index, table := n.asBytes(x), x.table
	switch {
	case table != nil:
		index = x.Producer.Inputs[0]
	case index == nil:
		return f(x)
	default:
		all := tensor.New(index.Type, tensor.Shape{256})
		for i := range all.Size() {
			all.SetInt(i, int64(i))
			all.SetFloat(i, min(max(all.Float(i), x.low), x.high))
		}
		table = x.with(layers.NewLiteral(all))
	}
	entries := n.Data(f(table).Value)
	b, _ := boundsOf(entries)
	table = &exact{Value: layers.NewLiteral(entries), bounds: b}
	return &exact{Value: n.One(layers.Lookup{}, index, table.Value), bounds: b, table: table}
}
