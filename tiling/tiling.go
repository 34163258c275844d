// Package tiling turns a laid-out graph into a schedule: it gives tensors their buffers, cuts layers into tiles, and
// renders a kernel for each shape of tile.
//
// It first schedules each box of a layer as one call, on tensors in RAM. For a target with a scratchpad or several
// cores, distribute then joins chains of calls, keeps small tensors resident, and replaces each call by a pipeline of
// tiles, which the cores share.
//
// This package is no stable API.
package tiling

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
	"github.com/smelt/smelt/tiling/streaming"
)

// Options steer scheduling.
type Options struct {
	// Cut, if set, is asked how to compute each layer that has a footprint. By default a layer is one tile.
	Cut func(*layers.Layer, *targets.Plan) Cut
	// Budget, if set, is the bytes of RAM to aim for by streaming. Where that is out of reach, the least is aimed for.
	// It may also be streaming.Thrifty or streaming.NearlyFree.
	Budget int
	// States are the outputs that replace an input for the next run.
	States []State
	// Compact layers take the kernel of the last engine that has one, which is the least specialised.
	Compact map[*layers.Layer]bool
	// Choose, if set, picks among the matches that are rivals for a layer. The first is the default.
	Choose func(*layers.Layer, []*targets.Match) *targets.Match
	// Cores share each layer, if there are several. Scratchpad, if it has a size, is where kernels compute.
	Cores      int
	Scratchpad targets.Memory
	// RAM, if set, is the bytes that the tensors share with the tiles of a staged memory.
	RAM int
	// WeightsChange says that the constants may be replaced between runs, so that none can stay in an engine's memory.
	WeightsChange bool
}

type scheduler struct {
	Options
	target *targets.Platform
	// buffers holds the elements of each root value. They begin at its base, which may move with a loop.
	buffers   map[*layers.Value]*schedule.Buffer
	bases     map[*layers.Value]symbolic.Int
	constants map[constantKey]*schedule.Buffer
	variables int
	// peak is the most bytes that the plan of a graph has live at once.
	peak int
	// streams is set once a chain has been scheduled.
	streams bool
	// works has what each call computes, until it is spread over tiles and cores.
	works map[*schedule.Call]*work
	// generators has the state of each layer that draws random numbers.
	generators []*schedule.Buffer
}

type constantKey struct {
	t tensor.Type
	// sum is a checksum of the data, and in its upper half counts the other constants that have the same.
	sum uint64
}

func newScheduler(target *targets.Platform, o Options) *scheduler {
	compact := map[*layers.Layer]bool{} // a budget may add to it
	maps.Copy(compact, o.Compact)
	o.Compact = compact
	return &scheduler{
		Options: o, target: target.WithoutRegions(), works: map[*schedule.Call]*work{}, bases: map[*layers.Value]symbolic.Int{},
		buffers: map[*layers.Value]*schedule.Buffer{}, constants: map[constantKey]*schedule.Buffer{},
	}
}

// Schedule orders and cuts the layers of a graph that has been laid out for the target.
func Schedule(g *layers.Graph, target *targets.Platform, o Options) (*schedule.Program, error) {
	s := newScheduler(target, o)
	var p schedule.Program
	var err error
	g = &layers.Graph{Inputs: g.Inputs, Outputs: slices.Clone(g.Outputs), Layers: streaming.Order(g)}
	if p.Inputs, err = s.ports(g.Inputs); err != nil {
		return nil, err
	}
	if p.Body, err = s.main(g); err != nil {
		return nil, err
	}
	p.Peak, p.Streams = s.peak, s.streams
	p.Generators = s.generators
	if p.Outputs, err = s.ports(g.Outputs); err != nil {
		return nil, err
	}
	return &p, s.distribute(&p)
}

func (s *scheduler) layer(l *layers.Layer, lastReader map[*layers.Value]*layers.Layer) ([]schedule.Step, error) {
	switch op := l.Op.(type) {
	case layers.If:
		return s.branch(l, op)
	case layers.Loop:
		return s.loop(l, op, lastReader)
	}
	match, err := s.bind(l)
	if err != nil {
		return nil, err
	}
	// One tile's results could be the inputs of the next.
	x := overwritable(l, match.Plan, lastReader)
	if match.Plan.InPlace && x != nil && s.Cut == nil && s.buffers[l.Outputs[0]] == nil {
		s.locate(l.Outputs[0], s.ref(x))
	}
	job, err := s.newJob(l, match)
	if err != nil {
		return nil, err
	}
	steps, err := job.tiles()
	return job.readLengths(steps), err
}

// copyInto schedules a copy between values that have their places, under the name of the layer that needs it.
func (s *scheduler) copyInto(to, from *layers.Value, owner *layers.Layer) ([]schedule.Step, error) {
	return s.layer(&layers.Layer{
		Op: layers.Elementwise{Program: layers.ArgProgram(0, from.Type)}, Nodes: owner.Nodes,
		Inputs: []*layers.Value{from}, Outputs: []*layers.Value{to},
	}, nil)
}

func (s *scheduler) bind(l *layers.Layer) (*targets.Match, error) {
	if s.Compact[l] {
		return s.target.BindLast(l)
	}
	match, err := s.target.Bind(l)
	if err != nil || s.Choose == nil {
		return match, err
	}
	if rivals := s.target.Rivals(l, match); len(rivals) > 1 {
		return s.Choose(l, rivals), nil
	}
	return match, nil
}

// buffer returns the buffer that holds a value's elements.
func (s *scheduler) buffer(v *layers.Value) *schedule.Buffer {
	root := v.Root()
	if s.buffers[root] == nil {
		if root.IsLiteral() {
			s.buffers[root] = s.constant(cmp.Or(root.Name, "constant"), root.Literal())
		} else {
			s.buffers[root] = newBuffer(root.Name, root.Type, root.Shape.Size())
		}
	}
	return s.buffers[root]
}

// newBuffer returns a buffer in the arena. Even bytes lie on a word, since kernels load them four at a time.
func newBuffer(name string, t tensor.Type, elements int) *schedule.Buffer {
	return &schedule.Buffer{Name: name, Memory: schedule.RAM, Bytes: t.Bytes(elements), Align: max(4, t.Bytes(1))}
}

// constant returns a buffer for data, which equal data shares.
func (s *scheduler) constant(name string, data *tensor.Tensor) *schedule.Buffer {
	key := constantKey{data.Type, uint64(crc32.ChecksumIEEE(data.Data))}
	for s.constants[key] != nil && !bytes.Equal(s.constants[key].Data.Data, data.Data) {
		key.sum += 1 << 32
	}
	if s.constants[key] == nil {
		s.constants[key] = &schedule.Buffer{Name: name, Memory: schedule.Flash, Bytes: len(data.Data), Data: data}
	}
	return s.constants[key]
}

// ref addresses the first element of a value.
func (s *scheduler) ref(v *layers.Value) schedule.Ref {
	return schedule.Ref{Buffer: s.buffer(v), Type: v.Type, Offset: s.bases[v.Root()].Plus(v.Place.Offset)}
}

// variable returns a new name for a C variable.
func (s *scheduler) variable(prefix string) string {
	s.variables++
	return fmt.Sprint(prefix, s.variables)
}

func (s *scheduler) ports(values []*layers.Value) ([]schedule.Port, error) {
	ports := make([]schedule.Port, len(values))
	for i, v := range values {
		ports[i] = schedule.Port{Ref: s.ref(v), Shape: v.Shape, Lengths: make([]*schedule.Ref, v.Rank())}
		for axis, length := range v.Lengths {
			if length == nil {
				continue
			}
			ports[i].Lengths[axis] = new(s.ref(length))
		}
	}
	return ports, nil
}
