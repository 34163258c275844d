package parser_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// ofPositives gives some nodes the positive elements of x as kept, and their number as the list count.
func ofPositives(outputs string, x *tensor.Tensor, want []float64, nodes ...*onnx.Node) listingCase {
	return listingCase{in: []*tensor.Tensor{x}, want: want, graph: listing("x -> "+outputs, slices.Concat([]*onnx.Node{
		number("zero", 0), line("positive = Greater x zero"), line("kept = Compress x positive"), line("count = Shape kept"),
	}, nodes)...)}
}

func failing(c listingCase, part string) listingCase {
	c.fails = part
	return c
}

func TestPadsFromTheData(t *testing.T) {
	pad := func(x *tensor.Tensor, order string, want ...float64) listingCase {
		return ofPositives("y", x, want, onnxtest.Ints("one", 1), line("rest = Sub 3 count"),
			line("pads = Concat "+order, "axis", 0), number("fill", 9), line("y = Pad kept pads fill"))
	}
	cases := map[string]listingCase{
		"after":   pad(realList(1, -2, 3, -4), "one rest", 9, 1, 3, 9),
		"before":  pad(realList(1, -2, -3, -4), "rest one", 9, 9, 1, 9),
		"cropped": pad(realList(1, 2, 3, 4), "rest one", 2, 3, 4, 9),
		"empty":   pad(realList(-1, -2, -3, -4), "one rest", 9, 9, 9, 9),
		"doubled": pad(realList(1, -2, 3, -4), "count count", 9, 9, 1, 3, 9, 9),
	}
	checkListings(t, cases)
	if m, err := parseListing(cases["after"].graph, cases["after"].in...); err != nil || m.Outputs[0].Slots[0].Dynamic {
		t.Errorf("padding to a fixed size leaves a run-time length: %v", err)
	}
}

func TestResizeOfARunTimeLength(t *testing.T) {
	resize := func(want []float64, attributes ...any) listingCase {
		return ofPositives("y", realList(4, -1, 8, -1, -1), want, onnxtest.Ints("size", 5),
			line("y = Resize kept _ _ size", attributes...))
	}
	checkListings(t, map[string]listingCase{
		"nearest":   resize([]float64{4, 4, 4, 8, 8}),
		"corners":   resize([]float64{4, 5, 6, 7, 8}, "mode", "linear", "coordinate_transformation_mode", "align_corners"),
		"linear":    resize([]float64{4, 4.4, 6, 7.6, 8}, "mode", "linear"),
		"antialias": failing(resize(nil, "mode", "linear", "antialias", 1), "depends on the data"),
	})
}

func TestBranchesOfDifferentRanks(t *testing.T) {
	squeezed := func(x *tensor.Tensor, reader string, want ...float64) listingCase {
		return ofPositives("y", x, want, onnxtest.Ints("first", 0), onnxtest.Ints("column", -1, 1), line("alone = Equal count 1"),
			line("either = If alone", "then_branch", onnxtest.Graph("-> a", line("a = Squeeze kept first")),
				"else_branch", onnxtest.Graph("-> b", line("b = Identity kept"))), line(reader))
	}
	checkListings(t, map[string]listingCase{
		"one":       squeezed(realList(-1, 2, -3), "y = Reshape either column", 2),
		"several":   squeezed(realList(1, -2, 3), "y = Reshape either column", 1, 3),
		"its shape": failing(squeezed(realList(1, -2, 3), "y = Shape either"), "only a Reshape"),
	})
}

func TestSequencesThatGrowWithTheData(t *testing.T) {
	grown := func(outputs string, want []float64, readers ...*onnx.Node) listingCase {
		body := onnxtest.Graph("i go items -> go longer", line("element = Gather kept i"),
			line("row = Mul element factors"), line("longer = SequenceInsert items row"))
		return ofPositives(outputs, realList(1, -2, 3, -4), want, append([]*onnx.Node{
			line("factors = Constant", "value", realList(1, 10)), line("none = SequenceEmpty"),
			line("list = Loop count _ none", "body", body),
		}, readers...)...)
	}
	checkListings(t, map[string]listingCase{
		"joined":  grown("y", []float64{1, 10, 3, 30}, line("y = ConcatFromSequence list", "axis", 0)),
		"stacked": grown("y", []float64{1, 3, 10, 30}, line("y = ConcatFromSequence list", "axis", -1, "new_axis", 1)),
		"last":    grown("n y", []float64{2, 3, 30}, line("n = SequenceLength list"), line("i1 = Neg 1"), line("y = SequenceAt list i1")),
		"output":  failing(grown("list", nil), "ConcatFromSequence"),
		"erased":  failing(grown("y", nil, line("y = SequenceErase list")), "depends on the data"),
	})
}

func TestTheLastOfARunTimeLengthIsACondition(t *testing.T) {
	last := func(x *tensor.Tensor, want ...float64) listingCase {
		return ofPositives("y", x, want, onnxtest.Ints("start", -1), onnxtest.Ints("end", 1<<62), number("two", 2),
			line("last = Slice kept start end"), line("large = Greater last two"),
			line("y = If large", "then_branch", onnxtest.Graph("-> 1"), "else_branch", onnxtest.Graph("-> 0")))
	}
	checkListings(t, map[string]listingCase{
		"true": last(realList(1, 3, -1), 1), "false": last(realList(3, 1, -1), 0),
		"none": failing(last(realList(-1, -1, -1)), "do not agree"),
	})
}

func TestAnErrorTellsOfTheBatchThatWasGuessed(t *testing.T) {
	model := onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Ints("frames", -1, 160), line("y = Reshape x frames")), 1)
	model.Graph.Inputs[0].Type.Dims[0] = onnx.Dim{Value: -1, Param: "samples"}
	if _, err := parser.Parse(model, parser.Options{}); err == nil || !strings.Contains(err.Error(), "--dim samples=N") {
		t.Errorf("the error is %v", err)
	}
}
