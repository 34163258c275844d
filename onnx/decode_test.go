package onnx

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func modelOf(g *graphProto) []byte {
	return must(marshal(&modelProto{IRVersion: 10, Opsets: []*opsetProto{{"", 21}}, Graph: g}))
}

func withInitializer(t *tensorProto) []byte {
	t.Name = new("w")
	return modelOf(&graphProto{Initializers: []*tensorProto{t}})
}

func withSparse(s *sparseTensorProto) []byte {
	return modelOf(&graphProto{SparseInitializers: []*sparseTensorProto{s}})
}

func withAttribute(a *attributeProto) []byte {
	a.Name = "a"
	node := &nodeProto{OpType: "Op", Outputs: []string{"y"}, Attributes: []*attributeProto{a}}
	return modelOf(&graphProto{Nodes: []*nodeProto{node}})
}

// sparse places the values 1 and 2.
func sparse(dims []int64, indexShape []int, indices ...int) *sparseTensorProto {
	return &sparseTensorProto{
		Values:  must(encodeTensor("s", counting(tensor.Int8, 2))),
		Indices: must(encodeTensor("", tensor.FromInts(tensor.Int64, indexShape, indices...))),
		Dims:    dims,
	}
}

func wantError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got error %v, want a mention of %q", err, mention)
		}
	}
}

func TestSparseTensorsBecomeDense(t *testing.T) {
	want := tensor.FromInts(tensor.Int8, tensor.Shape{2, 3}, 0, 1, 0, 0, 0, 2)
	byPosition, byIndex := sparse([]int64{2, 3}, []int{2}, 1, 5), sparse([]int64{2, 3}, []int{2, 2}, 0, 1, 1, 2)
	for _, s := range []*sparseTensorProto{byPosition, byIndex} {
		initializers := must(DecodeModel(withSparse(s), "")).Graph.Initializers
		if diff := cmp.Diff([]Initializer{{Name: "s", Tensor: want}}, initializers); diff != "" {
			t.Error(diff)
		}
		got := attributeOf(&attributeProto{Kind: int32(attrSparseTensor), SparseTensor: s})
		if got.Kind != AttrTensor || !got.Tensor.Equal(want) {
			t.Errorf("got attribute %+v", got)
		}
	}
}

func attributeOf(a *attributeProto) *Attribute {
	return must(DecodeModel(withAttribute(a), "")).Graph.Nodes[0].Attributes[0]
}

func TestAttributeKindIsInferred(t *testing.T) {
	for want, a := range map[AttributeKind]*attributeProto{
		AttrFloat:   {Float: new(float32(0))},
		AttrInt:     {Int: new(int64(0))},
		AttrString:  {Text: new("")},
		AttrTensor:  {Tensor: must(encodeTensor("", counting(tensor.Int8)))},
		AttrGraph:   {Graph: &graphProto{}},
		AttrFloats:  {Floats: []float32{0}},
		AttrInts:    {Ints: []int64{0}},
		AttrStrings: {Strings: []string{""}},
		AttrType:    {Type: &typeProto{Tensor: &tensorTypeProto{}}},
	} {
		if got := attributeOf(a).Kind; got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestUnsupportedValuesAreLeftToTheirUser(t *testing.T) {
	got := must(DecodeModel(withInitializer(&tensorProto{Element: 8}), "")).Graph.Initializers[0]
	wantError(t, got.Err, `"w"`, "string")
	wantError(t, attributeOf(&attributeProto{Tensor: &tensorProto{Element: 14}}).Err, `"a"`, "complex64")
	wantError(t, attributeOf(&attributeProto{Kind: 10}).Err, `"a"`, "not supported")

	maps := &typeProto{Sequence: &elementTypeProto{&typeProto{Map: &unreadProto{}}}}
	for want, declared := range map[string]*typeProto{
		"map":             maps,
		"nested sequence": {Sequence: &elementTypeProto{maps}},
		"sparse tensor":   {SparseTensor: &unreadProto{}},
		"element type 99": {Tensor: &tensorTypeProto{Element: 99}},
	} {
		if got := attributeOf(&attributeProto{Type: declared}).Type.Unsupported; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDefaultDomainHasOneName(t *testing.T) {
	m := must(DecodeModel(must(marshal(&modelProto{
		Opsets: []*opsetProto{{"ai.onnx", 17}, {"", 13}, {"ai.onnx.ml", 3}},
		Graph:  &graphProto{Nodes: []*nodeProto{{Domain: new("ai.onnx")}}},
	})), ""))
	if !cmp.Equal(m.Opsets, map[string]int{"": 17, "ai.onnx.ml": 3}) || m.Graph.Nodes[0].Domain != "" {
		t.Errorf("got opsets %v and domain %q", m.Opsets, m.Graph.Nodes[0].Domain)
	}
}

func TestWeightsAreNotCopied(t *testing.T) {
	const size = 16 << 20
	data := withInitializer(must(encodeTensor("", tensor.New(tensor.Int8, tensor.Shape{size}))))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	weights := must(DecodeModel(data, "")).Graph.Initializers[0].Tensor
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/16 || cap(weights.Data) != size {
		t.Errorf("allocated %d bytes for %d of weights", allocated, cap(weights.Data))
	}
}

func nested(levels int) []byte {
	g := &graphProto{}
	for range levels {
		g = &graphProto{Nodes: []*nodeProto{{Attributes: []*attributeProto{{Graph: g}}}}}
	}
	return modelOf(g)
}

func TestDamagedModels(t *testing.T) {
	float32s := func(dims ...int64) *tensorProto { return &tensorProto{Element: 1, Dims: dims} }
	hugeInput := &typeProto{Tensor: &tensorTypeProto{1, &shapeProto{[]*dimProto{{}, {Value: new(int64(1 << 40))}}}}}
	for want, data := range map[string][]byte{
		"is empty":             {},
		"git lfs pull":         []byte(lfsPrefix + "v1\noid sha256:0\nsize 1\n"),
		"TensorFlow Lite":      []byte("\x1c\x00\x00\x00TFL3\x00\x00"),
		"zip archive":          []byte("PK\x03\x04\x00\x00"),
		"safetensors":          []byte("\x02\x01\x00\x00\x00\x00\x00\x00{\"w\":"),
		`starts with "<!DOC`:   []byte("<!DOCTYPE html>\n"),
		"corrupt":              make([]byte, 100),
		"is not an ONNX model": must(marshal(float32s(1))),
		"malformed":            {0x3a, 2, 0x08, 1}, // a node given as a number
		"no graph":             {0x08, 10},
		"nested too deeply":    nested(maxDepth),
		"too many nodes":       bytes.Repeat([]byte{0xca, 0x01, 0}, 1<<21), // functions
		"negative dimension":   withInitializer(float32s(-1)),
		"too large":            withInitializer(float32s(1<<32, 1<<32)),
		"33 axes":              withInitializer(float32s(make([]int64, 33)...)),
		"needs 6 values":       withInitializer(float32s(2, 3)),
		"needs 4 bytes":        withInitializer(&tensorProto{Element: 1, RawData: &sharedBytes{make([]byte, 5)}}),
		"no element type":      withInitializer(&tensorProto{}),
		"segments":             withInitializer(&tensorProto{Element: 1, Segment: &unreadProto{}}),
		`input "x"`:            modelOf(&graphProto{Inputs: []*valueInfoProto{{Name: "x", Type: hugeInput}}}),
		"index 6 lies outside": withSparse(sparse([]int64{2, 3}, []int{2}, 1, 6)),
		"index 3 lies outside": withSparse(sparse([]int64{2, 3}, []int{2, 2}, 0, 3, 1, 0)),
		"do not place":         withSparse(sparse([]int64{2, 3}, []int{1}, 1)),
		"once dense":           withSparse(sparse([]int64{1 << 30}, []int{2}, 0, 1)),
		`node "y" (Op)`:        withAttribute(&attributeProto{Kind: int32(AttrGraph)}),
		"float but holds int":  withAttribute(&attributeProto{Kind: int32(AttrFloat), Int: new(int64(2))}),
	} {
		_, err := DecodeModel(data, "")
		wantError(t, err, want)
	}
	if _, err := DecodeModel(nested(60), ""); err != nil {
		t.Error(err)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	m := sampleModel()
	m.Functions, m.Unread, m.Opsets = nil, nil, map[string]int{"": 21}
	data := must(EncodeModel(m))
	for length := 1; length < len(data); length++ {
		_, err := DecodeModel(data[:length], "")
		wantError(t, err, "truncated")
	}
}

func TestValueOfAnotherKindIsRefused(t *testing.T) {
	tensorFile := must(EncodeData(ports.Data{Tensors: []*tensor.Tensor{counting(tensor.Float32, 2)}}))
	scalarFile := must(EncodeData(ports.Data{Tensors: []*tensor.Tensor{counting(tensor.Float32)}}))
	optionalFile := must(marshal(&optionalProto{Holds: holdsSequence, Sequence: &sequenceProto{}}))
	for _, c := range []struct {
		data     []byte
		declared ports.Container
		want     string
	}{
		{nil, ports.Container{}, "empty"},
		{tensorFile[:len(tensorFile)-1], ports.Container{}, "truncated"},
		{tensorFile, ports.Container{Sequence: true}, "not an ONNX sequence"},
		{scalarFile, ports.Container{Sequence: true}, "not a sequence"},
		{scalarFile, ports.Container{Optional: true}, "not an optional"},
		{optionalFile, ports.Container{Optional: true}, "holds a sequence"},
		{must(marshal(&sequenceProto{Holds: 4})), ports.Container{Sequence: true}, "not a sequence of tensors"},
		{must(marshal(&tensorProto{Element: 8})), ports.Container{}, "string"},
	} {
		_, err := DecodeData(c.data, c.declared)
		wantError(t, err, c.want)
	}
}
