package promises

import (
	"go/types"
	"strings"
	"testing"
)

// shown has the Go names that the manual and the examples show, and what templates see, by the name that they follow.
var shown = map[string]string{
	"command":         "Main",
	"targets/builtin": "Add Lookup",

	"targets":         "Family Launch Packed Parser Plan Platform RequireConstants",
	"targets.Call":    "Fail Flat In Inputs Op Outputs Packed Params Routine X Y",
	"targets.Family":  "Files Parsers Passes",
	"targets.Launch":  "Block Grid SharedBytes",
	"targets.Loops":   "Close Except Index Only Open With",
	"targets.Memory":  "Name Origin Section Size",
	"targets.Operand": "Align At Before Extent Full Load Loops Name Origin Rank Shape Store Stride Type",
	"targets.Packed":  "Data Name",
	"targets.Plan":    "Launch OnlyTuned Pack",

	"layers":         "Builder Conv Layer MatMul Rule Value",
	"layers.Builder": "One Reshape Transpose",
	"layers.Layer":   "Inputs Op Outputs",
	"layers.Value":   "Evaluate IsConstant IsDynamic Rank Shape Type",

	"symbolic.Int":  "High IsConst Low String",
	"tensor":        "Float32 FromFloats FromInts Int32 Shape Tensor Type Uint16",
	"tensor.Shape":  "Size",
	"tensor.Tensor": "Float Shape",
}

// TestGoAPI holds the root package whole, and of the others only what users are shown.
func TestGoAPI(t *testing.T) {
	s, all, now := readSource(t), facts{}, facts{}
	for _, path := range []string{"command", "layers", "symbolic", "targets", "targets/builtin", "tensor"} {
		addPackage(all, path, s.scope(path))
	}
	addPackage(now, "smelt", s.scope(""))
	names := documentedFields(t)
	for owner, members := range shown {
		for member := range strings.FieldsSeq(members) {
			names = append(names, owner+"."+member)
		}
	}
	described := map[string]string{}
	for fact := range all {
		name, _, _ := strings.Cut(fact, " ")
		described[name] = fact
	}
	for _, name := range names {
		if described[name] == "" {
			t.Fatalf("%s is documented, but does not exist", name)
		}
		now.add(described[name])
	}
	keep(t, "go.txt", now)
}

func addPackage(now facts, path string, scope *types.Scope) {
	for _, name := range scope.Names() {
		if object := scope.Lookup(name); object.Exported() {
			addObject(now, path+"."+name, object)
		}
	}
}

func addObject(now facts, name string, object types.Object) {
	switch object.(type) {
	case *types.Const:
		now.add(name, "const", spell(object.Type()))
	case *types.Var:
		now.add(name, "var", spell(object.Type()))
	case *types.Func:
		now.add(name, spell(object.Type()))
	case *types.TypeName:
		addType(now, name, object.Type())
	}
}

// addType counts what a type has by embedding as its own.
func addType(now facts, name string, t types.Type) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		now.add(name, "type struct")
		addFields(now, name, underlying)
	case *types.Interface:
		// A further method would break those who implement it, so all of them make one fact.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		now.add(name, "type interface", strings.Join(methods, " "))
	default:
		now.add(name, "type", spell(underlying))
	}
	for receiver, t := range map[string]types.Type{"method": t, "pointer's method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			// A value's method is its pointer's too, and is listed once.
			if method.Obj().Exported() && (receiver == "method" || !isOfValue(method)) {
				now.add(name+"."+method.Obj().Name(), receiver+strings.TrimPrefix(spell(method.Type()), "func"))
			}
		}
	}
}

func isOfValue(method *types.Selection) bool {
	return types.NewMethodSet(method.Recv().(*types.Pointer).Elem()).Lookup(nil, method.Obj().Name()) != nil
}

func addFields(now facts, name string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			now.add(name+"."+field.Name(), "field", spell(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			addFields(now, name, inner)
		}
	}
}

// spell leaves out the names of parameters, which are free to change.
func spell(t types.Type) string {
	return types.TypeString(unnamed(t), (*types.Package).Name)
}

func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(0, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(variables...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()),
		signature.Variadic())
}
