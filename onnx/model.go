// Package onnx reads and writes ONNX's files: models, with their external data, and the tensors, sequences and
// optionals of test cases. It checks that a file is whole and within limits; what the nodes mean is the parser's job.
//
// Decoded tensors share memory with the bytes that they came from, and with each other. Treat them as read-only.
//
// This package is no stable API.
package onnx

import (
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// Unread is the encoding of what Smelt has no use for, such as documentation and metadata. It is written back as it
// came, so that a model which is changed loses nothing else.
type Unread []byte

// Model is a whole ONNX file.
type Model struct {
	IRVersion int
	// Opsets gives the version of each domain. The default domain, "ai.onnx", is "" here and in nodes and functions.
	Opsets    map[string]int
	Producer  string
	Graph     *Graph
	Functions []*Function
	Variables []Variable
	Unread    Unread
}

// Graph is the main graph or a node's subgraph. Sparse initializers follow the others, made dense.
type Graph struct {
	Name                       string
	Nodes                      []*Node
	Inputs, Outputs, ValueInfo []ValueInfo
	Initializers               []Initializer
	Unread                     Unread
}

// Initializer is a named constant.
type Initializer struct {
	Name   string
	Tensor *tensor.Tensor
	// Err is set, and Tensor is nil, if the elements are of a type that Smelt lacks, such as strings or complex
	// numbers. That matters only if the value is used.
	Err error
	// Strings is set beside Err for a tensor of strings.
	Strings *Strings
	// Unread is the whole tensor if Err is set.
	Unread Unread
}

// Node is one call of an operator or a function. An empty name stands for an omitted input or output.
type Node struct {
	Name, OpType, Domain, Overload string
	Inputs, Outputs                []string
	Attributes                     []*Attribute
	Unread                         Unread
}

// AttributeKind says which field of an Attribute holds its value. The values are those of ONNX's AttributeType.
type AttributeKind int

// The kinds of attribute. A sparse tensor is read as AttrTensor.
const (
	AttrFloat   AttributeKind = 1
	AttrInt     AttributeKind = 2
	AttrString  AttributeKind = 3
	AttrTensor  AttributeKind = 4
	AttrGraph   AttributeKind = 5
	AttrFloats  AttributeKind = 6
	AttrInts    AttributeKind = 7
	AttrStrings AttributeKind = 8
	AttrType    AttributeKind = 13

	attrSparseTensor AttributeKind = 11
)

var attributeKindNames = map[AttributeKind]string{
	AttrFloat: "float", AttrInt: "int", AttrString: "string", AttrTensor: "tensor", AttrGraph: "graph",
	AttrFloats: "floats", AttrInts: "ints", AttrStrings: "strings", AttrType: "type",
}

func (k AttributeKind) String() string {
	if name, ok := attributeKindNames[k]; ok {
		return name
	}
	return fmt.Sprintf("kind(%d)", int(k))
}

// Attribute is a named parameter of a node.
type Attribute struct {
	Name string
	Kind AttributeKind
	// Ref, inside a function, names the function's attribute that gives this one its value.
	Ref    string
	Float  float32
	Int    int64
	String string
	Tensor *tensor.Tensor
	// Err is as in Initializer. It is also set for the kinds that no operator takes, such as lists of graphs.
	Err     error
	Graph   *Graph
	Floats  []float32
	Ints    []int64
	Strings []string
	Type    *ValueType
	// Unread is the whole attribute if Err is set.
	Unread Unread
}

// Function is an operator that the model defines by other operators.
type Function struct {
	Name, Domain, Overload string
	// AttributeNames lists the attributes that have no default.
	Inputs, Outputs, AttributeNames []string
	Defaults                        []*Attribute
	Nodes                           []*Node
	Opsets                          map[string]int
	Unread                          Unread
}

// ValueInfo declares a value. Type is nil if the file gives none.
type ValueInfo struct {
	Name   string
	Type   *ValueType
	Unread Unread
}

// ValueType is the type of a tensor, a sequence of tensors, or an optional of either.
type ValueType struct {
	Sequence, Optional bool
	// Unsupported names any other type: "map", "sparse tensor", "string", "complex64", "nested sequence" and so on.
	Unsupported string
	// Element is 0 if the file leaves it open.
	Element    tensor.Type
	HasShape   bool
	Dims       []Dim
	Denotation string
	// Scale and ZeroPoint are set where another format declares them. An ONNX file has no place for them.
	Scale     float32
	ZeroPoint int
	// Unread is the whole type if the other fields cannot express it, as with a map.
	Unread Unread
}

// Dim is one declared extent. Value is -1 if it is unknown; Param may then name it.
type Dim struct {
	Value             int
	Param, Denotation string
}
