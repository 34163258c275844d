package onnx

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/tensor"
)

func TestLargeModelsGetASideFile(t *testing.T) {
	m := sampleModel()
	branch := m.Graph.Nodes[0].Attributes[5].Graph
	branch.Initializers = []Initializer{{Name: "inner", Tensor: counting(tensor.Int32, 777)}}
	m.Graph.Initializers = append(m.Graph.Initializers, Initializer{Name: "outer", Tensor: counting(tensor.Int8, 5000)})
	for limit, files := range map[int]int{must(Size(m)): 1, must(Size(m)) - 1: 2} {
		path := filepath.Join(t.TempDir(), "model.onnx")
		if written := must(writeModel(path, m, limit)); len(written.Paths) != files {
			t.Errorf("with a limit of %d bytes, got %q", limit, written.Paths)
		}
		if diff := cmp.Diff(m, must(ReadModel(path))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWhatSmeltCannotUseIsWrittenBack(t *testing.T) {
	labels := &tensorProto{Dims: []int64{1}, Element: 8, Name: new("labels"), XXX_unrecognized: text(6, "cat")}
	votes := &typeProto{Sequence: &elementTypeProto{&typeProto{Map: &unreadProto{[]byte{1 << 3, 7}}}}}
	original := modelOf(&graphProto{
		Initializers: []*tensorProto{labels},
		Outputs:      []*valueInfoProto{{Name: "votes", Type: votes}},
		Nodes: []*nodeProto{{OpType: "Constant", Attributes: []*attributeProto{
			{Name: "value", Kind: int32(AttrTensor), Tensor: labels},
			{Name: "graphs", Kind: 10, XXX_unrecognized: text(11, "")},
		}}},
	})
	if got := must(EncodeModel(must(DecodeModel(original, "")))); !bytes.Equal(got, original) {
		t.Errorf("got %q, want %q", got, original)
	}
}
