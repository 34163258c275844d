package yamlfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// checked remembers a value, so that aliases cannot make the check endless.
type checked struct {
	node *yaml.Node
	as   reflect.Type
}

var digits = regexp.MustCompile(`^(-?)0*([0-9]{1,9})$`)

// check says what keeps a value from being read as a type. The library would say it in terms of Go.
func (n Node) check(name string, t reflect.Type, done map[checked]bool) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	node := resolve(n.node)
	if node.Tag == "!!null" || t.Kind() == reflect.Interface || done[checked{node, t}] {
		return nil
	}
	done[checked{node, t}] = true
	custom, isCustom := reflect.New(t).Interface().(yaml.Unmarshaler)
	switch kind := t.Kind(); {
	case !isCustom && kind == reflect.Slice:
		return n.checkList(name, t, done)
	case !isCustom && (kind == reflect.Struct || kind == reflect.Map):
		return n.checkKeys(name, t, done)
	case node.Kind != yaml.ScalarNode:
		return n.Errorf("%s must be one value, but is %s; quote text that has a colon, or begins with { or [",
			name, describe(node))
	case isCustom:
		return n.Blame(custom.UnmarshalYAML(node))
	case kind == reflect.Bool && node.Decode(new(bool)) != nil:
		return n.Errorf("%s must be true or false, but is %s", name, describe(node))
	case kind == reflect.Float64 && node.Decode(new(float64)) != nil:
		return n.Errorf("%s must be a number, but is %s", name, describe(node))
	case kind == reflect.Int && digits.MatchString(node.Value):
		// Quotes do no harm, and a leading zero is not octal.
		node.Tag, node.Style, node.Value = "!!int", 0, digits.ReplaceAllString(node.Value, "$1$2")
	case kind == reflect.Int && (node.Decode(new(int)) != nil || hasFraction(node)):
		return n.Errorf("%s must be a whole number, but is %s", name, describe(node))
	}
	return nil
}

func hasFraction(node *yaml.Node) bool {
	var number float64
	return node.Decode(&number) == nil && number != float64(int(number))
}

func (n Node) checkList(name string, t reflect.Type, done map[checked]bool) error {
	node := resolve(n.node)
	if node.Kind != yaml.SequenceNode {
		return n.Errorf("%s must be a list, but is %s; write [a, b], or begin each item with \"- \"",
			name, describe(node))
	}
	for i, item := range node.Content {
		if resolve(item).Tag == "!!null" {
			return n.At(i).Errorf("an item of %s is empty", name)
		}
		if err := n.At(i).check("an item of "+name, t.Elem(), done); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) checkKeys(name string, t reflect.Type, done map[checked]bool) error {
	node, known := resolve(n.node), fields(t)
	keys := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if node.Kind != yaml.MappingNode {
		return n.Errorf("%s must be pairs of \"key: value\", but is %s", name, describe(node))
	}
	lines := map[string]int{}
	for _, pair := range entries(node) {
		key, value := pair[0].Value, Node{n.Path, pair[1], pair[0].Line}
		valueType := known[key]
		switch {
		case lines[key] > 0:
			return value.Errorf("%s is given on line %d already", key, lines[key])
		case pair[0].Tag == "!!merge" && pair[1].Kind == yaml.SequenceNode:
			valueType = reflect.SliceOf(t)
		case pair[0].Tag == "!!merge":
			valueType = t
		case t.Kind() == reflect.Map:
			valueType = t.Elem()
		case valueType == nil && node.Style == yaml.FlowStyle && strings.IndexAny(key, "0123456789") == 0:
			return value.Errorf("the comma before %s ends a value; write numbers with a decimal point, and no thousands "+
				"separator", key)
		case valueType == nil:
			return value.Errorf("%s has no key %q; its keys are %s", name, key, keys)
		}
		lines[key] = value.line
		if err := value.check(key, valueType, done); err != nil {
			return err
		}
	}
	return nil
}

// fields gives the type of each key of a struct.
func fields(t reflect.Type) map[string]reflect.Type {
	known := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return known
	}
	for field := range t.Fields() {
		if key := field.Tag.Get("yaml"); key == ",inline" {
			maps.Copy(known, fields(field.Type))
		} else if key != "" && key != "-" {
			known[key] = field.Type
		}
	}
	return known
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "pairs of \"key: value\""
	}
	return fmt.Sprintf("%q", node.Value)
}
