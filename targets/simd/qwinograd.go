package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/floats"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qpatch is a form of Winograd's method in integers. Transformed inputs and weights fit int16, and sums wrap, so the
// result is a multiple of the convolution modulo 2^32. integer_winograd.h has the other transforms.
type qpatch struct {
	// Side is the outputs along each axis.
	Side int
	// weights takes three taps to each point.
	weights [][3]int
	// lostBits is the power of two in that multiple. The result is exact if the sum needs none of those upper bits.
	lostBits int
	// inputOps and outputOps are the instructions that transform a vector.
	inputOps, outputOps int
}

var (
	smallPatch = qpatch{
		Side: 2, lostBits: 2, inputOps: 100, outputOps: 90,
		weights: [][3]int{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
	}
	largePatch = qpatch{
		Side: 4, lostBits: 6, inputOps: 340, outputOps: 400,
		weights: [][3]int{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 12}},
	}
)

// Inputs is the side of a patch of inputs, and Points is their number.
func (p qpatch) Inputs() int { return p.Side + 2 }
func (p qpatch) Points() int { return p.Inputs() * p.Inputs() }

func (p qpatch) countIn(y tensor.Shape) int {
	return y[0] * symbolic.CeilDiv(y[2], p.Side) * symbolic.CeilDiv(y[3], p.Side)
}

// holds reports whether no bytes times weights of some total magnitude can reach the lost bits.
func (p qpatch) holds(magnitude int) bool { return 128*magnitude < 1<<(31-p.lostBits) }

// transform returns a filter's weights as [point][channel].
func (p qpatch) transform(w []int) []int {
	channels := len(w) / 9
	points := make([]int, p.Points()*channels)
	for channel := range channels {
		at := channel
		for _, down := range p.weights {
			var line [3]int
			for i := range line {
				taps := w[i*channels+channel:]
				line[i] = down[0]*taps[0] + down[1]*taps[3*channels] + down[2]*taps[6*channels]
			}
			for _, across := range p.weights {
				points[at], at = across[0]*line[0]+across[1]*line[1]+across[2]*line[2], at+channels
			}
		}
	}
	return points
}

// qwinograd is a 3x3 convolution as one matrix product for each point of a patch.
type qwinograd struct {
	qproduct
	// vectors is the width of a panel.
	vectors int
}

func (m machine) parseQWinograd(l *layers.Layer, plan *targets.Plan) error {
	p, err := m.newQProduct(l, plan)
	if err != nil {
		return err
	}
	plain, y := layers.NewWindow(3, 3), l.Outputs[0]
	switch f := p.Filter; {
	case !f.Kernel.Equal(plain.Kernel) || f.Groups > 1 ||
		!slices.Equal(f.Strides, plain.Strides) || !slices.Equal(f.Dilations, plain.Dilations):
		return errors.New("it is no plain 3x3 convolution")
	case p.Inputs < 2*m.Lanes || p.Inputs%2 != 0 || p.Outputs%m.Lanes != 0:
		return errors.New("its channels do not fill vectors")
	case !p.hasByteWeights() || !smallPatch.holds(128*p.Depth()):
		return errors.New("its weights or its sums are too large")
	case y.IsDynamic() || y.Shape.Size() == 0:
		return errors.New("it is empty, or its size depends on the data")
	}
	k, patch := qwinograd{qproduct: p}, largePatch
	if k.cycles(smallPatch) < k.cycles(largePatch) {
		patch = smallPatch
	}
	k.vectors = k.tile(patch.countIn(y.Shape), 0).vectors
	// Only on x86 are pairs known to be as fast as the estimate says.
	plan.OnlyTuned = m.Flip() == 0 || k.cycles(patch) > 0.8*k.directCycles()
	panels := k.Panels(k.vectors * m.Lanes)
	reach := panels.Split(plan)
	for axis := range plan.Splits {
		if plan.Splits[axis].Static = true; axis >= 2 {
			plan.Splits[axis].Granule = patch.Side
		}
	}
	plan.Scratch = func(box tensor.Shape) int { return max(k.blocks(patch, box).end, k.blocks(smallPatch, box).end) }
	plan.Pack = func() ([]targets.Packed, error) { return k.pack(patch, panels, reach) }
	plan.Params = k.params
	return nil
}

// pack falls back on the small patch if the weights are too large for another. The patch is the Format.
func (k qwinograd) pack(patch qpatch, panels gemm.Panels, reach layers.Reach) ([]targets.Packed, error) {
	filters, err := k.Filters(0)
	if err != nil {
		return nil, err
	}
	for channel := 0; channel < k.Outputs && patch.Side > smallPatch.Side; channel++ {
		magnitude := 0
		for _, weight := range filters(channel).Weights {
			magnitude += max(weight, -weight)
		}
		if !patch.holds(magnitude) {
			patch = smallPatch
		}
	}
	data := k.panelLayout().Pack(tensor.Int32, panels, func(channel int) gemm.Filter {
		f := filters(channel)
		f.Weights = patch.transform(f.Weights)
		return f
	})
	return []targets.Packed{{Name: "panels", Data: data, Reach: reach, Format: patch}}, nil
}

func (k qwinograd) panelLayout() gemm.Layout {
	layout := k.qlayout(2, k.Epilogue().Fields()...)
	layout.NR *= k.vectors
	return layout
}

func (k qwinograd) weightBytes(patch qpatch) int { return patch.Points() * k.Inputs * k.Outputs * 2 }

func (k qwinograd) work(patches int) qwork {
	return qwork{
		qshape: qshape{1, patches, k.Outputs / k.Lanes}, steps: k.Inputs / 2,
		loads: func(t qshape) float64 { return float64(t.columns + t.vectors) },
		spare: func(t qshape) int { return t.vectors + 2 },
	}
}

// tile is the fastest for some patches, with panels of so many vectors unless that is 0.
func (k qwinograd) tile(patches, vectors int) qshape {
	const mostPatches, mostVectors = 12, 4
	return k.fastestTile(k.work(patches), qshape{1, mostPatches, mostVectors}, func(t qshape) bool {
		return k.Outputs/k.Lanes%t.vectors == 0 && (vectors == 0 || t.vectors == vectors)
	})
}

// cycles estimates the layer.
func (k qwinograd) cycles(patch qpatch) float64 {
	const opsPerCycle = 3
	patches := patch.countIn(k.Layer.Outputs[0].Shape)
	t := k.tile(patches, 0)
	tiles := patch.Points() * symbolic.CeilDiv(patches, t.columns) * k.Outputs / k.Lanes / t.vectors
	transforms := patches * (patch.inputOps*k.Inputs/2 + patch.outputOps*k.Outputs) / k.Lanes / opsPerCycle
	products := float64(tiles) * k.tileCycles(k.work(patches), t)
	return max(products, floats.FetchCycles(k.weightBytes(patch))) + float64(transforms)
}

// directCycles estimates qconv on it.
func (k qwinograd) directCycles() float64 {
	pixels := k.Layer.Outputs[0].Shape.Size() / k.Outputs
	w, t := k.work(pixels), k.tile(pixels, 0)
	w.steps = symbolic.CeilDiv(k.Depth(), k.layout.KR)
	return float64(symbolic.CeilDiv(pixels, t.columns)*w.vectors/t.vectors) * k.tileCycles(w, t)
}

// qblocks is how the patches of a box go through the scratch: Block at a time, in tiles of Tile.
type qblocks struct {
	Patches, Block, Tile int
	// The scratch has a pixel of padding, from the byte Transformed on the inputs with a point every InputPitch bytes,
	// and from Products on the sums with one every SumPitch vectors.
	Transformed, InputPitch, Products, SumPitch, end int
}

func (k qwinograd) blocks(patch qpatch, box tensor.Shape) qblocks {
	const fewPatches, manyPatches, cachedBytes, line = 12, 32, 384 << 10, vec.LineBytes
	b, most := qblocks{Patches: patch.countIn(box)}, fewPatches
	if k.weightBytes(patch) > cachedBytes { // Each block fetches them anew.
		most = manyPatches
	}
	b.Tile = k.tile(b.Patches, k.vectors).columns
	b.Block = vec.EvenPart(symbolic.CeilDiv(b.Patches, b.Tile), symbolic.CeilDiv(most, b.Tile)) * b.Tile
	// Odd pitches spread the points over the sets of the cache.
	b.Transformed, b.InputPitch = symbolic.RoundUp(k.Inputs, line), (symbolic.CeilDiv(2*b.Block*k.Inputs, line)|1)*line
	b.Products, b.SumPitch = b.Transformed+patch.Points()*b.InputPitch, b.Block*k.vectors|1
	b.end = b.Products + (patch.Points()*b.SumPitch+1)*4*k.Lanes
	return b
}

// qwinogradParams is what qwinograd.c.tmpl sees.
type qwinogradParams struct {
	Patch qpatch
	qblocks
	// Place names the image, the top and the left of the patch numbered `first + patch`.
	Place vec.Nest
	// Source is the pixel at its row i and column j, if that is Inside. Its channels are loaded on each of the Pieces.
	Source  vec.Pointer
	Inside  vec.Inside
	Pieces  vec.Nest
	Channel symbolic.Int
	// A pixel has so many Channels. Each of the Panels has so many Vectors and Words, and its weights from Head on.
	Channels, Panels, Vectors, Words, Head int
	// The tiles of a point prefetch the weights that lie so many bytes Ahead.
	Stream vec.Stream
	Ahead  int
	// Fields are the vectors v of the panel's head. The Results are four outputs from the one numbered `at` on, of
	// which the one at row i and column j goes To the output if it is Within.
	Fields  []qvector
	Results qresults
	To      vec.Pointer
	Within  vec.Inside
}

func (k qwinograd) params(c *targets.Call) any {
	x, y, box, patch := c.X(), c.Y(), c.Y().Bounds(), c.Packed["panels"].Format.(qpatch)
	layout := k.panelLayout()
	p := qwinogradParams{
		Patch: patch, qblocks: k.blocks(patch, box), Channels: k.Inputs, Panels: box[1] / layout.NR, Vectors: k.vectors,
		Words: layout.Bytes(patch.Points()*k.Inputs) / 4, Head: len(layout.Head) * layout.NR,
	}
	number := symbolic.Var("(first + patch)", 0, p.Patches-1)
	down, across := symbolic.CeilDiv(box[2], patch.Side), symbolic.CeilDiv(box[3], patch.Side)
	image := p.Place.Let("image", number.Div(across*down))
	top := p.Place.Let("top", number.Div(across).Mod(down).Times(patch.Side))
	left := p.Place.Let("left", number.Mod(across).Times(patch.Side))

	i, j := symbolic.Var("i", 0, patch.Inputs()-1), symbolic.Var("j", 0, patch.Inputs()-1)
	source := vec.Index{image, vec.Zero, top.Add(i).Sub(x.Before[2]), left.Add(j).Sub(x.Before[3])}
	p.Source = vec.At(x, source)
	p.Channel = p.Pieces.Pieces("c", vec.Zero, symbolic.Const(k.Inputs), 2*k.Lanes, k.Inputs)
	i, j = symbolic.Var("i", 0, patch.Side-1), symbolic.Var("j", 0, patch.Side-1)
	v := vec.Variable("v").Times(k.Lanes)
	output := vec.Index{image, vec.Variable("n").Times(layout.NR).Add(v), top.Add(i), left.Add(j)}
	p.To = vec.At(y, output)
	for axis := 2; axis < 4; axis++ {
		p.Inside.Require(source[axis], x.Shape[axis])
		if box[axis]%patch.Side != 0 {
			p.Within.Require(output[axis], y.Shape[axis])
		}
	}

	for field, name := range []string{"bias", "m0", "o0"}[:len(layout.Head)] {
		p.Fields = append(p.Fields, qvector{name, vec.Pointer{Name: "panel", Offset: v.Plus(field * layout.NR)}})
	}
	p.Results = qresults{Name: "results", Words: []string{"s0", "s1", "s2", "s3"}, Range: &k.Requant.Range}
	for _, sums := range p.Results.Words {
		p.Results.Scaled = append(p.Results.Scaled, qtiler{requant: k.Requant}.scaling(sums, 0))
	}
	const leastAhead = 4 << 10
	p.Stream, p.Ahead = vec.NewStream(4*layout.NR, p.Block/p.Tile), max(2*layout.NR*k.Inputs, leastAhead)
	return p
}
