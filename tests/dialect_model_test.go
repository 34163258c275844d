package tests

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// dialectModel is a model as Deeploy writes it, in which all tensors are declared as floats, with its test vectors.
type dialectModel struct {
	onnx.Graph
	random *rand.Rand
	types  map[string]tensor.Type
	inputs []*tensor.Tensor
	want   [][]int
	memory map[string]int
}

// integers is a tensor of a dialectModel with its elements.
type integers struct {
	name string
	at   []int
}

type attributes map[string]any

func newDialectModel(seed int) *dialectModel {
	return &dialectModel{random: rand.New(rand.NewPCG(5, uint64(seed))), types: map[string]tensor.Type{}}
}

func (m *dialectModel) draw(low, high int, shape tensor.Shape) []int {
	return each(shape.Size(), func(int) int { return low + m.random.IntN(high-low+1) })
}

func (m *dialectModel) input(t tensor.Type, shape ...int) integers {
	x := integers{fmt.Sprint("x", len(m.Inputs)), m.draw(int(max(t.Min(), -1<<30)), int(min(t.Max(), 1<<30)), shape)}
	declared := &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range shape {
		declared.Dims = append(declared.Dims, onnx.Dim{Value: extent})
	}
	m.Inputs, m.types[x.name] = append(m.Inputs, onnx.ValueInfo{Name: x.name, Type: declared}), t
	m.inputs = append(m.inputs, tensor.FromInts(t, shape, x.at...))
	return x
}

func (m *dialectModel) constant(low, high int, shape ...int) integers {
	return m.literal(tensor.Float32, shape, m.draw(low, high, shape)...)
}

func (m *dialectModel) scalar(v int) integers { return m.constant(v, v) }

func (m *dialectModel) literal(t tensor.Type, shape tensor.Shape, values ...int) integers {
	c := integers{fmt.Sprint("c", len(m.Initializers)), values}
	data := tensor.New(t, shape)
	for i, v := range values {
		data.SetFloat(i, float64(v))
	}
	m.Initializers = append(m.Initializers, onnx.Initializer{Name: c.name, Tensor: data})
	return c
}

// node adds a node. An attribute that is a float becomes a tensor, as many of Deeploy's are.
func (m *dialectModel) node(opType string, given attributes, inputs ...integers) integers {
	n := &onnx.Node{OpType: opType, Outputs: []string{fmt.Sprint(opType, len(m.Nodes))}}
	for _, x := range inputs {
		n.Inputs = append(n.Inputs, x.name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		a := &onnx.Attribute{Name: name, Kind: onnx.AttrInts}
		switch v := given[name].(type) {
		case int:
			a.Kind, a.Int = onnx.AttrInt, int64(v)
		case float64:
			a.Kind, a.Tensor = onnx.AttrTensor, tensor.FromFloats(tensor.Float32, tensor.Shape{1}, v)
		case []int:
			for _, element := range v {
				a.Ints = append(a.Ints, int64(element))
			}
		}
		n.Attributes = append(n.Attributes, a)
	}
	m.Nodes = append(m.Nodes, n)
	return integers{name: n.Outputs[0]}
}

func (m *dialectModel) expect(y integers, want []int) {
	m.Outputs, m.want = append(m.Outputs, onnx.ValueInfo{Name: y.name}), append(m.want, want)
}

func (m *dialectModel) file() *onnx.Model {
	return &onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 11}, Graph: &m.Graph}
}

func (m *dialectModel) compile(t *testing.T, target string) (*deployer.Deployment, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	content, err := onnx.EncodeModel(m.file())
	if err == nil {
		err = os.WriteFile(path, content, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	model, err := deployer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return model.Compile(deployer.Options{Target: installed(t, target), Types: m.types, Memory: m.memory})
}

// check runs the model, and returns how many layers each kernel got.
func (m *dialectModel) check(t *testing.T, target string) map[string]int {
	t.Helper()
	d, err := m.compile(t, target)
	if err != nil {
		t.Fatal(err)
	}
	for i, y := range buildAndRun(t, d, m.inputs) {
		if !slices.Equal(y.Ints(), m.want[i]) {
			t.Errorf("%s is\n%v, but should be\n%v", m.Outputs[i].Name, y.Ints(), m.want[i])
		}
		if len(slices.Compact(slices.Sorted(slices.Values(m.want[i])))) < min(len(m.want[i]), 12)/2 {
			t.Errorf("%s takes too few values to tell right from wrong: %v", m.Outputs[i].Name, m.want[i])
		}
	}
	kernels := map[string]int{}
	for _, step := range d.Steps {
		kernels[step.Engine+"/"+step.Kernel]++
	}
	return kernels
}

func each(count int, element func(i int) int) []int {
	values := make([]int, count)
	for i := range values {
		values[i] = element(i)
	}
	return values
}

// product multiplies rows by depth by columns, given the elements of the operands.
func product(rows, depth, columns int, a, b func(row, column int) int) []int {
	return each(rows*columns, func(i int) (sum int) {
		for k := range depth {
			sum += a(i/columns, k) * b(k, i%columns)
		}
		return sum
	})
}

// matrix reads elements in row-major order.
func matrix(elements []int, columns int) func(row, column int) int {
	return func(row, column int) int { return elements[row*columns+column] }
}

func requantShift(x, mul, add, shift int) int {
	return min(max((x*mul+add+1<<shift/2)>>shift, -128), 127)
}

// requantizing returns the attributes of a signed RequantShift, and any others.
func requantizing(shift int, others attributes) attributes {
	all := attributes{"div": float64(int(1) << shift), "signed": 1.0, "n_levels_out": 256.0}
	maps.Copy(all, others)
	return all
}
