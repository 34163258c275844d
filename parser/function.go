package parser

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// deepestCall bounds the functions that are being expanded at one time.
const deepestCall = 100

// library has a model's functions by what a node calls them.
type library map[functionName]*onnx.Function

type functionName struct{ domain, name, overload string }

func newLibrary(file *onnx.Model) library {
	functions := library{}
	for _, f := range slices.Backward(file.Functions) {
		functions[functionName{f.Domain, f.Name, f.Overload}] = f
	}
	return functions
}

// calledBy returns nil for a node that calls no function.
func (l library) calledBy(n *onnx.Node) *onnx.Function {
	return l[functionName{n.Domain, n.OpType, n.Overload}]
}

// call expands one of the model's functions in place of the node.
func (n *node) call(f *onnx.Function) []*value {
	if slices.Contains(n.calls, f) {
		n.Failf("the function %q calls itself, so it cannot be expanded", f.Name)
	}
	if len(n.calls) == deepestCall {
		n.Failf("functions are nested too deeply: the limit is %d calls; export them inlined", deepestCall)
	}
	if len(n.inputs) > len(f.Inputs) {
		n.Failf("it has %d inputs, but its function takes %d", len(n.inputs), len(f.Inputs))
	}
	n.Check(checkOpsets(f.Opsets))
	n.calls = append(n.calls, f)
	defer func() { n.calls = n.calls[:len(n.calls)-1] }()

	n.defaults = f.Defaults
	body := n.nested(n.Builder, nil)
	body.opsets, body.caller = maps.Clone(n.opsets), n
	maps.Copy(body.opsets, f.Opsets)
	for i, name := range f.Inputs {
		if body.values[name] = omitted; i < len(n.inputs) && n.inputs[i] != nil {
			body.values[name] = n.inputs[i]
		}
	}
	body.parseNodes(f.Nodes)
	results := make([]*value, len(f.Outputs))
	for i, name := range f.Outputs {
		results[i] = body.lookUp(name)
	}
	return results
}

// omitted stands, in a function's body, for an optional input that the call leaves out.
var omitted = &value{}
