package parser

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// This file turns states that grow in each run, as a decoder's keys and values do, into buffers of a fixed capacity.
// One more state counts their filled positions. The model sees each as a tensor of that run-time length, and what it
// appends is written in place.

// lengthName is that of the input and the output that count the filled positions.
const lengthName = "cache_length"

// growth is a guess at how a model's states grow. Parsing shows whether it holds.
type growth struct {
	// cacheAxes and maskAxes have the axis that grows, by input. A mask is as long as the caches are after the run.
	cacheAxes, maskAxes map[string]int
	// guessedMasks are those whose dimension does not say that it is the caches' length.
	guessedMasks []string
	// step is the positions that a run adds.
	step int
}

// caches is what a parser knows of the states.
type caches struct {
	growth
	// buffers has the whole of each state, by the value that the model sees.
	buffers map[*layers.Value]*layers.Value
	// counter is the input that holds the length. past and present are that before and after the run.
	counter       *layers.Value
	past, present layers.Extent
	// filled has the length after the run for each node whose inputs give it, as GroupQueryAttention's do.
	filled []*layers.Value
}

// otherStep is the error for a model that appends more positions than were guessed.
type otherStep int

func (otherStep) Error() string { return "its caches grow at different rates" }

// parseGrowing parses a model whose states may grow, or returns nil if none can.
func parseGrowing(g growth, parse func(growth) (*Model, error)) (*Model, error) {
	if len(g.cacheAxes) == 0 {
		return nil, nil
	}
	model, err := parse(g)
	if step, ok := errors.AsType[otherStep](err); ok {
		g.step = int(step)
		model, err = parse(g)
	}
	if err != nil {
		return model, err
	}
	foreign := model.source.foreignMasks()
	if len(foreign) == 0 {
		return model, nil
	}
	for _, name := range foreign {
		delete(g.maskAxes, name)
	}
	return parse(g)
}

// keepsShapes reports whether each state's output has the shape of its input.
func (m *Model) keepsShapes(states map[string]string) bool {
	shapeOf := func(among []ports.Port, name string) (shape tensor.Shape) {
		if i := slices.IndexFunc(among, func(p ports.Port) bool { return p.Name == name && len(p.Slots) == 1 }); i >= 0 {
			shape = among[i].Slots[0].Shape
		}
		return shape
	}
	for in, out := range states {
		if !shapeOf(m.Inputs, in).Equal(shapeOf(m.Outputs, out)) {
			return false
		}
	}
	return true
}

// guessGrowth takes the last symbolic axis of each state to grow, unless an ordinary input has that dimension too.
func guessGrowth(graph *onnx.Graph, states map[string]string) growth {
	g := growth{cacheAxes: map[string]int{}, maskAxes: map[string]int{}, step: 1}
	inputs := slices.DeleteFunc(suppliedInputs(graph), func(v onnx.ValueInfo) bool {
		return v.Type == nil || v.Type.Sequence || v.Type.Optional
	})
	totals, ordinary := map[string]bool{}, map[string]bool{}
	for _, output := range graph.Outputs {
		for _, input := range inputs {
			if states[input.Name] == output.Name && output.Type != nil {
				for axis, name := range symbolicAxes(output) {
					totals[name] = totals[name] || axis < len(input.Type.Dims) && name != dimName(input, axis)
				}
			}
		}
	}
	for _, input := range inputs {
		isMask := strings.Contains(strings.ToLower(input.Name), "mask")
		for axis, name := range symbolicAxes(input) {
			if states[input.Name] == "" && !totals[name] && (!isMask || axis == 0 || axis < len(input.Type.Dims)-1) {
				ordinary[name] = true
			}
		}
	}
	for _, input := range inputs {
		for axis, name := range symbolicAxes(input) {
			if !ordinary[name] && states[input.Name] != "" {
				g.cacheAxes[input.Name] = axis
			} else if !ordinary[name] {
				if g.maskAxes[input.Name] = axis; !totals[name] {
					g.guessedMasks = append(g.guessedMasks, input.Name)
				}
			}
		}
	}
	return g
}

// symbolicAxes yields the axes that have no fixed extent, with their names.
func symbolicAxes(v onnx.ValueInfo) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for axis, dim := range v.Type.Dims {
			if dim.Value < 0 && !yield(axis, dimName(v, axis)) {
				return
			}
		}
	}
}

// settleCapacity takes the capacity of the caches from a flag. Data gets room for one more run.
func (s *scope) settleCapacity(inputs []onnx.ValueInfo) {
	var name string
	capacity := 0
	for i, input := range inputs {
		axis, grows := s.cacheAxes[input.Name]
		if !grows {
			continue
		}
		name = dimName(input, axis)
		given, flagged := s.Dims[name]
		if s.Sample != nil && len(s.Sample[i].Tensors) == 1 && axis < len(s.Sample[i].Tensors[0].Shape) {
			if filled := s.Sample[i].Tensors[0].Shape[axis]; !flagged || given == filled {
				given = filled + s.step
			}
		}
		capacity = max(capacity, given)
	}
	if capacity > 0 && capacity < s.step {
		s.Failf("a run adds %d positions, but the caches hold only %d; raise --dim %s, or add fewer at once",
			s.step, capacity, name)
	} else if name != "" && capacity < s.step {
		s.Failf("its states have the symbolic dimension %q; give --dim %s=N, with their capacity if they grow, and "+
			"otherwise their size, such as a batch of 1", name, name)
	}
	s.past.Bound, s.present.Bound = capacity-s.step, capacity
}

// growingAxis returns the axis of an input that has the capacity of the caches, or -1.
func (s *scope) growingAxis(input string) int {
	if axis, ok := s.cacheAxes[input]; ok {
		return axis
	}
	if axis, ok := s.maskAxes[input]; ok {
		return axis
	}
	return -1
}

// limitInputs adds the counter, and gives the inputs that grow their lengths.
func (s *scope) limitInputs() {
	s.buffers = map[*layers.Value]*layers.Value{}
	if len(s.cacheAxes) > 0 {
		s.Nodes, s.counter = []string{lengthName}, s.Input(lengthName, tensor.Int64, tensor.Shape{})
		fits := s.Apply(layers.And,
			s.Apply(layers.LessEqual, integer(0), s.counter), s.Apply(layers.LessEqual, s.counter, integer(s.past.Bound)))
		s.past.Length = s.One(layers.Require{Room: true}, fits, s.counter)
		s.present.Length = s.Add(s.past.Length, integer(s.step))
		s.lengths[s.past.Length], s.lengths[s.present.Length] = s.past.Bound, s.present.Bound
	}
	for i, port := range s.Inputs {
		v, axis := s.values[port.Name], s.growingAxis(port.Name)
		if len(v.tensors) != 1 || axis < 0 && s.States[port.Name] == "" {
			continue
		}
		whole := v.tensors[0]
		if _, isCache := s.cacheAxes[port.Name]; isCache {
			s.Inputs[i].Growth = ports.Growth{Role: ports.Cache, Axis: axis}
			v.tensors[0] = s.Limit(s.Slice(whole, axis, 0, s.past.Bound, 1), axis, s.past.Length)
		} else if axis >= 0 {
			s.Inputs[i].Growth = ports.Growth{Role: ports.Mask, Axis: axis}
			v.tensors[0] = s.Limit(whole, axis, s.present.Length)
			continue
		}
		s.buffers[v.tensors[0]] = whole
	}
	s.Nodes = nil
}

// cacheExtent returns the length of the caches before or after the run, if that is what a scalar computes.
func (n *node) cacheExtent(v *layers.Value) (layers.Extent, bool) {
	for _, e := range []layers.Extent{n.past, n.present} {
		if e.Length == nil {
			break
		}
		if difference, known := n.difference(v, e.Length); known && difference == 0 {
			return e, true
		}
	}
	return layers.Extent{}, false
}

// join is Concat, but writes what follows the filled part of a cache into that.
func (n *node) join(axis int, parts ...*layers.Value) *layers.Value {
	parts = slices.Clone(parts)
	for len(parts) > 1 && axis < parts[0].Rank() && parts[0].Extents()[axis] == fixed(0) {
		parts = parts[1:]
	}
	old := parts[0]
	if n.counter == nil || len(parts) == 1 || axis >= old.Rank() || old.Extents()[axis] != n.past {
		return n.Concat(axis, parts...)
	}
	fresh := n.Concat(axis, parts[1:]...)
	if fresh.IsDynamic() || !fresh.Shape.With(axis, 0).Equal(old.Shape.With(axis, 0)) {
		return n.Concat(axis, parts...)
	}
	n.needStep(fresh.Shape[axis])
	buffer := n.buffers[old]
	if buffer == nil { // The model has changed the cache first, so it is copied.
		buffer = n.fitted(n.Unlimit(old, axis), axis, n.present.Bound)
	}
	places := n.Add(n.Positions(fixed(n.step), axis, old.Rank()), n.past.Length)
	return n.Limit(n.ScatterElements(buffer, n.Broadcast(places, fresh.Shape...), fresh, axis, ""), axis, n.present.Length)
}

// needStep has the model parsed again if it appends another number of positions than was guessed.
func (n *node) needStep(positions int) {
	if n.counter != nil && positions != n.step && positions > 0 {
		n.Check(otherStep(positions))
	}
}

// closeCaches replaces the outputs that grow by their whole buffers, and adds the counter's next value.
func (s *scope) closeCaches(outputs []*layers.Value) []*layers.Value {
	n := &node{scope: s}
	for _, input := range s.Inputs {
		i := slices.IndexFunc(s.Outputs, func(p ports.Port) bool { return p.Name == s.States[input.Name] })
		if i < 0 || len(s.Outputs[i].Slots) != 1 {
			continue
		}
		at := ports.FirstSlot(s.Outputs, i)
		y := outputs[at]
		if op, ok := layers.ProducedBy[layers.Limit](y); ok && slices.Contains(s.filled, y.Length(op.Axis)) {
			y = y.Producer.Inputs[0]
		} else if input.Role != ports.Cache {
			continue
		} else if y = n.wholeCache(y, input.Axis); y == nil {
			s.Failf("--state %s=%s: %s is not the input with positions added at the end of axis %d; export the "+
				"model with a state of fixed size", input.Name, s.Outputs[i].Name, outputs[at].Describe(), input.Axis)
		}
		outputs[at], s.Outputs[i].Growth = y, input.Growth
		s.Outputs[i].Slots[0] = ports.Slot{Type: y.Type, Shape: y.Shape, Dynamic: y.IsDynamic()}
	}
	if s.counter == nil {
		return outputs
	}
	next := s.present.Length
	if s.Finish(outputs...); s.counter.Uses == 0 && len(s.filled) > 0 {
		next = s.filled[0]
	}
	counter := func() ports.Port {
		return ports.Port{
			Name: onnx.NamesOf(s.file).Fresh(lengthName), Growth: ports.Growth{Role: ports.Counter},
			Slots: []ports.Slot{{Type: tensor.Int64, Shape: tensor.Shape{}}},
		}
	}
	s.Inputs, s.Outputs = append(s.Inputs, counter()), append(s.Outputs, counter())
	return append(outputs, next)
}

// wholeCache returns the buffer of which y is the filled part, or nil.
func (n *node) wholeCache(y *layers.Value, axis int) *layers.Value {
	if axis >= y.Rank() || y.Length(axis) == nil {
		return nil
	}
	if e, _ := n.cacheExtent(y.Length(axis)); e != n.present {
		return nil
	}
	if _, ok := layers.ProducedBy[layers.Limit](y); ok && !y.Producer.Inputs[0].IsDynamic() {
		y = y.Producer.Inputs[0]
	}
	return n.fitted(n.Unlimit(y, axis), axis, n.present.Bound)
}

// appendByLengths writes keys and values into buffers from a position of each batch on, and returns their filled parts.
func (n *node) appendByLengths(buffers, fresh [2]*layers.Value, past, places *layers.Value) (k, v *layers.Value) {
	rows, capacity := fresh[0].Shape[2], buffers[0].Shape[2]
	n.needStep(rows)
	end := n.Add(n.Cast(n.Reshape(n.Reduce(layers.Max, past, 0)), tensor.Int64), integer(rows))
	filled := n.One(layers.Require{Room: true}, n.Apply(layers.LessEqual, end, integer(capacity)), end)
	n.filled = append(n.filled, filled)
	// The places follow from the checked length, so that a full cache is reported as that and not as a wrong index.
	places = n.Apply(layers.Min, places, n.Cast(filled, places.Type))
	for i, rows := range fresh {
		n.needRank(buffers[i], 4, 4)
		buffers[i] = n.Limit(n.ScatterElements(buffers[i], n.Broadcast(places, rows.Shape...), rows, 2, ""), 2, filled)
	}
	return buffers[0], buffers[1]
}
