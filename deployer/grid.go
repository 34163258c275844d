package deployer

import (
	"bytes"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// grid says which real numbers the elements of a quantised tensor stand for.
type grid struct {
	layers.Granularity
	// scale is nil where the model does not fix it. Both are scalars if all their elements are equal.
	scale, zero *tensor.Tensor
}

// newGrid returns false unless the zero point is constant. The scale may be nil.
func newGrid(granularity layers.Granularity, scale, zero *layers.Value) (g grid, ok bool) {
	known := func(v *layers.Value) *tensor.Tensor {
		if v == nil || !v.IsConstant() || v.Shape.Size() == 0 {
			return nil
		}
		data, _ := v.Evaluate() // Folding it fails again, and says why.
		return data
	}
	if g = (grid{granularity, known(scale), known(zero)}); g.zero == nil {
		return g, false
	}
	if isUniform(g.zero) {
		g.zero = tensor.FromScalar(g.zero.At(0))
	}
	if g.zero.Size() == 1 && (g.scale == nil || isUniform(g.scale)) {
		if g.Granularity = (layers.Granularity{}); g.scale != nil {
			g.scale = tensor.FromScalar(g.scale.At(0))
		}
	}
	return g, true
}

func isUniform(t *tensor.Tensor) bool {
	values := t.Floats()
	return slices.Min(values) == slices.Max(values)
}

func (g grid) isPerTensor() bool {
	return g.zero.Size() == 1 && (g.scale == nil || g.scale.Size() == 1)
}

// agrees reports whether nothing that is known tells two grids apart.
func (g grid) agrees(other grid) bool {
	if g.scale == nil || other.scale == nil {
		return g.zero.Equal(other.zero)
	}
	return g.Granularity == other.Granularity && g.zero.Equal(other.zero) && slices.Equal(g.scale.Floats(), other.scale.Floats())
}

// parameters are the second and third inputs of a Quantize or Dequantize that works in float32.
func (g grid) parameters() (scale, zero *layers.Value) {
	return layers.NewLiteral(tensor.FromFloats(tensor.Float32, g.scale.Shape, g.scale.Floats()...)), layers.NewLiteral(g.zero)
}

// zeroBytes returns the fewest bytes that, repeated, fill a tensor with its real zero.
func (g grid) zeroBytes(b *layers.Builder, x *layers.Value) []byte {
	shape := x.Shape
	if g.zero.Size() == 1 {
		shape = tensor.Shape{8} // whole bytes of any type
	}
	data := b.Data(b.Broadcast(g.Spread(b, layers.NewLiteral(g.zero), x), shape...)).Data
	for period := 1; period < len(data); period++ {
		if len(data)%period == 0 && bytes.Equal(data[period:], data[:len(data)-period]) {
			return data[:period]
		}
	}
	return data
}

// flows says where a graph's elements go unchanged, and on which grids its layers make and read them.
type flows struct {
	forward, backward map[*layers.Value][]move
	made, read        map[*layers.Value][]grid
}

// move leads to a value that has some of the same elements.
type move struct {
	to *layers.Value
	// inPlace tells that each keeps its index.
	inPlace bool
}

func newFlows(g *layers.Graph) flows {
	f := flows{
		map[*layers.Value][]move{}, map[*layers.Value][]move{}, map[*layers.Value][]grid{}, map[*layers.Value][]grid{},
	}
	g.Walk(f.add)
	return f
}

func (f flows) add(l *layers.Layer) {
	in := l.Inputs
	note := func(grids map[*layers.Value][]grid, v *layers.Value, by layers.Granularity, scale, zero *layers.Value) {
		if g, ok := newGrid(by, scale, zero); ok {
			grids[v] = append(grids[v], g)
		}
	}
	// Integer products say only what the zero point is, and see uint8 as int8.
	noteZero := func(x *layers.Value, zero int) {
		if _, shifted := layers.ProducedBy[layers.Recenter](x.Root()); shifted && x.Type == tensor.Int8 {
			x, zero = x.Root().Producer.Inputs[0], zero+128
		}
		note(f.read, x, layers.Granularity{}, nil, layers.Scalar(x.Type, float64(zero)))
	}
	switch op := l.Op.(type) {
	case layers.Quantize:
		note(f.made, l.Outputs[0], op.Granularity, in[1], in[2])
	case layers.Dequantize:
		note(f.read, in[0], op.Granularity, in[1], in[2])
	case layers.QConv:
		noteZero(in[0], op.InputZero)
	case layers.QDense:
		noteZero(in[0], op.InputZero)
	case layers.QMatMul:
		for i, zero := range in[2:4] {
			if zero.Shape.Size() == 1 {
				note(f.read, in[i], layers.Granularity{}, nil, zero)
			}
		}
	case layers.Limit, layers.Unlimit:
		f.join(in[0], l.Outputs[0], true)
	case layers.View, layers.Gather, layers.GatherElements, layers.Pad, layers.MaxPool:
		f.join(in[0], l.Outputs[0], false)
	case layers.Concat:
		for _, part := range in {
			f.join(part, l.Outputs[0], false)
		}
	case layers.ScatterElements:
		f.join(in[0], l.Outputs[0], true)
		f.join(in[2], l.Outputs[0], false)
	case layers.Elementwise:
		for _, i := range passedInputs(op.Program, len(op.Program)-1) {
			f.join(in[i], l.Outputs[0], in[i].Shape.Equal(l.Outputs[0].Shape))
		}
	case layers.If:
		f.joinEach(in[1:], slices.Concat(op.Then.Inputs, op.Else.Inputs))
		f.joinEach(op.Then.Outputs, l.Outputs)
		f.joinEach(op.Else.Outputs, l.Outputs)
	case layers.Loop:
		f.joinEach(in, op.Body.Inputs)
		f.joinEach(op.Body.Outputs, l.Outputs)
	}
}

// passedInputs lists the inputs among whose elements a step only chooses.
func passedInputs(p layers.Program, step int) []int {
	switch s := p[step]; s.Op {
	case layers.Arg:
		return []int{s.Input}
	case layers.Select, layers.Min, layers.Max:
		return append(passedInputs(p, s.Args[len(s.Args)-2]), passedInputs(p, s.Args[len(s.Args)-1])...)
	}
	return nil
}

func (f flows) join(from, to *layers.Value, inPlace bool) {
	if !from.IsConstant() {
		f.forward[from] = append(f.forward[from], move{to, inPlace})
		f.backward[to] = append(f.backward[to], move{from, inPlace})
	}
}

func (f flows) joinEach(from, to []*layers.Value) {
	for i := range from {
		f.join(from[i], to[i], from[i].Shape.Equal(to[i].Shape))
	}
}

// reach lists a value and all to which the moves lead from it.
func reach(moves map[*layers.Value][]move, start move) []move {
	found, seen := []move{start}, map[*layers.Value]bool{start.to: true}
	for i := 0; i < len(found); i++ {
		for _, next := range moves[found[i].to] {
			if !seen[next.to] {
				seen[next.to], found = true, append(found, move{next.to, next.inPlace && found[i].inPlace})
			}
		}
	}
	return found
}

// gridSet is the differing grids that parts of one tensor may have.
type gridSet struct {
	grids []grid
	// displaced tells that one has several scales, for a tensor whose elements lie otherwise.
	displaced bool
}

func (s *gridSet) gather(grids map[*layers.Value][]grid, places []move) {
	for _, place := range places {
		for _, g := range grids[place.to] {
			s.displaced = s.displaced || !place.inPlace && !g.isPerTensor()
			if i := slices.IndexFunc(s.grids, g.agrees); i < 0 {
				s.grids = append(s.grids, g)
			} else if s.grids[i].scale == nil {
				s.grids[i] = g
			}
		}
	}
}

// isSimple reports whether at most one grid holds for the tensor as it lies.
func (s gridSet) isSimple() bool { return len(s.grids) <= 1 && !s.displaced }

func (s gridSet) isWithin(other gridSet) bool {
	return !slices.ContainsFunc(s.grids, func(g grid) bool { return !slices.ContainsFunc(other.grids, g.agrees) })
}

// readAs finds the grids on which a value's elements are read.
func (f flows) readAs(v *layers.Value) (s gridSet) {
	s.gather(f.read, reach(f.forward, move{v, true}))
	return s
}

// madeAs finds the grids of an output's elements. Those that an input passes on are on the grids on which it is read.
func (f flows) madeAs(v *layers.Value, inputs []*layers.Value) (s gridSet) {
	origins := reach(f.backward, move{v, true})
	s.gather(f.made, origins)
	for _, origin := range origins {
		if slices.Contains(inputs, origin.to) {
			s.gather(f.read, reach(f.forward, origin))
		}
	}
	if len(s.grids) == 0 {
		return f.readAs(v)
	}
	return s
}
