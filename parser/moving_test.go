package parser_test

import (
	"math"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// arbitraryOperand returns a constant, an input, a tensor with a run-time length, or the shape of one.
func arbitraryOperand(s *sketch, r *rand.Rand, number func() int) any {
	shape := make(tensor.Shape, r.IntN(5))
	for axis := range shape {
		shape[axis] = []int{0, 1, 1, 2, 2, 3, 4}[r.IntN(7)]
	}
	x := s.input([]tensor.Type{tensor.Float32, tensor.Int64, tensor.Int64, tensor.Bool}[r.IntN(4)], shape)
	switch kind := r.IntN(8); {
	case kind == 0:
		return number()
	case kind < 4:
		return []int{number(), number(), number(), number()}[:r.IntN(5)]
	case kind < 6 || len(shape) == 0:
		return x
	}
	axis := r.IntN(len(shape))
	x = s.op("Compress", x, s.mask([]int{1, 0, 1, 1}[:shape[axis]]...), attribute("axis", int64(axis)))
	if r.IntN(3) == 0 {
		return s.op("Shape", x)
	}
	return x
}

func TestMalformedMovesDoNotPanic(t *testing.T) {
	t.Parallel()
	target, err := builtin.Lookup("generic")
	if err != nil {
		t.Fatal(err)
	}
	r, trials, accepted := rand.New(rand.NewPCG(1, 2)), 60, 0
	if testenv.Full() {
		trials = 1000
	}
	number := func() int { return []int{0, 0, 1, 1, 1, 2, 2, 3, -1, -1, -2, 9, math.MaxInt, math.MinInt}[r.IntN(14)] }
	for operands, kinds := range []string{
		1: "Shape Size Flatten Transpose NonZero Unique EyeLike DepthToSpace SpaceToDepth " +
			"ConstantOfShape Squeeze Split",
		2: "Reshape Squeeze Unsqueeze Expand Tile Split Concat Pad Gather GatherElements GatherND TopK " +
			"Compress Trilu CenterCropPad ReverseSequence TensorScatter NonMaxSuppression MatMul Add",
		3: "Slice Range Concat Pad OneHot ScatterElements ScatterND TensorScatter NonMaxSuppression",
		5: "Slice",
	} {
		for kind := range strings.FieldsSeq(strings.Repeat(kinds+" ", trials)) {
			var s sketch
			var given []any
			for range operands {
				given = append(given, arbitraryOperand(&s, r, number))
			}
			for _, name := range []string{"axis", "blocksize", "batch_dims", "start", "k", "sorted"} {
				if r.IntN(2) == 0 {
					given = append(given, attribute(name, int64(number())))
				}
			}
			if r.IntN(4) == 0 {
				given = append(given, &onnx.Attribute{Name: "mode", Kind: onnx.AttrString, String: "reflect"})
			}
			func() {
				defer func() {
					if failure := recover(); failure != nil {
						t.Fatalf("%s of %v with %v: %v\n%s", kind, given, s.inputs, failure, debug.Stack())
					}
				}()
				model, err := s.parse(s.op(kind, given...))
				if err != nil {
					return
				}
				accepted++
				_, _ = model.Graph.Evaluate(s.inputs...)
				if _, err := deployer.Deploy(model, deployer.Options{Target: target}); err != nil &&
					(strings.Contains(err.Error(), "internal error") || strings.Contains(err.Error(), "template")) {
					t.Errorf("%s of %v with %v: %v", kind, given, s.inputs, err)
				}
			}()
		}
	}
	if accepted < 5*trials {
		t.Errorf("only %d nodes were accepted, so little was tried", accepted)
	}
}
