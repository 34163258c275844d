package deployer

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

// constantsHome returns the memory of the constants and its capacity, which is 0 if nothing limits them.
func (d *Deployment) constantsHome(o Options) (name string, capacity int) {
	name = cmp.Or(o.Target.MemoryFor(targets.ForConstants).Name, schedule.Flash)
	i := slices.IndexFunc(o.Target.Memories, func(m targets.Memory) bool { return m.Name == name })
	if i < 0 || d.Placement.ExternalWeights && name == schedule.Flash {
		return name, 0
	}
	return name, cmp.Or(o.Memory[name], int(o.Target.Memories[i].Size))
}

func (d *Deployment) checkConstants(o Options, qualifier string, bytes int) error {
	home, limit := d.constantsHome(o)
	if limit == 0 || bytes <= limit {
		return nil
	}
	return fmt.Errorf("the constants are too large: they need %s%d bytes, but %s has %d; "+
		"give --memory %[3]s=SIZE if the chip has more, or quantise the model", qualifier, bytes, home, limit)
}

// refuseHugeWeights refuses weights that cannot fit however they are packed, since packing takes many times their size.
// Lesser ones are cheap to pack, and are left for an error that gives the exact need.
func (d *Deployment) refuseHugeWeights(graph *layers.Graph, o Options) error {
	const cheapBytes = 16 << 20
	if _, limit := d.constantsHome(o); limit == 0 {
		return nil
	}
	type weights struct {
		checksum uint32
		bytes    int
	}
	distinct, total := map[weights]bool{}, 0
	graph.Walk(func(l *layers.Layer) {
		if l.MACs() == 0 || len(l.Inputs) < 2 || !l.Inputs[1].Root().IsLiteral() {
			return
		}
		w, stored := l.Inputs[1], l.Inputs[1].Root().Literal().Data
		elements := w.Shape.Size()
		if _, isProduct := l.Op.(layers.MatMul); isProduct { // a batch may repeat one matrix
			elements = w.Shape[max(w.Rank()-2, 0):].Size()
		}
		key := weights{crc32.ChecksumIEEE(stored), w.Type.Bytes(elements)}
		if match, err := o.Target.Bind(l); err != nil || match.Plan.Pack == nil { // then a broadcast stays a view
			key.bytes = min(key.bytes, len(stored))
		}
		if w.Type.Bits() < 8 { // ternary weights may take less than their two bits
			key.bytes /= 2
		}
		if !distinct[key] {
			distinct[key], total = true, total+key.bytes
		}
	})
	if total <= cheapBytes {
		return nil
	}
	return d.checkConstants(o, "at least ", total)
}

// flashByLayer has the bytes of each layer, if it shared nothing with another.
func (a *attempt) flashByLayer() map[*layers.Layer]int {
	bytes := map[*layers.Layer]int{}
	for _, call := range a.program.Calls() {
		bytes[call.Layer] += a.Bounds.CodeOf[a.functions[call.Call]]
		for _, p := range call.Pointers {
			if p.Buffer.Data != nil && !a.Placement.ExternalWeights {
				bytes[call.Layer] += p.Buffer.Bytes
			}
		}
	}
	return bytes
}

// fitFlash gives up tuned kernels for compact ones until the model fits its flash: first those of the layers that do
// the least work for the bytes that they would save.
func (d *Deployment) fitFlash(graph *layers.Graph, o Options, fastest *attempt) (*attempt, error) {
	capacity := cmp.Or(o.Memory[schedule.Flash], math.MaxInt)
	if fastest.Bounds.Flash <= capacity && o.Optimize != "flash" {
		return fastest, nil
	}
	var order []*layers.Layer
	graph.Walk(func(l *layers.Layer) { order = append(order, l) })
	compacting := func(chosen []*layers.Layer) (*attempt, error) {
		o.Tiling.Compact = map[*layers.Layer]bool{}
		for _, l := range chosen {
			o.Tiling.Compact[l] = true
		}
		return d.fitRAM(graph, o)
	}
	best, err := compacting(order)
	if err != nil {
		return nil, err
	}
	tuned, compact := fastest.flashByLayer(), best.flashByLayer()
	saving := func(l *layers.Layer) int { return tuned[l] - compact[l] }
	price := func(l *layers.Layer) float64 {
		return float64(l.MACs()+l.Outputs[0].Shape.Size()) / float64(saving(l))
	}
	order = slices.DeleteFunc(order, func(l *layers.Layer) bool { return saving(l) <= 0 })
	slices.SortStableFunc(order, func(a, b *layers.Layer) int { return cmp.Compare(price(a), price(b)) })
	if best, err = compacting(order); err != nil {
		return nil, err
	}
	if best.ramMisfit != nil && fastest.ramMisfit == nil { // compact kernels may need more stack
		best = fastest
	}
	least := min(best.Bounds.Flash, fastest.Bounds.Flash)
	if least > capacity {
		return nil, fmt.Errorf("the model is too large: with its most compact kernels it needs about %d bytes, of which "+
			"%d are constants, but flash has %d; give --memory flash=%d if the chip has that, or shrink the model",
			least, min(best.ConstantBytes, fastest.ConstantBytes), capacity, least)
	}
	if o.Optimize == "flash" { // the last few bytes are those of the busiest kernels
		if capacity = min(capacity, least+least/32); fastest.Bounds.Flash <= capacity {
			return fastest, nil
		}
	}
	for few, enough := 0, len(order); enough-few > 1; {
		middle := (few + enough) / 2
		a, err := compacting(order[:middle])
		switch {
		case err != nil:
			return nil, err
		case a.Bounds.Flash <= capacity && a.ramMisfit == nil:
			best, enough = a, middle
		default:
			few = middle
		}
	}
	best.Notices = append(slices.Clip(best.Notices), "some layers use compact, slower kernels to save flash")
	return best, nil
}
