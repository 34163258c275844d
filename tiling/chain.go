package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// chain is layers in a row, such as element-wise ones, reductions and softmax, that can run together one tile at a
// time. What they pass to each other then needs only the room of a tile, and can stay in the scratchpad.
type chain struct {
	works []*work
	// splits are the cuts that all of them allow. On such an axis, each reads of the others' results only the positions
	// that it writes.
	splits []targets.Split
	// passed are the results that nothing outside the chain reads.
	passed []result
}

// result is an output that lives from one work of a chain until the last that reads it.
type result struct {
	*operand
	from, until int
}

// chainer finds the chains of a program.
type chainer struct {
	*scheduler
	// reads counts the steps and ports that read each buffer.
	reads map[*schedule.Buffer]int
}

func (s *scheduler) joinChains(p *schedule.Program) error {
	c := chainer{s, map[*schedule.Buffer]int{}}
	for buffer := range portBuffers(p.Outputs) {
		c.reads[buffer]++
	}
	schedule.Walk(p.Body, func(step schedule.Step) {
		refs, _ := schedule.Parts(step)
		for i, ref := range refs {
			if call, isCall := step.(*schedule.Call); !isCall || !call.Pointers[i].Written {
				c.reads[ref.Buffer]++
			}
		}
	})
	return c.join(p.Body, false)
}

// join replaces the chains among some steps, which may run more than once, by loops.
func (c chainer) join(steps []schedule.Step, repeated bool) error {
	for i := 0; i < len(steps); i++ {
		_, bodies := schedule.Parts(steps[i])
		for _, body := range bodies {
			if err := c.join(body, true); err != nil {
				return err
			}
		}
		ch, tile := c.longest(steps[i:], repeated)
		if tile == nil {
			continue
		}
		loop, err := c.loop(ch, tile)
		if err != nil {
			return err
		}
		for k := range ch.works {
			steps[i+k] = &schedule.Define{}
		}
		steps[i] = loop
	}
	return nil
}

// longest returns the longest chain that begins the steps and is worth a loop, with its tile, or no tile.
func (c chainer) longest(steps []schedule.Step, repeated bool) (best chain, tile tensor.Shape) {
	const mostLinks = 32
	var ch chain
	for _, step := range steps[:min(len(steps), mostLinks)] {
		call, ok := step.(*schedule.Call)
		if !ok || !ch.add(c.works[call]) {
			break
		}
		ch.findPassed(c.reads, repeated)
		if len(ch.passed) == 0 || !slices.ContainsFunc(ch.passed, func(r result) bool { return r.from == 0 }) {
			continue
		}
		// The rest is for the gaps between the results, and for the scratch of more cores.
		if shape := ch.tile(int(c.Scratchpad.Size) * 3 / 4); shape != nil {
			best, tile = ch, shape
		}
	}
	if tile != nil && tile.Equal(best.works[0].out.bounds()) {
		return chain{}, nil // its tensors can stay in the scratchpad whole
	}
	return best, tile
}

// add lengthens the chain, or reports that a work cannot join it.
func (ch *chain) add(w *work) bool {
	y := w.layer.Outputs[0]
	if w.layer.MACs() > 0 || !w.out.bounds().Equal(y.Shape) || y.Shape.Size() == 0 ||
		len(ch.works) > 0 && len(ch.splits) != y.Rank() || slices.ContainsFunc(w.operands, func(o operand) bool {
		return o.first.Type.Bits() < 8 || o.layout.Need == targets.Dense || slices.ContainsFunc(o.extents, isVariable)
	}) {
		return false
	}
	works, splits := append(slices.Clip(ch.works), w), slices.Clone(w.splits)
	whole := make([]bool, len(splits))
	for _, other := range ch.works {
		for _, a := range other.operands {
			for _, b := range w.operands {
				if a.first.Buffer != b.first.Buffer || !a.isWritten() && !b.isWritten() {
					continue
				}
				if !sameElements(a, b) {
					return false
				}
				for axis := range whole {
					whole[axis] = whole[axis] || !a.isPointwise(axis) || !b.isPointwise(axis)
				}
			}
		}
	}
	for axis, split := range ch.splits {
		own := splits[axis].Granule
		splits[axis] = targets.Split{
			Granule: split.Granule / symbolic.GCD(split.Granule, own) * own,
			Static:  split.Static || splits[axis].Static,
		}
		if whole[axis] || y.Shape[axis] != works[0].layer.Outputs[0].Shape[axis] ||
			splits[axis].Granule > y.Shape[axis] {
			splits[axis].Granule = tensor.MaxElements
		}
	}
	ch.works, ch.splits = works, splits
	return true
}

func isVariable(n symbolic.Int) bool { return !n.IsConst() }

// sameElements reports whether two operands are one tensor, but for the axes along which one is stretched.
func sameElements(a, b operand) bool {
	if len(a.full) != len(b.full) || a.first.Type.Bits() != b.first.Type.Bits() || !sameAddress(a.first, b.first) {
		return false
	}
	for axis := range a.full {
		if (a.moves(axis) || b.moves(axis)) && (a.full[axis] != b.full[axis] || a.strides[axis] != b.strides[axis]) {
			return false
		}
	}
	return true
}

func (o operand) moves(axis int) bool { return o.full[axis] > 1 && o.strides[axis] != 0 }

func (o operand) isPointwise(axis int) bool {
	return axis < len(o.reaches) && o.reaches[axis] == layers.Follow(axis)
}

// findPassed lists the results that are overwritten within the chain, or that no step outside it reads.
func (ch *chain) findPassed(reads map[*schedule.Buffer]int, repeated bool) {
	ch.passed = nil
	latest, inside, early := map[*schedule.Buffer]*result{}, map[*schedule.Buffer]int{}, map[*schedule.Buffer]bool{}
	var results []*result
	for k, w := range ch.works {
		for i := range w.operands {
			o := &w.operands[i]
			switch buffer := o.first.Buffer; {
			case !o.mentioned:
			case o.isWritten():
				latest[buffer] = &result{o, k, k}
				results = append(results, latest[buffer])
			case latest[buffer] != nil:
				latest[buffer].until = k
				inside[buffer]++
			default:
				early[buffer] = true // in a loop, this reads what the chain wrote the last time
				inside[buffer]++
			}
		}
	}
	for _, r := range results {
		buffer := r.first.Buffer
		if latest[buffer] != r || !buffer.State && inside[buffer] == reads[buffer] && (!repeated || !early[buffer]) {
			ch.passed = append(ch.passed, *r)
		}
	}
}
