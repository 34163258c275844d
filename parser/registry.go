package parser

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
)

// The domains, and the opsets of the default one whose meanings are known.
const (
	onnxDomain      = ""
	microsoftDomain = "com.microsoft"

	oldestOpset   = 1
	newestOpset   = 29
	newestMLOpset = 5
)

// operator parses a node into a value for each of its outputs.
type operator func(n *node) []*value

// operators is filled as the program starts, by the files of the families.
var operators = map[string]map[string]operator{}

func register(domain string, family map[string]operator) {
	if operators[domain] == nil {
		operators[domain] = map[string]operator{}
	}
	maps.Copy(operators[domain], family)
}

// single is the operator that has one tensor as its output.
func single(parse func(n *node) *layers.Value) operator {
	return func(n *node) []*value { return []*value{tensorValue(parse(n))} }
}

// several is the operator whose outputs are tensors. Those that the node does not ask for may be nil.
func several(parse func(n *node) []*layers.Value) operator {
	return func(n *node) []*value {
		tensors := parse(n)
		values := make([]*value, len(tensors))
		for i, t := range tensors {
			if t != nil {
				values[i] = tensorValue(t)
			}
		}
		return values
	}
}

// resolve finds what parses a node: an operator of the target, a function of the model, or one of Smelt. It may be nil.
func resolve(functions library, custom map[string]Custom, proto *onnx.Node) operator {
	if own := custom[qualifiedName(proto)]; own != nil {
		return several(own.parse)
	}
	if f := functions.calledBy(proto); f != nil {
		return func(n *node) []*value { return n.call(f) }
	}
	if parse := dialectOperator(proto); parse != nil {
		return parse
	}
	return operators[proto.Domain][proto.OpType]
}

// checkOpsets refuses the versions in which an operator may mean what Smelt does not know.
func checkOpsets(opsets map[string]int) error {
	if opset, ok := opsets[onnxDomain]; ok && (opset < oldestOpset || opset > newestOpset) {
		return fmt.Errorf("opset %d is not supported; export the model with an opset of at most %d", opset, newestOpset)
	}
	if opset := opsets[mlDomain]; opset > newestMLOpset {
		return fmt.Errorf("opset %d of %s is not supported; export the model with at most %d", opset, mlDomain,
			newestMLOpset)
	}
	return nil
}

// checkOperators refuses a model with too many nodes, or with operators that are not supported, naming all at once.
func checkOperators(file *onnx.Model, functions library, custom map[string]Custom) error {
	if err := checkOpsets(file.Opsets); err != nil {
		return err
	}
	var unsupported []string
	seen, sizes := map[string]bool{}, map[*onnx.Function]int{}
	// visit counts the nodes that are sure to be parsed, which those of a branch or a loop are not.
	var visit func(nodes []*onnx.Node) int
	visit = func(nodes []*onnx.Node) int {
		count := len(nodes)
		for _, n := range nodes {
			name := qualifiedName(n)
			if resolve(functions, custom, n) == nil && !seen[name] {
				seen[name], unsupported = true, append(unsupported, fmt.Sprintf("%q (node %q)", name, nodeName(n)))
			}
			for _, body := range n.Subgraphs() {
				visit(body.Nodes)
			}
			if f := functions.calledBy(n); f != nil && custom[name] == nil {
				if _, visited := sizes[f]; !visited {
					sizes[f] = 0
					sizes[f] = visit(f.Nodes)
				}
				count = min(count+sizes[f], mostNodes+1)
			}
		}
		return count
	}
	if visit(file.Graph.Nodes) > mostNodes {
		return errTooManyNodes
	} else if len(unsupported) == 0 {
		return nil
	}
	slices.Sort(unsupported)
	return fmt.Errorf("unsupported operators: %s; export the model without them, cut it before them, or define them "+
		"in a target.yaml",
		strings.Join(unsupported, ", "))
}
