package simd

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// Small quads are those whose two halves each sum within int16, whatever the unsigned inputs. Where two neighbouring
// weights are too large for that, the second moves to an extra step, which reads the same inputs again. The extra steps
// of a vector of channels follow its others, and the constant "extras" has their count and then the step of each.

// extraSteps is the Format of panels of small quads: how many they have room for.
type extraSteps int

// saturates reports whether two bytes of at most 255 times these weights can exceed int16.
func saturates(a, b int) bool { return uint(a+b+128) > 256 }

// offerSmallQuads makes a plan take small quads if the weights turn out to need few extra steps.
func (c qconv) offerSmallQuads(plan *targets.Plan, vectors int) {
	// Orders add half to the weights, which pays only where those are read for many pixels.
	mayPick := c.layout.Bits > 8 && c.Filter.Groups == 1 && c.fold == 1 && (vectors == 0 || vectors == vectorsPerPick)
	if mayPick {
		plan.Splits[1].Granule = vectorsPerPick * c.Lanes
	}
	c.size, c.flip, c.layout, c.small = 1, c.Flip(), c.qlayout(1, c.Epilogue().Fields()...), true
	c.arrange()
	pairs := *plan
	plan.Scratch = func(box tensor.Shape) int { return max(pairs.Scratch(box), c.scratch(box)) }
	plan.Pack = func() ([]targets.Packed, error) {
		if packed, err := c.packSmallQuads(mayPick); packed != nil || err != nil {
			return packed, err
		}
		return pairs.Pack()
	}
	plan.Params = func(call *targets.Call) any {
		if _, ok := call.Packed["panels"].Format.(extraSteps); !ok {
			return pairs.Params(call)
		}
		c := c
		if _, c.picks = call.Packed["orders"]; c.picks {
			return c.params(call, vectorsPerPick)
		}
		return c.params(call, vectors)
	}
}

// packSmallQuads returns nothing if pairs of int16 seem faster.
func (c qconv) packSmallQuads(mayPick bool) ([]targets.Packed, error) {
	// An extra step takes half as long again as another, and small quads save a quarter of the time of pairs. Picking
	// the inputs costs next to nothing, but for its orders.
	const stepsPerExtra, stepsPerExtraToPick = 7, 30
	panels, filters, err := c.lanes(c.panels, c.steps(), c.source)
	if err != nil {
		return nil, err
	}
	all, steps := gemm.Fill(panels, filters), panels.Count()*c.steps()
	split := newQuadWeights(all, c.steps())
	split.splitNeighbours()
	if mayPick && split.extraCount() > steps/stepsPerExtraToPick {
		picked := newQuadWeights(all, c.steps())
		if orders, ok := c.pairUp(picked, min(split.extraCount()/2, steps/stepsPerExtra)); ok {
			return append(c.packQuads(panels, all, picked), orders), nil
		}
	}
	if split.extraCount() > steps/stepsPerExtra {
		return nil, nil
	}
	return c.packQuads(panels, all, split), nil
}

func (c qconv) packQuads(panels gemm.Panels, filters [][]gemm.Filter, q *quadWeights) []targets.Packed {
	// Layers of one shape share their code if the room is the same.
	const roomGranule = 8
	room := 0
	for _, v := range q.vectors {
		room = max(room, symbolic.RoundUp(len(v.extras), roomGranule))
	}
	var places gemm.Writer
	byChannel := map[int]gemm.Filter{}
	for i, channels := range panels.Channels() {
		v, steps := q.vectors[i], make([]int, room)
		for e, extra := range v.extras {
			steps[e] = extra.step
		}
		places.Words(append([]int{len(v.extras)}, steps...)...)
		for lane, channel := range channels {
			f := filters[i][lane]
			f.Weights = v.withExtras(lane, room)
			byChannel[channel] = f
		}
	}
	weights := c.layout.Pack(tensor.Int32, panels, func(channel int) gemm.Filter { return byChannel[channel] })
	return []targets.Packed{
		{Name: "panels", Data: weights, Reach: c.panels.Reach(), Format: extraSteps(room)},
		{Name: "extras", Data: places.Rows(tensor.Int32, len(q.vectors)), Reach: c.panels.Reach()},
	}
}

// quadWeights are the weights of a layer on their way to small quads.
type quadWeights struct{ vectors []quadVector }

// quadVector has the weights of each lane of a vector of channels, less those of its extra steps.
type quadVector struct {
	lanes  [][]int
	extras []extraStep
}

// extraStep has a quad for each lane. Either the first or the second weight of all its pairs is 0.
type extraStep struct {
	step, parity int
	quads        [][4]int
}

func newQuadWeights(filters [][]gemm.Filter, steps int) *quadWeights {
	q := &quadWeights{make([]quadVector, len(filters))}
	for i, lanes := range filters {
		for _, f := range lanes {
			weights := make([]int, 4*steps)
			copy(weights, f.Weights)
			q.vectors[i].lanes = append(q.vectors[i].lanes, weights)
		}
	}
	return q
}

func (q *quadWeights) extraCount() (count int) {
	for _, v := range q.vectors {
		count += len(v.extras)
	}
	return count
}

func (q *quadWeights) splitNeighbours() {
	for i := range q.vectors {
		v := &q.vectors[i]
		for k := 0; k < len(v.lanes[0]); k += 2 {
			for lane, weights := range v.lanes {
				if saturates(weights[k], weights[k+1]) {
					v.postpone(lane, k+1)
				}
			}
		}
	}
}

// postpone moves a weight to an extra step.
func (v *quadVector) postpone(lane, k int) {
	i, found := slices.BinarySearchFunc(v.extras, k, func(e extraStep, k int) int {
		return cmp.Or(e.step-k/4, e.parity-k%2)
	})
	if !found {
		v.extras = slices.Insert(v.extras, i, extraStep{k / 4, k % 2, make([][4]int, len(v.lanes))})
	}
	v.extras[i].quads[lane][k%4], v.lanes[lane][k] = v.lanes[lane][k], 0
}

// withExtras returns the weights of a lane, followed by room for so many extra steps.
func (v *quadVector) withExtras(lane, room int) []int {
	weights := slices.Concat(v.lanes[lane], make([]int, 4*room))
	for i, e := range v.extras {
		copy(weights[len(v.lanes[lane])+4*i:], e.quads[lane][:])
	}
	return weights
}

// qextras are the extra steps of one vector of a tile. Each round of the Loop reads from Inputs on, with the Weights.
type qextras struct {
	Loop            vec.Nest
	Inputs, Weights vec.Pointer
	Products        []qmultiply
}

// addExtras gives a panel, whose first vector has a number in the box, the extra steps of each vector.
func (t qtiler) addExtras(p *qpanel, first symbolic.Int) {
	vectors := symbolic.CeilDiv(p.channels, t.layout.NR)
	for v := 0; v < vectors && t.extras > 0; v++ {
		var e qextras
		entry := func(at symbolic.Int, most int) symbolic.Int {
			return symbolic.Var("extras["+first.Plus(v).Times(1+t.extras).Add(at).String()+"]", 0, most)
		}
		round := e.Loop.Span("e", vec.Zero, entry(vec.Zero, t.extras), 1)
		step := e.Loop.Let("step", entry(round.Plus(1), t.steps-t.extras-1))
		e.Inputs, e.Weights = vec.Pointer{Name: "in"}, t.head(v, len(t.layout.Head))
		e.Weights = e.Weights.Add(round.Plus(t.steps - t.extras).Times(t.stepWords()))
		for _, l := range t.loops {
			e.Inputs = e.Inputs.Add(step.Div(l.steps).Mod(l.count).Times(l.bytes))
		}
		for pixel := range t.rows.tile * t.columns.tile {
			input, _ := t.place(pixel/t.columns.tile, pixel%t.columns.tile, v)
			e.Products = append(e.Products, qmultiply{Sum: p.Sums[pixel*vectors+v].Name, Input: vec.Fixed("a", input)})
		}
		p.Extras = append(p.Extras, e)
	}
}
