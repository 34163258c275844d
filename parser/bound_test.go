package parser_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// As in speech synthesis, the data says how long a signal is, which is then stretched, padded and filtered.
func TestBoundedSignal(t *testing.T) {
	t.Parallel()
	node, ints := onnxtest.Node, onnxtest.Ints
	constant := func(name string, shape tensor.Shape, values ...float64) *onnx.Node {
		return node(name+" = Constant", "value", tensor.FromFloats(tensor.Float32, shape, values...))
	}
	file := onnxtest.Model(onnxtest.Graph("durations -> y",
		node("frames = ReduceSum durations", "keepdims", 0), constant("one", nil, 1), node("ramp = Range one frames one"),
		ints("front", 0, 1), node("signal = Unsqueeze ramp front"),
		constant("twice", tensor.Shape{3}, 1, 1, 2), node("long = Resize signal _ twice"),
		ints("pads", 0, 0, 0, 0, 0, 2), node("padded = Pad long pads", "mode", "reflect"),
		constant("w", tensor.Shape{1, 1, 2}, 1, 10),
		node("short = Conv padded w", "strides", []int64{3}, "pads", []int64{0, 1}),
		node("y = ConvTranspose short w"),
	), 2)
	if _, err := parser.Parse(file, parser.Options{}); err == nil || !strings.Contains(err.Error(), "--dim frames=N") {
		t.Errorf("with no bound, the error is %v", err)
	}
	model, err := parser.Parse(file, parser.Options{Dims: map[string]int{"frames": 5}})
	if err != nil {
		t.Fatal(err)
	}
	run := firmware(t, model)
	frames := func(count int) []*tensor.Tensor {
		return []*tensor.Tensor{tensor.FromInts(tensor.Float32, tensor.Shape{2}, 1, count-1)}
	}
	// Before the last layer, the signals are 11 1, then 11 22, then 11 32 44 3.
	for count, want := range map[int][]int{2: {11, 111, 10}, 3: {11, 132, 220}, 5: {11, 142, 364, 443, 30}} {
		if got, err := run(frames(count)); err != nil {
			t.Errorf("%d frames: %v", count, err)
		} else if !slices.Equal(got[0].Ints(), want) {
			t.Errorf("%d frames give %v, want %v", count, got[0].Ints(), want)
		}
	}
	const limitError = 3
	var status *runner.StatusError
	if _, err := run(frames(6)); !errors.As(err, &status) || status.Status != limitError {
		t.Errorf("past the bound, the firmware gives %v", err)
	}
}
