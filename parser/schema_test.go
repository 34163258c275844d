package parser

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// inert gives the reason why an attribute cannot change a result. A key is ATTRIBUTE, or OPERATOR.ATTRIBUTE.
var inert = map[string]string{
	"consumed_inputs":                         "a hint for reusing memory",
	"output_sequence":                         "it only allows the first output to be left out",
	"nodes_hitrates":                          "a hint for ordering branches",
	"nodes_hitrates_as_tensor":                "a hint for ordering branches",
	"accuracy_level":                          "the least accuracy that will do",
	"Gemm.broadcast":                          "it only allows C to be smaller",
	"TopK.sorted":                             "it only allows any order",
	"Constant.value_string":                   "a Constant with no numeric value is refused",
	"Constant.value_strings":                  "a Constant with no numeric value is refused",
	"LinearClassifier.multi_class":            "it tells how the model was trained; post_transform has the effect",
	"ZipMap.classlabels_int64s":               "the map is dropped, with a notice",
	"ZipMap.classlabels_strings":              "the map is dropped, with a notice",
	"EmbedLayerNormalization.mask_index_type": "it serves shape inference",
	"QMoE.normalize_routing_weights":          "ONNX Runtime computes the same with any value",
}

// sampleNodes lead each operator through all its branches. A line has operators, then after a colon their inputs, and
// attributes. An input is _ if left out; an initial for its type and its extents, for one known only at run time; or
// constant integers in brackets or floats in braces. Every operator is also tried on inputs that are all f1x2x4x4.
//
//go:embed testdata/sample_nodes.txt
var sampleNodes string

var sampleTypes = map[byte]tensor.Type{
	'f': tensor.Float32, 'u': tensor.Uint8, 'i': tensor.Int32, 'l': tensor.Int64, 'b': tensor.Bool,
	'e': tensor.Float8E8M0,
}

func sampleNumbers[T int64 | float32](text, separator string) (list []T) {
	for word := range strings.SplitSeq(text, separator) {
		if v, err := strconv.ParseFloat(word, 64); err == nil {
			list = append(list, T(v))
		}
	}
	return list
}

func sampleValue(text string) any {
	whole, wholeErr := strconv.Atoi(text)
	float, floatErr := strconv.ParseFloat(text, 64)
	switch inner := strings.Trim(text, "[]{}()<>"); {
	case wholeErr == nil:
		return whole
	case floatErr == nil:
		return float
	case text[0] == '[':
		return sampleNumbers[int64](inner, ",")
	case text[0] == '{':
		return sampleNumbers[float32](inner, ",")
	case text[0] == '(':
		return strings.Split(inner, ",")
	case text[0] == '<':
		list := sampleNumbers[float32](inner, ",")
		return tensor.FromFloats(tensor.Float32, tensor.Shape{len(list)}, list...)
	case text == "body":
		return onnxtest.Graph("a -> b", onnxtest.Node("b = Identity a"))
	case text == "branch":
		return onnxtest.Graph("-> b", onnxtest.Ints("b", 1))
	}
	return text
}

func sampleInput(s *scope, text string) *value {
	if text == "sequence" {
		return (&node{scope: s}).sequenceOf(tensor.Float32, []*layers.Value{layers.Scalar(tensor.Float32, 0)})[0]
	}
	switch v := sampleValue(text).(type) {
	case int:
		return tensorValue(integer(v))
	case []int64:
		return tensorValue(layers.NewLiteral(tensor.FromInts(tensor.Int64, tensor.Shape{len(v)}, v...)))
	case []float32:
		return tensorValue(layers.NewLiteral(tensor.FromFloats(tensor.Float32, tensor.Shape{len(v)}, v...)))
	}
	shape := tensor.Shape{}
	for _, extent := range sampleNumbers[int64](text[1:], "x") {
		shape = append(shape, int(extent))
	}
	return tensorValue(s.Input(text, sampleTypes[text[0]], shape))
}

// sampleUsage parses a sample, and returns what the operator looked for until it finished or failed.
func sampleUsage(name string, opset int, words []string) (*usage, error) {
	s, _ := formulaCase{}.scope()
	s.file.Graph = &onnx.Graph{}
	var inputs []string
	var attributes []any
	for i, word := range words {
		if attribute, text, ok := strings.Cut(word, "="); ok {
			attributes = append(attributes, attribute, sampleValue(text))
		} else if inputs = append(inputs, word); word != "_" {
			inputs[i] = "x" + strconv.Itoa(i)
			s.values[inputs[i]] = sampleInput(s, word)
		}
	}
	proto := onnxtest.Node("y z = "+name+" "+strings.Join(inputs, " "), attributes...)
	s.opsets[onnxDomain] = newestOpset
	s.opsets[proto.Domain] = opset
	n := s.newNode(proto)
	return n.used, layers.Try(func() { operators[proto.Domain][proto.OpType](n) })
}

func TestEveryAttributeAndInputIsRead(t *testing.T) {
	samples := map[string][][]string{}
	for line := range strings.Lines(sampleNodes) {
		names, rest, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(names) {
			samples[name] = append(samples[name], strings.Fields(rest))
		}
	}
	excused := map[string]bool{}
	for name, versions := range schemas() {
		op := name[strings.LastIndex(name, ".")+1:]
		for i, version := range versions {
			// A line of the table holds until the next one does.
			last := map[bool]int{true: newestOpset, false: version.since}[op == name]
			if i+1 < len(versions) {
				last = versions[i+1].since - 1
			}
			for _, opset := range slices.Compact([]int{version.since, last}) {
				var all usage
				var failures []error
				for _, words := range append(samples[op], slices.Repeat([]string{"f1x2x4x4"}, version.inputs)) {
					used, err := sampleUsage(name, opset, words)
					all.inputs, all.attributes = append(all.inputs, used.inputs...), append(all.attributes, used.attributes...)
					failures = append(failures, err)
				}
				unread := slices.DeleteFunc(slices.Clone(version.attributes), func(a string) bool {
					return slices.Contains(all.attributes, a)
				})
				for input := range version.inputs {
					if !slices.Contains(all.inputs, input) {
						unread = append(unread, strconv.Itoa(input))
					}
				}
				unread = slices.DeleteFunc(unread, func(what string) bool {
					return slices.ContainsFunc([]string{what, op + "." + what}, func(key string) bool {
						excused[key] = true
						return inert[key] != ""
					})
				})
				if len(unread) > 0 {
					t.Errorf("%s at opset %d leaves %v unread; its samples gave %v", name, opset, unread, failures)
				}
			}
		}
	}
	for key := range inert {
		if !excused[key] {
			t.Errorf("%s is read, so it needs no excuse", key)
		}
	}
}

func TestEveryOperatorHasASchema(t *testing.T) {
	// Only builds of ONNX Runtime for several GPUs define these.
	without := []string{"AllGather", "AllReduce", "AllToAll", "ReduceScatter"}
	for _, domain := range []string{onnxDomain, mlDomain, microsoftDomain, "ai.onnx.preview.training"} {
		for op := range operators[domain] {
			if name := qualifiedName(&onnx.Node{Domain: domain, OpType: op}); schemas()[name] == nil &&
				!slices.Contains(without, op) {
				t.Errorf("%s has no schema; update docs/operators.md, then run scripts/operator_schemas.py", name)
			}
		}
	}
}
