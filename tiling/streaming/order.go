package streaming

import (
	"slices"

	"github.com/smelt/smelt/layers"
)

// Order returns the graph's layers in the order, of a few that are tried, in which the fewest bytes are live at once.
// The graph's own order wins a tie.
func Order(g *layers.Graph) []*layers.Layer {
	best, least := g.Layers, peakOf(g, g.Layers)
	needs := subtreeNeeds(g)
	hungriestFirst := func(a, b *layers.Value) int { return needs[b.Producer] - sizeOf(b) - needs[a.Producer] + sizeOf(a) }
	smallestFirst := func(a, b *layers.Value) int { return sizeOf(a) - sizeOf(b) }
	for _, compare := range []func(a, b *layers.Value) int{hungriestFirst, smallestFirst} {
		for _, eager := range []bool{false, true} {
			order := depthFirst(g, compare, eager)
			if peak := peakOf(g, order); peak < least {
				best, least = order, peak
			}
		}
	}
	return best
}

// ownBytes is the room that a layer's outputs take. A view takes none.
func ownBytes(l *layers.Layer) int {
	if _, isView := l.Op.(layers.View); isView {
		return 0
	}
	bytes := 0
	for _, v := range l.Outputs {
		bytes += sizeOf(v)
	}
	return bytes
}

func peakOf(g *layers.Graph, order []*layers.Layer) int {
	var tasks []Task
	for _, l := range order {
		if ownBytes(l) > 0 {
			tasks = append(tasks, Task{Layer: l})
		}
	}
	peak, s := 0, NewSequence(g, tasks, func(*layers.Value) bool { return false })
	for i := range tasks {
		peak = max(peak, s.wholePeak(i))
	}
	return peak
}

// subtreeNeeds estimates the peak of computing each layer and all before it, as if the graph were a tree.
func subtreeNeeds(g *layers.Graph) map[*layers.Layer]int {
	needs := map[*layers.Layer]int{}
	for _, l := range g.Layers {
		operands := ownBytes(l)
		for _, v := range l.Inputs {
			if !v.Root().IsLiteral() {
				operands += sizeOf(v.Root())
				needs[l] = max(needs[l], needs[v.Producer])
			}
		}
		needs[l] = max(needs[l], operands)
	}
	return needs
}

// depthFirst computes each output by computing its inputs one after another, in the order that compare gives.
// If eager, a layer that is the last to read at least as many bytes as it writes runs as soon as it can.
func depthFirst(g *layers.Graph, compare func(a, b *layers.Value) int, eager bool) []*layers.Layer {
	done, readers, unread := map[*layers.Layer]bool{nil: true}, map[*layers.Value][]*layers.Layer{}, map[*layers.Value]int{}
	for _, l := range g.Layers {
		for _, v := range l.Inputs {
			readers[v] = append(readers[v], l)
			unread[v]++
		}
	}
	frees := func(l *layers.Layer) bool {
		freed := 0
		for _, v := range l.Inputs {
			if !done[v.Producer] {
				return false
			}
			if unread[v] == 1 && !v.Root().IsLiteral() {
				freed += sizeOf(v)
			}
		}
		return freed >= ownBytes(l)
	}
	var order []*layers.Layer
	var visit func(l *layers.Layer)
	visit = func(l *layers.Layer) {
		if done[l] {
			return
		}
		for _, v := range slices.SortedStableFunc(slices.Values(l.Inputs), compare) {
			visit(v.Producer)
		}
		if done[l] {
			return
		}
		done[l], order = true, append(order, l)
		for _, v := range l.Inputs {
			unread[v]--
		}
		for _, v := range slices.Concat(l.Inputs, l.Outputs) {
			// Looking through the readers of a widely read value again and again would take quadratic time.
			const mostReaders = 16
			if !eager || len(readers[v]) > mostReaders {
				continue
			}
			for _, reader := range readers[v] {
				if !done[reader] && frees(reader) {
					visit(reader)
				}
			}
		}
	}
	for _, v := range slices.SortedStableFunc(slices.Values(g.Outputs), compare) {
		visit(v.Producer)
	}
	// Some layers are there for their effects alone.
	for _, l := range g.Layers {
		visit(l)
	}
	return order
}
