package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
)

// removeDeadChannels removes the channels that cannot change a result: those that are only multiplied by zeros, and
// those that are constant and can be folded into a bias. Pruned models have many.
//
// Values that share their channels, such as those joined by a depthwise convolution or a residual sum, form a group.
// One sweep bounds each channel, a worklist then marks the live ones, and the graph is rebuilt without the others.
func removeDeadChannels(_ *context, g *layers.Graph) (*layers.Graph, error) {
	err := layers.Try(func() { g = withoutDeadChannels(g) })
	return g, err
}

func withoutDeadChannels(g *layers.Graph) *layers.Graph {
	a := &channelAnalysis{
		tracked: map[*layers.Value]*channels{}, mixers: map[*layers.Layer]*mixer{},
		nested: map[*layers.Layer]layers.Op{}, zeros: map[*layers.Value]bool{},
	}
	for _, l := range g.Layers {
		if l.Outputs[0].IsConstant() {
			continue
		}
		if op, ok := l.Op.(layers.Nested); ok {
			a.enter(l, op)
		}
		if !a.follow(l) {
			a.pin(l.Inputs)
		}
	}
	a.pin(g.Outputs)
	a.markLive()
	if !a.chooseKept() && len(a.nested) == 0 {
		return g
	}
	return a.rebuild(g)
}

type channelAnalysis struct {
	b       layers.Builder
	tracked map[*layers.Value]*channels
	mixers  map[*layers.Layer]*mixer
	// ordered has the mixers in the order of the graph.
	ordered []*mixer
	// nested has the ops whose subgraphs have lost channels.
	nested map[*layers.Layer]layers.Op
	// zeros remembers mayHoldZeros.
	zeros map[*layers.Value]bool
}

// channelGroup is a set of values that lose the same channels. It is a node of a union-find forest.
type channelGroup struct {
	parent *channelGroup
	// pinned is set if something reads the values that needs all of their channels.
	pinned bool
	// needsWitness is set if a float layer sums over the channels. A dead float channel is NaN wherever its layer has
	// read a NaN or an infinity, and so are all the others. One of them stays, to pass that on.
	needsWitness bool
	sources      []*mixer
	live, kept   []bool
}

func (g *channelGroup) root() *channelGroup {
	for g.parent != nil {
		if g.parent.parent != nil {
			g.parent = g.parent.parent
		}
		g = g.parent
	}
	return g
}

func (g *channelGroup) join(other *channelGroup) {
	if g, other = g.root(), other.root(); g != other {
		other.parent, g.pinned, g.needsWitness = g, g.pinned || other.pinned, g.needsWitness || other.needsWitness
	}
}

// channels says where a value has its group's channels: position i of the axis belongs to channel i/run%len(spans).
type channels struct {
	group     *channelGroup
	axis, run int
	spans     []span
}

func (c *channels) at(position int) int { return position / c.run % len(c.spans) }

// isPlain reports whether the channels are just the positions of one axis of v.
func (c *channels) isPlain(v *layers.Value, axis int) bool {
	return c.axis == axis && len(c.spans) == v.Shape[axis]
}

func (a *channelAnalysis) pin(values []*layers.Value) {
	for _, v := range values {
		if c := a.tracked[v]; c != nil {
			c.group.root().pinned = true
		}
	}
}

func (a *channelAnalysis) enter(l *layers.Layer, op layers.Nested) {
	subgraphs := slices.Clone(op.Subgraphs())
	for i, subgraph := range subgraphs {
		subgraphs[i] = withoutDeadChannels(subgraph)
	}
	if !slices.Equal(subgraphs, op.Subgraphs()) {
		a.nested[l] = op.WithSubgraphs(subgraphs)
	}
}

// follow carries the channels through a layer, and reports whether the layer can do with fewer.
func (a *channelAnalysis) follow(l *layers.Layer) bool {
	if len(l.Inputs) == 0 || slices.ContainsFunc(slices.Concat(l.Inputs, l.Outputs), func(v *layers.Value) bool {
		return v.IsDynamic() || v.Shape.Size() == 0
	}) {
		return false
	}
	x, y := l.Inputs[0], l.Outputs[0]
	switch l.Op.(type) {
	case layers.QConv, layers.QDense, layers.Conv, layers.MatMul:
		return a.followProduct(l)
	case layers.QAdd, layers.QMul, layers.Elementwise:
		return a.followPointwise(l)
	}
	if a.tracked[x] == nil || slices.ContainsFunc(l.Inputs[1:], func(v *layers.Value) bool { return !v.IsConstant() }) {
		return false
	}
	c, ok := *a.tracked[x], true
	switch op := l.Op.(type) {
	case layers.Transpose:
		c.axis = slices.Index(op.Perm, c.axis)
	case layers.Reshape:
		ok = c.reshape(x, y)
	case layers.MaxPool:
		ok, c.spans = c.isPlain(x, 1), mapSpans(c.spans, maxPoolSpan(op, x))
	case layers.AveragePool:
		ok, c.spans = c.isPlain(x, 1), mapSpans(c.spans, zeroSpan(x, alwaysMeetsInput(op.Window)))
	case layers.QAveragePool:
		ok, c.spans = c.isPlain(x, 1), mapSpans(c.spans, averageSpan(op, x, y))
	case layers.Reduce:
		ok, c.spans = !slices.Contains(op.Axes, c.axis), mapSpans(c.spans, zeroSpan(x, true))
	case layers.Lookup:
		ok, c.spans = y.Type.IsInteger(), mapSpans(c.spans, lookupSpan(a.b.Data(l.Inputs[1])))
	case layers.Recenter, layers.Quantize, layers.Dequantize:
		ok = !slices.ContainsFunc(l.Inputs[1:], func(v *layers.Value) bool { return v.Rank() > 0 })
		c.spans = slices.Repeat([]span{anyOf(y.Type)}, len(c.spans))
	default:
		ok = false
	}
	if ok {
		a.tracked[y] = &c
	}
	return ok
}

// reshape finds the axis of y that holds all the channels of x, if there is one.
func (c *channels) reshape(x, y *layers.Value) bool {
	stride, after := c.run*x.Shape[c.axis+1:].Size(), 1
	for axis, extent := range slices.Backward(y.Shape) {
		if stride%after == 0 && after*extent%(stride*len(c.spans)) == 0 {
			c.axis, c.run = axis, stride/after
			return true
		}
		after *= extent
	}
	return false
}

func (a *channelAnalysis) followPointwise(l *layers.Layer) bool {
	y := l.Outputs[0]
	var out *channels
	for _, v := range l.Inputs {
		if v.IsConstant() {
			continue
		}
		c := a.tracked[v]
		if out == nil {
			out = c
		}
		if c == nil || v.Rank() != y.Rank() || v.Shape[c.axis] != y.Shape[c.axis] ||
			c.axis != out.axis || c.run != out.run || len(c.spans) != len(out.spans) {
			return false
		}
	}
	if out == nil {
		return false
	}
	for _, v := range l.Inputs {
		if !v.IsConstant() {
			out.group.join(a.tracked[v].group)
		}
	}
	a.tracked[y] = &channels{out.group, out.axis, out.run, a.pointwiseSpans(l, out)}
	return true
}

// markLive marks what the pinned groups and the float layers need, and then what that needs in turn.
func (a *channelAnalysis) markLive() {
	type liveChannel struct {
		group   *channelGroup
		channel int
	}
	var work []liveChannel
	mark := func(c *channels, channel int) {
		if g := c.group.root(); !g.live[channel] {
			g.live[channel], work = true, append(work, liveChannel{g, channel})
		}
	}
	for _, m := range a.ordered {
		g := m.out.group.root()
		if g.sources = append(g.sources, m); g.live == nil {
			g.live = make([]bool, m.rows)
		}
	}
	for _, m := range a.ordered {
		for row := range m.rows {
			if m.out.group.root().pinned {
				mark(m.out, row)
			}
		}
		for column := range m.columns {
			if !m.Quantized && m.in != nil && m.floatReads(column) {
				mark(m.in, m.in.at(column))
			}
		}
	}
	for len(work) > 0 {
		next := work[len(work)-1]
		work = work[:len(work)-1]
		for _, m := range next.group.sources {
			if !m.Quantized || m.in == nil || m.out.spans[next.channel].isConstant() {
				continue
			}
			for column := range m.columns {
				if m.integerReads(next.channel, column) {
					mark(m.in, m.in.at(column))
				}
			}
		}
	}
}

// chooseKept keeps the live channels, and as many others as make a count that suits vector kernels.
// It reports whether any channel goes.
func (a *channelAnalysis) chooseKept() (changes bool) {
	for _, m := range a.ordered {
		g := m.out.group.root()
		if g.kept != nil {
			continue
		}
		g.kept = slices.Clone(g.live)
		live := countOf(g.live)
		least := max(live, 1)
		if g.needsWitness {
			least = live + 1
		}
		for channel, spare := 0, suitableCount(least, len(g.kept))-live; spare > 0; channel++ {
			if !g.kept[channel] {
				g.kept[channel], spare = true, spare-1
			}
		}
		changes = changes || slices.Contains(g.kept, false)
	}
	return changes
}

// suitableCount rounds a number of channels up to whole words of bytes, which every tuned kernel prefers.
func suitableCount(least, most int) int {
	const granule = 4
	return min(symbolic.RoundUp(least, granule), most)
}

func countOf(flags []bool) (count int) {
	for _, flag := range flags {
		if flag {
			count++
		}
	}
	return count
}
