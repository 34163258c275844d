package simd

import (
	"slices"

	"github.com/smelt/smelt/layers"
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
func saturates(a, b int) bool { return a+b > 128 || a+b < -128 }

// offerSmallQuads makes a plan take small quads if the weights turn out to need few extra steps.
func (c qconv) offerSmallQuads(plan *targets.Plan, vectors int) {
	c.size, c.flip, c.layout, c.small = 1, c.Flip(), c.qlayout(1, c.Epilogue().Fields()...), true
	c.arrange()
	pairs, reach := *plan, c.panels.Reach()
	plan.Scratch = func(box tensor.Shape) int { return max(pairs.Scratch(box), c.scratch(box)) }
	plan.Pack = func() ([]targets.Packed, error) {
		if packed, err := c.packSmallQuads(reach); packed != nil || err != nil {
			return packed, err
		}
		return pairs.Pack()
	}
	plan.Params = func(call *targets.Call) any {
		if _, ok := call.Packed["panels"].Format.(extraSteps); ok {
			return c.params(call, vectors)
		}
		return pairs.Params(call)
	}
}

// packSmallQuads returns nothing if pairs of int16 seem faster.
func (c qconv) packSmallQuads(reach layers.Reach) ([]targets.Packed, error) {
	// An extra step takes half as long again as another, and small quads save a quarter of the time of pairs.
	const stepsPerExtra, roomGranule = 7, 8
	panels, filters, err := c.lanes(c.panels, c.steps(), c.source)
	if err != nil {
		return nil, err
	}
	// Layers of one shape share their code if the room is the same.
	extras, room, left := make([][]int, panels.Count()), 0, panels.Count()*c.steps()/stepsPerExtra
	vectorOf := map[int]int{}
	for i, lanes := range panels.Channels() {
		for _, lane := range lanes {
			if vectorOf[lane] = i; lane >= 0 {
				extras[i] = append(extras[i], saturatingSteps(filters(lane).Weights)...)
			}
		}
		slices.Sort(extras[i])
		extras[i] = slices.Compact(extras[i])
		if left -= len(extras[i]); left < 0 {
			return nil, nil
		}
		room = max(room, gemm.RoundUp(len(extras[i]), roomGranule))
	}
	weights := c.layout.Pack(tensor.Int32, panels, func(lane int) gemm.Filter {
		f := filters(lane)
		f.Weights = splitWeights(f.Weights, extras[vectorOf[lane]], room)
		return f
	})
	var places gemm.Writer
	for _, steps := range extras {
		places.Words(slices.Concat([]int{len(steps)}, steps, make([]int, room-len(steps)))...)
	}
	return []targets.Packed{
		{Name: "panels", Data: weights, Reach: reach, Format: extraSteps(room)},
		{Name: "extras", Data: places.Rows(tensor.Int32, len(extras)), Reach: reach},
	}, nil
}

func saturatingSteps(weights []int) (steps []int) {
	for k := 0; k < len(weights); k += 2 {
		if saturates(weights[k], weights[k+1]) {
			steps = append(steps, k/4)
		}
	}
	return steps
}

// splitWeights adds room for extra steps, and moves there the second weight of each pair of the steps that are listed.
func splitWeights(weights, extras []int, room int) []int {
	split := slices.Concat(weights, make([]int, 4*room))
	for i, step := range extras {
		for k := 1; k < 4; k += 2 {
			split[len(weights)+4*i+k], split[4*step+k] = split[4*step+k], 0
		}
	}
	return split
}

// qextras are the extra steps of one vector of a tile. Each round of the Loop reads from Inputs on, with the Weights.
type qextras struct {
	Loop            vec.Nest
	Inputs, Weights vec.Pointer
	Products        []qmultiply
}

// addExtras gives a panel, whose first vector has a number in the box, the extra steps of each vector.
func (t qtiler) addExtras(p *qpanel, first symbolic.Int) {
	vectors := gemm.CeilDiv(p.channels, t.layout.NR)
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
