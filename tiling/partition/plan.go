package partition

import (
	"crypto/sha256"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/memory"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// claim is a layer that an engine with regions has accepted.
type claim struct {
	*targets.Match
	constants []constant
}

// constant goes into the weights of a region: packed under a name, or as the root of an input.
type constant struct {
	name string
	root *layers.Value
	data *tensor.Tensor
	sum  [sha256.Size]byte
}

// claim notes the engine that is to have a layer in a region, if there is one.
func (p *partitioner) claim(l *layers.Layer) error {
	if _, nested := l.Op.(layers.Nested); nested {
		return nil
	}
	match, err := p.target.Bind(l)
	if err != nil || match.Engine.Regions == nil {
		return err
	}
	// The copies that laying out has added were never given the layouts that a binding asks for.
	allows := func(layout targets.Layout, v *layers.Value) bool { return layout.Allows(v.Place) }
	if !slices.EqualFunc(match.Plan.In, l.Inputs, allows) || !slices.EqualFunc(match.Plan.Out, l.Outputs, allows) {
		return nil
	}
	c := &claim{Match: match}
	if match.Plan.Pack != nil {
		packed, err := match.Plan.Pack()
		if err != nil {
			return err
		}
		for _, one := range packed {
			c.constants = append(c.constants, constant{one.Name, nil, one.Data, sha256.Sum256(one.Data.Data)})
		}
	}
	for i, v := range l.Inputs {
		if data := v.Root().Literal(); data != nil && !match.Plan.Packs(i) {
			c.constants = append(c.constants, constant{"", v.Root(), data, sha256.Sum256(data.Data)})
		}
	}
	p.claims[l] = c
	return nil
}

// address is a number of bytes after one of a region's bases.
type address struct{ base, offset int }

// planner gives the tensors of one region their addresses.
type planner struct {
	*partitioner
	region *targets.Region
	// addresses has those of the root values.
	addresses map[*layers.Value]address
	stored    map[[sha256.Size]byte]address
}

// plan returns the region of some layers, with all but its stream.
func (p *partitioner) plan(members []*layers.Layer) *targets.Region {
	r := &targets.Region{Engine: p.engineOf(members[0])}
	a := planner{p, r, map[*layers.Value]address{}, map[[sha256.Size]byte]address{}}
	var passed []*layers.Value
	r.Body, passed = p.body(members)
	for i, v := range slices.Concat(r.Body.Inputs, r.Body.Outputs) {
		a.addresses[v] = address{base: targets.FirstInputBase + i}
	}
	r.Inputs, r.Outputs = a.tensors(r.Body.Inputs), a.tensors(r.Body.Outputs)
	a.placeInScratch(members, passed)
	for _, l := range members {
		r.Layers = append(r.Layers, a.member(l))
	}
	return r
}

// body returns the graph of some layers and of the views that they read, and the results that nothing else reads.
func (p *partitioner) body(members []*layers.Layer) (g *layers.Graph, passed []*layers.Value) {
	g = &layers.Graph{}
	defined, reads := map[*layers.Value]bool{}, map[*layers.Value]int{}
	var add func(l *layers.Layer)
	add = func(l *layers.Layer) {
		for _, v := range l.Inputs {
			switch {
			case defined[v] || v.IsLiteral():
			case v != v.Root():
				add(v.Producer)
			default:
				defined[v], g.Inputs = true, append(g.Inputs, v)
			}
		}
		for _, v := range l.Outputs {
			defined[v] = true
		}
		g.Layers = append(g.Layers, l)
	}
	for _, l := range members {
		add(l)
		for _, v := range l.Inputs {
			reads[v.Root()]++
		}
	}
	for _, l := range members {
		for _, v := range l.Outputs {
			if reads[v] > 0 && reads[v] == p.reads[v] {
				passed = append(passed, v)
			} else {
				g.Outputs = append(g.Outputs, v)
			}
		}
	}
	return g, passed
}

// placeInScratch lets the results that are never live together share bytes.
func (a planner) placeInScratch(members []*layers.Layer, passed []*layers.Value) {
	written, lastRead := map[*layers.Layer]int{}, map[*layers.Value]int{}
	for i, l := range members {
		written[l] = i
		for _, v := range l.Inputs {
			lastRead[v.Root()] = i
		}
	}
	blocks := make([]memory.Block, len(passed))
	for i, v := range passed {
		blocks[i] = memory.Block{
			Start: written[v.Producer], End: lastRead[v] + 1, Size: v.Type.Bytes(v.Shape.Size()), Align: a.target.ArenaAlign(),
		}
	}
	layout := memory.Plan(blocks, memory.Options{})
	for i, v := range passed {
		a.addresses[v] = address{targets.ScratchBase, layout.Offsets[i]}
	}
	a.region.ScratchBytes = layout.Size
}

func (a planner) member(l *layers.Layer) *targets.Member {
	c := a.claims[l]
	m := &targets.Member{
		Name: c.Binding.Name, Kind: l.Op.Kind(), Op: l.Op, Packed: map[string]targets.Tensor{}, Layer: l, Binding: c.Binding,
	}
	for _, one := range c.constants {
		if at := a.store(one); one.root != nil {
			a.addresses[one.root] = at
		} else {
			m.Packed[one.name] = tensorAt(at, one.data.Type, tensor.Contiguous(one.data.Shape))
		}
	}
	m.Inputs, m.Outputs = a.tensors(l.Inputs), a.tensors(l.Outputs)
	for i := range m.Inputs {
		if c.Plan.Packs(i) {
			m.Inputs[i].Base, m.Inputs[i].Offset = targets.NoBase, -1
		}
	}
	return m
}

// store adds a constant to the weights, unless they have its bytes.
func (a planner) store(c constant) address {
	if _, found := a.stored[c.sum]; !found {
		weights := a.region.Weights
		start := a.target.Padded(len(weights))
		a.region.Weights = append(append(weights, make([]byte, start-len(weights))...), c.data.Data...)
		a.stored[c.sum] = address{targets.WeightsBase, start}
	}
	return a.stored[c.sum]
}

func (a planner) tensors(values []*layers.Value) []targets.Tensor {
	tensors := make([]targets.Tensor, len(values))
	for i, v := range values {
		tensors[i] = tensorAt(a.addresses[v.Root()], v.Type, v.Place)
	}
	return tensors
}

func tensorAt(at address, t tensor.Type, place tensor.View) targets.Tensor {
	return targets.Tensor{
		Type: t, Shape: place.Shape, Strides: place.Strides, Base: at.base, Offset: at.offset + t.Bytes(place.Offset),
	}
}
