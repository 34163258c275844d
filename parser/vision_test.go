package parser

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

// given makes tensors of one type and shape.
func given(t tensor.Type, shape ...int) func(values ...float64) *tensor.Tensor {
	return func(values ...float64) *tensor.Tensor { return filledWith(t, shape, values...) }
}

func givenFloats(shape ...int) func(...float64) *tensor.Tensor {
	return given(tensor.Float32, shape...)
}

func givenList(values ...float64) *tensor.Tensor { return given(tensor.Int64, len(values))(values...) }

// givenRow is an image of one channel and one spatial axis.
func givenRow(values ...float64) *tensor.Tensor { return givenFloats(1, 1, len(values))(values...) }

func (c formulaCase) shouldGive(t *testing.T, want ...float64) {
	t.Helper()
	got, err := c.first()
	if err != nil {
		t.Errorf("%v: %v", c, err)
	} else if !slices.EqualFunc(got.Floats(), want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
		t.Errorf("%v gives %v, want %v", c, got.Floats(), want)
	}
}

func TestResampling(t *testing.T) {
	type with = map[string]any
	const coordinates = "coordinate_transformation_mode"
	resize := func(attributes with, x, roi *tensor.Tensor, size float64) formulaCase {
		attributes["axes"] = []int64{-1}
		return formulaOf("Resize", attributes, x, roi, nil, givenList(size))
	}
	resize(with{}, givenRow(1, 2, 3, 4), nil, 2).shouldGive(t, 1, 3)
	resize(with{"nearest_mode": "round_prefer_ceil"}, givenRow(1, 2, 3, 4), nil, 2).shouldGive(t, 2, 4)
	resize(with{"mode": "linear"}, givenRow(0, 4), nil, 4).shouldGive(t, 0, 1, 3, 4)
	resize(with{"mode": "linear"}, given(tensor.Int8, 2)(0, 3), nil, 4).shouldGive(t, 0, 1, 2, 3)
	resize(with{"mode": "linear", "antialias": 1}, givenRow(0, 8, 16, 24), nil, 2).shouldGive(t, 5, 19)
	resize(with{"mode": "cubic", coordinates: "align_corners"}, givenRow(0, 0, 32), nil, 5).
		shouldGive(t, 0, -3, 0, 16, 32)
	resize(with{"mode": "linear", coordinates: "tf_crop_and_resize", "extrapolation_value": 9.0},
		givenRow(0, 4), givenFloats(2)(0.25, 1.25), 3).shouldGive(t, 1, 3, 9)
	formulaOf("Resize", with{"mode": "linear", coordinates: "align_corners"}, givenRow(1, 2, 3, 4), nil,
		givenFloats(3)(1, 1, 0.6)).shouldGive(t, 1, 4)
	formulaOf("Upsample", with{"mode": "linear"}, givenRow(0, 4), givenFloats(3)(1, 1, 2)).inOpset(9).
		shouldGive(t, 0, 2, 4, 4)

	grid := givenFloats(1, 3, 1)(-2, 0, 1)
	formulaOf("GridSample", nil, givenRow(2, 4), grid).shouldGive(t, 0, 3, 2)
	formulaOf("GridSample", with{"padding_mode": "reflection"}, givenRow(2, 4), grid).shouldGive(t, 3, 3, 4)
	formulaOf("GridSample", with{"padding_mode": "border", "align_corners": 1}, givenRow(2, 4), grid).
		shouldGive(t, 2, 3, 4)
	formulaOf("AffineGrid", nil, givenFloats(1, 2, 3)(2, 0, 1, 0, 1, 0), givenList(1, 1, 1, 2)).
		shouldGive(t, 0, 0, 2, 0)
	formulaOf("DeformConv", nil, givenRow(2, 4), givenRow(10), givenRow(0.5, 0.5)).shouldGive(t, 30, 20)

	image := givenFloats(1, 1, 2, 2)(1, 2, 3, 4)
	formulaOf("RoiAlign", with{"output_width": 2}, image, givenFloats(1, 4)(0, 0, 2, 2), givenList(0)).
		shouldGive(t, 2, 3)
	formulaOf("MaxRoiPool", with{"pooled_shape": []int64{1, 3}}, image, givenFloats(1, 5)(0, 0, 0, 2, 1)).
		shouldGive(t, 3, 4, 0)
}

func TestWindows(t *testing.T) {
	type with = map[string]any
	two, x := []int64{2}, givenRow(1, 10)
	formulaOf("ConvTranspose", with{"strides": two}, x, givenRow(1, 2, 3)).shouldGive(t, 1, 2, 13, 20, 30)
	formulaOf("ConvTranspose", with{"strides": two, "auto_pad": "SAME_LOWER"}, x, givenRow(1, 2, 3)).
		shouldGive(t, 2, 13, 20, 30)
	formulaOf("ConvTranspose", with{"strides": two, "output_padding": []int64{1}}, x, givenRow(2), givenFloats(1)(5)).
		shouldGive(t, 7, 5, 25, 5)
	formulaOf("LpPool", with{"kernel_shape": two, "strides": two, "ceil_mode": 1}, givenRow(3, -4, -2)).
		shouldGive(t, 5, 2)
	formulaOf("MaxUnpool", with{"kernel_shape": two, "strides": two}, givenFloats(1, 2, 1)(7, 8),
		given(tensor.Int64, 1, 2, 1)(1, 3), givenList(1, 2, 3)).shouldGive(t, 0, 7, 0, 8, 0, 0)
	formulaOf("Col2Im", with{"pads": []int64{1, 0}}, givenFloats(1, 2, 2)(1, 2, 10, 20), givenList(2), givenList(2)).
		shouldGive(t, 12, 20)
}

func TestSignals(t *testing.T) {
	type with = map[string]any
	signal := givenFloats(1, 4, 1)(1, 2, 3, 4)
	formulaOf("DFT", with{"onesided": 1}, signal).shouldGive(t, 10, 0, -2, 2, -2, 0)
	formulaOf("DFT", with{"onesided": 1, "inverse": 1}, givenFloats(1, 3, 2)(10, 0, -2, 2, -2, 0)).
		shouldGive(t, 1, 2, 3, 4)
	formulaOf("DFT", with{"inverse": 1}, signal, givenList(2)).shouldGive(t, 1.5, 0, -0.5, 0)
	formulaOf("STFT", nil, signal, givenList(1), givenFloats(2)(1, 2)).
		shouldGive(t, 5, 0, -3, 0, 8, 0, -4, 0, 11, 0, -5, 0)
	formulaOf("HannWindow", nil, givenList(4)).shouldGive(t, 0, 0.5, 1, 0.5)
	formulaOf("BlackmanWindow", with{"periodic": 0}, givenList(5)).shouldGive(t, 0, 0.34, 1, 0.34, 0)
	// The edges lie at 0, 700 and 2100 Hz, which are the bins 0, 1 and 3.
	formulaOf("MelWeightMatrix", nil, givenList(1), givenList(6), givenList(4200), givenFloats()(0),
		givenFloats()(4900)).
		shouldGive(t, 0, 1, 0.5, 0)
}

func TestTransformerOperators(t *testing.T) {
	type with = map[string]any
	// Equal scores make each answer the mean of the values that its row sees.
	q, v, ints := givenFloats(1, 2, 1)(), givenFloats(1, 2, 1)(2, 4), given(tensor.Int32, 1)
	one := with{"q_num_heads": 1, "kv_num_heads": 1, "softcap": 1.0}
	formulaOf("Attention", one, q, q, v, given(tensor.Bool, 2, 2)(0, 1, 0, 0)).shouldGive(t, 4, 0)
	formulaOf("Attention", one, q, q, v, givenFloats(2)(0, math.Log(3))).shouldGive(t, 3.5, 3.5)
	formulaOf("com.microsoft.MultiHeadAttention", with{"num_heads": 1}, q, q, v, nil, ints(1)).shouldGive(t, 2, 2)
	formulaOf("com.microsoft.Attention", with{"num_heads": 1, "unidirectional": 1}, v, givenFloats(1, 3)(0, 0, 1)).
		shouldGive(t, 2, 3)
	cache := givenFloats(1, 1, 5, 1)
	one = with{"num_heads": 1, "kv_num_heads": 1, "softcap": 1.0}
	formulaOf("com.microsoft.GroupQueryAttention", one, q, q, v, cache(), cache(6, math.NaN(), 9, 9, math.NaN()),
		ints(2), ints(3)).shouldGive(t, 4, 4)
	formulaOf("com.microsoft.GroupQueryAttention", with{"num_heads": 1, "kv_num_heads": 1, "smooth_softmax": 1},
		q, q, v, nil, nil, ints(1), ints(2)).shouldGive(t, 1, 2)

	x, cos, sin := givenFloats(1, 1, 1, 5)(1, 2, 3, 4, 5), givenFloats(1, 1, 2)(0, 1), givenFloats(1, 1, 2)(1, 0)
	formulaOf("RotaryEmbedding", nil, x, cos, sin).shouldGive(t, -3, 2, 1, 4, 5)
	formulaOf("RotaryEmbedding", with{"interleaved": 1}, x, cos, sin).shouldGive(t, -2, 1, 3, 4, 5)

	pair := givenFloats(1, 2)
	formulaOf("com.microsoft.SkipLayerNormalization", nil, pair(1, 2), pair(0, 5), givenFloats(2)(2, 3)).
		shouldGive(t, -2, 3)
	formulaOf("com.microsoft.FusedMatMul", with{"transB": 1, "alpha": 2.0}, pair(1, 2), pair(3, 4)).shouldGive(t, 22)
	formulaOf("com.microsoft.FusedConv", with{"activation": "Relu"}, givenRow(1, -1), givenRow(3), nil, givenRow(1, 1)).
		shouldGive(t, 4, 0)
	scores, experts := givenFloats(1, 3)(0, math.Log(6), math.Log(3)), givenFloats(3, 1, 1)
	formulaOf("com.microsoft.MoE", with{"k": 2}, givenFloats(1, 1)(1), scores, experts(1, 2, -1), nil,
		experts(1, 5, 1)).
		shouldGive(t, 6)
	bytes, scales := given(tensor.Uint8, 3, 1, 1), givenFloats(3, 1)(1, 0.5, 1)
	formulaOf("com.microsoft.QMoE", with{"expert_weight_bits": 8}, givenFloats(1, 1)(1), scores,
		bytes(0, 132, 0), scales, nil, bytes(0, 122, 0), scales).shouldGive(t, -6)
}

func TestImageAndAttentionRefusals(t *testing.T) {
	type with = map[string]any
	q, heads, ints := givenFloats(1, 1, 2)(), with{"num_heads": 1, "kv_num_heads": 1}, given(tensor.Int32, 1)
	cache := givenFloats(1, 1, 3, 2)()
	for mention, c := range map[string]formulaCase{
		"positive scale":       formulaOf("Resize", nil, q, nil, givenFloats(3)(1, 1, -1)),
		"cannot be resized":    formulaOf("Resize", nil, q, nil, nil, givenList(1, 1, 1<<40)),
		"cannot spread":        formulaOf("ConvTranspose", with{"pads": []int64{2, 2}}, q, givenRow(1)),
		"cut into frames":      formulaOf("STFT", nil, givenFloats(1, 2)(), givenList(1), nil, givenList(3)),
		"for a batch of 1":     formulaOf("RoiAlign", nil, cache, givenFloats(1, 4)(), givenList(1)),
		"more than 4096":       formulaOf("RoiAlign", nil, cache, givenFloats(1, 4)(0, 0, 1e30, 1), givenList(0)),
		"divided into 3 heads": formulaOf("Attention", with{"q_num_heads": 3}, q, q, q),
		"do_rotary":            formulaOf("com.microsoft.Attention", with{"do_rotary": 1}, q),
		"out of range": formulaOf("com.microsoft.GroupQueryAttention", heads, q, q, q, cache, cache, ints(-1),
			ints(2)),
	} {
		if _, err := c.first(); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%v: got error %v, want one with %q", c, err, mention)
		}
	}
}

func TestMalformedImageAndAttentionNodesDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	small := func() int { return []int{1, 1, 1, 1, 2, 2, 2, 3, 0}[random.IntN(9)] }
	number := func() int64 {
		return []int64{int64(small()), -1, math.MaxInt64, math.MinInt64}[max(random.IntN(40)-36, 0)]
	}
	// Each operator comes with likely ranks of its inputs, so that nodes get past the first check. Letters are
	// integers.
	for op, ranks := range map[string]string{
		"ConvTranspose": "331", "Resize": "111b", "Upsample": "11", "MaxPool": "3", "LpPool": "3", "GlobalLpPool": "3",
		"MaxUnpool": "3db", "Col2Im": "3bb", "GridSample": "33", "AffineGrid": "3b", "DeformConv": "33313",
		"RoiAlign": "42b", "MaxRoiPool": "42", "DFT": "3aa", "STFT": "3a1a", "HannWindow": "a",
		"MelWeightMatrix": "aaa00", "Attention": "444244b", "RotaryEmbedding": "422c",
		".Attention": "321b54", ".MultiHeadAttention": "3331c444",
		".GroupQueryAttention": "33344ba22c41", ".RotaryEmbedding": "3c22", ".SkipLayerNormalization": "33111",
		".EmbedLayerNormalization": "cc22211cc", ".FusedMatMul": "33", ".MoE": "22323232", ".QMoE": "22d22d22",
	} {
		for range 600 {
			c := formulaCase{op: op, opset: 1 + random.IntN(newestOpset), attributes: map[string]any{}}
			if op[0] == '.' {
				c.op = microsoftDomain + op
			}
			for _, name := range strings.Fields(`group offset_group axis inverse onesided antialias num_heads
				kv_num_heads
				q_num_heads rotary_embedding_dim do_rotary local_window_size k output_width transBatchA ceil_mode`) {
				if strings.HasSuffix(name, "heads") || random.IntN(3) == 0 {
					c.attributes[name] = int(number())
				}
			}
			for _, name := range strings.Fields("kernel_shape strides dilations output_shape output_padding axes") {
				if name == "kernel_shape" || random.IntN(4) == 0 {
					c.attributes[name] = []int64{number()}
				}
			}
			for _, code := range ranks[:min(1+random.IntN(2*len(ranks)), len(ranks))] {
				element, rank := tensor.Float32, int(code-'0')
				if code >= 'a' {
					element, rank = tensor.Int64, int(code-'a')
				}
				if random.IntN(10) == 0 {
					rank = random.IntN(6)
				}
				shape := make(tensor.Shape, rank)
				for axis := range shape {
					shape[axis] = max(small()-random.IntN(2)*random.IntN(3), min(random.IntN(30), 1))
				}
				data := tensor.New(element, shape)
				for i := range data.Size() {
					data.SetInt(i, number())
				}
				c.in = append(c.in, data)
			}
			if y, err := c.first(); (y == nil) == (err == nil) {
				t.Errorf("%v gives %v and the error %v", c, y, err)
			}
		}
	}
}
