package onnx

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	peer "github.com/owulveryck/onnx-go"
	"github.com/owulveryck/onnx-go/backend/simple"
	"gonum.org/v1/gonum/graph"
	peertensor "gorgonia.org/tensor"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/tensor"
)

// recorder is an onnx-go backend that only keeps what it is told.
type recorder struct {
	*simple.Graph
	operations []peer.Operation
	outputs    [][]string
}

type recordedValue struct {
	graph.Node
	name string
	data peertensor.Tensor
}

func (r *recorder) NewNode() graph.Node                { return &recordedValue{Node: r.Graph.NewNode()} }
func (r *recorder) SetWeightedEdge(graph.WeightedEdge) {}
func (r *recorder) ApplyOperation(operation peer.Operation, outputs ...graph.Node) error {
	var names []string
	for _, output := range outputs {
		names = append(names, output.(*recordedValue).name)
	}
	r.operations, r.outputs = append(r.operations, operation), append(r.outputs, names)
	return nil
}

func (v *recordedValue) SetName(name string)          { v.name = name }
func (v *recordedValue) GetName() string              { return v.name }
func (v *recordedValue) GetTensor() peertensor.Tensor { return v.data }
func (v *recordedValue) SetTensor(t peertensor.Tensor) error {
	v.data = t
	return nil
}

// onnx-go reads only float models, and drops opsets and domains. On the rest, it must see what we see, both in the
// original file and in the one that we write.
func TestAgreesWithOnnxGo(t *testing.T) {
	t.Run("example", func(t *testing.T) {
		compareWithPeer(t, filepath.Join(testenv.Root(), "examples", "digits", "float", "model.onnx"))
	})
	for _, name := range []string{"mobilenet_v2_f32", "resnet_bn_f32", "tcn_f32"} {
		t.Run(name, func(t *testing.T) { compareWithPeer(t, testenv.Corpus(t, "exported", name, "model.onnx")) })
	}
}

func compareWithPeer(t *testing.T, path string) {
	ours := must(ReadModel(path))
	for _, data := range [][]byte{must(os.ReadFile(path)), must(EncodeModel(ours))} {
		seen := &recorder{Graph: simple.NewSimpleGraph()}
		theirs := peer.NewModel(seen)
		if err := theirs.UnmarshalBinary(data); err != nil || len(seen.operations) != len(ours.Graph.Nodes) {
			t.Fatalf("onnx-go read %d of %d nodes: %v", len(seen.operations), len(ours.Graph.Nodes), err)
		}
		for i, node := range ours.Graph.Nodes {
			for name, value := range seen.operations[i].Attributes {
				if value, ok := value.(peertensor.Tensor); ok {
					seen.operations[i].Attributes[name] = fromPeer(value)
				}
			}
			diff := cmp.Diff(seen.operations[i], peerOperation(node), cmpopts.EquateEmpty())
			if diff != "" || !slices.Equal(seen.outputs[i], node.Outputs) {
				t.Errorf("node %q, whose outputs onnx-go read as %q: %s", node.Name, seen.outputs[i], diff)
			}
		}
		for _, initializer := range ours.Graph.Initializers {
			value, _ := theirs.GetNodeByName(initializer.Name)
			if want := fromPeer(value.(*recordedValue).data); !initializer.Tensor.Equal(want) {
				t.Errorf("initializer %q, %v, differs from onnx-go's %v", initializer.Name, initializer.Tensor, want)
			}
		}
	}
}

func peerOperation(node *Node) peer.Operation {
	attributes := map[string]any{}
	for _, a := range node.Attributes {
		attributes[a.Name] = map[AttributeKind]any{
			AttrFloat: a.Float, AttrInt: a.Int, AttrString: a.String, AttrTensor: a.Tensor,
			AttrFloats: a.Floats, AttrInts: a.Ints, AttrStrings: a.Strings,
		}[a.Kind]
	}
	return peer.Operation{Name: node.OpType, Attributes: attributes}
}

func fromPeer(t peertensor.Tensor) *tensor.Tensor {
	shape := tensor.Shape(t.Shape())
	switch values := t.Data().(type) {
	case float32:
		return tensor.FromFloats(tensor.Float32, shape, values)
	case []float32:
		return tensor.FromFloats(tensor.Float32, shape, values...)
	case int64:
		return tensor.FromInts(tensor.Int64, shape, values)
	}
	return tensor.FromInts(tensor.Int64, shape, t.Data().([]int64)...)
}
