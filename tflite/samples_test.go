package tflite_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// sample is a small model for the interpreters to judge.
type sample struct {
	name  string
	forms []form
	build func(g *graph)
}

// The values of some options.
const (
	same, valid                = byte(0), byte(1)
	relu, reluN1To1, relu6, th = byte(1), byte(2), byte(3), byte(4)
)

var (
	onlyFloat = []form{f32}
	bytesToo  = []form{f32, i8}
	signed    = []form{f32, i8, i16}
	unsigned  = []form{f32, i8, i16, u8}
)

func samples() []sample {
	return slices.Concat(arithmetic(), products(), images(), reductions(), shapes(), selections(), stateful(), detectors())
}

// each makes a sample of each of some operators.
func each(names string, forms []form, build func(g *graph, name string)) (all []sample) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, sample{name, forms, func(g *graph) { build(g, name) }})
	}
	return all
}

// unary takes the ranges of the input and the output.
func unary(names string, forms []form, options fields, low, high, least, most float64) []sample {
	return each(names, forms, func(g *graph, name string) {
		g.last(name, options, g.ranged(least, most, 3, 7), g.within(low, high, 3, 7))
	})
}

// moved is an operator that keeps the scale of its first input. Its other inputs are constant lists.
func moved(label string, options fields, from, to []int, lists ...[]int) sample {
	name, _, _ := strings.Cut(label, " ")
	return sample{label, bytesToo, func(g *graph) {
		inputs := []ref{g.input(from...)}
		for _, list := range lists {
			if strings.Contains(name, "PAD") || len(inputs) == 2 && strings.HasSuffix(name, "_ND") {
				inputs = append(inputs, g.table([]int{len(list) / 2, 2}, list...))
			} else {
				inputs = append(inputs, g.list(list...))
			}
		}
		g.last(name, options, g.declare(inputs[0], to...), inputs...)
	}}
}

// planar returns a tensor of [2, 4, 6, 3] that the lowering holds as NCHW.
func planar(g *graph) ref {
	x := g.input(2, 4, 6, 3)
	return g.op("MAX_POOL_2D", fields{0: same, 1: 1, 2: 1, 3: 2, 4: 1}, g.declare(x, x.shape...), x)
}

func centred(g *graph, shape ...int) ref { return g.within(-2.56, 2.54, shape...) }

func arithmetic() []sample {
	return slices.Concat(
		unary("CEIL FLOOR ROUND COS SIN NEG SQUARE SIGN", onlyFloat, nil, -3, 4, 0, 0),
		unary("LOG SQRT EXP", onlyFloat, nil, 0.1, 4, 0, 0),
		unary("RSQRT", bytesToo, nil, 0.5, 4, 0, 1.5),
		unary("ABS RELU", signed, nil, -3, 4, 0, 4),
		unary("ELU HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1", bytesToo, nil, -3, 4, -1, 4),
		unary("RELU6", bytesToo, nil, -3, 8, -3, 8),
		unary("LEAKY_RELU", signed, fields{0: 0.2}, -3, 4, -1, 4),
		unary("GELU", bytesToo, fields{0: true}, -3, 4, -1, 4),
		each("LOGISTIC", unsigned, func(g *graph, name string) { g.last(name, nil, g.unit(0, 21), g.input(21)) }),
		each("TANH", unsigned, func(g *graph, name string) { g.last(name, nil, g.unit(-1, 21), g.input(21)) }),
		each("ADD SUB MUL", unsigned, func(g *graph, name string) {
			x := planar(g)
			g.last(name, fields{0: relu6}, g.ranged(-9, 12, 2, 4, 6, 3), x, g.drawn(g.ranged(-2, 1, 3), -2, 1))
			g.last(name, fields{}, g.ranged(-9, 12, 2, 4, 6, 3), x, g.within(-1, 2, 2, 1, 6, 1))
		}),
		each("DIV FLOOR_DIV FLOOR_MOD", []form{f32, i32}, func(g *graph, name string) {
			x := g.within(-20, 20, 3, 4)
			g.last(name, fields{}, g.ranged(0, 0, 3, 4), x, g.within(1, 5, 4))
			g.last(name, fields{}, g.ranged(0, 0, 3, 4), x, g.within(-5, -1, 3, 1))
		}),
		each("POW", onlyFloat, func(g *graph, name string) { g.last(name, nil, g.ranged(0, 0, 5), g.within(1, 2, 5), g.input(5)) }),
		each("SQUARED_DIFFERENCE", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(0, 30, 3, 4), g.input(3, 4), g.within(-1, 1, 4))
		}),
		each("MAXIMUM MINIMUM", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(-3, 4, 3, 4), g.input(3, 4), g.input(3, 4))
		}),
		// TFLite Micro adds the zero point once too often, here and in CUMSUM, so these have none.
		each("ADD_N", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(-5, 5, 3, 4), centred(g, 3, 4), centred(g, 3, 4), centred(g, 3, 4))
		}),
		each("PRELU", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(-2, 4, 2, 4, 6, 3), planar(g), g.drawn(g.ranged(-1, 1, 1, 1, 3), -1, 1))
		}),
		each("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", []form{f32, i8, i32}, func(g *graph, name string) {
			g.last(name, nil, g.plain(tensor.Bool, 3, 4), g.input(3, 4), g.input(4))
		}),
		each("LOGICAL_AND LOGICAL_OR", onlyFloat, func(g *graph, name string) {
			not := g.op("LOGICAL_NOT", nil, g.plain(tensor.Bool, 4), g.truths(4))
			g.last(name, nil, g.plain(tensor.Bool, 3, 4), g.truths(3, 4), not)
		}),
		each("BITWISE_XOR", []form{i32}, func(g *graph, name string) { g.last(name, nil, g.ranged(0, 0, 5), g.input(5), g.input(5)) }),
		each("SELECT SELECT_V2", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(-3, 4, 3, 3), g.truths(3), g.input(3, 3), g.input(3, 3))
		}),
		each("CAST", []form{f32, i32}, func(g *graph, name string) {
			x := g.input(9)
			g.last(name, nil, g.plain(tensor.Int16, 9), x)
			g.last(name, nil, g.plain(tensor.Float32, 9), x)
		}),
		each("QUANTIZE", signed, func(g *graph, name string) {
			x := g.input(9)
			g.last(name, nil, g.scaled(tensor.Int8, 0.02, 9, 9), x)
			g.last(name, nil, g.scaled(tensor.Int16, 0.001, 0, 9), x)
			if x.scales != nil {
				g.last(name, nil, g.scaled(tensor.Int32, 0.001, 0, 9), x)
			}
		}),
		each("DEQUANTIZE", unsigned[1:], func(g *graph, name string) { g.last(name, nil, g.plain(tensor.Float32, 9), g.input(9)) }),
	)
}

func products() []sample {
	all := append(slices.Clone(unsigned), hybrid, i4)
	convolution := func(label, name string, forms []form, options fields, axis int, from, filter, to []int) sample {
		return sample{name + " " + label, forms, func(g *graph) {
			x, w := g.input(from...), g.filter(axis, filter...)
			g.last(name, options, g.ranged(-8, 9, to...), x, w, g.bias(x, w, filter[axis]))
		}}
	}
	transposed := func(label string, options fields, to ...int) sample {
		return sample{"TRANSPOSE_CONV " + label, signed, func(g *graph) {
			x, w := g.input(1, 3, 4, 2), g.filter(0, 3, 3, 2, 2)
			g.last("TRANSPOSE_CONV", options, g.ranged(-5, 6, to...), g.list(to...), w, x, g.bias(x, w, 3))
		}}
	}
	dense := func(label string, forms []form, axis int, options fields, to ...int) sample {
		return sample{"FULLY_CONNECTED " + label, forms, func(g *graph) {
			x, w := g.input(2, 3, 8), g.filter(axis, 5, 8)
			g.last("FULLY_CONNECTED", options, g.ranged(-5, 6, to...), x, w, g.bias(x, w, 5))
			g.last("FULLY_CONNECTED", options, g.ranged(-5, 6, to...), x, w, absent)
		}}
	}
	return []sample{
		convolution("strided", "CONV_2D", all, fields{0: same, 1: 2, 2: 3, 3: relu6}, 0,
			[]int{2, 7, 6, 4}, []int{4, 2, 3, 4}, []int{2, 3, 3, 4}),
		convolution("dilated", "CONV_2D", signed, fields{0: same, 1: 1, 2: 1, 3: reluN1To1, 4: 3, 5: 2}, 0,
			[]int{1, 5, 6, 2}, []int{3, 3, 2, 2}, []int{1, 5, 6, 3}),
		convolution("grouped", "CONV_2D", bytesToo, fields{0: valid, 1: 1, 2: 1}, 0,
			[]int{1, 4, 4, 6}, []int{4, 3, 3, 3}, []int{1, 2, 2, 4}),
		convolution("strided", "DEPTHWISE_CONV_2D", all, fields{0: same, 1: 2, 2: 1, 3: 1, 4: relu}, 3,
			[]int{1, 4, 6, 4}, []int{1, 3, 3, 4}, []int{1, 4, 3, 4}),
		convolution("multiplied", "DEPTHWISE_CONV_2D", signed, fields{0: valid, 1: 1, 2: 1, 3: 2, 5: 2, 6: 1}, 3,
			[]int{1, 4, 6, 3}, []int{1, 3, 2, 6}, []int{1, 2, 4, 6}),
		transposed("same", fields{0: same, 1: 2, 2: 2}, 1, 6, 8, 3),
		transposed("odd", fields{0: same, 1: 3, 2: 2}, 1, 5, 12, 3),
		transposed("valid", fields{0: valid, 1: 1, 2: 2, 3: relu}, 1, 7, 5, 3),
		dense("rows", all, perTensor, fields{0: relu}, 6, 5),
		dense("per-channel", signed, 0, fields{2: true}, 2, 3, 5),
		{"BATCH_MATMUL", signed, func(g *graph) {
			x := g.input(2, 3, 4)
			g.last("BATCH_MATMUL", fields{1: true}, g.ranged(-25, 30, 2, 3, 5), x, g.input(1, 5, 4))
			g.last("BATCH_MATMUL", fields{0: true}, g.ranged(-9, 9, 2, 4, 2), x, g.drawn(g.ranged(-1, 1, 3, 2), -1, 1))
		}},
		{"DEQUANTIZE weights", onlyFloat, func(g *graph) {
			w := g.op("DEQUANTIZE", nil, g.ranged(0, 0, 2, 1, 3, 3), g.drawn(g.plain(tensor.Float16, 2, 1, 3, 3), -1, 1))
			x := planar(g)
			g.last("CONV_2D", fields{0: valid, 1: 1, 2: 1}, g.ranged(0, 0, 2, 4, 4, 2), x, w, g.bias(x, w, 2))
		}},
		{"DENSIFY", onlyFloat, func(g *graph) {
			sparse := g.fill(g.ranged(0, 0, 3, 4), tensor.FromFloats(tensor.Float32, tensor.Shape{6}, 1.0, 2, 3, 4, 5, 6))
			rows := fields{0: byte(1), 2: byte(1), 3: fields{0: []int{0, 1, 1, 3}}, 4: byte(3), 5: fields{0: []byte{1, 0, 1}}}
			sparse.table[6] = fields{0: []int{0, 1, 2}, 1: []int{1}, 2: []fields{{1: 3}, rows, {1: 2}}}
			g.last("ADD", fields{}, g.ranged(0, 0, 3, 4), g.input(3, 4), g.op("DENSIFY", nil, g.ranged(0, 0, 3, 4), sparse))
		}},
	}
}

func images() (all []sample) {
	image := []int{1, 4, 6, 2}
	for _, corners := range [][2]bool{{false, false}, {true, false}, {false, true}} {
		for _, to := range [][]int{{1, 8, 18, 2}, {1, 7, 4, 2}} {
			label := fmt.Sprint(" ", corners, to)
			all = append(all, moved("RESIZE_BILINEAR"+label, fields{2: corners[0], 3: corners[1]}, image, to, to[1:3]),
				moved("RESIZE_NEAREST_NEIGHBOR"+label, fields{0: corners[0], 1: corners[1]}, image, to, to[1:3]))
		}
	}
	pool := func(g *graph, name string) {
		x := g.input(2, 5, 6, 2)
		g.last(name, fields{0: same, 1: 2, 2: 3, 3: 3, 4: 4, 5: relu}, g.declare(x, 2, 2, 3, 2), x)
		g.last(name, fields{0: valid, 1: 2, 2: 2, 3: 2, 4: 2}, g.declare(x, 2, 2, 3, 2), x)
	}
	return slices.Concat(all, each("AVERAGE_POOL_2D MAX_POOL_2D", unsigned, pool), each("L2_POOL_2D", onlyFloat, pool),
		each("LOCAL_RESPONSE_NORMALIZATION", onlyFloat, func(g *graph, name string) {
			g.last(name, fields{0: 1, 1: 2.0, 2: 0.3, 3: 0.75}, g.ranged(0, 0, 1, 2, 2, 5), g.input(1, 2, 2, 5))
		}), []sample{
			moved("SPACE_TO_DEPTH", fields{0: 2}, image, []int{1, 2, 3, 8}),
			moved("DEPTH_TO_SPACE", fields{0: 2}, []int{1, 2, 3, 8}, image),
			// TFLite Micro pads with whatever its arena holds.
			moved("SPACE_TO_BATCH_ND (LiteRT)", nil, []int{2, 4, 5, 2}, []int{12, 3, 2, 2}, []int{2, 3}, []int{1, 1, 0, 1}),
			moved("BATCH_TO_SPACE_ND", nil, []int{12, 3, 2, 2}, []int{2, 4, 5, 2}, []int{2, 3}, []int{1, 1, 0, 1}),
			moved("SPACE_TO_BATCH_ND 1D (LiteRT)", nil, []int{1, 5, 2}, []int{2, 3, 2}, []int{2}, []int{1, 0}),
		})
}

func reductions() []sample {
	reduce := func(low, high float64) func(g *graph, name string) {
		return func(g *graph, name string) {
			x := planar(g)
			g.last(name, fields{0: true}, g.ranged(low, high, 2, 1, 1, 3), x, g.list(1, 2))
			g.last(name, fields{}, g.ranged(low, high, 2, 3), x, g.list(2, 1))
			g.last(name, fields{}, g.ranged(low, high, 4, 6), x, g.list(0, -1, 3))
		}
	}
	return slices.Concat(
		each("MEAN", unsigned, reduce(-2, 3)), each("SUM", signed, reduce(-20, 70)),
		each("REDUCE_MAX REDUCE_MIN", bytesToo, reduce(-3, 4)), each("REDUCE_PROD", onlyFloat, reduce(0, 0)),
		each("REDUCE_ANY REDUCE_ALL", onlyFloat, func(g *graph, name string) {
			g.last(name, fields{}, g.plain(tensor.Bool, 5), g.truths(5, 2), g.list(1))
		}),
		each("ARG_MAX ARG_MIN", bytesToo, func(g *graph, name string) {
			g.last(name, fields{0: byte(2)}, g.plain(tensor.Int32, 2, 4, 3), planar(g), g.list(-2))
		}),
		each("SOFTMAX", unsigned, func(g *graph, name string) { g.last(name, fields{0: 0.7}, g.unit(0, 3, 5), g.input(3, 5)) }),
		each("LOG_SOFTMAX", bytesToo, func(g *graph, name string) {
			g.last(name, nil, g.ranged(-255.0/16, 0, 3, 5), g.input(3, 5))
		}),
		each("L2_NORMALIZATION", bytesToo, func(g *graph, name string) { g.last(name, fields{}, g.unit(-1, 3, 5), g.input(3, 5)) }),
		each("CUMSUM", bytesToo, func(g *graph, name string) {
			x := centred(g, 3, 5)
			g.last(name, fields{0: true}, g.ranged(-9, 12, 3, 5), x, g.single(1))
			g.last(name, fields{1: true}, g.ranged(-9, 12, 3, 5), x, g.single(0))
		}),
		each("TOPK_V2", bytesToo, func(g *graph, name string) {
			x := g.input(3, 5)
			outputs := []ref{g.declare(x, 3, 2), g.plain(tensor.Int32, 3, 2)}
			g.node(name, nil, outputs, x, g.single(2))
			g.give(outputs...)
		}),
	)
}

func shapes() []sample {
	split := func(name string, options fields, inputs func(g *graph, x ref) []ref, shapes ...[]int) sample {
		return sample{name, signed, func(g *graph) {
			x, outputs := planar(g), []ref{}
			for _, shape := range shapes {
				outputs = append(outputs, g.declare(x, shape...))
			}
			g.node(name, options, outputs, inputs(g, x)...)
			g.give(outputs...)
		}}
	}
	pads := []int{0, 1, 2, 0, 1, 3, 0, 2}
	return []sample{
		moved("RESHAPE", fields{}, []int{2, 6}, []int{3, 4}, []int{-1, 4}),
		moved("SQUEEZE", fields{0: []int{-1}}, []int{1, 3, 1}, []int{1, 3}),
		moved("EXPAND_DIMS", nil, []int{2, 3}, []int{2, 3, 1}, []int{-1}),
		moved("TRANSPOSE", nil, []int{2, 3, 4}, []int{4, 2, 3}, []int{2, 0, 1}),
		moved("TILE", nil, []int{2, 3}, []int{4, 6}, []int{2, 2}),
		moved("BROADCAST_TO", nil, []int{2, 1}, []int{3, 2, 4}, []int{3, 2, 4}),
		moved("ZEROS_LIKE", nil, []int{2, 3}, []int{2, 3}),
		moved("MIRROR_PAD reflect", fields{0: byte(0)}, []int{3, 4}, []int{6, 7}, []int{1, 2, 3, 0}),
		moved("MIRROR_PAD symmetric", fields{0: byte(1)}, []int{3, 4}, []int{7, 8}, []int{1, 3, 4, 0}),
		{"PAD", unsigned, func(g *graph) {
			x := planar(g)
			g.last("PAD", nil, g.declare(x, 3, 6, 10, 5), x, g.table([]int{4, 2}, pads...))
		}},
		{"PADV2", bytesToo, func(g *graph) {
			x := planar(g)
			g.last("PADV2", nil, g.declare(x, 3, 6, 10, 5), x, g.table([]int{4, 2}, pads...), g.drawn(g.declare(x, 1), 1, 2))
		}},
		{"CONCATENATION", signed, func(g *graph) {
			x := planar(g)
			g.last("CONCATENATION", fields{0: -1}, g.declare(x, 2, 4, 6, 5), x, g.input(2, 4, 6, 2))
			g.last("CONCATENATION", fields{0: 1}, g.declare(x, 2, 5, 6, 3), g.drawn(g.declare(x, 2, 1, 6, 3), -1, 1), x)
		}},
		{"CONCATENATION rescaled", []form{u8}, func(g *graph) {
			g.last("CONCATENATION", fields{0: 0}, g.ranged(-4, 4, 9), g.input(4), g.within(0, 1, 5))
		}},
		{"PACK", bytesToo, func(g *graph) {
			g.last("PACK", fields{0: 2, 1: -2}, g.ranged(-3, 4, 3, 2, 4), g.input(3, 4), g.input(3, 4))
		}},
		split("UNPACK", fields{0: 3, 1: -1}, func(_ *graph, x ref) []ref { return []ref{x} },
			[]int{2, 4, 6}, []int{2, 4, 6}, []int{2, 4, 6}),
		split("SPLIT", fields{0: 2}, func(g *graph, x ref) []ref { return []ref{g.single(2), x} },
			[]int{2, 4, 3, 3}, []int{2, 4, 3, 3}),
		split("SPLIT_V", fields{0: 2}, func(g *graph, x ref) []ref { return []ref{x, g.list(-1, 1), g.single(1)} },
			[]int{2, 3, 6, 3}, []int{2, 1, 6, 3}),
		{"SHAPE", onlyFloat, func(g *graph) {
			g.last("SHAPE", fields{0: byte(2)}, g.plain(tensor.Int32, 4), planar(g))
			g.last("FILL", nil, g.ranged(0, 0, 2, 3), g.list(2, 3), g.input())
			g.last("BROADCAST_ARGS", nil, g.plain(tensor.Int32, 3), g.list(4, 1, 3), g.list(2, 1))
		}},
		{"RANGE", onlyFloat, func(g *graph) {
			rank := g.op("RANK", nil, g.plain(tensor.Int32), g.input(1, 2, 3))
			g.last("RANGE", nil, g.plain(tensor.Int32, 3), g.single(-2), rank, g.single(2))
		}},
	}
}

func selections() []sample {
	cube := []int{3, 4, 5}
	return []sample{
		moved("SLICE", nil, cube, []int{2, 3, 1}, []int{0, 1, 4}, []int{2, -1, 1}),
		moved("REVERSE_V2", nil, cube, cube, []int{1, 2}),
		moved("STRIDED_SLICE masks", fields{0: 5, 1: 4}, cube, []int{2, 2, 3}, []int{9, -1, 0}, []int{-1, 0, 0}, []int{1, -2, -2}),
		moved("STRIDED_SLICE shrink", fields{4: 5}, cube, []int{3}, []int{-1, 1, 2}, []int{0, 9, 3}, []int{1, 1, 1}),
		moved("STRIDED_SLICE offset", fields{5: true}, cube, []int{2, 2, 3}, []int{0, 1, 2}, []int{2, 2, 3}, []int{1, 1, 1}),
		moved("STRIDED_SLICE ellipsis (LiteRT)", fields{2: 1, 3: 2}, cube, []int{3, 4, 1, 2},
			[]int{0, 0, 1}, []int{0, 0, 3}, []int{1, 1, 1}),
		{"SLICE computed", bytesToo, func(g *graph) {
			g.last("SLICE", nil, g.ranged(-3, 4, 2, 3), g.input(4, 5), g.indices(3, 2), g.list(2, 3))
		}},
		{"DYNAMIC_UPDATE_SLICE", bytesToo, func(g *graph) {
			g.last("DYNAMIC_UPDATE_SLICE", nil, g.ranged(-3, 4, cube...), g.input(cube...), g.input(2, 4, 2), g.indices(5, 3))
		}},
		{"GATHER", bytesToo, func(g *graph) {
			x := g.input(cube...)
			g.last("GATHER", fields{0: 1}, g.declare(x, 3, 2, 2, 5), x, g.indices(4, 2, 2))
			g.last("GATHER", fields{0: 2, 1: 1}, g.declare(x, 3, 4, 2), x, g.indices(5, 3, 2))
			g.last("GATHER_ND", nil, g.declare(x, 4, 5), x, g.indices(3, 4, 2))
		}},
		{"EMBEDDING_LOOKUP", []form{f32, hybrid}, func(g *graph) {
			g.last("EMBEDDING_LOOKUP", nil, g.ranged(0, 0, 3, 4), g.indices(6, 3), g.filter(perTensor, 6, 4))
		}},
		{"ONE_HOT", onlyFloat, func(g *graph) {
			indices := g.feed(g.plain(tensor.Int32, 5), -1, 3)
			g.last("ONE_HOT", fields{0: 0}, g.ranged(0, 0, 3, 5), indices, g.single(3), g.input(), g.input())
		}},
		{"SCATTER_ND", onlyFloat, func(g *graph) {
			g.last("SCATTER_ND", nil, g.ranged(0, 0, 3, 2), g.indices(3, 4, 1), g.input(4, 2), g.list(3, 2))
		}},
		{"WHERE", onlyFloat, func(g *graph) {
			found := g.op("WHERE", nil, g.plain(tensor.Int64, 1, 2), g.truths(3, 4))
			found.table[7] = []int{-1, 2}
			g.last("SUM", fields{}, g.plain(tensor.Int64, 2), found, g.list(0))
		}},
	}
}

func lstm(g *graph, isTimeMajor bool, clip float64) {
	const units = 5
	x := g.within(-1, 2, 3, 2, 4)
	inputs, batch := []ref{x}, 3
	for _, depth := range []int{4, 4, 4, 4, units, units, units, units} {
		inputs = append(inputs, g.filter(perTensor, units, depth))
	}
	inputs = append(inputs, absent, absent, absent)
	for _, w := range inputs[1:5] {
		inputs = append(inputs, g.bias(x, w, units))
	}
	if isTimeMajor {
		batch = 2
	}
	hidden, cell := g.ranged(-0.9, 1, batch, units), g.plain(tensor.Float32, batch, units)
	var intermediates []ref
	if x.scales != nil {
		cell = g.scaled(tensor.Int16, 1.0/4096, 0, batch, units)
		intermediates = []ref{g.plain(tensor.Float32, 0), g.plain(tensor.Float32, 0), g.plain(tensor.Float32, 0),
			g.plain(tensor.Float32, 0), g.declare(hidden, 0)}
	}
	y := g.declare(hidden, 3, 2, units)
	inputs = append(inputs, absent, absent, variable(hidden), variable(cell), absent, absent, absent, absent)
	g.node("UNIDIRECTIONAL_SEQUENCE_LSTM", fields{0: th, 1: clip, 3: isTimeMajor}, []ref{y}, inputs...)[8] =
		indicesOf(intermediates)
	g.give(y)
}

func handle(g *graph, name string) ref {
	const resource = byte(13)
	r := g.plain(tensor.Float32)
	r.table[1] = resource
	return g.op("VAR_HANDLE", fields{0: "", 1: name}, r)
}

// accumulate adds x to a variable, and returns the sum.
func accumulate(g *graph, name string, x ref) ref {
	h := handle(g, name)
	old := g.op("READ_VARIABLE", nil, g.ranged(-9, 20, 3), h)
	sum := g.op("ADD", fields{}, g.declare(old, 3), old, x)
	g.node("ASSIGN_VARIABLE", nil, nil, h, sum)
	return sum
}

func initialise(g *graph, names ...string) {
	setup := g.subgraph()
	for _, name := range names {
		setup.node("ASSIGN_VARIABLE", nil, nil, handle(setup, name), setup.drawn(setup.ranged(-9, 20, 3), -2, 2))
	}
	g.node("CALL_ONCE", fields{0: setup.number}, nil)
}

func branches(g *graph) {
	initialise(g, "total")
	then, other := g.subgraph(), g.subgraph()
	then.give(accumulate(then, "total", then.input(3)))
	x := other.input(3)
	other.last("MUL", fields{}, other.ranged(-9, 20, 3), x, x)
	g.last("IF", fields{0: then.number, 1: other.number}, g.ranged(-9, 20, 3), g.truths(1), g.input(3))
	g.last("READ_VARIABLE", nil, g.ranged(-9, 20, 3), handle(g, "total"))
}

// loop counts up to an input. It passes one value on, and adds another to a variable.
func loop(g *graph) {
	initialise(g, "total")
	condition, body := g.subgraph(), g.subgraph()
	i, end, _ := condition.indices(1, 1), condition.indices(1, 1), condition.input(3)
	condition.last("LESS", nil, condition.plain(tensor.Bool, 1), i, end)
	i, end, x := body.indices(1, 1), body.indices(1, 1), body.input(3)
	accumulate(body, "total", x)
	body.give(body.op("ADD", fields{}, body.declare(i, 1), i, body.list(1)), end,
		body.op("MUL", fields{}, body.declare(x, 3), x, body.drawn(body.ranged(-1, 1, 3), -1, 1)))
	outputs := []ref{g.plain(tensor.Int32, 1), g.plain(tensor.Int32, 1), g.ranged(-3, 4, 3)}
	g.node("WHILE", fields{0: condition.number, 1: body.number}, outputs, g.list(0), g.indices(4, 1), g.input(3))
	g.give(outputs...)
	g.last("READ_VARIABLE", nil, g.ranged(-9, 20, 3), handle(g, "total"))
}

func stateful() []sample {
	svdf := func(state tensor.Type) func(g *graph) {
		return func(g *graph) {
			x, features := g.input(2, 5), g.filter(perTensor, 6, 5)
			times, memory := g.ranged(0, 1, 6, 3), g.ranged(0, 1, 2, 18)
			if steps := float64(state.Max()); x.scales != nil {
				times, memory = g.scaled(state, 0.5/steps, 0, 6, 3), g.scaled(state, 5/steps, 0, 2, 18)
			}
			g.last("SVDF", fields{0: 2, 1: relu}, g.ranged(-4, 5, 2, 3), x, features, g.drawn(times, -0.5, 0.5),
				g.bias(memory, times, 3), variable(memory))
		}
	}
	return []sample{
		{"LSTM", signed, func(g *graph) { lstm(g, false, 10) }},
		{"LSTM clipped", bytesToo, func(g *graph) { lstm(g, true, 0.25) }},
		{"SVDF", bytesToo, svdf(tensor.Int16)},
		{"SVDF narrow", []form{i8}, svdf(tensor.Int8)},
		{"variables", bytesToo, func(g *graph) {
			initialise(g, "total", "unchanged")
			step := g.op("READ_VARIABLE", nil, g.ranged(-9, 20, 3), handle(g, "unchanged"))
			g.give(accumulate(g, "total", g.input(3)), accumulate(g, "total", step))
		}},
		{"STABLEHLO_COMPOSITE", onlyFloat, func(g *graph) {
			const compositeOptions = byte(21)
			body, y := g.subgraph(), g.ranged(0, 0, 3)
			body.last("NEG", nil, body.ranged(0, 0, 3), body.input(3))
			node := g.node("STABLEHLO_COMPOSITE", nil, []ref{y}, g.input(3))
			node[11], node[12] = compositeOptions, fields{0: "example.negate", 1: body.number, 2: flexMap(nil)}
			g.give(y)
		}},
		{"IF", bytesToo, branches},
		{"WHILE", onlyFloat, loop},
	}
}

func detectors() []sample {
	detector := func(isRegular bool, threshold float64) func(g *graph) {
		return func(g *graph) {
			const anchors, most = 30, 6
			outputs := []ref{g.plain(tensor.Float32, 1, most, 4), g.plain(tensor.Float32, 1, most),
				g.plain(tensor.Float32, 1, most), g.plain(tensor.Float32, 1)}
			g.node("TFLite_Detection_PostProcess", nil, outputs, g.input(1, anchors, 4), g.within(0, 1, 1, anchors, 4),
				g.drawn(g.ranged(0, 1, anchors, 4), 0.3, 0.7))[5] = flexMap(map[string]any{
				"max_detections": most, "max_classes_per_detection": 1, "detections_per_class": 3, "num_classes": 3,
				"use_regular_nms": isRegular, "nms_score_threshold": threshold, "nms_iou_threshold": 0.3,
				"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 6.0,
			})
			if !isRegular { // The interpreters leave what follows the last detection undefined.
				places := g.fill(g.plain(tensor.Float32, 1, most), tensor.FromInts(tensor.Float32, []int{1, most}, 0, 1, 2, 3, 4, 5))
				isFound := g.op("LESS", nil, g.plain(tensor.Bool, 1, most), places, outputs[3])
				for i, y := range outputs[:3] {
					shape := append([]int{1, most}, 1)[:len(y.shape)]
					mask := g.op("RESHAPE", fields{}, g.plain(tensor.Bool, shape...), isFound, g.list(shape...))
					outputs[i] = g.op("SELECT_V2", nil, g.declare(y, y.shape...), mask, y, g.drawn(g.declare(y, 1), 0, 0))
				}
			}
			g.give(outputs...)
		}
	}
	return []sample{
		{"detections many", onlyFloat, detector(false, 0.1)},
		{"detections few", []form{f32, u8}, detector(false, 0.97)},
		{"detections by class, many", onlyFloat, detector(true, 0.1)},
		{"detections by class, few", onlyFloat, detector(true, 0.97)},
	}
}
