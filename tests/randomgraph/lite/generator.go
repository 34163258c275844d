package lite

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// recipe adds a few operators that read x, and returns the value that later ones may read.
type recipe func(g *generator, x *Value) *Value

var themes = [][]recipe{
	slices.Concat(products, products, pools, arithmetic, moves, stateful),
	slices.Concat(products[:3], products[:3], pools, arithmetic[:3], moves[:3]),
	slices.Concat(moves, moves, arithmetic, products[:2]),
	slices.Concat(stateful, stateful, products, arithmetic[:3]),
}

// mostElements and mostMACs keep a run short.
const mostElements, mostMACs = 4000, 150_000

type generator struct {
	*Model
	*rand.Rand
	prefix string
	names  int
	// pool has the values that a recipe may read, oldest first.
	pool []*Value
}

var errUnsuitable = errors.New("the operator does not suit its input")

// require gives up the recipe unless a condition holds.
func require(condition bool) {
	if !condition {
		new(layers.Builder).Check(errUnsuitable)
	}
}

// Generate returns the model of a seed.
func Generate(seed uint64) *Model {
	g := &generator{Model: &Model{}, Rand: rand.New(rand.NewPCG(seed, 1)), prefix: fmt.Sprint("g", seed, "_")}
	t := pick(g, tensor.Int8, tensor.Int8, tensor.Int8, tensor.Int8, tensor.Int8, tensor.Float32, tensor.Float32, tensor.Int16,
		tensor.Uint8)
	g.pool = []*Value{g.firstInput(t)}
	theme := pick(g, themes...)
	for count := g.between(2, 7); count > 0; {
		before, x := g.operators, g.pool[len(g.pool)-1]
		if g.oneIn(6) || !x.isActivation() {
			x = pick(g, g.pool...)
		}
		if err := layers.Try(func() { g.pool = append(g.pool, pick(g, theme...)(g, x.require())) }); err != nil {
			g.operators = before
		} else {
			count--
		}
	}
	if last := g.pool[len(g.pool)-1]; last.scales != nil && last.isActivation() && g.oneIn(4) {
		g.op("DEQUANTIZE", nil, g.plain(tensor.Float32, last.Shape), last)
	}
	for _, v := range g.Open().Outputs {
		if g.oneIn(10) || !slices.ContainsFunc(g.operators, func(o *operator) bool {
			return len(o.outputs) > 0 && slices.Contains(o.inputs, v)
		}) {
			g.Outputs = append(g.Outputs, v)
		}
	}
	return g.Model
}

func (v *Value) isActivation() bool {
	return v.scales != nil && v.Spread == 0 || v.Type == tensor.Float32
}

// inFloats marks the result of an operator that has no integer definition for some types.
func inFloats(v *Value, types ...tensor.Type) *Value {
	if slices.Contains(types, v.Type) {
		v.Spread = 1
	}
	return v
}

func (v *Value) require() *Value {
	require(v.isActivation())
	return v
}

func (g *generator) firstInput(t tensor.Type) *Value {
	shape := tensor.Shape{pick(g, 1, 1, 1, 2), g.between(1, 12), g.between(1, 12), g.channels()}
	for shape.Size() > mostElements/3 {
		shape[1+g.IntN(3)] = g.between(1, 6)
	}
	x := g.input(g.ranged(t, shape, 3))
	if t != tensor.Int8 || !g.oneIn(4) {
		return x
	}
	// These floats are clear of ties.
	floats := g.plain(tensor.Float32, shape)
	for _, steps := range x.runs {
		data := tensor.New(floats.Type, shape)
		for i := range data.Size() {
			data.SetFloat(i, (steps.Float(i)-float64(x.zero)+0.8*g.Float64()-0.4)*float64(x.scales[0]))
		}
		floats.runs = append(floats.runs, data)
	}
	return g.op("QUANTIZE", nil, g.like(x, shape), floats)
}

func (g *generator) channels() int {
	return pick(g, g.between(1, 6), g.between(1, 6), pick(g, 7, 8, 12, 16, 17, 24, 32, 33))
}

func (g *generator) plain(t tensor.Type, shape tensor.Shape) *Value {
	require(shape.Size() > 0 && shape.Size() <= mostElements && !slices.ContainsFunc(shape, func(n int) bool { return n < 1 }))
	g.names++
	return &Value{Name: fmt.Sprint(g.prefix, g.names), Type: t, Shape: slices.Clone(shape), reach: 3}
}

func (g *generator) scaled(t tensor.Type, shape tensor.Shape, scale float64, zero int) *Value {
	v := g.plain(t, shape)
	if t != tensor.Float32 {
		v.scales, v.zero = []float32{float32(scale)}, zero
		v.reach = scale * max(float64(t.Max())-float64(zero), float64(zero)-float64(t.Min()))
	}
	return v
}

// ranged is an activation with room for numbers of about some magnitude, and perhaps not for all of them.
func (g *generator) ranged(t tensor.Type, shape tensor.Shape, reach float64) *Value {
	low, high := pick(g, 0.0, 1, 1, 1)*reach*(0.5+g.Float64()), reach*(0.5+g.Float64())
	if t == tensor.Int16 || t == tensor.Float32 {
		v := g.scaled(t, shape, high/math.MaxInt16, 0)
		v.reach = high
		return v
	}
	return g.scaled(t, shape, (low+high)/255, int(t.Min())+int(math.Round(255*low/(low+high))))
}

// like has the scale and the zero point of x.
func (g *generator) like(x *Value, shape tensor.Shape) *Value {
	v := g.plain(x.Type, shape)
	v.scales, v.zero, v.reach = x.scales, x.zero, x.reach
	return v
}

// draw returns elements that stand for real numbers of at most some magnitude.
func (g *generator) draw(v *Value, reach float64) *tensor.Tensor {
	data, low, high := tensor.New(v.Type, v.Shape), -reach, reach
	if v.scales != nil {
		steps := reach / float64(v.scales[0])
		low, high = max(float64(v.zero)-steps, float64(v.Type.Min())), min(float64(v.zero)+steps, float64(v.Type.Max()))
	}
	for i := range data.Size() {
		if x := low + g.Float64()*(high-low); v.scales != nil {
			data.SetFloat(i, math.Round(x))
		} else {
			data.SetFloat(i, x)
		}
	}
	return data
}

func (g *generator) input(v *Value) *Value {
	for range Runs {
		v.runs = append(v.runs, g.draw(v, v.reach))
	}
	return v
}

func (g *generator) constant(v *Value, reach float64) *Value {
	v.data = g.draw(v, reach)
	return v
}

// other is a second operand that is like a new value: one that exists, an input or a constant.
func (g *generator) other(v *Value, keepsScale bool) *Value {
	for _, old := range g.pool {
		isAlike := !keepsScale || slices.Equal(old.scales, v.scales) && old.zero == v.zero
		if old.isActivation() && old.Type == v.Type && old.Shape.Equal(v.Shape) && isAlike && g.oneIn(2) {
			return old
		}
	}
	if g.oneIn(2) {
		return g.input(v)
	}
	return g.constant(v, v.reach)
}

func (g *generator) table(shape tensor.Shape, values ...int) *Value {
	v := g.plain(tensor.Int32, shape)
	v.data = tensor.FromInts(v.Type, shape, values...)
	return v
}

func (g *generator) list(values ...int) *Value { return g.table(tensor.Shape{len(values)}, values...) }

// op adds an operator whose result is exact.
func (g *generator) op(name string, options fields, output *Value, inputs ...*Value) *Value {
	g.operators = append(g.operators, &operator{name: name, options: options, inputs: inputs, outputs: []*Value{output}})
	return output
}

// rounded adds an operator whose result interpreters may round the other way.
func (g *generator) rounded(name string, options fields, output *Value, inputs ...*Value) *Value {
	output.Steps = 1
	return g.op(name, options, output, inputs...)
}

// shaped returns x with the given number of axes.
func (g *generator) shaped(x *Value, rank int) *Value {
	if len(x.Shape) == rank {
		return x
	}
	return g.reshape(x, g.factors(x.Shape.Size(), rank)...)
}

func (g *generator) reshape(x *Value, shape ...int) *Value {
	return g.op("RESHAPE", fields{}, g.like(x, shape), x, g.list(shape...))
}

// factors returns a random shape of the given size, whose first extent is mostly 1.
func (g *generator) factors(size, rank int) tensor.Shape {
	shape, first := slices.Repeat(tensor.Shape{1}, rank), min(pick(g, 0, 1, 1), rank-1)
	for prime := 2; size > 1; prime++ {
		for ; size%prime == 0; size /= prime {
			shape[g.between(first, rank-1)] *= prime
		}
	}
	return shape
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }
