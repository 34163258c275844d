package parser_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

var line = onnxtest.Node

// listing makes a graph from text like "a b -> y". The integers 0 to 5 are there by those names.
func listing(signature string, nodes ...*onnx.Node) *onnx.Graph {
	g := onnxtest.Graph(signature, nodes...)
	for i := range 6 {
		g.Initializers = append(g.Initializers, onnx.Initializer{Name: fmt.Sprint(i), Tensor: whole(i)})
	}
	return g
}

func whole(v int) *tensor.Tensor { return tensor.FromInts(tensor.Int64, tensor.Shape{}, v) }

func truth(v bool) *tensor.Tensor { return tensor.FromScalar(tensor.BoolScalar(v)) }

func reals(shape tensor.Shape, values ...float64) *tensor.Tensor {
	return tensor.FromFloats(tensor.Float32, shape, values...)
}

func realList(values ...float64) *tensor.Tensor { return reals(tensor.Shape{len(values)}, values...) }

func parseListing(g *onnx.Graph, in ...*tensor.Tensor) (*parser.Model, error) {
	sample := []ports.Data{}
	for i, data := range in {
		g.Inputs[i].Type = &onnx.ValueType{Element: data.Type}
		sample = append(sample, ports.Data{Tensors: []*tensor.Tensor{data}})
	}
	return parser.Parse(&onnx.Model{Opsets: map[string]int{"": 22, "ai.onnx.ml": 3}, Graph: g},
		parser.Options{Sample: sample})
}

// listingCase gives the elements of all outputs in a row, and the inputs that are frozen; or else a part of an error.
type listingCase struct {
	graph         *onnx.Graph
	in            []*tensor.Tensor
	want          []float64
	frozen, fails string
	// loops is the number of loops that are left.
	loops int
}

func checkListings(t *testing.T, cases map[string]listingCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			m, err := parseListing(c.graph, c.in...)
			var out []*tensor.Tensor
			if err == nil {
				out, err = m.Graph.Evaluate(c.in...)
			}
			if err != nil || c.fails != "" {
				if err == nil || c.fails == "" || !strings.Contains(err.Error(), c.fails) {
					t.Fatalf("the error is %v, but should mention %q", err, c.fails)
				}
				return
			}
			var got []float64
			for _, y := range out {
				got = append(got, y.Floats()...)
			}
			if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
				t.Errorf("got %v, want %v", got, c.want)
			}
			loops := 0
			m.Graph.Walk(func(l *layers.Layer) {
				if l.Op.Kind() == "Loop" {
					loops++
				}
			})
			if frozen := strings.Join(m.Frozen, " "); frozen != c.frozen || loops != c.loops {
				t.Errorf("%q is frozen and there are %d loops; want %q and %d", frozen, loops, c.frozen, c.loops)
			}
		})
	}
}

func TestLoopsAndBranches(t *testing.T) {
	type data = []*tensor.Tensor
	// Each iteration doubles v, and the loop goes on while v is under the limit.
	doubling := func(outputs string) *onnx.Graph {
		return listing("i c v -> "+outputs, line("w = Add v v"), line("more = Less w limit"))
	}
	growing := listing("i c v -> c w", line("w = Concat v x", "axis", 0))
	sums := listing("s row -> t t", line("t = Add s row"))
	checkListings(t, map[string]listingCase{
		"a run-time trip count stays an input": {
			graph: listing("n x -> y", line("y = Loop n _ x", "body", listing("i c v -> c w", line("w = Add v i")))),
			in:    data{whole(5), whole(100)}, want: []float64{110}, loops: 1,
		},
		"while": {
			graph: listing("x limit -> y", line("y = Loop _ _ x", "body", doubling("more w"))),
			in:    data{whole(1), whole(100)}, want: []float64{128}, loops: 1,
		},
		"an early end shortens the scan output": {
			graph: listing("n x limit -> y all", line("y all = Loop n _ x", "body", doubling("more w v"))),
			in:    data{whole(9), whole(1), whole(5)}, want: []float64{8, 1, 2, 4}, frozen: "n", loops: 1,
		},
		"no iteration": {
			graph: listing("go x limit -> y all", line("y all = Loop 5 go x", "body", doubling("more w v"))),
			in:    data{truth(false), whole(7), whole(5)}, want: []float64{7}, loops: 1,
		},
		"a scan output needs a bound": {
			graph: listing("x limit -> all", line("y all = Loop _ _ x", "body", doubling("more w v"))),
			in:    data{realList(1), realList(5)}, fails: "no bound",
		},
		"a growing value unrolls": {
			graph: listing("n x -> y", line("y = Loop n _ x", "body", growing)),
			in:    data{whole(2), realList(7)}, want: []float64{7, 7, 7}, frozen: "n",
		},
		"unrolling has a limit": {
			graph: listing("n x -> y", line("y = Loop n _ x", "body", growing)),
			in:    data{whole(1025), realList(7)}, fails: "more than 1024 iterations",
		},
		"only the taken branch is parsed": {
			graph: listing("x -> y", line("c = Less 0 1"), line("y = If c", "then_branch", listing("-> x"),
				"else_branch", listing("-> z", line("z = Add x undefined")))),
			in: data{whole(3)}, want: []float64{3},
		},
		"a captured shape is frozen": {
			graph: listing("c x shape -> y", line("y = If c", "then_branch", listing("-> x"),
				"else_branch", listing("-> z", line("r = Reshape x shape"), line("z = Neg r")))),
			in:   data{truth(false), realList(1, 2), tensor.FromInts(tensor.Int64, tensor.Shape{1}, 2)},
			want: []float64{-1, -2}, frozen: "shape",
		},
		"branches of two shapes give a run-time length": {
			graph: listing("x zero -> y", line("s = ReduceSum x"), line("c = Less s zero"), line("y = If c",
				"then_branch", listing("-> z", line("z = Concat x x", "axis", 0)), "else_branch", listing("-> x"))),
			in: data{realList(1, 2), realList(0)}, want: []float64{1, 2},
		},
		"a run-time length bounds the trip count": {
			graph: listing("x keep -> all", line("some = Compress x keep"), line("n = Size some"),
				line("all = Loop n _", "body", listing("i c -> c row", line("row = Gather some i")))),
			in: data{realList(1, 2, 3), tensor.FromInts(tensor.Bool, tensor.Shape{3}, 1, 0, 1)}, want: []float64{1, 3}, loops: 1,
		},
		"scan axes and directions": {
			graph: listing("s x -> y all", line("y all = Scan s x", "body", sums, "num_scan_inputs", 1,
				"scan_input_axes", []int64{-1}, "scan_input_directions", []int64{1}, "scan_output_axes", []int64{1})),
			in:   data{realList(0, 0), reals(tensor.Shape{2, 3}, 1, 2, 3, 10, 20, 30)},
			want: []float64{6, 60, 3, 5, 6, 30, 50, 60}, loops: 1,
		},
	})
}

func TestSequencePositions(t *testing.T) {
	edit := func(text string) *onnx.Graph {
		return listing("at a b -> y", line("s = SequenceConstruct a b 3"), line(text))
	}
	in := func(at int) []*tensor.Tensor { return []*tensor.Tensor{whole(at), whole(1), whole(2)} }
	checkListings(t, map[string]listingCase{
		"at":               {graph: edit("y = SequenceAt s at"), in: in(-2), want: []float64{2}},
		"erase":            {graph: edit("y = SequenceErase s at"), in: in(1), want: []float64{1, 3}},
		"insert":           {graph: edit("y = SequenceInsert s 5 at"), in: in(-1), want: []float64{1, 2, 5, 3}},
		"insert last":      {graph: edit("y = SequenceInsert s 5 at"), in: in(3), want: []float64{1, 2, 3, 5}},
		"insert too early": {graph: edit("y = SequenceInsert s 5 at"), in: in(-4), fails: "out of range"},
		"erase too late":   {graph: edit("y = SequenceErase s 3"), in: in(0), fails: "outside a sequence of 3"},
		"shapes differ": {
			graph: listing("at a b -> y", line("s = SequenceConstruct a b"), line("y = SequenceAt s at")),
			in:    []*tensor.Tensor{whole(1), realList(1), realList(2, 3)}, want: []float64{2, 3}, frozen: "at",
		},
	})
}

func TestRecurrentCells(t *testing.T) {
	column := func(values ...float64) *tensor.Tensor { return reals(tensor.Shape{1, len(values), 1}, values...) }
	x := reals(tensor.Shape{3, 1, 1}, 1, 2, 3)
	// With Relu everywhere and positive numbers, a cell is a polynomial.
	relus := func(count int) []string { return slices.Repeat([]string{"Relu"}, count) }
	gru := func(linear int) *onnx.Graph {
		return listing("x w r b -> h", line("y h = GRU x w r b", "activations", relus(2), "linear_before_reset", linear))
	}
	gruIn := []*tensor.Tensor{column(1), column(0.5, 3, 1), column(0, 0, 0), reals(tensor.Shape{1, 6}, 0, 0, 0, 0, 0, 2)}
	checkListings(t, map[string]listingCase{
		"reverse from the sequence's own end": {
			graph: listing("x w r n -> y h", line("y h = RNN x w r _ n", "activations", relus(1), "direction", "reverse")),
			in:    []*tensor.Tensor{x, column(1), column(10), tensor.FromInts(tensor.Int32, tensor.Shape{1}, 2)},
			want:  []float64{21, 2, 0, 21},
		},
		"a run-time length ends the sequence": {
			graph: listing("x keep w r -> y h", line("some = Compress x keep", "axis", 0),
				line("y h = RNN some w r", "activations", relus(1))),
			in:   []*tensor.Tensor{x, tensor.FromInts(tensor.Bool, tensor.Shape{3}, 1, 0, 1), column(1), column(10)},
			want: []float64{1, 13, 13},
		},
		"clip": {
			graph: listing("x w r -> y", line("y = RNN x w r", "activations", relus(1), "clip", 4.0)),
			in:    []*tensor.Tensor{x, column(1), column(1)}, want: []float64{1, 3, 4},
		},
		"reset first":  {graph: gru(0), in: gruIn, want: []float64{1.5}},
		"linear first": {graph: gru(1), in: gruIn, want: []float64{3.5}},
		"coupled gates and peepholes": {
			graph: listing("x w r c p -> h d", line("y h d = LSTM x w r _ _ _ c p", "activations", relus(3), "input_forget", 1)),
			in: []*tensor.Tensor{column(1), column(0.25, 1, 9, 8), column(0, 0, 0, 0), column(4),
				reals(tensor.Shape{1, 3}, 0, 2, 0)},
			want: []float64{55, 5},
		},
		"weights of another size": {
			graph: listing("x w r -> y", line("y = GRU x w r")), in: []*tensor.Tensor{x, column(1), column(1)},
			fails: `"w" is float32[1,1,1]`,
		},
	})
}
