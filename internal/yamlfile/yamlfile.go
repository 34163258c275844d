// Package yamlfile reads YAML that people write, and reports their mistakes by file and line, in plain words.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/smelt/smelt/internal/mistake"
)

// Node is a value in a file.
type Node struct {
	Path string
	node *yaml.Node
	// line is that of the value's key, if it has one.
	line int
}

// Parse reads a file that holds one document.
func Parse(path string, text []byte) (Node, error) {
	root := Node{path, &yaml.Node{Kind: yaml.MappingNode, Line: 1}, 1}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for found := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return root, syntaxMistake(path, text, err)
		case document.Content[0].Tag == "!!null":
		case found:
			return root, mistake.At(path, document.Line, errors.New("a second document begins; remove the line with ---"))
		default:
			root.node, found = document.Content[0], true
		}
	}
}

var (
	syntaxPattern = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	oddIndent     = regexp.MustCompile(`^ *\t\s*[^\s#]`)
)

func syntaxMistake(path string, text []byte, err error) error {
	line, cause := 1, err.Error()
	if match := syntaxPattern.FindStringSubmatch(cause); match != nil {
		number, _ := strconv.Atoi(match[1])
		line, cause = max(number, 1), match[2]
	}
	lines := strings.Split(string(text), "\n")
	if strings.Contains(cause, "UTF-8") {
		at := slices.IndexFunc(lines, func(l string) bool { return strings.ToValidUTF8(l, "") != l })
		return mistake.At(path, max(at+1, 1), errors.New("this is not UTF-8; save the file in that encoding"))
	}
	for at := max(line-2, 0); at < min(line+1, len(lines)); at++ {
		if strings.Contains(lines[at], "\u00a0") {
			return mistake.At(path, at+1, errors.New("the line has a no-break space; use plain spaces"))
		}
		if oddIndent.MatchString(lines[at]) {
			return mistake.At(path, at+1, errors.New("the line is indented with a tab; use spaces"))
		}
	}
	return mistake.At(path, line, fmt.Errorf("the YAML is broken here or just below (%s); check the indentation and the "+
		"brackets, and put quotes around text that has a colon, or begins with {, [ or *", cause))
}

// At follows keys and list indices as far as the file has them.
func (n Node) At(path ...any) Node {
	for _, step := range path {
		parent := resolve(n.node)
		switch step := step.(type) {
		case int:
			if parent.Kind != yaml.SequenceNode || step >= len(parent.Content) {
				return n
			}
			n.node, n.line = parent.Content[step], parent.Content[step].Line
		case string:
			pairs := entries(parent)
			at := slices.IndexFunc(pairs, func(pair []*yaml.Node) bool { return pair[0].Value == step })
			if at < 0 {
				return n
			}
			n.node, n.line = pairs[at][1], pairs[at][0].Line
		}
	}
	return n
}

// TextLine is the line on which the text of a scalar begins.
func (n Node) TextLine() int {
	node := resolve(n.node)
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return node.Line + 1
	}
	return node.Line
}

// Errorf returns a mistake.Error at the value.
func (n Node) Errorf(format string, arguments ...any) error {
	return mistake.At(n.Path, n.line, fmt.Errorf(format, arguments...))
}

// Blame places an error at the value, unless it is nil or has a place already.
func (n Node) Blame(err error) error {
	if mistake.In(err) || err == nil {
		return err
	}
	return n.Errorf("%w", err)
}

// Decode fills the struct that out points to. It refuses keys that the struct lacks.
func (n Node) Decode(out any) error {
	if err := n.check("the file", reflect.TypeOf(out), map[checked]bool{}); err != nil {
		return err
	}
	return n.Blame(n.node.Decode(out))
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries pairs a mapping's keys with their values.
func entries(node *yaml.Node) [][]*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(node.Content, 2))
}
