package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// summary is what compile, inspect and run all say of a deployment.
type summary struct {
	Target        string        `json:"target"`
	Name          string        `json:"name"`
	Inputs        []slot        `json:"inputs"`
	Outputs       []slot        `json:"outputs"`
	ArenaBytes    int           `json:"arena_bytes"`
	StateBytes    int           `json:"state_bytes"`
	ConstantBytes int           `json:"constant_bytes"`
	Notices       []string      `json:"notices"`
	Fit           *deployer.Fit `json:"board,omitempty"`
}

// slot is one tensor of the generated interface.
type slot struct {
	Name string `json:"name"`
	// Element is the position within a sequence.
	Element   *int    `json:"element,omitempty"`
	Type      string  `json:"type"`
	Shape     []int   `json:"shape"`
	Dynamic   bool    `json:"dynamic,omitempty"`
	State     bool    `json:"state,omitempty"`
	Scale     float32 `json:"scale,omitempty"`
	ZeroPoint *int    `json:"zero_point,omitempty"`
	Values    []any   `json:"values,omitzero"`
	Truncated bool    `json:"truncated,omitempty"`
}

func summarise(d *deployer.Deployment) summary {
	return summary{
		Target: d.Target.Name, Name: d.Name, Inputs: slots(d.Inputs), Outputs: slots(d.Outputs),
		ArenaBytes: d.ArenaBytes, StateBytes: d.StateBytes, ConstantBytes: d.ConstantBytes, Notices: list(d.Notices),
		Fit: d.Fit,
	}
}

func slots(all []ports.Port) []slot { return describeSlots(ports.Flatten(all)) }

func describeSlots[T ports.Tensor | smelt.Port](tensors []T) []slot {
	described := []slot{}
	for _, either := range tensors {
		t := ports.Tensor(either)
		one := slot{Name: t.Name, Type: t.Type.String(), Shape: list(t.Shape), Dynamic: t.Dynamic, State: t.IsState}
		if t.Element >= 0 {
			one.Element = &t.Element
		}
		if t.Scale != 0 {
			one.Scale, one.ZeroPoint = t.Scale, &t.ZeroPoint
		}
		described = append(described, one)
	}
	return described
}

func (s slot) row(role string, index int) []string {
	name, form := s.Name, s.Type+tensor.Shape(s.Shape).String()
	if s.Element != nil {
		name += fmt.Sprintf("[%d]", *s.Element)
	}
	if s.Dynamic && s.Values == nil {
		form += " at most"
	}
	if s.ZeroPoint != nil {
		form += fmt.Sprintf(", scale %v, zero point %d", s.Scale, *s.ZeroPoint)
	}
	return []string{role + " " + strconv.Itoa(index), name, form}
}

func (s summary) portRows() (rows [][]string) {
	for i, input := range s.Inputs {
		rows = append(rows, input.row("input", i))
	}
	for i, output := range s.Outputs {
		rows = append(rows, output.row("output", i))
	}
	return rows
}

type compiled struct {
	summary
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
}

// Compiled reports the files that were written to a folder.
func Compiled(o *smelt.Output, folder string) Report {
	return compiled{summary{
		Target: o.Target, Name: o.Name, Inputs: describeSlots(o.Inputs), Outputs: describeSlots(o.Outputs),
		ArenaBytes: o.ArenaBytes, StateBytes: o.StateBytes, ConstantBytes: o.ConstantBytes, Notices: list(o.Notices),
		Fit: (*deployer.Fit)(o.Fit),
	}, folder, slices.Sorted(maps.Keys(o.Files))}
}

func (c compiled) text(p *page) {
	p.linef("wrote %d files for %s to %s; the interface is in %s.h", len(c.Files), c.Target, plain(c.Folder), c.Name)
	p.table(c.portRows()...)
	p.linef("arena %s, constants %s", byteCount(c.ArenaBytes), byteCount(c.ConstantBytes))
	c.fitLine(p)
}

type inspected struct {
	summary
	ArenaLowerBound int     `json:"arena_lower_bound_bytes"`
	MACs            int     `json:"macs"`
	Levels          []level `json:"levels"`
	// BytesMoved is what a run copies into the scratchpad and out of it.
	BytesMoved int `json:"bytes_moved"`
	// BytesStaged is what it copies between ram and the staged memories.
	BytesStaged int     `json:"bytes_staged,omitempty"`
	Layers      []layer `json:"layers"`
}

type layer struct {
	Kind          string   `json:"kind"`
	Engine        string   `json:"engine"`
	Kernel        string   `json:"kernel"`
	Function      string   `json:"function"`
	Nodes         []string `json:"nodes"`
	Inputs        []string `json:"inputs"`
	Outputs       []string `json:"outputs"`
	MACs          int      `json:"macs"`
	ConstantBytes int      `json:"constant_bytes"`
	ScratchBytes  int      `json:"scratch_bytes"`
	Tiling        *tiling  `json:"tiling,omitempty"`
	// Layers are those of a region.
	Layers []layer `json:"layers,omitempty"`
}

func describeStep(s deployer.Step) layer {
	l := layer{
		s.Kind, s.Engine, s.Kernel, s.Function, list(s.Nodes), list(s.Inputs), list(s.Outputs),
		s.MACs, s.ConstantBytes, s.ScratchBytes, tilingOf(s.Tiling), nil,
	}
	for _, inner := range s.Inner {
		l.Layers = append(l.Layers, describeStep(inner))
	}
	return l
}

func (l layer) row(number string) []string {
	return []string{
		number, l.Kind, l.Engine + "/" + l.Kernel, strings.Join(l.Outputs, " "),
		grouped(l.MACs), grouped(l.ConstantBytes), grouped(l.ScratchBytes), abridge(l.Nodes),
	}
}

// Inspected reports a deployment's ports, layers and memory.
func Inspected(d *deployer.Deployment) Report {
	r := inspected{summary: summarise(d), ArenaLowerBound: d.ArenaLowerBound, Levels: levels(d), Layers: []layer{}}
	for _, s := range d.Steps {
		r.MACs += s.MACs
		r.Layers = append(r.Layers, describeStep(s))
		if s.Tiling != nil {
			r.BytesMoved += s.Tiling.BytesIn + s.Tiling.BytesOut
			r.BytesStaged += s.Tiling.OuterBytes
		}
	}
	return r
}

func (r inspected) text(p *page) {
	p.table(r.portRows()...)
	p.linef("")
	rows := [][]string{{"#", "layer", "kernel", "output", "MACs", "constants", "scratch", "nodes"}}
	for i, l := range r.Layers {
		rows = append(rows, l.row(numbered(i, nil)))
		for k, inner := range l.Layers {
			rows = append(rows, inner.row(numbered(i, &k)))
		}
	}
	p.table(rows...)
	p.linef("")
	r.tilings(p)
	rows = [][]string{
		{"target", r.Target},
		{"MACs", grouped(r.MACs)},
		{"arena", fmt.Sprintf("%s (at most %s are live at once)", byteCount(r.ArenaBytes), grouped(r.ArenaLowerBound))},
	}
	for _, l := range r.Levels[1:] {
		rows = append(rows, l.row())
	}
	if r.BytesMoved > 0 {
		rows = append(rows, []string{"moved", byteCount(r.BytesMoved)})
	}
	if r.BytesStaged > 0 {
		rows = append(rows, []string{"staged", byteCount(r.BytesStaged) + " between ram and the outer memories"})
	}
	p.table(append(rows, []string{"state", byteCount(r.StateBytes)}, []string{"constants", byteCount(r.ConstantBytes)})...)
	r.fitLine(p)
}

// abridge keeps a row readable: exporters make names of hundreds of characters. The JSON has them all.
func abridge(nodes []string) string {
	const maxNames, maxRunes = 3, 40
	var shown []string
	for _, node := range nodes {
		if runes := []rune(node); len(runes) > maxRunes {
			node = string(runes[:maxRunes/2-2]) + "..." + string(runes[len(runes)-maxRunes/2+1:])
		}
		shown = append(shown, node)
	}
	return mistake.List(shown, maxNames)
}

// Graph is the graph as text, after a pass.
type Graph struct {
	After string `json:"after"`
	Text  string `json:"graph"`
}

func (g Graph) text(p *page) {
	p.linef("%s", strings.TrimRight(g.Text, "\n"))
}
