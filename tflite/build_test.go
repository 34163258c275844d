package tflite_test

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/smelt/smelt/internal/testing/tflitetest"
	"github.com/smelt/smelt/tensor"
)

// form is the types of a model's activations and weights.
type form struct {
	name                 string
	activations, weights tensor.Type
}

var (
	f32    = form{"float32", tensor.Float32, tensor.Float32}
	i8     = form{"int8", tensor.Int8, tensor.Int8}
	i16    = form{"int16", tensor.Int16, tensor.Int8}
	u8     = form{"uint8", tensor.Uint8, tensor.Uint8}
	i4     = form{"int4", tensor.Int8, tensor.Int4}
	hybrid = form{"hybrid", tensor.Float32, tensor.Int8}
	i32    = form{"int32", tensor.Int32, tensor.Int32}
)

// runs is how many consecutive runs each test model makes.
const runs = 4

// model builds a TFLite file with random weights, and the inputs of its runs.
type model struct {
	form
	random         *rand.Rand
	codes, buffers []fields
	graphs         []*graph
	operators      []string
	// data has a tensor for each input, whose first axis counts the runs.
	data []*tensor.Tensor
}

type graph struct {
	*model
	number          int
	tensors, nodes  []fields
	inputs, outputs []int
}

// ref is a tensor of a graph.
type ref struct {
	index   int
	element tensor.Type
	shape   []int
	scales  []float32
	zero    int
	table   fields
}

var absent = ref{index: -1}

func newModel(f form) *graph {
	return (&model{form: f, random: rand.New(rand.NewPCG(1, 2)), buffers: []fields{{}}}).subgraph()
}

func (m *model) subgraph() *graph {
	m.graphs = append(m.graphs, &graph{model: m, number: len(m.graphs)})
	return m.graphs[len(m.graphs)-1]
}

func (m *model) bytes() []byte {
	var graphs []fields
	for _, g := range m.graphs {
		graphs = append(graphs, fields{0: g.tensors, 1: g.inputs, 2: g.outputs, 3: g.nodes})
	}
	return tflitetest.Encode(fields{0: 3, 1: m.codes, 2: graphs, 4: m.buffers})
}

// declare adds a tensor like the given one.
func (g *graph) declare(r ref, shape ...int) ref {
	r.index, r.shape = len(g.tensors), shape
	r.table = tflitetest.Tensor(fmt.Sprint("t", g.number, "_", r.index), r.element, shape, r.scales, r.zero)
	g.tensors = append(g.tensors, r.table)
	return r
}

func (g *graph) plain(element tensor.Type, shape ...int) ref {
	return g.declare(ref{element: element}, shape...)
}

func (g *graph) scaled(element tensor.Type, scale float64, zero int, shape ...int) ref {
	return g.declare(ref{element: element, scales: []float32{float32(scale)}, zero: zero}, shape...)
}

// ranged adds an activation for the real numbers from low to high.
func (g *graph) ranged(low, high float64, shape ...int) ref {
	low, high = min(low, 0), max(high, 0)
	switch t := g.activations; t {
	case tensor.Int8, tensor.Uint8:
		return g.scaled(t, (high-low)/255, int(t.Min())+int(math.Round(-low*255/(high-low))), shape...)
	case tensor.Int16:
		return g.scaled(t, max(-low, high)/math.MaxInt16, 0, shape...)
	}
	return g.plain(g.activations, shape...)
}

// unit adds an activation with the scale that TFLite prescribes for results from low, 0 or -1, to 1.
func (g *graph) unit(low float64, shape ...int) ref {
	switch t := g.activations; t {
	case tensor.Int8, tensor.Uint8:
		return g.scaled(t, (1-low)/256, int(t.Min())-int(low)*128, shape...)
	case tensor.Int16:
		return g.scaled(t, 1.0/32768, 0, shape...)
	}
	return g.plain(g.activations, shape...)
}

// draw returns elements for a tensor, which stand for real numbers from low to high.
func (m *model) draw(r ref, low, high float64, shape ...int) *tensor.Tensor {
	t := tensor.New(r.element, shape)
	for i := range t.Size() {
		v := low + m.random.Float64()*(high-low)
		if r.scales != nil {
			v = min(max(v/float64(r.scales[0])+float64(r.zero), float64(t.Type.Min())), float64(t.Type.Max()))
		}
		if !t.Type.IsFloat() {
			v = math.Round(v)
		}
		t.SetFloat(i, v)
	}
	return t
}

// feed makes a tensor an input.
func (g *graph) feed(r ref, low, high float64) ref {
	if g.inputs = append(g.inputs, r.index); g.number == 0 {
		g.data = append(g.data, g.draw(r, low, high, append([]int{runs}, r.shape...)...))
	}
	return r
}

func (g *graph) within(low, high float64, shape ...int) ref {
	return g.feed(g.ranged(low, high, shape...), low, high)
}
func (g *graph) input(shape ...int) ref  { return g.within(-3, 4, shape...) }
func (g *graph) truths(shape ...int) ref { return g.feed(g.plain(tensor.Bool, shape...), 0, 1) }

func (g *graph) indices(count int, shape ...int) ref {
	return g.feed(g.plain(tensor.Int32, shape...), 0, float64(count-1))
}

func (g *graph) fill(r ref, data *tensor.Tensor) ref {
	r.table[2], g.buffers = len(g.buffers), append(g.buffers, fields{0: data.Data})
	return r
}

func (g *graph) drawn(r ref, low, high float64) ref {
	return g.fill(r, g.draw(r, low, high, r.shape...))
}

func (g *graph) table(shape []int, values ...int) ref {
	return g.fill(g.plain(tensor.Int32, shape...), tensor.FromInts(tensor.Int32, shape, values...))
}

func (g *graph) list(values ...int) ref { return g.table([]int{len(values)}, values...) }
func (g *graph) single(value int) ref   { return g.table(nil, value) }

const perTensor = -1

// filter adds weights of about -0.5 to 0.5, which have a scale for each position on an axis unless they are uint8.
func (g *graph) filter(axis int, shape ...int) ref {
	r := ref{element: g.weights}
	if g.weights != tensor.Float32 {
		r.scales = []float32{0.5 / float32(g.weights.Max())}
	}
	if g.weights == tensor.Uint8 {
		r.scales, r.zero = []float32{1.0 / 255}, 120
	} else if r.scales != nil && axis != perTensor {
		for range shape[axis] - 1 {
			r.scales = append(r.scales, r.scales[0]*(0.5+g.random.Float32()))
		}
	}
	if r = g.drawn(g.declare(r, shape...), -0.5, 0.5); len(r.scales) > 1 {
		r.table[4].(fields)[6] = axis
	}
	return r
}

func (g *graph) bias(x, w ref, count int) ref {
	r := ref{element: tensor.Float32}
	if x.scales != nil {
		if r.element = tensor.Int32; g.activations == tensor.Int16 {
			r.element = tensor.Int64
		}
		for _, scale := range w.scales {
			r.scales = append(r.scales, x.scales[0]*scale)
		}
	}
	return g.drawn(g.declare(r, count), -1, 1)
}

func variable(r ref) ref {
	r.table[5] = true
	return r
}

func indicesOf(refs []ref) (indices []int) {
	for _, r := range refs {
		indices = append(indices, r.index)
	}
	return indices
}

func (g *graph) node(name string, options fields, outputs []ref, inputs ...ref) fields {
	code, node := tflitetest.Operator(name, len(g.codes), options, indicesOf(inputs), indicesOf(outputs))
	g.codes, g.nodes, g.operators = append(g.codes, code), append(g.nodes, node), append(g.operators, name)
	return node
}

func (g *graph) op(name string, options fields, output ref, inputs ...ref) ref {
	g.node(name, options, []ref{output}, inputs...)
	return output
}

func (g *graph) give(outputs ...ref) { g.outputs = append(g.outputs, indicesOf(outputs)...) }

// last adds an operator whose output is one of the graph.
func (g *graph) last(name string, options fields, output ref, inputs ...ref) {
	g.give(g.op(name, options, output, inputs...))
}
