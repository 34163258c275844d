package promises

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	s, printed, manifest := readSource(t), facts{}, facts{}
	for path, documents := range map[string]map[string]string{
		"command/internal/report": {
			"failure": "Failure", "compile": "compiled", "run": "ran", "test": "tested", "inspect": "inspected",
			"inspect --explain": "explained", "inspect --after": "Graph", "quantize": "Quantization",
			"targets": "targetList", "targets TARGET": "target", "targets new": "Scaffold", "targets check": "Check",
			"doctor": "Diagnosis",
		},
		"runner/cases":    {"baseline": "Baseline"},
		"runner/autotune": {"tuning cache": "cache"},
		"deployer":        {"smelt-manifest.json": "manifest"},
	} {
		scope := s.scope(path)
		for document, name := range documents {
			keys{printed, "json", document + ":", nil}.addType(t, scope, name)
		}
	}
	keep(t, "json.txt", printed)

	keys{manifest, "yaml", "target.yaml:", nil}.addType(t, s.scope("targets"), "manifest")
	keep(t, "manifest.txt", manifest)
}

// keys lists the path and the kind of each value in a document, by the tags of the type that holds it.
type keys struct {
	facts
	tag, document string
	// within has the structs around the value. One may hold more of its own kind, as a region holds layers.
	within []*types.Struct
}

func (k keys) addType(t *testing.T, scope *types.Scope, name string) {
	object := scope.Lookup(name)
	if object == nil {
		t.Fatalf("%s there is no type %s; give its new name in this test", k.document, name)
	}
	k.addValue("", object.Type())
}

func (k keys) addValue(path string, t types.Type) {
	if method, _, _ := types.LookupFieldOrMethod(t, true, nil, "UnmarshalYAML"); method != nil {
		k.add(k.document, path, "text")
		return
	}
	switch t := t.Underlying().(type) {
	case *types.Pointer:
		k.addValue(path, t.Elem())
	case *types.Slice:
		k.addValue(path+"[]", t.Elem())
	case *types.Map:
		k.addValue(path+".*", t.Elem())
	case *types.Struct:
		if slices.Contains(k.within, t) {
			k.add(k.document, path, "nested")
			return
		}
		k.within = append(slices.Clip(k.within), t)
		for i := range t.NumFields() {
			k.addField(path, t.Field(i), reflect.StructTag(t.Tag(i)).Get(k.tag))
		}
	case *types.Basic:
		k.add(k.document, path, map[types.BasicInfo]string{
			types.IsBoolean: "boolean", types.IsString: "text", types.IsInteger: "integer", types.IsFloat: "number",
		}[t.Info()&^types.IsUnsigned])
	default:
		k.add(k.document, path, "any")
	}
}

func (k keys) addField(path string, field *types.Var, tag string) {
	name, options, _ := strings.Cut(tag, ",")
	switch {
	case name == "-":
	case name == "" && (field.Embedded() || options == "inline"):
		k.addValue(path, field.Type())
	case field.Exported():
		k.addValue(path+"."+cmp.Or(name, field.Name()), field.Type())
	}
}
