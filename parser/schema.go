package parser

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed schemas.txt
var schemaTable string

// schema is what ONNX or ONNX Runtime defines for an operator, from one opset on.
type schema struct {
	since, inputs int
	attributes    []string
}

// schemas has the versions of each operator, oldest first, by its qualified name.
var schemas = sync.OnceValue(func() map[string][]schema {
	versions := map[string][]schema{}
	for line := range strings.Lines(schemaTable) {
		if words := strings.Fields(line); words[0] != "#" {
			since, _ := strconv.Atoi(words[1])
			inputs, _ := strconv.Atoi(words[2])
			versions[words[0]] = append(versions[words[0]], schema{since, inputs, words[3:]})
		}
	}
	return versions
})

// schema returns the version of the node's operator that its opset selects. Some operators have none.
func (n *node) schema() (found schema, ok bool) {
	for i, version := range schemas()[qualifiedName(n.proto)] {
		if i == 0 || version.since <= n.opset {
			found, ok = version, true
		}
	}
	return found, ok
}

// usage is what an operator has looked for in its node, whether or not that was there.
type usage struct {
	inputs     []int
	attributes []string
}

// checkUsage makes sure that nothing of a parsed node was dropped in silence. It can trust an operator with what the
// schema defines, since a test shows that all of that is read.
func (n *node) checkUsage() {
	defined, hasSchema := n.schema()
	strict := n.proto.Domain == microsoftDomain && n.Custom[qualifiedName(n.proto)] == nil
	inputs := slices.Max(append(n.used.inputs, -1)) + 1
	if strict {
		inputs = max(inputs, defined.inputs)
	}
	for i := inputs; i < len(n.inputs); i++ {
		if n.inputs[i] != nil {
			n.Failf("at opset %d it has no input %d, but gets %q; export it again", n.opset, i, n.proto.Inputs[i])
		}
	}
	for _, a := range n.proto.Attributes {
		switch {
		case slices.Contains(defined.attributes, a.Name):
		case strings.HasPrefix(a.Name, "__"): // ONNX leaves these names to tools, for their own notes.
		case slices.Contains(n.used.attributes, a.Name) && (!strict || !hasSchema):
		case strict:
			// This domain has no versions: its operators gain attributes, which change what they compute.
			n.Failf("its attribute %q is unknown, and may change its meaning; export the model without it", a.Name)
		default:
			n.notef("%s has no attribute %q at opset %d, so that is ignored", n.proto.OpType, a.Name, n.opset)
		}
	}
}
