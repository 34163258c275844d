package parser_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// sketch is a model under construction. An operand is a name, an int, a list of ints, or an attribute.
type sketch struct {
	graph  onnx.Graph
	inputs []*tensor.Tensor
}

func attribute(name string, v int64) *onnx.Attribute {
	return &onnx.Attribute{Name: name, Kind: onnx.AttrInt, Int: v}
}

func (s *sketch) input(t tensor.Type, shape tensor.Shape, values ...int) string {
	name := fmt.Sprint("input", len(s.inputs))
	s.graph.Inputs = append(s.graph.Inputs, onnx.ValueInfo{Name: name, Type: &onnx.ValueType{Element: t}})
	s.inputs = append(s.inputs, tensor.FromInts(t, shape, values...))
	return name
}

// counting returns an input of 0, 1, 2...
func (s *sketch) counting(shape ...int) string {
	return s.input(tensor.Float32, shape, tensor.RowMajor(tensor.Shape(shape).Size())...)
}

func (s *sketch) mask(values ...int) string {
	return s.input(tensor.Bool, tensor.Shape{len(values)}, values...)
}

// rows returns the rows (0, 1), (4, 5) and (6, 7), out of a bound of four.
func (s *sketch) rows() string {
	return s.op("Compress", s.counting(4, 2), s.mask(1, 0, 1, 1), attribute("axis", 0))
}

func (s *sketch) op(kind string, operands ...any) string {
	node := &onnx.Node{OpType: kind, Outputs: []string{fmt.Sprint("node", len(s.graph.Nodes))}}
	for _, operand := range operands {
		constant := onnx.Initializer{Name: fmt.Sprint("constant", len(s.graph.Initializers))}
		switch v := operand.(type) {
		case *onnx.Attribute:
			node.Attributes = append(node.Attributes, v)
			continue
		case string:
			node.Inputs = append(node.Inputs, v)
			continue
		case int:
			constant.Tensor = tensor.FromInts(tensor.Int64, tensor.Shape{}, v)
		case []int:
			constant.Tensor = tensor.FromInts(tensor.Int64, tensor.Shape{len(v)}, v...)
		}
		node.Inputs, s.graph.Initializers = append(node.Inputs, constant.Name), append(s.graph.Initializers, constant)
	}
	s.graph.Nodes = append(s.graph.Nodes, node)
	return node.Outputs[0]
}

func (s *sketch) parse(outputs ...string) (*parser.Model, error) {
	var sample []ports.Data
	for _, data := range s.inputs {
		sample = append(sample, ports.Data{Tensors: []*tensor.Tensor{data}})
	}
	for _, name := range outputs {
		s.graph.Outputs = append(s.graph.Outputs, onnx.ValueInfo{Name: name})
	}
	return parser.Parse(&onnx.Model{Opsets: map[string]int{"": 21}, Graph: &s.graph}, parser.Options{Sample: sample})
}

// firmware builds a model with the sanitizers, and returns what runs it.
func firmware(t *testing.T, model *parser.Model) func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	t.Helper()
	target, err := builtin.Lookup("generic")
	if err == nil {
		err = runner.Check(target)
	}
	if err != nil {
		testenv.Missing(t, err)
	}
	d, err := deployer.Deploy(model, deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true, Sanitize: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = image.Close() })
	return func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
		if err != nil {
			return nil, err
		}
		return result.Outputs, nil
	}
}

func TestMovingAndSelecting(t *testing.T) {
	t.Parallel()
	type list = []int
	var s sketch
	x, first, mode := s.rows(), attribute("axis", 0),
		&onnx.Attribute{Name: "mode", Kind: onnx.AttrString, String: "reflect"}
	count := s.op("Shape", x, attribute("end", 1))
	row, none := s.op("Compress", s.counting(2, 2), s.mask(0, 1), first), s.op("Compress", s.counting(2, 2), s.mask(0, 0), first)
	two := s.op("ArgMax", s.counting(3))
	found := s.op("Transpose", s.op("NonZero", s.input(tensor.Bool, list{2, 2}, 0, 1, 1, 0)))
	cases := []struct {
		output, bounds string
		shape, want    list
	}{
		{s.op("Transpose", x), "[2,<=4]", list{2, 3}, list{0, 4, 6, 1, 5, 7}},
		{s.op("Reshape", s.op("Transpose", x), list{-1}), "[<=8]", list{6}, list{0, 4, 6, 1, 5, 7}},
		{s.op("Reshape", x, s.op("Concat", list{-1}, count, first)), "[2,<=4]", list{2, 3}, list{0, 1, 4, 5, 6, 7}},
		{s.op("Reshape", x, s.op("Concat", s.op("Div", count, 2), list{-1}, first)), "[<=2,<=8]", list{1, 6},
			list{0, 1, 4, 5, 6, 7}},
		{s.op("Slice", x, list{-1}, list{math.MinInt}, list{0}, list{-2}), "[<=2,2]", list{2, 2}, list{6, 7, 0, 1}},
		{s.op("Slice", x, list{1}, list{math.MaxInt}), "[<=3,2]", list{2, 2}, list{4, 5, 6, 7}},
		{s.op("Slice", s.counting(9), two, s.op("Add", two, 3)), "[3]", list{3}, list{2, 3, 4}},
		{s.op("Slice", s.counting(9), list{0}, two), "[<=3]", list{2}, list{0, 1}},
		{s.op("Concat", x, s.counting(1, 2), first), "[<=5,2]", list{4, 2}, list{0, 1, 4, 5, 6, 7, 0, 1}},
		{s.op("Add", x, s.rows()), "[<=4,2]", list{3, 2}, list{0, 2, 8, 10, 12, 14}},
		{s.op("Add", x, s.counting(3, 1)), "[3,2]", list{3, 2}, list{0, 1, 5, 6, 8, 9}},
		// A length that turns out to be 1 broadcasts.
		{s.op("Sub", x, s.op("Slice", x, list{1}, list{2})), "[<=4,2]", list{3, 2}, list{-4, -4, 0, 0, 2, 2}},
		{s.op("Add", row, x), "[<=4,2]", list{3, 2}, list{2, 4, 6, 8, 8, 10}},
		{s.op("Add", x, row), "[<=4,2]", list{3, 2}, list{2, 4, 6, 8, 8, 10}},
		{s.op("Mul", row, s.counting(5, 1)), "[5,2]", list{5, 2}, list{0, 0, 2, 3, 4, 6, 6, 9, 8, 12}},
		{s.op("Add", row, none), "[<=2,2]", list{0, 2}, nil},
		{s.op("Expand", row, s.op("Shape", x)), "[<=4,2]", list{3, 2}, list{2, 3, 2, 3, 2, 3}},
		{s.op("MatMul", s.op("Transpose", x), x), "[2,2]", list{2, 2}, list{52, 62, 62, 75}},
		{s.op("Range", 0, s.op("Size", x), 2), "[<=4]", list{3}, list{0, 2, 4}},
		{s.op("Expand", 7, s.op("Gather", s.op("Shape", x), list{1, 0})), "[2,<=4]", list{2, 3},
			slices.Repeat(list{7}, 6)},
		{s.op("Expand", 7, s.op("Gather", s.op("Shape", x), list{1})), "[2]", list{2}, list{7, 7}},
		{s.op("TopK", x, s.op("Min", count, 2), first), "[<=2,2]", list{2, 2}, list{6, 7, 4, 5}},
		{s.op("GatherND", s.counting(2, 2), found), "[<=4]", list{2}, list{1, 2}},
		{s.op("ScatterND", s.counting(2, 2), found, s.input(tensor.Float32, list{2}, 8, 9)), "[2,2]", list{2, 2},
			list{0, 8, 9, 3}},
		{s.op("Unique", s.input(tensor.Int8, list{5}, 3, -1, 3, 2, -1)), "[<=5]", list{3}, list{-1, 2, 3}},
		{s.op("Unique", s.input(tensor.Int8, list{4}, 3, 1, 3, 2), attribute("sorted", 0)), "[<=4]", list{3},
			list{3, 1, 2}},
		{s.op("Pad", s.counting(4), list{-1, 5}, mode), "[8]", list{8}, list{1, 2, 3, 2, 1, 2, 3, 2}},
		{s.op("Pad", x, list{1, -1, 0, 0}), "[<=5,1]", list{4, 1}, list{0, 1, 5, 7}},
	}
	var outputs []string
	for _, c := range cases {
		outputs = append(outputs, c.output)
	}
	model, err := s.parse(outputs...)
	if err != nil || len(model.Frozen) > 0 {
		t.Fatalf("error %v, frozen %q", err, model.Frozen)
	}
	evaluated, err := model.Graph.Evaluate(s.inputs...)
	compiled, runErr := firmware(t, model)(s.inputs)
	if err := errors.Join(err, runErr); err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		if described := model.Graph.Outputs[i].Describe(); !strings.HasSuffix(described, c.bounds) {
			t.Errorf("case %d is %s, want %s", i, described, c.bounds)
		}
		for _, got := range []*tensor.Tensor{evaluated[i], compiled[i]} {
			if !got.Shape.Equal(c.shape) || !slices.Equal(got.Ints(), c.want) {
				t.Errorf("case %d gives %v %v, want %v %v", i, got, got.Ints(), c.shape, c.want)
			}
		}
	}
}

func TestBadDataEndsTheRun(t *testing.T) {
	t.Parallel()
	const indexError, shapeError = 1, 2
	type fault struct{ input, status, value int }
	var s sketch
	var faults []fault
	// index returns an input of zeros, whose first element goes wrong in turn.
	index := func(extent int, shape ...int) string {
		for _, bad := range []int{extent, -extent - 1, 1 << 32, math.MinInt, math.MaxInt} {
			faults = append(faults, fault{len(s.inputs), indexError, bad})
		}
		return s.input(tensor.Int64, shape)
	}
	outputs := []string{
		s.op("Gather", s.counting(3, 2), index(3, 2)),
		s.op("Gather", s.rows(), index(3)),
		s.op("GatherElements", s.counting(3, 2), index(3, 1, 2)),
		s.op("GatherND", s.op("Transpose", s.counting(2, 3)), index(3, 2, 2)),
		s.op("ScatterElements", s.counting(1, 2), index(1, 1, 2), s.counting(1, 2)),
		s.op("ScatterND", s.counting(3, 2), index(3, 1, 2), s.counting(1)),
	}
	for _, use := range []func(x string) string{
		func(x string) string { return s.op("Add", x, s.rows()) },
		func(x string) string { return s.op("Add", x, s.counting(3, 2)) },
		func(x string) string { return s.op("Reshape", x, []int{6}) },
		func(x string) string { return s.op("TopK", x, []int{3}, attribute("axis", 0)) },
	} {
		x := s.rows()
		faults, outputs = append(faults, fault{len(s.inputs) - 1, shapeError, 0}), append(outputs, use(x))
	}
	model, err := s.parse(outputs...)
	if err != nil {
		t.Fatal(err)
	}
	run := firmware(t, model)
	if _, err := run(s.inputs); err != nil {
		t.Fatal(err)
	}
	for _, f := range faults {
		inputs := slices.Clone(s.inputs)
		good := inputs[f.input]
		inputs[f.input] = tensor.FromInts(good.Type, good.Shape, slices.Replace(good.Ints(), 0, 1, f.value)...)
		var status *runner.StatusError
		if _, err := run(inputs); !errors.As(err, &status) || status.Status != f.status {
			t.Errorf("%+v: the firmware gives %v", f, err)
		}
		if _, err := model.Graph.Evaluate(inputs...); err == nil {
			t.Errorf("%+v: the evaluation succeeds", f)
		}
	}
}

func TestMovingRefuses(t *testing.T) {
	type list = []int
	for mention, build := range map[string]func(s *sketch) string{
		"out of range": func(s *sketch) string { return s.op("Gather", s.counting(3), 3) },
		"must not be 0": func(s *sketch) string {
			return s.op("Slice", s.counting(3), list{0}, list{1}, list{0}, list{0})
		},
		"do not add up":          func(s *sketch) string { return s.op("Split", s.counting(3), list{2}) },
		"remove more":            func(s *sketch) string { return s.op("Pad", s.counting(3), list{-2, -2}) },
		"cannot be squeezed":     func(s *sketch) string { return s.op("Squeeze", s.counting(3), list{0}) },
		"cannot be taken":        func(s *sketch) string { return s.op("TopK", s.counting(3), list{4}) },
		"too large":              func(s *sketch) string { return s.op("Tile", s.counting(3), list{1 << 30}) },
		"is at most 4":           func(s *sketch) string { return s.op("MatMul", s.counting(1, 5), s.rows()) },
		"known only at run time": func(s *sketch) string { return s.op("Squeeze", s.counting(1, 1), s.op("Shape", s.rows())) },
	} {
		var s sketch
		if _, err := s.parse(build(&s)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("the error is %v, but should say %q", err, mention)
		}
	}
}
