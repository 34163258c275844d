package tflitetest

import (
	"slices"

	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tflite"
)

// Tensor returns the table of a tensor with no data. It is quantised if it has scales.
func Tensor(name string, element tensor.Type, shape []int, scales []float32, zero int) Fields {
	table := Fields{0: shape, 3: name}
	for code, t := range tflite.ElementTypes {
		if t == element {
			table[1] = byte(code)
		}
	}
	if scales != nil {
		table[4] = Fields{2: scales, 3: slices.Repeat([]int64{int64(zero)}, len(scales))}
	}
	return table
}

// optionTypes gives the member of the schema's union BuiltinOptions that an operator has.
var optionTypes = map[string]byte{
	"CONV_2D": 1, "DEPTHWISE_CONV_2D": 2, "AVERAGE_POOL_2D": 5, "MAX_POOL_2D": 5, "L2_POOL_2D": 5, "SVDF": 6,
	"FULLY_CONNECTED": 8, "SOFTMAX": 9, "CONCATENATION": 10, "ADD": 11, "L2_NORMALIZATION": 12,
	"LOCAL_RESPONSE_NORMALIZATION": 13, "RESIZE_BILINEAR": 15, "RESHAPE": 17, "SPACE_TO_DEPTH": 19, "MUL": 21,
	"GATHER": 23, "MEAN": 27, "SUM": 27, "REDUCE_MAX": 27, "REDUCE_MIN": 27, "REDUCE_PROD": 27, "REDUCE_ANY": 27,
	"REDUCE_ALL": 27, "SUB": 28, "DIV": 29, "SQUEEZE": 30, "STRIDED_SLICE": 32, "SPLIT": 35, "ARG_MAX": 40,
	"TRANSPOSE_CONV": 49, "SHAPE": 55, "ARG_MIN": 57, "PACK": 59, "ONE_HOT": 61, "UNPACK": 64,
	"UNIDIRECTIONAL_SEQUENCE_LSTM": 71, "RESIZE_NEAREST_NEIGHBOR": 74, "LEAKY_RELU": 75, "MIRROR_PAD": 77,
	"SPLIT_V": 79, "IF": 92, "WHILE": 93, "DEPTH_TO_SPACE": 94, "BATCH_MATMUL": 101, "CUMSUM": 102, "CALL_ONCE": 103,
	"VAR_HANDLE": 111, "GELU": 116,
}

// Operator returns the tables of an operator and of its code, which is to have the given index.
// A name that no built-in operator has is that of a custom one.
func Operator(name string, index int, options Fields, inputs, outputs []int) (code, node Fields) {
	const custom, placeholder = 32, 127
	code = Fields{0: byte(custom), 1: name, 3: custom}
	if number := slices.Index(tflite.Builtins, name); number >= 0 {
		code = Fields{0: byte(min(number, placeholder)), 3: number}
	}
	node = Fields{0: index, 1: inputs, 2: outputs}
	if kind := optionTypes[name]; kind != 0 {
		node[3], node[4] = kind, options
	}
	return code, node
}
