package parser

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/tensor"
)

// The results are ONNX Runtime's.
func TestDynamicallyQuantizedOperators(t *testing.T) {
	ramp := func(t tensor.Type, shape ...int) *tensor.Tensor {
		data := tensor.New(t, shape)
		for i := range data.Size() {
			v := float64(i * 37 % 23)
			data.SetFloat(i, map[tensor.Type]float64{tensor.Uint8: v, tensor.Int8: v - 11, tensor.Float32: (v - 11) / 10}[t])
		}
		return data
	}
	const f32, i8, u8 = tensor.Float32, tensor.Int8, tensor.Uint8
	one := func(t tensor.Type, v float64) *tensor.Tensor { return filledWith(t, tensor.Shape{1}, v) }
	for _, c := range []struct {
		node formulaCase
		want []float64
	}{
		{
			formulaOf("com.microsoft.DynamicQuantizeLSTM", map[string]any{"hidden_size": 2},
				ramp(f32, 3, 1, 2), ramp(i8, 1, 2, 8), ramp(i8, 1, 2, 8), nil, nil, nil, nil, nil,
				one(f32, 0.1), one(i8, 0), one(f32, 0.3), one(i8, 0)),
			[]float64{-0.183407, 0.0408993, -0.19848, 0.0184691, -0.326685, 0.0957669},
		},
		{ // The last step is padding.
			formulaOf("com.microsoft.DynamicQuantizeLSTM", map[string]any{"hidden_size": 2},
				of(f32, 3, 1, 2)(-1.1, 0.3, -0.6, 0.8, -1000, -1000), ramp(i8, 1, 2, 8), ramp(i8, 1, 2, 8), nil,
				one(tensor.Int32, 2), nil, nil, nil, one(f32, 0.1), one(i8, 0), one(f32, 0.3), one(i8, 0)),
			[]float64{-0.183407, 0.0408993, -0.19848, 0.0184691, 0, 0},
		},
		{
			formulaOf("com.microsoft.QAttention", map[string]any{"num_heads": 1},
				ramp(u8, 1, 3, 2), ramp(i8, 2, 6), ramp(f32, 6), one(f32, 0.1), one(f32, 0.05), one(tensor.Int32, 2),
				one(u8, 9), one(i8, 0)),
			[]float64{-0.40368, -0.48684, -0.402658, -0.486329, -0.405193, -0.487597},
		},
		{
			formulaOf("com.microsoft.QEmbedLayerNormalization", nil,
				filledWith(tensor.Int32, tensor.Shape{1, 2}, 2, 0), nil, ramp(u8, 3, 3), ramp(u8, 2, 3), nil, ramp(u8, 3),
				ramp(u8, 3), nil, one(f32, 0.1), one(f32, 0.2), nil, one(f32, 0.3), one(f32, 0.4),
				one(u8, 1), one(u8, 2), nil, one(u8, 3), one(u8, 4)),
			[]float64{-0.352837, 7.09345, 0.668996, -2.36264, 5.83761, -0.442538},
		},
	} {
		// An LSTM multiplies in integers only if its weights are constants.
		for _, runTime := range []int{0, 0b1, 0b111, 0b10001} {
			got, err := c.node.withRunTimeInputs(runTime)
			if err != nil {
				t.Errorf("%s: %v", c.node.op, err)
			} else if !slices.EqualFunc(got.Floats(), c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
				t.Errorf("%s gives %v, want %v", c.node.op, got.Floats(), c.want)
			}
		}
	}
}
