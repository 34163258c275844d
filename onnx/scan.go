package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/gogo/protobuf/proto"
)

// Limits on one file.
const (
	// maxFileBytes is protobuf's own limit. Larger models keep their weights in side files.
	maxFileBytes = 1<<31 - 1
	// maxDepth counts messages within messages. Each level of subgraphs takes three.
	maxDepth = 200
	// maxStructureBytes bounds what the decoded nodes, attributes and types take, without the weights. It is enough for
	// some 200,000 nodes with all of their shapes.
	maxStructureBytes = 192 << 20
)

var (
	errTruncated = errors.New("unexpected end of file")
	errMalformed = errors.New("malformed protobuf")
)

// unmarshal decodes a whole file, or says what is wrong with it.
func unmarshal(data []byte, message proto.Message) error {
	if len(data) > maxFileBytes {
		return errFileTooLarge
	}
	var s scanner
	err := s.scan(data, schemas()[reflect.TypeOf(message)], 0)
	if err == nil && proto.Unmarshal(data, message) != nil {
		err = errMalformed
	}
	if errors.Is(err, errTruncated) || errors.Is(err, errMalformed) {
		return diagnose(data, message.String(), err)
	}
	return err
}

// schema lists a message's fields by number.
type schema map[uint64]field

type field struct {
	wireType int
	repeated bool
	message  schema // nil for a scalar
	// cost is the memory that one occurrence takes beyond its content.
	cost int
}

// costOf also counts what a list of integers grows by, each of which may be a single byte in the file.
func (f field) costOf(content []byte) int {
	if !f.repeated || f.wireType != proto.WireVarint {
		return f.cost
	}
	cost := 0
	for _, b := range content {
		if b < 0x80 {
			cost += 8
		}
	}
	return cost
}

var schemas = sync.OnceValue(func() map[reflect.Type]schema {
	all := map[reflect.Type]schema{}
	for _, root := range []proto.Message{&modelProto{}, &sequenceProto{}, &optionalProto{}, &mapsProto{}} {
		addSchema(all, reflect.TypeOf(root))
	}
	return all
})

func addSchema(all map[reflect.Type]schema, message reflect.Type) schema {
	if known, ok := all[message]; ok {
		return known
	}
	fields := schema{}
	all[message] = fields
	for declared := range message.Elem().Fields() {
		if declared.Tag == "" {
			continue
		}
		var tag proto.Properties
		tag.Parse(declared.Tag.Get("protobuf"))
		f := field{wireType: tag.WireType, repeated: tag.Repeated}
		t := declared.Type
		if f.repeated {
			t = t.Elem()
		}
		switch {
		case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct && tag.CustomType == "":
			f.message, f.cost = addSchema(all, t), int(t.Size()+t.Elem().Size())
		case t.Kind() == reflect.String:
			f.cost = int(t.Size())
		}
		fields[uint64(tag.Tag)] = f
	}
	return fields
}

// scanner walks the encoding before the decoder does, since that recurses and allocates without bound, and silently
// drops a field that has the wrong wire type.
type scanner struct{ structureBytes int }

func (s *scanner) scan(data []byte, fields schema, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("graphs or types are nested too deeply: the limit is %d levels of messages, or some %d of "+
			"subgraphs", maxDepth, maxDepth/3)
	}
	for len(data) > 0 {
		key, n := binary.Uvarint(data)
		if n < 0 || n > 0 && key>>3 == 0 {
			return errMalformed
		}
		wireType := int(key & 7)
		f, known := fields[key>>3]
		if packed := f.repeated && wireType == proto.WireBytes; known && wireType != f.wireType && !packed {
			return errMalformed
		}
		content, rest, err := splitValue(data[n:], wireType)
		switch {
		case depth == 0 && (n == 0 || errors.Is(err, errTruncated)):
			return errTruncated
		case n == 0 || err != nil:
			return errMalformed
		}
		if s.structureBytes += f.costOf(content); s.structureBytes > maxStructureBytes {
			return fmt.Errorf("the file has too many nodes, attributes or types: the limit is %d MB of them once "+
				"decoded; split the model, or export its loops without unrolling them", maxStructureBytes>>20)
		}
		if f.message != nil {
			if err := s.scan(content, f.message, depth+1); err != nil {
				return err
			}
		}
		data = rest
	}
	return nil
}

// splitValue cuts one field's value off the front of data.
func splitValue(data []byte, wireType int) (content, rest []byte, err error) {
	var length uint64
	switch wireType {
	case proto.WireFixed32:
		length = 4
	case proto.WireFixed64:
		length = 8
	case proto.WireVarint, proto.WireBytes:
		value, n := binary.Uvarint(data)
		if n < 0 {
			return nil, nil, errMalformed
		} else if n == 0 {
			return nil, nil, errTruncated
		}
		if length = uint64(n); wireType == proto.WireBytes {
			length, data = value, data[n:]
		}
	default:
		return nil, nil, errMalformed
	}
	if length > uint64(len(data)) {
		return nil, nil, errTruncated
	}
	return data[:length], data[length:], nil
}
