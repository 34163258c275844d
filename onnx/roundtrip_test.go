package onnx

import (
	"bytes"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func counting(t tensor.Type, s ...int) *tensor.Tensor {
	result := tensor.New(t, s)
	for i := range result.Size() {
		result.SetInt(i, int64(i+1))
	}
	return result
}

// text encodes a field that holds a short string.
func text(number byte, s string) Unread { return append(Unread{number<<3 | 2, byte(len(s))}, s...) }

// sampleModel uses every field of the plain types.
func sampleModel() *Model {
	dims := []Dim{{-1, "batch", "DATA_BATCH"}, {Value: 0}, {Value: 3}, {Value: -1}}
	floats := &ValueType{Element: tensor.Float32, HasShape: true, Dims: dims, Denotation: "IMAGE"}
	branch := &Graph{Name: "branch", Outputs: []ValueInfo{{Name: "x"}}}
	attributes := []*Attribute{
		{Name: "f", Kind: AttrFloat, Float: -0.25},
		{Name: "zero", Kind: AttrInt},
		{Name: "i", Kind: AttrInt, Int: math.MinInt64},
		{Name: "s", Kind: AttrString, String: "not UTF-8: \xff"},
		{Name: "t", Kind: AttrTensor, Tensor: counting(tensor.Int4, 3)},
		{Name: "g", Kind: AttrGraph, Graph: branch},
		{Name: "fs", Kind: AttrFloats, Floats: []float32{1, float32(math.Inf(-1))}},
		{Name: "is", Kind: AttrInts, Ints: []int64{-1, math.MaxInt64}},
		{Name: "none", Kind: AttrFloats},
		{Name: "ss", Kind: AttrStrings, Strings: []string{"", "é"}},
		{Name: "type", Kind: AttrType, Type: floats},
	}
	graph := &Graph{
		Name: "main",
		Nodes: []*Node{
			{"n", "F", "local", "v2", []string{"x", "", "bool"}, []string{"", "y"}, attributes, text(6, "node")},
			{OpType: "Relu", Inputs: []string{"y"}, Outputs: []string{"z"}},
		},
		Inputs:  []ValueInfo{{"x", floats, text(3, "input")}, {"scalar", &ValueType{Element: tensor.Bool, HasShape: true}, nil}},
		Outputs: []ValueInfo{{"z", &ValueType{Sequence: true, Optional: true, Element: tensor.Uint2}, nil}},
		ValueInfo: []ValueInfo{
			{Name: "untyped"}, {"open", &ValueType{}, nil},
			{"text", &ValueType{Sequence: true, Unsupported: "string"}, nil},
		},
		Initializers: []Initializer{{Name: "empty", Tensor: counting(tensor.Int64, 2, 0), Unread: text(12, "tensor")}},
		Unread:       text(10, "graph"),
	}
	for _, t := range tensor.Types() {
		graph.Initializers = append(graph.Initializers, Initializer{Name: t.String(), Tensor: counting(t, 1, 3)})
	}
	function := &Function{
		Name: "F", Domain: "local", Overload: "v2", Opsets: map[string]int{"": 21},
		Inputs: []string{"a"}, Outputs: []string{"b"}, AttributeNames: []string{"t"}, Defaults: attributes[:1],
		Nodes: []*Node{{OpType: "Constant", Attributes: []*Attribute{{Name: "value", Kind: AttrTensor, Ref: "t"}}}},
	}
	return &Model{10, map[string]int{"": 21, "local": 1}, "smelt", graph, []*Function{function}, nil, text(6, "model")}
}

func TestModelRoundTrip(t *testing.T) {
	data := must(EncodeModel(sampleModel()))
	got := must(DecodeModel(data, ""))
	if diff := cmp.Diff(sampleModel(), got); diff != "" {
		t.Error(diff)
	}
	if !bytes.Equal(data, must(EncodeModel(got))) {
		t.Error("the same model gave different bytes")
	}
}

func sampleValues() []ports.Data {
	one := []*tensor.Tensor{counting(tensor.Float16)}
	two := []*tensor.Tensor{counting(tensor.Int8, 2, 2), counting(tensor.Int8, 0)}
	return []ports.Data{
		{Tensors: one},
		{Name: "tensor", Tensors: one},
		{Name: "sequence", Container: ports.Container{Sequence: true}, Tensors: two},
		{Name: "empty sequence", Container: ports.Container{Sequence: true}},
		{Name: "optional", Container: ports.Container{Optional: true}, Tensors: one},
		{Name: "absent", Container: ports.Container{Optional: true, Absent: true}},
		{Name: "optional sequence", Container: ports.Container{Sequence: true, Optional: true}, Tensors: two},
		{Name: "optional empty sequence", Container: ports.Container{Sequence: true, Optional: true}},
		{Name: "absent sequence", Container: ports.Container{Sequence: true, Optional: true, Absent: true}},
	}
}

func TestDataRoundTrip(t *testing.T) {
	for _, want := range sampleValues() {
		declared := want.Container
		declared.Absent = !declared.Absent // only the file decides
		if diff := cmp.Diff(want, must(DecodeData(must(EncodeData(want)), declared))); diff != "" {
			t.Errorf("%s: %s", want.Name, diff)
		}
	}
}

func TestEncodeRefusesWhatItWouldLose(t *testing.T) {
	_, err := EncodeData(ports.Data{Name: "y"})
	wantError(t, err, `"y"`, "0 tensors")
	_, err = EncodeData(ports.Data{Tensors: []*tensor.Tensor{{Type: tensor.Int8, Shape: tensor.Shape{2}}}})
	wantError(t, err, "needs 2 bytes")
	_, err = EncodeModel(&Model{})
	wantError(t, err, "no graph")
	_, err = EncodeModel(&Model{Graph: &Graph{Initializers: []Initializer{{Err: errUnsupportedElement}}}})
	wantError(t, err, "only numbers")
	_, err = EncodeModel(&Model{Graph: &Graph{Outputs: []ValueInfo{{"votes", &ValueType{Unsupported: "map"}, nil}}}})
	wantError(t, err, `"votes"`, "map")
}

// FuzzDecode checks that nothing panics, and that what is read survives writing and reading again.
func FuzzDecode(f *testing.F) {
	f.Add(must(EncodeModel(sampleModel())))
	f.Add(modelOf(&graphProto{SparseInitializers: []*sparseTensorProto{sparse([]int64{2, 3}, []int{2}, 1, 5)}}))
	f.Add(modelOf(&graphProto{Initializers: []*tensorProto{external("weights.bin", "0", "8")}}))
	f.Add(typedFile(tensor.Int4, 3, typedProto{Int32Data: []int32{0x21, 3}}))
	for _, value := range sampleValues() {
		f.Add(must(EncodeData(value)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// A few bytes can stand for a huge sparse tensor, which would only slow the search.
		if m, err := DecodeModel(data, ""); err == nil && weightBytes(m.Graph) < 1<<20 {
			first, err := EncodeModel(m)
			if err == nil && !bytes.Equal(first, must(EncodeModel(must(DecodeModel(first, ""))))) {
				t.Error("the model changed")
			}
		}
		for _, c := range []ports.Container{{}, {Sequence: true}, {Optional: true}, {Sequence: true, Optional: true}} {
			if value, err := DecodeData(data, c); err == nil {
				if diff := cmp.Diff(value, must(DecodeData(must(EncodeData(value)), c))); diff != "" {
					t.Error(diff)
				}
			}
		}
	})
}

func weightBytes(g *Graph) (total int) {
	for _, i := range g.Initializers {
		total += len(orZero(i.Tensor).Data)
	}
	return total
}
