package floats

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// patchSweep is what float_winograd.c.tmpl sees.
type patchSweep struct {
	// Blocks is the loop over blocks of patches, and Each that over the patches of one, which names their places.
	Blocks, Each vec.Nest
	// Edges are the rows and the columns of a patch that may be padding.
	Edges []patchEdge
	// For each vector of Channels, the Inputs count from the offset Corner. They are transformed To the scratch.
	Channels vec.Nest
	Corner   symbolic.Int
	Inputs   [patchInputs][patchInputs]patchInput
	To       vec.Pointer
	// The scratch has the inputs, a point every InputPitch floats, and then from Products on the sums likewise.
	InputPitch, SumPitch, Products int
	Panels                         []patchPanel
}

type patchEdge struct {
	Name   string
	Inside vec.Inside
}

// patchInput is zero unless all of its Edges are inside the input.
type patchInput struct {
	vec.Access
	Edges []string
}

type patchPanel struct {
	// For each of the Points, Tiles multiply Rows by Weights. Ahead is the bytes to those that are prefetched.
	Columns, Points, Tiles vec.Nest
	Weights, Rows, Results vec.Pointer
	Ahead                  int
	Tile                   tile
	Stores                 []vec.Store
	// For each patch and each of the Vectors, the Sums are transformed back.
	Vectors vec.Nest
	Sums    vec.Pointer
	Finish  finish
}

func (k *winograd) sweep(c *targets.Call) patchSweep {
	x, box := c.X(), c.Y().Bounds()
	patches := patchesIn(box)
	size := vec.EvenPart(patches, k.room)
	q := k.problem(size)
	q.columns = box[1]
	t, _ := k.chooseTile(q, k.packing, shape{1, size})

	var s patchSweep
	first := s.Blocks.Pieces("block", vec.Zero, symbolic.Const(patches), size, patches)
	patch := s.Each.Count("patch", size)
	// Patches that would overhang the far edges move back.
	number, down, across := first.Add(patch), symbolic.CeilDiv(box[2], patchOutputs), symbolic.CeilDiv(box[3], patchOutputs)
	place := func(name string, patches symbolic.Int, extent int) symbolic.Int {
		return s.Each.Let(name, symbolic.Min(patches.Times(patchOutputs), symbolic.Const(extent-patchOutputs)))
	}
	image := s.Each.Let("image", number.Div(across*down).Within(0, box[0]-1))
	top, left := place("top", number.Div(across).Mod(down), box[2]), place("left", number.Mod(across), box[3])
	output := vec.Index{image, vec.Zero, top, left}

	lanes := min(k.channels, k.Lanes)
	channel := s.Channels.Pieces("c", vec.Zero, symbolic.Const(k.channels), lanes, k.channels)
	s.To = vec.Pointer{Name: "inputs", Offset: patch.Times(k.channels).Add(channel)}
	s.InputPitch, s.SumPitch = k.pitches(size)
	s.Products = patchPoints * s.InputPitch
	s.addInputs(x, vec.Index{image, channel, top.Sub(x.Before[2]), left.Sub(x.Before[3])},
		vec.Partial(symbolic.Const(lanes), k.Lanes))

	sides := sidesOf(c, k.layer)
	for axis, at := range output {
		sides = sides.moved(at, sides.on(axis))
	}
	for _, run := range panelRuns(box[1], k.panelColumns()) {
		s.Panels = append(s.Panels, k.panel(&s, run, sides, patch, size, t.width))
	}
	return s
}

// addInputs reads a patch from its first input on.
func (s *patchSweep) addInputs(x targets.Operand, first vec.Index, count *symbolic.Int) {
	s.Corner = vec.At(x, first).Offset
	var edges [2][patchInputs][]string
	for i, name := range []string{"row", "column"} {
		for n := range patchInputs {
			edge := patchEdge{Name: fmt.Sprint(name, n)}
			if edge.Inside.Require(first[i+2].Plus(n), x.Shape[i+2]); len(edge.Inside) > 0 {
				s.Edges, edges[i][n] = append(s.Edges, edge), []string{edge.Name}
			}
		}
	}
	for i := range patchInputs {
		for j := range patchInputs {
			at := vec.Pointer{Name: x.Name, Offset: vec.Variable("corner").Plus(i*x.Strides[2] + j*x.Strides[3])}
			s.Inputs[i][j].Access = vec.Access{At: at, Type: x.Type, Stride: 1, Count: count}
			s.Inputs[i][j].Edges = slices.Concat(edges[0][i], edges[1][j])
		}
	}
}

func (k *winograd) panel(s *patchSweep, run panelRun, sides sides, patch symbolic.Int, patches, tile int) patchPanel {
	var p patchPanel
	column := p.Columns.Count("n", run.count).Plus(run.first).Times(k.panelColumns())
	width, pitch := symbolic.RoundUp(run.columns*k.fold, k.Lanes), symbolic.RoundUp(run.columns, k.Lanes)
	point, pointWeights := p.Points.Count("point", patchPoints), k.channels/k.fold*width
	p.Weights = vec.Pointer{Name: "weights", Offset: column.Times(patchPoints * k.channels).Add(point.Times(pointWeights))}
	first := p.Tiles.Pieces("w", vec.Zero, symbolic.Const(patches), tile, patches)
	p.Rows = vec.Pointer{Name: "inputs", Offset: point.Times(s.InputPitch).Add(first.Times(k.channels))}
	p.Results = vec.Pointer{Name: "products", Offset: point.Times(s.SumPitch).Add(first.Times(pitch))}
	p.Tile = k.newTile(tileSpec{
		height: 1, width: tile, across: k.channels, vectors: width / k.Lanes, fold: k.fold, weightType: tensor.Float32,
		depth: []depthAxis{{k.channels / k.fold, k.fold, width}}, widest: k.vectors,
	})
	for i, name := range p.Tile.results {
		p.Stores = append(p.Stores, vec.Floats(vec.Fixed("results", i*k.Lanes)).Gets(name))
	}
	if bytes := pointWeights * floatBytes; patchPoints*k.channels*k.columns*floatBytes > nearBytes {
		p.Tile.prefetch(bytes, symbolic.CeilDiv(patches, tile))
		p.Ahead = max(bytes, 8<<10)
	}
	lane := p.Vectors.Span("lane", vec.Zero, symbolic.Const(run.columns), k.Lanes)
	p.Sums = vec.Pointer{Name: "products", Offset: patch.Times(pitch).Add(lane)}
	r := k.newResults(sides.moved(column.Add(lane), sides.on(1)), shape{patchOutputs, patchOutputs},
		sides.on(2), sides.on(3), k.Lanes)
	if run.columns%k.Lanes != 0 {
		r.columns = new(symbolic.Const(run.columns).Sub(lane))
	}
	p.Finish = k.finish(k.layer, r, sumNames(patchOutputs*patchOutputs))
	return p
}
