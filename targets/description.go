package targets

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// descriptionVersion changes if a key of region.json goes, or changes its meaning.
const descriptionVersion = 1

// describe gives a tool, as JSON, what the template of a stream sees.
func (r *Region) describe() ([]byte, error) {
	type object = map[string]any
	one := func(t Tensor) object {
		return object{
			"type": t.Type.String(), "shape": append([]int{}, t.Shape...), "strides": append([]int{}, t.Strides...),
			"base": t.Base, "offset": t.Offset,
		}
	}
	all := func(tensors []Tensor) []object {
		described := []object{}
		for _, t := range tensors {
			described = append(described, one(t))
		}
		return described
	}
	var members []object
	for _, m := range r.Layers {
		packed, op := object{}, plainData(reflect.ValueOf(m.Op))
		for name, t := range m.Packed {
			packed[name] = one(t)
		}
		if custom, ok := layers.CustomOf(m.Op); ok {
			op = object{"Name": custom.Name, "Attributes": custom.Attributes}
		}
		members = append(members, object{
			"binding": m.Name, "kind": m.Kind, "nodes": append([]string{}, m.Layer.Nodes...), "op": op,
			"inputs": all(m.Inputs), "outputs": all(m.Outputs), "packed": packed,
		})
	}
	return json.Marshal(object{
		"version": descriptionVersion, "engine": r.Engine.Name, "layers": members,
		"inputs": all(r.Inputs), "outputs": all(r.Outputs), "scratch_bytes": r.ScratchBytes,
	})
}

// plainData has the fields of an op as a template reaches them, with types and scalars as text.
func plainData(v reflect.Value) any {
	if v = reflect.Indirect(v); !v.IsValid() {
		return nil
	}
	switch data := v.Interface().(type) {
	case tensor.Type, tensor.Scalar:
		return fmt.Sprint(data)
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plainData(v.Index(i))
		}
		return list
	case reflect.Struct:
		fields := map[string]any{}
		for field, value := range v.Fields() {
			if !field.IsExported() {
				continue
			}
			data := plainData(value)
			if inner, ok := data.(map[string]any); ok && field.Anonymous {
				maps.Copy(fields, inner)
			} else {
				fields[field.Name] = data
			}
		}
		return fields
	}
	return v.Interface()
}
