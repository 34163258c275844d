package floats

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// side is a tensor with an element for each result: the output, the bias, or one that the epilogue reads.
type side struct {
	// Access is a tile's first vector of columns.
	vec.Access
	// strides has one for each axis of the output.
	strides []int
}

// sides lists the output, the bias if there is one, and the epilogue's inputs.
type sides []side

func sidesOf(c *targets.Call, l *layers.Layer) (all sides) {
	operands, columnAxis := c.Outputs[:1:1], 1
	if _, ok := layers.ProductOf(l); ok {
		p := gemm.Of(l)
		bias, joined := p.Operands(c)
		operands, columnAxis = append(append(operands, *bias), joined...), p.ChannelAxis
	}
	for _, o := range operands {
		index := make(vec.Index, c.Y().Rank())
		all = append(all, side{vec.Along(o, index, columnAxis, nil), vec.Strides(o, len(index))})
	}
	return all
}

// on lists the stride of each side on one axis of the output.
func (s sides) on(axis int) []int {
	strides := make([]int, len(s))
	for i := range s {
		strides[i] = s[i].strides[axis]
	}
	return strides
}

// moved returns the sides a number of steps further on. No strides stand for zeros.
func (s sides) moved(steps symbolic.Int, strides []int) sides {
	s = slices.Clone(s)
	for i, stride := range strides {
		s[i].At = s[i].At.Add(steps.Times(stride))
	}
	return s
}

func (s side) isScattered() bool { return s.Stride != 0 && s.Stride != 1 }

// results is a tile of sums on their way to the output.
type results struct {
	sides
	shape
	// down and across are the strides of the sides within the tile, which has so many vectors of a pixel.
	down, across []int
	vectors      int
	// columns is how many there are from the tile's first on, if its last vector may not be full.
	columns *symbolic.Int
	// biased sums have started from the bias.
	biased bool
}

// newResults is for a tile of a constant number of columns.
func (m Machine) newResults(s sides, tile shape, down, across []int, columns int) results {
	r := results{sides: s, shape: tile, down: down, across: across, vectors: symbolic.CeilDiv(columns, m.Lanes)}
	if columns%m.Lanes != 0 {
		r.columns = new(symbolic.Const(columns))
	}
	return r
}

// takeBias returns the vectors of the bias, if the sums of all pixels can start from them.
func (r *results) takeBias(lanes int) (biases []vec.Access) {
	if len(r.sides) < 2 || r.down != nil && r.down[1] != 0 || r.across[1] != 0 || r.sides[1].isScattered() {
		return nil
	}
	r.biased = true
	for v := range r.vectors {
		bias, first := r.sides[1].Access, symbolic.Const(v*lanes)
		if bias.At = bias.At.Add(first.Times(bias.Stride)); r.columns != nil {
			bias.Count = vec.Left(first, *r.columns, lanes)
		}
		biases = append(biases, bias)
	}
	return biases
}

// finish is what the template "float finish" sees. The Loops lead over the Sums, and number the one of a round.
type finish struct {
	Sums []string
	// Corners are where the tile begins in the output, and then in each input.
	Corners []corner
	Loops   vec.Nest
	Sum     symbolic.Int
	vec.Computation
}

type corner struct {
	Name string
	vec.Access
}

// finish applies a layer's epilogue to the variables that hold the results, pixel by pixel.
func (m Machine) finish(l *layers.Layer, r results, sums []string) finish {
	f := finish{Sums: sums}
	i, j, v := f.Loops.Count("i", r.height), f.Loops.Count("j", r.width), f.Loops.Count("v", r.vectors)
	f.Sum = i.Times(r.width).Add(j).Times(r.vectors).Add(v)
	product, _ := layers.ProductOf(l)
	// Otherwise a copy of the epilogue for each vector would be much code.
	if isShort(product.Epilogue) && !slices.ContainsFunc(r.sides, side.isScattered) {
		f.Loops.Unroll(vec.Tile)
	}
	var count *symbolic.Int
	if r.columns != nil {
		left := r.columns.Sub(v.Times(m.Lanes))
		count = vec.Partial(f.Loops.Let("lanes", symbolic.Min(symbolic.Const(m.Lanes), left)), m.Lanes)
	}
	within := slices.Clone(r.sides)
	for n, s := range within {
		within[n].At, within[n].Count = vec.Pointer{Name: s.At.Name + "_tile", Offset: v.Times(m.Lanes * s.Stride)}, count
		if n != 1 || !r.biased {
			f.Corners = append(f.Corners, corner{within[n].At.Name, s.Access})
		}
	}
	var vectors []vec.Access
	for _, s := range within.moved(i, r.down).moved(j, r.across) {
		vectors = append(vectors, s.Access)
	}
	var bias *vec.Access
	if len(vectors) > 1 && !r.biased {
		bias = &vectors[1]
	}
	f.Computation = vec.Finish(bias, l.Inputs[0].Type, product.Epilogue, vectors[min(2, len(vectors)):], vectors[0])
	return f
}

func isShort(p layers.Program) bool {
	const mostSteps = 12
	cheap := []layers.ScalarOp{layers.Arg, layers.Const, layers.Add, layers.Sub, layers.Mul, layers.Min, layers.Max}
	return len(p) <= mostSteps &&
		!slices.ContainsFunc(p, func(s layers.Step) bool { return !slices.Contains(cheap, s.Op) })
}

// sumNames lists a variable for each of some pixels.
func sumNames(pixels int) (names []string) {
	for pixel := range pixels {
		names = append(names, sumName(pixel, 0, 0))
	}
	return names
}
