package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var (
	// plainTypes are those that inputs and outputs may have, since NumPy has them.
	plainTypes = []tensor.Type{
		tensor.Float32, tensor.Float16, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Int8, tensor.Uint8,
		tensor.Int16, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.Bool,
	}
	// ONNX Runtime has most operators for these lists. The first of each stands in for a type that is not in it.
	singles, floats, reals   = plainTypes[:1], plainTypes[:2], plainTypes[:3]
	signed, common, numbers  = plainTypes[:5], plainTypes[:7], plainTypes[:11]
	integers                 = plainTypes[3:11]
	commonOrBool, byteTypes  = append(slices.Clone(common), tensor.Bool), plainTypes[5:7]
	anyRank, atLeastOne      = ranks{0, 5}, ranks{1, 5}
	atLeastTwo, withChannels = ranks{2, 5}, ranks{3, 5}
)

func isPlain(t tensor.Type) bool { return slices.Contains(plainTypes, t) }

// ranks is the least and the greatest number of axes that a recipe takes.
type ranks struct{ least, most int }

// extent is mostly small, and else near a multiple of some vector's length.
func (g *generator) extent() int {
	if g.wide && !g.oneIn(3) {
		return pick(g, g.between(7, 140), 8*g.between(1, 12), 32*g.between(1, 9), 16<<g.IntN(5)+pick(g, -1, 1))
	}
	if g.oneIn(4) {
		return pick(g, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65)
	}
	return g.between(1, 6)
}

func (g *generator) shape(rank int) tensor.Shape {
	for shape := make(tensor.Shape, rank); ; {
		for axis := range shape {
			shape[axis] = g.extent()
		}
		if shape.Size() <= g.most.fresh {
			return shape
		}
	}
}

// imageShape has a small batch, channels, and room for a window.
func (g *generator) imageShape(rank int) tensor.Shape {
	least, most := 30, 1200
	if g.images {
		least, most = 600, 2500
	} else if g.wide {
		most = g.most.fresh
	}
	for {
		shape := tensor.Shape{pick(g, 1, 1, 1, 1, 2, 3), g.extent()}
		for range rank - 2 {
			shape = append(shape, g.between(1, pick(g, 6, 12, 28)))
		}
		if shape.Size() >= least && shape.Size() <= most {
			return shape
		}
	}
}

// factors returns a random shape of the given size.
func (g *generator) factors(size, rank int) tensor.Shape {
	shape := slices.Repeat(tensor.Shape{1}, rank)
	for prime := 2; size > 1; prime++ {
		for ; size%prime == 0; size /= prime {
			shape[g.IntN(rank)] *= prime
		}
	}
	return shape
}

// filled returns a tensor with each element drawn anew.
func filled(t tensor.Type, shape tensor.Shape, draw func() float64) *tensor.Tensor {
	data := tensor.New(t, shape)
	for i := range data.Size() {
		data.SetFloat(i, draw())
	}
	return data
}

// uniform returns whole numbers from low to high.
func (g *generator) uniform(t tensor.Type, shape tensor.Shape, low, high int) *tensor.Tensor {
	return filled(t, shape, func() float64 { return float64(g.between(low, high)) })
}

// data returns floats of about the given spread, any bytes, or small integers. As an input, it differs in each run.
func (g *generator) data(t tensor.Type, shape tensor.Shape, spread float64) *tensor.Tensor {
	return g.varying(func() *tensor.Tensor { return g.drawData(t, shape, spread) })
}

func (g *generator) varying(draw func() *tensor.Tensor) *tensor.Tensor {
	data := draw()
	g.redraws[data] = draw
	return data
}

func (g *generator) drawData(t tensor.Type, shape tensor.Shape, spread float64) *tensor.Tensor {
	switch {
	case t == tensor.Bool:
		return g.uniform(t, shape, 0, 1)
	case t.IsFloat() && g.short:
		step := math.Exp2(math.Round(math.Log2(spread))) / 4
		return filled(t, shape, func() float64 { return step * float64(g.between(-8, 8)) })
	case t.IsFloat():
		return filled(t, shape, func() float64 { return spread * g.NormFloat64() })
	case t.Bits() <= 8:
		return g.uniform(t, shape, int(t.Min()), int(t.Max()))
	}
	return g.uniform(t, shape, int(max(t.Min(), -12)), 12)
}

func (g *generator) input(data *tensor.Tensor) *value {
	v := &value{name: g.name(), Tensor: data, history: history{halved: data.Type == tensor.Float16}}
	g.values[v.name] = v
	return v
}

func (g *generator) constant(data *tensor.Tensor) *value {
	v := g.input(data)
	v.constant = true
	return v
}

// given is a constant or an input.
func (g *generator) given(data *tensor.Tensor) *value { return pick(g, g.input, g.constant)(data) }

func (g *generator) ints(values ...int) *value {
	return g.constant(tensor.FromInts(tensor.Int64, tensor.Shape{len(values)}, values...))
}

func (g *generator) scalar(t tensor.Type, x float64) *value {
	return g.constant(tensor.FromScalar(tensor.FloatScalar(t, x)))
}

// weights are mostly constant.
func (g *generator) weights(t tensor.Type, spread float64, shape ...int) *value {
	require(tensor.Shape(shape).Size() <= 4*g.most.elements)
	if g.oneIn(10) {
		return g.input(g.data(t, shape, spread))
	} else if t == tensor.Float32 && len(shape) > 1 && g.oneIn(10) {
		return g.narrowWeights(spread, shape)
	}
	return g.constant(g.pruned(g.data(t, shape, spread), 0))
}

// narrowWeights are float32 that is stored in 16 bits.
func (g *generator) narrowWeights(spread float64, shape tensor.Shape) *value {
	t := pick(g, g.from(13, []tensor.Type{tensor.Float16, tensor.BFloat16}, []tensor.Type{tensor.Float16})...)
	narrow := g.constant(g.data(t, shape, spread))
	narrow.pinned, narrow.halved = true, false
	return g.cast(narrow, tensor.Float32)
}

// pruned sometimes sets whole input and output channels of weights to zero.
func (g *generator) pruned(w *tensor.Tensor, zero float64) *tensor.Tensor {
	if len(w.Shape) < 2 || w.Size() == 0 || !g.oneIn(4) {
		return w
	}
	rows, columns := g.Perm(w.Shape[0])[:g.IntN(w.Shape[0])], g.Perm(w.Shape[1])[:g.IntN(w.Shape[1])]
	for i, index := range w.Shape.Indices() {
		if slices.Contains(rows, index[0]) || slices.Contains(columns, index[1]) {
			w.SetFloat(i, zero)
		}
	}
	return w
}

// recent picks a value of the pool that suits, mostly the newest, or nil.
func (g *generator) recent(suits func(*value) bool) *value {
	var found *value
	for _, v := range slices.Backward(g.pool) {
		if suits(v) {
			if found = v; !g.oneIn(4) {
				break
			}
		}
	}
	return found
}

// take returns a value of the pool, cast and reshaped if need be, or else the graph's first input.
func (g *generator) take(types []tensor.Type, r ranks) *value {
	return g.takeOr(types, r, g.shape)
}

// image is take for an operator that slides a window.
func (g *generator) image(types []tensor.Type) *value {
	if g.images || len(g.pool) == 0 && !g.oneIn(3) {
		return g.takeOr(types, ranks{4, 4}, g.imageShape)
	}
	return g.takeOr(types, withChannels, g.imageShape)
}

func (g *generator) takeOr(types []tensor.Type, r ranks, shape func(rank int) tensor.Shape) *value {
	rank := g.between(r.least, r.most)
	x := g.recent(func(*value) bool { return true })
	if x == nil {
		if rank == 0 || rank == 5 { // these should be rare
			rank = g.between(r.least, r.most)
		}
		t := types[max(slices.Index(types, g.element), 0)]
		if source := usually(g, g.input, g.constant); g.oneIn(2) {
			x = g.viewed(t, shape(rank), source)
		} else {
			x = source(g.data(t, shape(rank), 1))
		}
		g.pool = append(g.pool, x)
	}
	if !slices.Contains(types, x.Type) {
		x = g.cast(x, types[0])
	}
	if x.rank() < r.least || x.rank() > r.most {
		x = g.reshape(x, g.factors(x.Size(), max(rank, 1))...)
	}
	return x
}

// cast refuses floats that do not fit an integer type, for which ONNX defines no result.
func (g *generator) cast(x *value, to tensor.Type) *value {
	if x.Type.IsFloat() && to.IsInteger() {
		require(slices.Min(x.Floats()) >= float64(to.Min()) && slices.Max(x.Floats()) <= float64(to.Max()))
	}
	return g.op("Cast", x, attr("to", to))
}

func (g *generator) reshape(x *value, shape ...int) *value {
	return g.op("Reshape", x, g.ints(shape...))
}

func (g *generator) transpose(x *value, perm ...int) *value {
	return g.op("Transpose", x, attr("perm", perm))
}

// operand returns a value of a type and a shape: one that exists, a new one, or a view of a new one.
func (g *generator) operand(t tensor.Type, shape tensor.Shape) *value {
	require(shape.Size() <= g.most.elements)
	if v := g.recent(func(v *value) bool { return v.Type == t && v.Shape.Equal(shape) && g.oneIn(2) }); v != nil {
		return v
	}
	return g.viewed(t, shape, g.given)
}

// viewed returns new data, or sometimes a view of some whose strides are permuted, zero, wide or negative.
func (g *generator) viewed(t tensor.Type, shape tensor.Shape, source func(*tensor.Tensor) *value) *value {
	switch choice := g.IntN(12); {
	case choice < 2 && len(shape) > 1:
		perm := g.Perm(len(shape))
		stored := make(tensor.Shape, len(shape))
		for axis, from := range perm {
			stored[from] = shape[axis]
		}
		return g.transpose(source(g.data(t, stored, 1)), perm...)
	case choice == 2 && len(shape) > 0 && g.Opset >= 8:
		return g.op("Expand", source(g.data(t, g.narrowed(shape), 1)), g.ints(shape...))
	case choice == 3 && shape.Size() > 1 && g.Opset >= 10:
		axis, step := g.IntN(len(shape)), pick(g, 1, 2, -1, -2)
		start, end := 1, 1+shape[axis]*max(step, -step)
		stored := source(g.data(t, shape.With(axis, end), 1))
		if step < 0 {
			start, end = end-1, 0
		}
		return g.op("Slice", stored, g.ints(start), g.ints(end), g.ints(axis), g.ints(step))
	}
	return source(g.data(t, shape, 1))
}

// narrowed returns a shape that broadcasts to the given one.
func (g *generator) narrowed(shape tensor.Shape) tensor.Shape {
	if g.oneIn(3) {
		return shape
	}
	shape = slices.Clone(shape[pick(g, 0, g.between(0, len(shape))):])
	for axis := range shape {
		shape[axis] = pick(g, 1, shape[axis])
	}
	return shape
}

// compatible returns a shape that broadcasts with the given one, and may stretch it.
func (g *generator) compatible(shape tensor.Shape) tensor.Shape {
	if g.oneIn(5) && !g.images {
		if len(shape) < 5 && g.oneIn(2) {
			shape = slices.Concat(tensor.Shape{1}, shape)
		}
		if axis := slices.Index(shape, 1); axis >= 0 {
			shape = shape.With(axis, g.between(2, 4))
		}
	}
	return g.narrowed(shape)
}

// axis returns an axis of x, and how a model may spell it.
func (g *generator) axis(x *value) (axis, spelled int) {
	axis = g.IntN(x.rank())
	return axis, g.spell(axis, x.rank())
}

// spell may count an axis from the end.
func (g *generator) spell(axis, rank int) int {
	if g.Opset >= 11 && g.oneIn(3) {
		return axis - rank
	}
	return axis
}

// axes returns some axes in any order, and how a model may spell them.
func (g *generator) axes(rank int) (axes, spelled []int) {
	axes = g.Perm(rank)[:min(g.between(1, rank), g.between(1, rank))]
	for _, axis := range axes {
		spelled = append(spelled, g.spell(axis, rank))
	}
	return axes, spelled
}

// disputed marks a value, if a condition holds, as one that ONNX Runtime gets wrong.
func disputed(v *value, condition bool, fault string) *value {
	if condition {
		v.dispute = fault
	}
	return v
}
