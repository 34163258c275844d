package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gogo/protobuf/proto"
)

// EncodeModel returns a model's file, with all weights inline. The same model always gives the same bytes.
func EncodeModel(m *Model) ([]byte, error) {
	message, err := encodeModel(m)
	if err != nil {
		return nil, err
	}
	return marshal(message)
}

func encodeModel(m *Model) (*modelProto, error) {
	if len(m.Variables) > 0 {
		return nil, errors.New("the model has variables, which an ONNX file cannot hold")
	}
	graph, graphErr := encodeGraph(m.Graph)
	functions, functionsErr := convertAll(m.Functions, encodeFunction)
	if err := cmp.Or(graphErr, functionsErr); err != nil {
		return nil, err
	}
	return &modelProto{int64(m.IRVersion), m.Producer, graph, encodeOpsets(m.Opsets), functions, m.Unread}, nil
}

func marshal(message proto.Message) ([]byte, error) {
	if size := proto.Size(message); size > maxFileBytes {
		return nil, fmt.Errorf("the %v is too large to write: it takes %d bytes, and protobuf's limit is 2 GB",
			message, size)
	}
	return proto.Marshal(message)
}

// keep returns a decoded message's encoding, for restore.
func keep(message proto.Message) Unread {
	encoding, _ := proto.Marshal(message) // Without it, the part is refused when it comes to be written.
	return encoding
}

func restore[M proto.Message](kept Unread, message M) (M, error) {
	return message, proto.Unmarshal(kept, message)
}

func encodeOpsets(opsets map[string]int) []*opsetProto {
	var list []*opsetProto
	for _, domain := range slices.Sorted(maps.Keys(opsets)) {
		list = append(list, &opsetProto{domain, int64(opsets[domain])})
	}
	return list
}

func encodeFunction(f *Function) (*functionProto, error) {
	defaults, defaultsErr := convertAll(f.Defaults, encodeAttribute)
	nodes, nodesErr := convertAll(f.Nodes, encodeNode)
	if err := cmp.Or(defaultsErr, nodesErr); err != nil {
		return nil, fmt.Errorf("function %q: %w", f.Name, err)
	}
	return &functionProto{
		Name: f.Name, Domain: f.Domain, Overload: unlessEmpty(f.Overload), Opsets: encodeOpsets(f.Opsets),
		Inputs: f.Inputs, Outputs: f.Outputs, AttributeNames: f.AttributeNames, Defaults: defaults, Nodes: nodes,
		XXX_unrecognized: f.Unread,
	}, nil
}

func encodeGraph(g *Graph) (*graphProto, error) {
	if g == nil {
		return nil, errors.New("there is no graph to write")
	}
	encoded := &graphProto{Name: g.Name, XXX_unrecognized: g.Unread}
	var errs [5]error
	encoded.Nodes, errs[0] = convertAll(g.Nodes, encodeNode)
	encoded.Initializers, errs[1] = convertAll(g.Initializers, encodeInitializer)
	encoded.Inputs, errs[2] = convertAll(g.Inputs, encodeValueInfo)
	encoded.Outputs, errs[3] = convertAll(g.Outputs, encodeValueInfo)
	encoded.ValueInfo, errs[4] = convertAll(g.ValueInfo, encodeValueInfo)
	return encoded, cmp.Or(errs[:]...)
}

func encodeInitializer(i Initializer) (*tensorProto, error) {
	if i.Err != nil && i.Unread != nil {
		return restore(i.Unread, &tensorProto{})
	} else if i.Err != nil {
		return nil, i.Err
	}
	encoded, err := encodeTensor(i.Name, i.Tensor)
	if err != nil {
		return nil, fmt.Errorf("initializer %q: %w", i.Name, err)
	}
	encoded.XXX_unrecognized = i.Unread
	return encoded, nil
}

func encodeNode(n *Node) (*nodeProto, error) {
	attributes, err := convertAll(n.Attributes, encodeAttribute)
	if err != nil {
		return nil, fmt.Errorf("node %q (%s): %w", n.Name, n.OpType, err)
	}
	return &nodeProto{
		Name: n.Name, OpType: n.OpType, Domain: unlessEmpty(n.Domain), Overload: unlessEmpty(n.Overload),
		Inputs: n.Inputs, Outputs: n.Outputs, Attributes: attributes, XXX_unrecognized: n.Unread,
	}, nil
}

func encodeAttribute(a *Attribute) (*attributeProto, error) {
	if a.Err != nil && a.Unread != nil {
		return restore(a.Unread, &attributeProto{})
	}
	encoded := &attributeProto{Name: a.Name, Kind: int32(a.Kind), Ref: unlessEmpty(a.Ref), XXX_unrecognized: a.Unread}
	if a.Ref != "" || a.Err != nil {
		return encoded, a.Err
	}
	var err error
	switch a.Kind {
	case AttrFloat:
		encoded.Float = &a.Float
	case AttrInt:
		encoded.Int = &a.Int
	case AttrString:
		encoded.Text = &a.String
	case AttrFloats:
		encoded.Floats = a.Floats
	case AttrInts:
		encoded.Ints = a.Ints
	case AttrStrings:
		encoded.Strings = a.Strings
	case AttrTensor:
		encoded.Tensor, err = encodeTensor("", a.Tensor)
	case AttrGraph:
		encoded.Graph, err = encodeGraph(a.Graph)
	case AttrType:
		encoded.Type, err = required(a.Type, encodeType)
	default:
		err = fmt.Errorf("%v cannot be written", a.Kind)
	}
	if err != nil {
		return nil, fmt.Errorf("attribute %q: %w", a.Name, err)
	}
	return encoded, nil
}
