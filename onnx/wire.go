package onnx

import "slices"

// The messages of ONNX's protobuf schema, with only the fields that Smelt uses. The decoder skips the rest, or keeps
// them in a message's XXX_unrecognized. A scalar is a pointer where its absence means something.

type modelProto struct {
	IRVersion int64            `protobuf:"varint,1,opt"`
	Producer  string           `protobuf:"bytes,2,opt"`
	Graph     *graphProto      `protobuf:"bytes,7,opt"`
	Opsets    []*opsetProto    `protobuf:"bytes,8,rep"`
	Functions []*functionProto `protobuf:"bytes,25,rep"`

	XXX_unrecognized []byte
}

type opsetProto struct {
	Domain  string `protobuf:"bytes,1,opt"`
	Version int64  `protobuf:"varint,2,opt"`
}

type functionProto struct {
	Name           string            `protobuf:"bytes,1,opt"`
	Inputs         []string          `protobuf:"bytes,4,rep"`
	Outputs        []string          `protobuf:"bytes,5,rep"`
	AttributeNames []string          `protobuf:"bytes,6,rep"`
	Nodes          []*nodeProto      `protobuf:"bytes,7,rep"`
	Opsets         []*opsetProto     `protobuf:"bytes,9,rep"`
	Domain         string            `protobuf:"bytes,10,opt"`
	Defaults       []*attributeProto `protobuf:"bytes,11,rep"`
	Overload       *string           `protobuf:"bytes,13,opt"`

	XXX_unrecognized []byte
}

type graphProto struct {
	Nodes              []*nodeProto         `protobuf:"bytes,1,rep"`
	Name               string               `protobuf:"bytes,2,opt"`
	Initializers       []*tensorProto       `protobuf:"bytes,5,rep"`
	Inputs             []*valueInfoProto    `protobuf:"bytes,11,rep"`
	Outputs            []*valueInfoProto    `protobuf:"bytes,12,rep"`
	ValueInfo          []*valueInfoProto    `protobuf:"bytes,13,rep"`
	SparseInitializers []*sparseTensorProto `protobuf:"bytes,15,rep"`

	XXX_unrecognized []byte
}

type nodeProto struct {
	Inputs     []string          `protobuf:"bytes,1,rep"`
	Outputs    []string          `protobuf:"bytes,2,rep"`
	Name       string            `protobuf:"bytes,3,opt"`
	OpType     string            `protobuf:"bytes,4,opt"`
	Attributes []*attributeProto `protobuf:"bytes,5,rep"`
	Domain     *string           `protobuf:"bytes,7,opt"`
	Overload   *string           `protobuf:"bytes,8,opt"`

	XXX_unrecognized []byte
}

type attributeProto struct {
	Name         string             `protobuf:"bytes,1,opt"`
	Float        *float32           `protobuf:"fixed32,2,opt"`
	Int          *int64             `protobuf:"varint,3,opt"`
	Text         *string            `protobuf:"bytes,4,opt"`
	Tensor       *tensorProto       `protobuf:"bytes,5,opt"`
	Graph        *graphProto        `protobuf:"bytes,6,opt"`
	Floats       []float32          `protobuf:"fixed32,7,rep"`
	Ints         []int64            `protobuf:"varint,8,rep"`
	Strings      []string           `protobuf:"bytes,9,rep"`
	Type         *typeProto         `protobuf:"bytes,14,opt"`
	Kind         int32              `protobuf:"varint,20,opt"`
	Ref          *string            `protobuf:"bytes,21,opt"`
	SparseTensor *sparseTensorProto `protobuf:"bytes,22,opt"`

	XXX_unrecognized []byte
}

type valueInfoProto struct {
	Name string     `protobuf:"bytes,1,opt"`
	Type *typeProto `protobuf:"bytes,2,opt"`

	XXX_unrecognized []byte
}

type typeProto struct {
	Tensor       *tensorTypeProto  `protobuf:"bytes,1,opt"`
	Sequence     *elementTypeProto `protobuf:"bytes,4,opt"`
	Map          *unreadProto      `protobuf:"bytes,5,opt"`
	Opaque       *unreadProto      `protobuf:"bytes,7,opt"`
	SparseTensor *unreadProto      `protobuf:"bytes,8,opt"`
	Optional     *elementTypeProto `protobuf:"bytes,9,opt"`
	Denotation   *string           `protobuf:"bytes,6,opt"`
}

type elementTypeProto struct {
	Element *typeProto `protobuf:"bytes,1,opt"`
}

type tensorTypeProto struct {
	Element int32       `protobuf:"varint,1,opt"`
	Shape   *shapeProto `protobuf:"bytes,2,opt"`
}

type shapeProto struct {
	Dims []*dimProto `protobuf:"bytes,1,rep"`
}

type dimProto struct {
	Value      *int64  `protobuf:"varint,1,opt"`
	Param      *string `protobuf:"bytes,2,opt"`
	Denotation *string `protobuf:"bytes,3,opt"`
}

// tensorProto does not declare its lists of numbers, since the decoder would take several times their size to grow
// them. typedData finds them among the undeclared fields.
type tensorProto struct {
	Dims         []int64       `protobuf:"varint,1,rep"`
	Element      int32         `protobuf:"varint,2,opt"`
	Segment      *unreadProto  `protobuf:"bytes,3,opt"`
	Name         *string       `protobuf:"bytes,8,opt"`
	RawData      *sharedBytes  `protobuf:"bytes,9,opt,customtype=sharedBytes"`
	ExternalData []*entryProto `protobuf:"bytes,13,rep"`
	Location     *int32        `protobuf:"varint,14,opt"`

	XXX_unrecognized []byte
}

// locationExternal is the tensorProto.Location of data in a side file.
const locationExternal = 1

type entryProto struct {
	Key   string `protobuf:"bytes,1,opt"`
	Value string `protobuf:"bytes,2,opt"`
}

type sparseTensorProto struct {
	Values  *tensorProto `protobuf:"bytes,1,opt"`
	Indices *tensorProto `protobuf:"bytes,2,opt"`
	Dims    []int64      `protobuf:"varint,3,rep"`
}

type sequenceProto struct {
	Name    *string        `protobuf:"bytes,1,opt"`
	Holds   int32          `protobuf:"varint,2,opt"`
	Tensors []*tensorProto `protobuf:"bytes,3,rep"`

	XXX_unrecognized []byte
}

type optionalProto struct {
	Name     *string        `protobuf:"bytes,1,opt"`
	Holds    int32          `protobuf:"varint,2,opt"`
	Tensor   *tensorProto   `protobuf:"bytes,3,opt"`
	Sequence *sequenceProto `protobuf:"bytes,5,opt"`

	XXX_unrecognized []byte
}

// What a sequenceProto or an optionalProto holds.
const (
	holdsUndefined = 0
	holdsTensor    = 1
	holdsSequence  = 3
)

// unreadProto is a message of which only the presence matters.
type unreadProto struct{ XXX_unrecognized []byte }

// sharedBytes is a bytes field that points into the decoder's input, which spares a copy of every weight.
type sharedBytes struct{ bytes []byte }

func (s *sharedBytes) Size() int                { return len(s.bytes) }
func (s *sharedBytes) Marshal() ([]byte, error) { return s.bytes, nil }
func (s *sharedBytes) Unmarshal(data []byte) error {
	s.bytes = slices.Clip(data)
	return nil
}

// The messages that are encoded on their own implement proto.Message.

func (m *modelProto) Reset()       { *m = modelProto{} }
func (*modelProto) String() string { return "model" }
func (*modelProto) ProtoMessage()  {}

func (m *tensorProto) Reset()       { *m = tensorProto{} }
func (*tensorProto) String() string { return "tensor" }
func (*tensorProto) ProtoMessage()  {}

func (m *attributeProto) Reset()       { *m = attributeProto{} }
func (*attributeProto) String() string { return "attribute" }
func (*attributeProto) ProtoMessage()  {}

func (m *typeProto) Reset()       { *m = typeProto{} }
func (*typeProto) String() string { return "type" }
func (*typeProto) ProtoMessage()  {}

func (m *sequenceProto) Reset()       { *m = sequenceProto{} }
func (*sequenceProto) String() string { return "sequence" }
func (*sequenceProto) ProtoMessage()  {}

func (m *optionalProto) Reset()       { *m = optionalProto{} }
func (*optionalProto) String() string { return "optional" }
func (*optionalProto) ProtoMessage()  {}

// orZero reads an optional field.
func orZero[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}

// unlessEmpty writes an optional string.
func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
