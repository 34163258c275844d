// Package onnxtest spells small ONNX models for tests.
package onnxtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Node makes a node from text like "y z = ai.onnx.ml.Op a _ b", where _ is omitted, and pairs of attributes.
func Node(text string, attributes ...any) *onnx.Node {
	left, right, _ := strings.Cut(text, "=")
	words := strings.Fields(right)
	dot := strings.LastIndex(words[0], ".")
	n := &onnx.Node{Domain: words[0][:max(dot, 0)], OpType: words[0][dot+1:], Outputs: strings.Fields(left)}
	for _, input := range words[1:] {
		n.Inputs = append(n.Inputs, strings.TrimPrefix(input, "_"))
	}
	for pair := range slices.Chunk(attributes, 2) {
		a := &onnx.Attribute{Name: pair[0].(string)}
		switch v := pair[1].(type) {
		case int:
			a.Kind, a.Int = onnx.AttrInt, int64(v)
		case float64:
			a.Kind, a.Float = onnx.AttrFloat, float32(v)
		case string:
			a.Kind, a.String = onnx.AttrString, v
		case []int64:
			a.Kind, a.Ints = onnx.AttrInts, v
		case []float32:
			a.Kind, a.Floats = onnx.AttrFloats, v
		case []string:
			a.Kind, a.Strings = onnx.AttrStrings, v
		case *tensor.Tensor:
			a.Kind, a.Tensor = onnx.AttrTensor, v
		case *onnx.Graph:
			a.Kind, a.Graph = onnx.AttrGraph, v
		}
		n.Attributes = append(n.Attributes, a)
	}
	return n
}

// Ints makes the node of a constant list.
func Ints(name string, values ...int) *onnx.Node {
	return Node(name+" = Constant", "value", tensor.FromInts(tensor.Int64, tensor.Shape{len(values)}, values...))
}

// Graph makes a graph whose inputs and outputs are given like "a b -> y". They have no types.
func Graph(signature string, nodes ...*onnx.Node) *onnx.Graph {
	g := &onnx.Graph{Nodes: nodes}
	inputs, outputs, _ := strings.Cut(signature, "->")
	for _, name := range strings.Fields(inputs) {
		g.Inputs = append(g.Inputs, onnx.ValueInfo{Name: name})
	}
	for _, name := range strings.Fields(outputs) {
		g.Outputs = append(g.Outputs, onnx.ValueInfo{Name: name})
	}
	return g
}

// Model makes a model of a graph, all of whose inputs become floats of one shape.
func Model(g *onnx.Graph, shape ...int) *onnx.Model {
	t := &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range shape {
		t.Dims = append(t.Dims, onnx.Dim{Value: extent})
	}
	for i := range g.Inputs {
		g.Inputs[i].Type = t
	}
	return &onnx.Model{IRVersion: 10, Opsets: map[string]int{"": 22}, Graph: g}
}

// Calls makes a model of so many functions, f0, f1 and so on. Each applies the next some times, and the last one the
// given operator.
func Calls(depth, times int, last string) *onnx.Model {
	m := Model(Graph("x -> y", Node("y = f0 x")), 1)
	for i := range depth {
		f := &onnx.Function{Name: fmt.Sprint("f", i), Inputs: []string{"v0"}, Outputs: []string{fmt.Sprint("v", times)}}
		next := fmt.Sprint("f", i+1)
		if i == depth-1 {
			next = last
		}
		for k := range times {
			f.Nodes = append(f.Nodes, Node(fmt.Sprintf("v%d = %s v%d", k+1, next, k)))
		}
		m.Functions = append(m.Functions, f)
	}
	return m
}

// Encode returns a model's file.
func Encode(t testing.TB, m *onnx.Model) []byte {
	t.Helper()
	file, err := onnx.EncodeModel(m)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// ExternalModel returns the file of a model whose output is one float, which lies in another file.
func ExternalModel(location string) []byte {
	field := func(number byte, parts ...string) string {
		content := strings.Join(parts, "")
		return string([]byte{number<<3 | 2, byte(len(content))}) + content
	}
	const isFloat, isExternal = "\x10\x01", "\x70\x01"
	weight := field(5, isFloat, field(8, "w"), field(13, field(1, "location"), field(2, location)), isExternal)
	return []byte(field(7, weight, field(12, field(1, "w"))))
}
