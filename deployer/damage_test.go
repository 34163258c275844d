package deployer

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// An edit is a byte for its kind, two for where it applies, and one for a value.
const editBytes = 4

var (
	oddNumbers = []int64{
		0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 8, 17, 33, -1, -1, -2, -3, 1000, 1 << 16, 1 << 30, math.MaxInt32, 1 << 32,
		math.MinInt32, math.MaxInt64, math.MinInt64,
	}
	oddFloats    = []float64{0, 1, -1, 0.5, 2, 3, 1e-9, 1e-45, 1e9, 3e38, math.Inf(1), math.Inf(-1), math.NaN()}
	oddWords     = strings.Fields("SAME_UPPER SAME_LOWER VALID reflect linear cubic add bidirectional ii->i ...,...->")
	oddOperators = strings.Fields(`Add Mul Pow Concat Conv ConvTranspose MaxPool AveragePool GlobalAveragePool MatMul
		Gemm Gather GatherND Reshape Expand Tile Slice Split Pad Resize Softmax ReduceMean ArgMax TopK Where Shape
		NonZero Range ConstantOfShape QuantizeLinear DequantizeLinear LayerNormalization Attention LSTM Identity`)
	oddAttributes = strings.Fields(`axis group keepdims ceil_mode count_include_pad block_size transA transB to layout
		axes[] pads[] strides[] dilations[] kernel_shape[] output_shape[] perm[]`)
)

// site is one edit, with the parts of the model among which it chooses.
type site struct {
	model                *onnx.Model
	nodes                []*onnx.Node
	constants            []*tensor.Tensor
	names                []string
	first, second, value int
}

// damage changes a model's structure, so that it stays a well-formed file but may mean nothing.
func damage(model *onnx.Model, edits []byte) {
	const mostEdits = 12
	for edit := range slices.Chunk(edits[:min(len(edits)/editBytes, mostEdits)*editBytes], editBytes) {
		s := &site{model: model, names: []string{""}, first: int(edit[1]), second: int(edit[2]), value: int(edit[3])}
		s.collect(model.Graph)
		for _, f := range model.Functions {
			s.collect(&onnx.Graph{Nodes: f.Nodes})
		}
		if len(s.nodes) > 0 {
			(*pick(kindsOfEdit, int(edit[0])))(s, *pick(s.nodes, s.first))
		}
	}
}

func (s *site) collect(g *onnx.Graph) {
	for _, input := range g.Inputs {
		s.names = append(s.names, input.Name)
	}
	for _, initializer := range g.Initializers {
		if s.names = append(s.names, initializer.Name); initializer.Tensor != nil {
			s.constants = append(s.constants, initializer.Tensor)
		}
	}
	for _, n := range g.Nodes {
		s.nodes, s.names = append(s.nodes, n), append(s.names, n.Outputs...)
		for _, a := range n.Attributes {
			if a.Graph != nil {
				s.collect(a.Graph)
			} else if a.Tensor != nil {
				s.constants = append(s.constants, a.Tensor)
			}
		}
	}
}

// pick chooses an element of a list or, if that is empty, a zero that belongs to nothing.
func pick[T any](list []T, number int) *T {
	if len(list) == 0 {
		return new(T)
	}
	return &list[number%len(list)]
}

// resized drops the last element of a list, or adds one.
func resized[T any](list []T, number int, more T) []T {
	if number%2 == 0 && len(list) > 0 {
		return list[:len(list)-1]
	}
	return append(slices.Clip(list), more)
}

func (s *site) number() int64     { return *pick(oddNumbers, s.value) }
func (s *site) name() string      { return *pick(s.names, s.value) }
func (s *site) kind() tensor.Type { return *pick(tensor.Types(), s.value) }

var kindsOfEdit = []func(*site, *onnx.Node){
	func(s *site, n *onnx.Node) { *pick(n.Inputs, s.second) = s.name() },
	func(s *site, n *onnx.Node) { n.Inputs = resized(n.Inputs, s.second, s.name()) },
	func(s *site, n *onnx.Node) {
		n.Outputs = resized(n.Outputs, s.second, fmt.Sprint("more", len(s.names)))
	},
	func(s *site, n *onnx.Node) { n.OpType = *pick(oddOperators, s.value) },
	func(s *site, n *onnx.Node) { n.Attributes = n.Attributes[:s.second%(len(n.Attributes)+1)] },
	func(s *site, _ *onnx.Node) { pick(s.model.Graph.Outputs, s.second).Name = s.name() },
	func(s *site, _ *onnx.Node) { s.model.Opsets[""] = s.value % 28 },
	(*site).changeAttribute, (*site).changeAttribute, (*site).addAttribute,
	(*site).changeElement, (*site).changeElement, (*site).changeOne, (*site).changeOne,
	(*site).changeAllExtents, (*site).changeAllExtents, (*site).changeAllTypes,
	(*site).fixInputs, (*site).freeConstant, (*site).limitInput, (*site).insertNode,
}

func (s *site) changeAttribute(n *onnx.Node) {
	a := *pick(n.Attributes, s.second)
	if a == nil {
		s.addAttribute(n)
		return
	}
	a.Int, a.Float, a.String = s.number(), float32(*pick(oddFloats, s.value)), *pick(oddWords, s.value)
	if *pick(a.Ints, s.first), *pick(a.Floats, s.first) = a.Int, a.Float; s.second >= 192 {
		a.Ints, a.Floats = resized(a.Ints, s.first, a.Int), resized(a.Floats, s.first, a.Float)
		a.Strings = resized(a.Strings, s.first, a.String)
	}
}

func (s *site) addAttribute(n *onnx.Node) {
	name, isList := strings.CutSuffix(*pick(oddAttributes, s.second), "[]")
	a := &onnx.Attribute{Name: name, Kind: onnx.AttrInt, Int: s.number()}
	if isList {
		a.Kind, a.Ints = onnx.AttrInts, slices.Repeat([]int64{a.Int}, s.first%5)
	}
	n.Attributes = slices.Insert(n.Attributes, 0, a)
}

func (s *site) changeElement(*onnx.Node) {
	if t := *pick(s.constants, s.first); t != nil && t.Size() > 0 && t.Type.IsFloat() {
		t.SetFloat(s.second%t.Size(), *pick(oddFloats, s.value))
	} else if t != nil && t.Size() > 0 {
		t.SetInt(s.second%t.Size(), s.number())
	}
}

// reform gives each input and constant the type and shape that change returns. Constants must stay small.
func (s *site) reform(change func(number int, t tensor.Type, shape tensor.Shape) (tensor.Type, tensor.Shape)) {
	const largestConstant = 1 << 16
	for i, old := range s.constants {
		t, shape := change(i, old.Type, slices.Clone(old.Shape))
		if shape.Check() != nil || shape.Size() > largestConstant || t == old.Type && shape.Equal(old.Shape) {
			continue
		}
		changed := tensor.New(t, shape)
		for k := 0; k < changed.Size() && old.Size() > 0; k++ {
			changed.Set(k, old.At(k%old.Size()))
		}
		*old = *changed
	}
	for i, input := range s.model.Graph.Inputs {
		if declared := input.Type; declared != nil {
			var shape tensor.Shape
			declared.Element, shape = change(len(s.constants)+i, declared.Element, shapeOf(declared))
			declared.Dims = dimsOf(shape)
		}
	}
}

func shapeOf(t *onnx.ValueType) (shape tensor.Shape) {
	for _, dim := range t.Dims {
		shape = append(shape, max(dim.Value, -dim.Value))
	}
	return shape
}

func dimsOf(shape tensor.Shape) (dims []onnx.Dim) {
	for _, extent := range shape {
		dims = append(dims, onnx.Dim{Value: max(extent, -1)})
	}
	return dims
}

func (s *site) changeOne(*onnx.Node) {
	s.reform(func(number int, t tensor.Type, shape tensor.Shape) (tensor.Type, tensor.Shape) {
		switch {
		case number != s.first%(len(s.constants)+len(s.model.Graph.Inputs)):
		case s.second < 48:
			t = s.kind()
		case s.second < 128:
			shape = resized(shape, s.second, int(s.number()))
		default:
			*pick(shape, s.second) = int(s.number())
		}
		return t, shape
	})
}

// changeAllExtents replaces one extent wherever it occurs, so that the operands may still agree.
func (s *site) changeAllExtents(*onnx.Node) {
	var extents []int
	s.reform(func(_ int, t tensor.Type, shape tensor.Shape) (tensor.Type, tensor.Shape) {
		extents = append(extents, shape...)
		return t, shape
	})
	s.reform(func(_ int, t tensor.Type, shape tensor.Shape) (tensor.Type, tensor.Shape) {
		for axis, extent := range shape {
			if extent == *pick(extents, s.second) {
				shape[axis] = int(s.number())
			}
		}
		return t, shape
	})
}

func (s *site) changeAllTypes(*onnx.Node) {
	from := *pick([]tensor.Type{tensor.Float32, tensor.Float32, tensor.Int64, tensor.Uint8, tensor.Int8}, s.second)
	s.reform(func(_ int, t tensor.Type, shape tensor.Shape) (tensor.Type, tensor.Shape) {
		if t == from {
			t = s.kind()
		}
		return t, shape
	})
}

// fixInputs makes constants of the inputs, so that the nodes are folded.
func (s *site) fixInputs(*onnx.Node) {
	g := s.model.Graph
	for i, input := range g.Inputs {
		fixed := slices.ContainsFunc(g.Initializers, func(c onnx.Initializer) bool { return c.Name == input.Name })
		if fixed || input.Type == nil || !input.Type.Element.IsValid() || i == s.second%8 {
			continue
		}
		if shape := shapeOf(input.Type); shape.Check() == nil && shape.Size() <= 1<<12 {
			data := tensor.New(input.Type.Element, shape)
			for k := range data.Size() {
				data.SetInt(k, s.number()+int64(k%(1+s.first%3)))
			}
			g.Initializers = append(g.Initializers, onnx.Initializer{Name: input.Name, Tensor: data})
		}
	}
}

func (s *site) freeConstant(*onnx.Node) {
	g := s.model.Graph
	if c := *pick(g.Initializers, s.second); c.Tensor != nil {
		g.Initializers = slices.DeleteFunc(g.Initializers, func(i onnx.Initializer) bool { return i.Name == c.Name })
		g.Inputs = append(slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return v.Name == c.Name }),
			onnx.ValueInfo{Name: c.Name, Type: &onnx.ValueType{
				Element: c.Tensor.Type, HasShape: true, Dims: dimsOf(c.Tensor.Shape),
			}})
	}
}

// limitInput gives an operand a length that depends on the data.
func (s *site) limitInput(n *onnx.Node) {
	g, mask := s.model.Graph, fmt.Sprint("mask", len(s.names))
	g.Inputs = append(g.Inputs, onnx.ValueInfo{Name: mask, Type: &onnx.ValueType{
		Element: tensor.Bool, HasShape: true, Dims: []onnx.Dim{{Value: 64}},
	}})
	s.precede(n, &onnx.Node{OpType: "Compress", Inputs: []string{mask}, Attributes: []*onnx.Attribute{
		{Name: "axis", Kind: onnx.AttrInt, Int: int64(s.value%5 - 1)},
	}})
}

func (s *site) insertNode(n *onnx.Node) {
	s.precede(n, &onnx.Node{OpType: *pick(strings.Fields("Transpose Flatten Shape Squeeze Relu NonZero"), s.value)})
}

// precede leads one of a node's inputs through another node.
func (s *site) precede(n, added *onnx.Node) {
	input, output := pick(n.Inputs, s.second), fmt.Sprint("added", len(s.names))
	added.Inputs, added.Outputs, *input = slices.Insert(added.Inputs, 0, *input), []string{output}, output
	s.model.Graph.Nodes = append(s.model.Graph.Nodes, added)
}
