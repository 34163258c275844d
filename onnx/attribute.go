package onnx

import (
	"errors"
	"fmt"
	"slices"
)

func (d *decoder) attribute(a *attributeProto) (*Attribute, error) {
	kind := a.kind()
	result := &Attribute{Name: a.Name, Kind: kind, Ref: orZero(a.Ref), Unread: a.XXX_unrecognized}
	if kind == attrSparseTensor {
		result.Kind = AttrTensor
	}
	if result.Ref != "" {
		return result, nil
	}
	var err error
	switch kind {
	case AttrFloat:
		result.Float = orZero(a.Float)
	case AttrInt:
		result.Int = orZero(a.Int)
	case AttrString:
		result.String = orZero(a.Text)
	case AttrFloats:
		result.Floats = a.Floats
	case AttrInts:
		result.Ints = a.Ints
	case AttrStrings:
		result.Strings = a.Strings
	case AttrTensor:
		result.Tensor, err = required(a.Tensor, d.tensor)
	case attrSparseTensor:
		result.Tensor, err = required(a.SparseTensor, d.sparseTensor)
	case AttrGraph:
		result.Graph, err = required(a.Graph, d.graph)
	case AttrType:
		if result.Type = decodeType(a.Type); result.Type == nil {
			err = errNoValue
		}
	default:
		result.Err = fmt.Errorf("attribute %q is of ONNX's attribute type %d, which is not supported", a.Name, kind)
		result.Unread = keep(a)
		return result, nil
	}
	// Read as its declared kind, a value in another field would silently become zero.
	if filled := a.filled(); err == nil && len(filled) > 0 && !slices.Contains(filled, kind) {
		err = fmt.Errorf("it is declared as %v but holds %v; export the model again", kind, filled[0])
	}
	if err == nil {
		return result, nil
	}
	if result.Err = fmt.Errorf("attribute %q: %w", a.Name, err); errors.Is(err, errUnsupportedElement) {
		result.Unread = keep(a)
		return result, nil
	}
	return nil, result.Err
}

var errNoValue = errors.New("its value is missing; export the model again")

func required[From, To any](message *From, convert func(*From) (*To, error)) (*To, error) {
	if message == nil {
		return nil, errNoValue
	}
	return convert(message)
}

// filled lists the kinds whose field has anything but zero in it. Some writers set the unused scalars to zero.
func (a *attributeProto) filled() []AttributeKind {
	var kinds []AttributeKind
	for kind, set := range [...]bool{
		AttrFloat: orZero(a.Float) != 0, AttrInt: orZero(a.Int) != 0, AttrString: orZero(a.Text) != "",
		AttrFloats: a.Floats != nil, AttrInts: a.Ints != nil, AttrStrings: a.Strings != nil,
		AttrTensor: a.Tensor != nil, attrSparseTensor: a.SparseTensor != nil,
		AttrGraph: a.Graph != nil, AttrType: a.Type != nil,
	} {
		if set {
			kinds = append(kinds, AttributeKind(kind))
		}
	}
	return kinds
}

// kind is inferred for files from before attributes stated it.
func (a *attributeProto) kind() AttributeKind {
	switch filled := a.filled(); {
	case a.Kind != 0 || orZero(a.Ref) != "":
		return AttributeKind(a.Kind)
	case len(filled) > 0:
		return filled[0]
	case a.Float != nil:
		return AttrFloat
	case a.Int != nil:
		return AttrInt
	case a.Text != nil:
		return AttrString
	}
	return AttrInts // an empty list leaves no trace
}
