package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// kernel is one C function. Calls whose kernels render alike share it.
type kernel struct {
	Symbol, Parameters, Body string
	// OnHost marks a kernel that a target with a device does not run there.
	Fallible, OnHost bool
	// Shapes and Nodes head the function.
	Shapes string
	Nodes  []string

	builtIn bool
}

func (e *emitter) kernel(call *schedule.Call) *kernel {
	parameters := parameters(call)
	key := parameters + call.Kernel.Body
	k := e.kernels[key]
	if k == nil {
		k = &kernel{
			Symbol:     e.innerSymbol(templates.After(call.Layer.Nodes, call.Match.Binding.Name)),
			Parameters: parameters, Body: e.linkRoutines(call),
			builtIn: call.Match.Engine.Simplified, Fallible: call.Kernel.Fallible, OnHost: e.Device != nil && e.Device.entry == nil,
			Shapes: fmt.Sprintf("%s (%s) -> %s",
				call.Layer.Op.Kind(), describe(call.Layer.Inputs), describe(call.Layer.Outputs)),
		}
		e.kernels[key], e.Kernels = k, append(e.Kernels, k)
	}
	const mostNodes = 6
	for _, node := range call.Layer.Nodes {
		if len(k.Nodes) < mostNodes {
			k.Nodes = append(k.Nodes, node)
		} else if len(k.Nodes) == mostNodes {
			k.Nodes = append(k.Nodes, "and more")
		}
	}
	e.functions[call] = k.Symbol
	return k
}

// linkRoutines names the routines that a kernel calls, and returns its body with those names.
func (e *emitter) linkRoutines(call *schedule.Call) string {
	_, prints := call.Layer.Op.(layers.DebugPrint)
	_, exchanges := call.Layer.Op.(layers.Collective)
	e.Prints, e.Exchanges = e.Prints || prints, e.Exchanges || exchanges
	// This prefix stands for the model's name. Only the first is replaced, since a tensor's name may follow.
	body := strings.Replace(call.Kernel.Body, "SMELT_OWN", e.Name, 1)
	for _, r := range call.Kernel.Routines {
		if !strings.Contains(body, r.Symbol) {
			continue
		}
		if e.routines[r.Symbol] == "" {
			symbol, named := e.innerSymbol(templates.After(call.Layer.Nodes, r.Stem)), r
			named.Symbol = symbol
			named.Declaration = strings.ReplaceAll(r.Declaration, r.Symbol, symbol)
			named.Source = strings.ReplaceAll(r.Source, r.Symbol, symbol)
			e.routines[r.Symbol], e.Routines = symbol, append(e.Routines, named)
		}
		body = strings.ReplaceAll(body, r.Symbol, e.routines[r.Symbol])
	}
	return body
}

func parameters(call *schedule.Call) string {
	qualifier := "SMELT_RESTRICT "
	// An empty buffer may have the address of any other.
	isEmpty := func(p schedule.Pointer) bool { return p.Buffer.Bytes == 0 }
	if call.Match.Plan.InPlace || slices.ContainsFunc(call.Pointers, isEmpty) {
		qualifier = ""
	}
	var list []string
	for _, p := range call.Pointers {
		list = append(list, pointerType(p)+qualifier+p.Name)
	}
	for _, n := range call.Ints {
		list = append(list, "int "+n.Name)
	}
	return cmp.Or(strings.Join(list, ", "), "void")
}

func pointerType(p schedule.Pointer) string {
	switch {
	case p.Scratch:
		return "void *"
	case p.Written:
		return templates.StorageType(p.Type) + " *"
	}
	return "const " + templates.StorageType(p.Type) + " *"
}

func describe(values []*layers.Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Describe()
	}
	return strings.Join(texts, ", ")
}
