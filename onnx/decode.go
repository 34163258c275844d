package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/smelt/smelt/internal/fileio"
)

const firstIRWithOpsets = 3

// ReadModel reads a model and its external data. Errors do not repeat the path.
func ReadModel(path string) (*Model, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeFile(data, path)
}

// DecodeFile decodes the content of a model's file, and reads its external data.
func DecodeFile(data []byte, path string) (*Model, error) {
	return decodeModel(data, sideFiles{dir: filepath.Dir(path), model: path})
}

// ReadFile returns the bytes of a model's file, within the limit on its size.
func ReadFile(path string) ([]byte, error) {
	data, err := fileio.Read(path, maxFileBytes)
	if errors.Is(err, fileio.ErrTooLarge) {
		return nil, errFileTooLarge
	}
	return data, err
}

// DecodeModel decodes a model whose external data lies under dir. If dir is empty, it may have none.
func DecodeModel(data []byte, dir string) (*Model, error) {
	return decodeModel(data, sideFiles{dir: dir})
}

func decodeModel(data []byte, beside sideFiles) (*Model, error) {
	var m modelProto
	if err := unmarshal(data, &m); err != nil {
		return nil, err
	}
	if m.Graph == nil {
		return nil, cmp.Or(recognise(data, "model"),
			errors.New("the file has no graph: it is truncated or is not an ONNX model; export or download it again"))
	}
	// The opsets follow the graph, so a file that is cut between the two is still valid protobuf.
	if m.IRVersion >= firstIRWithOpsets && len(m.Opsets) == 0 {
		return nil, errors.New("the file names no opset: it is truncated or incomplete; export or download it again")
	}
	d := decoder{sideFiles: beside}
	graph, err := d.graph(m.Graph)
	if err != nil {
		return nil, err
	}
	functions, err := convertAll(m.Functions, d.function)
	if err != nil {
		return nil, err
	}
	return &Model{int(m.IRVersion), decodeOpsets(m.Opsets), m.Producer, graph, functions, nil, m.XXX_unrecognized}, nil
}

// decoder turns the messages of one file into the plain types.
type decoder struct {
	sideFiles      sideFiles
	densifiedBytes int
}

// convertAll maps a list, and stops at the first error.
func convertAll[From, To any](list []From, convert func(From) (To, error)) ([]To, error) {
	if len(list) == 0 {
		return nil, nil
	}
	converted := make([]To, len(list))
	for i, element := range list {
		var err error
		if converted[i], err = convert(element); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func normalDomain(domain string) string {
	if domain == "ai.onnx" {
		return ""
	}
	return domain
}

// decodeOpsets keeps the highest version of a domain that is listed twice, as the specification binds nodes to that.
func decodeOpsets(list []*opsetProto) map[string]int {
	opsets := map[string]int{}
	for _, opset := range list {
		domain := normalDomain(opset.Domain)
		opsets[domain] = max(opsets[domain], int(opset.Version))
	}
	return opsets
}

func (d *decoder) function(f *functionProto) (*Function, error) {
	defaults, defaultsErr := convertAll(f.Defaults, d.attribute)
	nodes, nodesErr := convertAll(f.Nodes, d.node)
	if err := cmp.Or(defaultsErr, nodesErr); err != nil {
		return nil, fmt.Errorf("function %q: %w", f.Name, err)
	}
	return &Function{
		Name: f.Name, Domain: normalDomain(f.Domain), Overload: orZero(f.Overload),
		Inputs: f.Inputs, Outputs: f.Outputs, AttributeNames: f.AttributeNames,
		Defaults: defaults, Nodes: nodes, Opsets: decodeOpsets(f.Opsets), Unread: f.XXX_unrecognized,
	}, nil
}

func (d *decoder) graph(g *graphProto) (*Graph, error) {
	inputs, err := convertAll(g.Inputs, decodeInput)
	if err != nil {
		return nil, err
	}
	dense, err := convertAll(g.Initializers, d.initializer)
	if err != nil {
		return nil, err
	}
	sparse, err := convertAll(g.SparseInitializers, d.sparseInitializer)
	if err != nil {
		return nil, err
	}
	nodes, err := convertAll(g.Nodes, d.node)
	if err != nil {
		return nil, err
	}
	return &Graph{
		Name: g.Name, Nodes: nodes, Initializers: append(dense, sparse...),
		Inputs: inputs, Outputs: decodeValueInfos(g.Outputs), ValueInfo: decodeValueInfos(g.ValueInfo),
		Unread: g.XXX_unrecognized,
	}, nil
}

func (d *decoder) initializer(t *tensorProto) (Initializer, error) {
	value, err := d.tensor(t)
	unread := withoutTypedData(t.XXX_unrecognized)
	if errors.Is(err, errUnsupportedElement) && orZero(t.Location) != locationExternal {
		unread = keep(t)
	} else if err != nil {
		unread = nil
	}
	strings, _ := t.strings() // Damaged ones keep the error of their type.
	return Initializer{Name: orZero(t.Name), Tensor: value, Strings: strings, Unread: unread}.orRefusal(err)
}

func (d *decoder) sparseInitializer(s *sparseTensorProto) (Initializer, error) {
	value, err := d.sparseTensor(s)
	return Initializer{Name: orZero(orZero(s.Values).Name), Tensor: value}.orRefusal(err)
}

// orRefusal keeps the error of an unsupported element type for whoever uses the value, and returns any other.
func (i Initializer) orRefusal(err error) (Initializer, error) {
	if err == nil {
		return i, nil
	}
	if i.Err = fmt.Errorf("initializer %q: %w", i.Name, err); errors.Is(err, errUnsupportedElement) {
		return i, nil
	}
	return Initializer{}, i.Err
}

func (d *decoder) node(n *nodeProto) (*Node, error) {
	attributes, err := convertAll(n.Attributes, d.attribute)
	if err != nil {
		name := n.Name
		if name == "" && len(n.Outputs) > 0 {
			name = n.Outputs[0]
		}
		return nil, fmt.Errorf("node %q (%s): %w", name, n.OpType, err)
	}
	return &Node{
		Name: n.Name, OpType: n.OpType, Domain: normalDomain(orZero(n.Domain)), Overload: orZero(n.Overload),
		Inputs: n.Inputs, Outputs: n.Outputs, Attributes: attributes, Unread: n.XXX_unrecognized,
	}, nil
}
