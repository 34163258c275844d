package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// Smelt has no strings, but class labels that are strings become indices into a list of names. They can be picked and
// reshaped on their way to an output, and nothing else.

func labelValue(s *onnx.Strings) *value {
	v := tensorValue(layers.NewLiteral(s.Indices))
	v.names = s.Names
	return v
}

// labelMovers are the operators whose outputs are elements of their first input.
var labelMovers = []string{
	"Flatten", "Gather", "GatherElements", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze",
	mlDomain + ".ArrayFeatureExtractor",
}

// keepingLabels returns the operator for a node that may get labels as its first input.
func (n *node) keepingLabels(parse operator) operator {
	const toString = 8
	switch name := qualifiedName(n.proto); {
	case len(n.inputs) == 0 || n.inputs[0] == nil || n.inputs[0].names == nil:
		return parse
	case name == "Cast" && n.int("to", 0) == toString:
		return operators[onnxDomain]["Identity"]
	case !slices.Contains(labelMovers, name):
		return parse
	}
	return func(n *node) []*value {
		call := *n
		call.inputs = slices.Concat([]*value{tensorValue(n.inputs[0].tensors[0])}, n.inputs[1:])
		moved := parse(&call)
		moved[0].names = n.inputs[0].names
		return moved
	}
}
