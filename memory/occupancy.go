package memory

import (
	"slices"
	"sort"
)

// maxHops bounds the gaps that one block tries before it goes on top, which keeps first fit from taking quadratic time.
const maxHops = 256

// span is the bytes [lo, hi).
type span struct{ lo, hi int }

// spans is a set of bytes, as ascending spans that do not touch.
type spans []span

// after is the index of the first span that ends above offset.
func (s spans) after(offset int) int {
	return sort.Search(len(s), func(i int) bool { return s[i].hi > offset })
}

func (s *spans) add(n span) {
	from := s.after(n.lo - 1)
	to := from
	for ; to < len(*s) && (*s)[to].lo <= n.hi; to++ {
		n = span{min(n.lo, (*s)[to].lo), max(n.hi, (*s)[to].hi)}
	}
	*s = slices.Replace(*s, from, to, n)
}

// occupancy is a segment tree over the sections that tells which bytes are taken during a lifetime.
type occupancy struct {
	sections int
	nodes    []occupancyNode
	// whole and part are the nodes that make up the lifetime being placed, and their ancestors.
	whole, part []*occupancyNode
	obstacles   []spans
}

// occupancyNode holds the bytes of the blocks that stop at this node, and of those that stop at or below it.
type occupancyNode struct{ here, within spans }

func newOccupancy(sections int) *occupancy {
	return &occupancy{sections: sections, nodes: make([]occupancyNode, 2*sections)}
}

// place takes the lowest aligned bytes that are free throughout b's life, and returns their offset.
func (o *occupancy) place(b Block) int {
	o.whole, o.part, o.obstacles = o.whole[:0], o.part[:0], o.obstacles[:0]
	o.visit(b, 0, 0, o.sections)
	offset := lowestGap(o.obstacles, b)
	taken := span{offset, offset + b.Size}
	for _, n := range o.whole {
		n.here.add(taken)
		n.within.add(taken)
	}
	for _, n := range o.part {
		n.within.add(taken)
	}
	return offset
}

// visit gathers the nodes and obstacles of b under the node for sections [from, to). Nodes lie in preorder.
func (o *occupancy) visit(b Block, node, from, to int) {
	if b.End <= from || to <= b.Start {
		return
	}
	n := &o.nodes[node]
	if b.Start <= from && to <= b.End {
		o.whole, o.obstacles = append(o.whole, n), append(o.obstacles, n.within)
		return
	}
	o.part, o.obstacles = append(o.part, n), append(o.obstacles, n.here)
	middle := (from + to) / 2
	o.visit(b, node+1, from, middle)
	o.visit(b, node+2*(middle-from), middle, to)
}

func lowestGap(obstacles []spans, b Block) (offset int) {
	for hops, before := 0, -1; offset != before; {
		before = offset
		for _, s := range obstacles {
			for i := s.after(offset); i < len(s) && s[i].lo < offset+b.Size; i++ {
				if hops++; hops > maxHops {
					i = len(s) - 1
				}
				offset = alignUp(s[i].hi, b.Align)
			}
		}
	}
	return offset
}
