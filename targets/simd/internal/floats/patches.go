package floats

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// patchSweep is what float_winograd.c.tmpl sees.
type patchSweep struct {
	// A patch has so many Outputs and Inputs a side.
	Outputs, Inputs int
	// Blocks is the loop over blocks of patches, and Each that over the patches of one.
	Blocks, Each nest
	// Image, Top and Left are the patch's position in the output, and XAt the offset of a vector of its first input.
	Image, Top, Left, XAt symbolic.Int
	// Rows and Columns have, for each of the patch's inputs that may be padding, its position.
	Rows, Columns []*position
	Channels      nest
	// Count is the channels if they are less than a vector, and else 0.
	Count int
	// The scratch has the transformed inputs, a point every InputPitch floats, and then the sums likewise.
	// InputsAt is the offset of a patch's channels.
	InputPitch, SumPitch int
	InputsAt             symbolic.Int
	Panels               []patchPanel
}

type patchPanel struct {
	Columns, Tiles    nest
	WeightsAt, RowsAt symbolic.Int
	// PointWeights is the floats that the panel has for one point, and Ahead the bytes to those that are prefetched.
	PointWeights, Ahead int
	Tile                tile
	// Results are stored a vector after another from ResultsAt on, and each of Vectors is read from SumsAt.
	Results           []string
	ResultsAt, SumsAt symbolic.Int
	Vectors           nest
	Finish            finish
}

func (k *winograd) sweep(c *targets.Call) patchSweep {
	x, box := c.X(), make(tensor.Shape, 4)
	for axis, extent := range c.Y().Shape {
		box[axis] = extent.High()
	}
	patches := patchesIn(box)
	size := evenPart(patches, k.room)
	q := k.problem(size)
	q.columns = box[1]
	t, _ := k.chooseTile(q, k.packing, shape{1, size})

	s := patchSweep{Outputs: patchOutputs, Inputs: patchInputs}
	first := s.Blocks.pieces("block", zero, symbolic.Const(patches), size, patches)
	patch := s.Each.count("patch", size)
	// Patches that would overhang the far edges move back.
	number, down, across := first.Add(patch), divideUp(box[2], patchOutputs), divideUp(box[3], patchOutputs)
	s.Image = number.Div(across*down).Within(0, box[0]-1)
	s.Top = symbolic.Min(number.Div(across).Mod(down).Times(patchOutputs), symbolic.Const(box[2]-patchOutputs))
	s.Left = symbolic.Min(number.Mod(across).Times(patchOutputs), symbolic.Const(box[3]-patchOutputs))
	image := symbolic.Var("image", 0, box[0]-1)

	lanes := min(k.channels, k.Lanes)
	channel := s.Channels.pieces("c", zero, symbolic.Const(k.channels), lanes, k.channels)
	s.Count, s.InputsAt = lanes%k.Lanes, patch.Times(k.channels).Add(channel)
	s.InputPitch, s.SumPitch = k.pitches(size)

	sides := sidesOf(c, 1)
	sides, s.XAt = moved(sides, image, stridesOn(sides, 0)), image.Times(x.Strides[0]).Add(channel)
	for i, edges := range []*[]*position{&s.Rows, &s.Columns} {
		axis := i + 2
		at := symbolic.Var([]string{"top", "left"}[i], 0, box[axis]-patchOutputs)
		start := at.Sub(x.Before[axis])
		sides, s.XAt = moved(sides, at, stridesOn(sides, axis)), s.XAt.Add(start.Times(x.Strides[axis]))
		*edges = make([]*position, patchInputs)
		for input := range *edges {
			if p := (position{start.Plus(input), x.Shape[axis]}); p.mayBeOutside() {
				(*edges)[input] = &p
			}
		}
	}
	for _, run := range panelRuns(box[1], k.panelColumns()) {
		s.Panels = append(s.Panels, k.panel(run, sides, patch, size, t.width))
	}
	return s
}

func (k *winograd) panel(run panelRun, sides []side, patch symbolic.Int, patches, tile int) patchPanel {
	var p patchPanel
	column := p.Columns.count("n", run.count).Plus(run.first).Times(k.panelColumns())
	width, results := roundUp(run.columns*k.fold, k.Lanes), roundUp(run.columns, k.Lanes)
	p.WeightsAt, p.PointWeights = column.Times(patchPoints*k.channels), k.channels/k.fold*width
	first := p.Tiles.pieces("w", zero, symbolic.Const(patches), tile, patches)
	p.RowsAt, p.ResultsAt = first.Times(k.channels), first.Times(results)
	p.Tile = k.newTile(tileSpec{
		height: 1, width: tile, across: k.channels, vectors: width / k.Lanes, fold: k.fold, weightType: tensor.Float32,
		depth: []depthAxis{{k.channels / k.fold, k.fold, width}}, widest: k.vectors,
	})
	p.Results = p.Tile.results
	if bytes := p.PointWeights * floatBytes; patchPoints*k.channels*k.columns*floatBytes > nearBytes {
		p.Tile.prefetch(bytes, divideUp(patches, tile))
		p.Ahead = max(bytes, 8<<10)
	}
	lane := p.Vectors.span("lane0", zero, symbolic.Const(run.columns), k.Lanes)
	p.SumsAt = patch.Times(results).Add(lane)
	op := k.layer.Op.(layers.Conv)
	sides = moved(sides, column.Add(lane), stridesOn(sides, 1))
	p.Finish = k.newFinish(tensor.Float32, op.Epilogue, sides, stridesOn(sides, 2), stridesOn(sides, 3), k.Lanes)
	p.Finish.Height, p.Finish.Width = patchOutputs, patchOutputs
	for _, at := range (tensor.Shape{patchOutputs, patchOutputs}).Indices() {
		p.Finish.Sums = append(p.Finish.Sums, fmt.Sprintf("m[%d]", at[0]*patchInputs+at[1]))
	}
	p.Finish.Ragged, p.Finish.columns = run.columns%k.Lanes != 0, lane.Times(-1).Plus(run.columns)
	return p
}
