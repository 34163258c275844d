package parser_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
)

// stretched resizes [4 8] to a size that the data gives, as the tensor long.
func stretched(size float64, want []float64, attributes []any, readers ...*onnx.Node) listingCase {
	return ofPositives("y", realList(size+10, -1), want, slices.Concat([]*onnx.Node{
		line("pair = Constant", "value", realList(4, 8)), number("ten", 10), line("total = ReduceSum kept"),
		line("real = Sub total ten"), line("size = Cast real", "to", 7), onnxtest.Ints("from", 0), onnxtest.Ints("four", 4),
		line("long = Resize pair _ _ size", attributes...),
	}, readers)...)
}

func TestPartsOfUnboundedTensors(t *testing.T) {
	const mode = "coordinate_transformation_mode"
	linear, corners := []any{"mode", "linear"}, []any{"mode", "linear", mode, "align_corners"}
	head := line("y = Slice long from four")
	checkListings(t, map[string]listingCase{
		"linear":    stretched(5, []float64{4, 4.4, 6, 7.6}, linear, head),
		"nearest":   stretched(5, []float64{4, 4, 4, 8}, nil, head),
		"far":       stretched(4001, []float64{4, 4.001, 4.002, 4.003}, corners, head),
		"cut short": stretched(3, []float64{3}, corners, line("part = Slice long from four"), line("y = Shape part")),
		"one position": stretched(1, []float64{4}, []any{"mode", "linear", mode, "pytorch_half_pixel"},
			line("y = Gather long 0")),
		"the last": stretched(9, []float64{16}, corners, line("twice = Add long eight"), line("y = Gather twice minus"),
			number("eight", 8), line("minus = Neg 1")),
		"backwards": stretched(5, []float64{8, 7, 6, 5}, corners, onnxtest.Ints("back", -1), onnxtest.Ints("far", -1<<40),
			line("flipped = Slice long back far from back"), line("y = Slice flipped from four")),
		"pasted": stretched(2, []float64{0, 0, 4, 8}, corners, line("zeros = ConstantOfShape size"),
			line("joined = Concat zeros long pair", "axis", 0), line("y = Slice joined from four")),
		"a row": stretched(5, []float64{4, 5, 6, 7}, corners, line("row = Unsqueeze long from"),
			line("again = Squeeze row from"), line("y = Slice again from four")),
		"its shape": stretched(1000, []float64{1000}, linear, line("y = Shape long")),
		"whole":     failing(stretched(5, nil, linear, line("y = Identity long")), "export the model with a constant"),
		"summed":    failing(stretched(5, nil, linear, line("y = ReduceSum long")), `(Resize): "size" decides a shape`),
		"negative":  failing(stretched(-1, nil, linear, head), "do not agree"),
		"outside":   failing(stretched(2, nil, linear, line("y = Gather long 2")), "do not agree"),
	})
}

func TestLoopsThatAppendStayLoops(t *testing.T) {
	appending := func(size float64, want []float64, nodes ...*onnx.Node) listingCase {
		body := onnxtest.Graph("i go rows -> go longer", append(nodes, line("longer = Concat rows row", "axis", 0))...)
		c := stretched(size, want, nil, line("none = Constant", "value", realList()), line("y = Loop 2 _ none", "body", body))
		c.loops = 1
		return c
	}
	scaled := []*onnx.Node{line("factor = Cast i", "to", 1), line("row = Mul pair factor")}
	cropped := []*onnx.Node{line("zeros = ConstantOfShape size"), line("joined = Concat pair zeros", "axis", 0),
		line("row = Slice joined from four")}
	unrolled := appending(1, []float64{4, 8, 4, 8, 4, 8}, line("row = Concat rows pair", "axis", 0))
	unrolled.loops = 0
	checkListings(t, map[string]listingCase{
		"rows":            appending(1, []float64{0, 0, 4, 8}, scaled...),
		"cropped":         appending(7, []float64{4, 8, 0, 0, 4, 8, 0, 0}, cropped...),
		"cut short":       failing(appending(1, nil, cropped...), "do not agree"),
		"read on the way": unrolled,
	})
}
