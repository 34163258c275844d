package passes_test

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// However weights are spelled, no float32 copy of them may be left, even with a BatchNorm behind them.
func TestSpellingsOfPackedWeights(t *testing.T) {
	blocks := func(m *model, axis, block int, shape ...int) *value {
		scales := tensor.Shape(shape).With(axis, (shape[axis]+block-1)/block)
		return m.One(layers.Dequantize{Granularity: layers.Granularity{Axis: axis, Block: block}},
			m.Constant(tensor.Uint4, shape...), m.constant(scales...), m.Constant(tensor.Uint4, scales...))
	}
	widened := func(m *model, t tensor.Type, shape ...int) *value {
		return m.Cast(m.Constant(t, shape...), tensor.Float32)
	}
	dense := func(m *model, w *value) *value { return m.Mul(m.MatMul(m.floats(3, 24), w), m.constant(10)) }
	filter := layers.Filter{Window: layers.NewWindow(2, 2), Groups: 1}
	convolve := func(m *model, op layers.Op, w *value) *value {
		return m.Mul(m.One(op, m.floats(1, w.Shape[1], 4, 4), w, m.constant(5)), m.constant(5, 1, 1))
	}
	for name, c := range map[string]struct {
		want  string
		build func(*model) *value
	}{
		"bfloat16": {"bfloat16[", func(m *model) *value {
			return dense(m, m.Transpose(widened(m, tensor.BFloat16, 10, 24), 1, 0))
		}},
		"float16 filters": {"float16[", func(m *model) *value {
			return convolve(m, layers.Conv{Filter: filter}, widened(m, tensor.Float16, 5, 12, 2, 2))
		}},
		"float16 table": {"float16[", func(m *model) *value {
			return m.Gather(widened(m, tensor.Float16, 10, 24), m.feed(tensor.FromInts(tensor.Int64, nil, 7)), 0)
		}},
		"cast": {"block=24", func(m *model) *value { return dense(m, widened(m, tensor.Int8, 24, 10)) }},
		"reshaped blocks": {"block=8", func(m *model) *value {
			w := m.Mul(m.Sub(widened(m, tensor.Uint4, 10, 3, 8), m.constant(10, 3, 1)), m.constant(10, 3, 1))
			return dense(m, m.Transpose(m.Reshape(w, 10, 24), 1, 0))
		}},
		"ternary bytes": {"ternary", func(m *model) *value {
			w := tensor.New(tensor.Uint8, tensor.Shape{24, 10})
			for i := range w.Size() {
				w.SetInt(i, int64(m.Between(6, 8)))
			}
			return dense(m, m.One(layers.Dequantize{}, layers.NewLiteral(w), number(0.3), layers.Scalar(w.Type, 7)))
		}},
		"ragged blocks of channels": {"block=4", func(m *model) *value {
			return convolve(m, layers.Conv{Filter: filter}, blocks(m, 1, 8, 5, 12, 2, 2))
		}},
		"transposed filters": {"PackedConvTranspose", func(m *model) *value {
			return convolve(m, layers.ConvTranspose{Filter: filter}, m.Transpose(blocks(m, 0, 4, 12, 5, 2, 2), 1, 0, 2, 3))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			g, notices := m.run("fuse-elementwise", 0, c.build(m))
			if !strings.Contains(g.String(), c.want) || len(notices) > 0 {
				t.Errorf("want %s and no notice, but got %q and\n%v", c.want, notices, g)
			}
			g.Walk(func(l *layers.Layer) {
				for _, v := range l.Inputs {
					if v.IsConstant() && v.Type == tensor.Float32 && v.Root().Shape.Size() >= 240 {
						t.Errorf("%s reads %s", l.Op.Kind(), v.Describe())
					}
				}
			})
		})
	}
}
