package parser

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func TestMeaningsByVersion(t *testing.T) {
	type with = map[string]any
	floats := func(shape tensor.Shape, values ...float64) *tensor.Tensor {
		return tensor.FromFloats(tensor.Float32, shape, values...)
	}
	list := func(values ...float64) *tensor.Tensor { return floats(tensor.Shape{len(values)}, values...) }
	ints := func(values ...int) *tensor.Tensor { return intList(values...).Literal() }
	one, column := floats(tensor.Shape{1, 1}, 7), floats(tensor.Shape{1, 1, 3, 1}, 1, 2, 6)
	level := floats(column.Shape)
	for name, c := range map[string]struct {
		formulaCase
		want *tensor.Tensor
	}{
		"limits as attributes after opset 10": {formulaOf("Clip", with{"max": 1.0}, list(0, 2)), list(0, 1)},
		"axes as an attribute after opset 12": {formulaOf("Squeeze", with{"axes": []int64{0}}, one), list(7)},
		"axes as an input before opset 13":    {formulaOf("Squeeze", nil, one, ints(0)).inOpset(11), list(7)},
		"a DFT's axis as an attribute after opset 19": {
			formulaOf("DFT", with{"axis": 0}, floats(tensor.Shape{2, 1, 1}, 1, 2)),
			floats(tensor.Shape{2, 1, 2}, 3, 0, -1, 0),
		},
		"Hamming's window at first": {formulaOf("HammingWindow", nil, ints(2)).inOpset(17), list(4.0/46, 1)},
		"Hamming's window rounded":  {formulaOf("HammingWindow", nil, ints(2)), list(0.08, 1)},
		"a vector in a Gemm": {
			formulaOf("Gemm", with{"transA": 1}, list(1, 2), floats(tensor.Shape{2, 1}, 3, 4)), list(11),
		},
		"blocks by channel": {
			formulaOf("SpaceToDepth", with{"blocksize": 2, "mode": "CRD"},
				floats(tensor.Shape{1, 2, 2, 2}, 0, 1, 2, 3, 4, 5, 6, 7)),
			floats(tensor.Shape{1, 8, 1, 1}, 0, 1, 2, 3, 4, 5, 6, 7),
		},
		"no axes are all axes": {
			formulaOf("MeanVarianceNormalization", with{"axes": []int64{}, "epsilon": 1.0}, list(0, 2)),
			list(-0.5, 0.5),
		},
		"tiles along one axis": {formulaOf("Tile", nil, list(1, 2), ints(2), ints(0)).inOpset(1), list(1, 2, 1, 2)},
		"no test is training": {
			formulaOf("BatchNormalization", with{"is_test": 0, "epsilon": 0.0}, floats(tensor.Shape{2, 1}, 1, 5), list(1),
				list(0), list(0), list(1)).inOpset(6),
			floats(tensor.Shape{2, 1}, -1, 1),
		},
		"statistics in float64": {
			formulaOf("RMSNormalization", with{"stash_type": 11}, list(1e30, -1e30), list(1, 1)), list(1, -1),
		},
		"a floored remainder": {formulaOf("Mod", nil, list(-1, 4), list(3, -2)), list(2, math.Copysign(0, -1))},
		"a gate":              {formulaOf("SwiGLU", with{"alpha": 0.0}, list(4), list(3)), list(6)},
		"a window to the left": {
			formulaOf("Attention", with{"left_window_size": 1, "is_causal": 1}, level, level, column),
			floats(column.Shape, 1, 1.5, 4),
		},
		"a window to the right, in a cache": {
			formulaOf("Attention", with{"left_window_size": 0, "right_window_size": 1},
				floats(tensor.Shape{1, 1, 2, 1}), level, column, nil, nil, nil, ints(2)),
			floats(tensor.Shape{1, 1, 2, 1}, 1.5, 2),
		},
	} {
		got, err := c.first()
		if err != nil || !got.Shape.Equal(c.want.Shape) || !slices.EqualFunc(got.Floats(), c.want.Floats(),
			func(a, b float64) bool { return math.Abs(a-b) < 1e-6 && (!math.Signbit(b) || math.Signbit(a)) }) {
			t.Errorf("%s: got %v, %v; want %v %v", name, got, err, c.want, c.want.Floats())
		}
	}
}

func TestWhatWouldBeIgnoredIsRefused(t *testing.T) {
	surplus := onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Add x x x")), 1)
	newFunction, newML := onnxtest.Calls(1, 1, "Neg"), onnxtest.Calls(1, 1, "Neg")
	newFunction.Functions[0].Opsets, newML.Opsets[mlDomain] = map[string]int{"": newestOpset + 1}, newestMLOpset+1
	for m, want := range map[*onnx.Model]string{
		surplus: "has no input 2", newFunction: "is not supported", newML: "of ai.onnx.ml is not supported",
	} {
		if _, err := Parse(m, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, without %q", err, want)
		}
	}
}
