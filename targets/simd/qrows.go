package simd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qrows has the loops over the rows of a box, and the chunks of each.
type qrows struct {
	Rows   vec.Nest
	Chunks []qchunk
}

// qchunk is up to a vector of bytes of a row, on each round of its Loops: those of the first input, and of the output.
type qchunk struct {
	Loops vec.Nest
	X, Y  vec.Access
	// Parts are the vectors of words that the bytes fill, and Results makes bytes of them again.
	Parts   []qpart
	Results qresults
}

// qpart is the variable for a vector of words, with its place in the row and in each input.
type qpart struct {
	Name   string
	At     symbolic.Int
	Inputs []vec.Access
}

// chunks walks along an axis of the output, and of inputs that have indices of their own. A rest that is not constant
// is taken so many bytes at a time.
func (m machine) chunks(c *targets.Call, in, out vec.Index, axis, restStep int) (chunks []qchunk) {
	for _, piece := range vec.Cover("i", c.Y().Extent(axis), 4*m.Lanes, restStep) {
		chunk := qchunk{
			Loops: piece.Loops, Results: qresults{Name: "results"},
			X: vec.Along(c.X(), in.With(axis, piece.Start), axis, &piece.Count),
			Y: vec.Along(c.Y(), out.With(axis, piece.Start), axis, &piece.Count),
		}
		for first := 0; first < piece.Count.High(); first += m.Lanes {
			count, at := symbolic.Min(piece.Count.Plus(-first), symbolic.Const(m.Lanes)), piece.Start.Plus(first)
			part := qpart{fmt.Sprint("v", first/m.Lanes), at, along(c.Inputs, in.With(axis, at), axis, &count)}
			chunk.Parts, chunk.Results.Words = append(chunk.Parts, part), append(chunk.Results.Words, part.Name)
		}
		if len(chunk.Parts) > 0 {
			chunks = append(chunks, chunk)
		}
	}
	return chunks
}

// narrow gives the results a range. With a requantisation, they are first scaled by the variable multiplier.
func (r qrows) narrow(within layers.Range, requant *layers.Requant) {
	for i := range r.Chunks {
		results := &r.Chunks[i].Results
		results.Range = &within
		for _, name := range results.Words {
			if requant != nil {
				results.Scaled = append(results.Scaled, qscaling{Requant: requant, Sums: name, Multipliers: "multiplier"})
			}
		}
	}
}

// flatRows walks an element-wise layer. With no inputs given, all broadcast to the output.
func (m machine) flatRows(c *targets.Call, restStep int, inputs ...int) (r qrows) {
	flat := c.Flat(inputs...)
	row := r.Rows.Over(flat.Y(), "n", -1)
	r.Chunks = m.chunks(flat, row, row, -1, restStep)
	return r
}

func requireRows(l *layers.Layer) error {
	if l.Outputs[0].Shape.Size() < 4 {
		return errors.New("it has too few elements")
	}
	return nil
}

// qelementwiseParams is what qelementwise.c.tmpl sees. A QAdd adds Rounding to its sum before it shifts that.
type qelementwiseParams struct {
	qrows
	Rounding int
}

func (m machine) parseQAdd(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.QAdd)
	plan.Params = func(c *targets.Call) any {
		p := qelementwiseParams{m.flatRows(c, m.Lanes), 1<<(op.Shift-1) + op.Zero<<op.Shift}
		if p.narrow(op.Range, nil); op.TiesToEven {
			p.Rounding--
		} else {
			p.Rounding += op.Offset()
		}
		return p
	}
	return requireRows(l)
}

func (m machine) parseQMul(l *layers.Layer, plan *targets.Plan) error {
	requant := new(l.Op.(layers.QMul).Requant)
	plan.Params = func(c *targets.Call) any {
		p := qelementwiseParams{qrows: m.flatRows(c, m.Lanes)}
		p.narrow(requant.Range, requant)
		return p
	}
	return errors.Join(checkRequant(requant), requireRows(l))
}

func (m machine) parseLookup(l *layers.Layer, plan *targets.Plan) error {
	plan.In[1] = targets.Layout{Order: tensor.RowMajor(1), Need: targets.Dense}
	plan.Params = func(c *targets.Call) any { return m.flatRows(c, 4*m.Lanes, 0) }
	return requireRows(l)
}

// qpoolParams has a row for each pixel, whose window is the Slide. An average has Multipliers for its Divisors.
type qpoolParams struct {
	qrows
	Slide       targets.Slide
	Divisors    []int
	Multipliers []int32
}

// atTaps is the index of the input that a tap of the generic window templates reads.
func atTaps(s targets.Slide, output vec.Index) vec.Index {
	index := slices.Clone(output)
	for i, name := range s.Positions() {
		index[i+2] = vec.Variable(name)
	}
	return index
}

func (m machine) planQPool(l *layers.Layer, plan *targets.Plan, w layers.Window, finish func(*qpoolParams)) error {
	if l.Inputs[0].Shape.Size() == 0 {
		return errors.New("its input is empty")
	}
	plan.Splits[1].Granule = m.Lanes
	plan.Params = func(c *targets.Call) any {
		var p qpoolParams
		pixel := p.Rows.Over(c.Y(), "n", 1)
		p.Slide = c.Slide(w, pixel.Texts())
		p.Chunks = m.chunks(c, atTaps(p.Slide, pixel), pixel, 1, m.Lanes)
		finish(&p)
		return p
	}
	return nil
}

func (m machine) parseQMaxPool(l *layers.Layer, plan *targets.Plan) error {
	return m.planQPool(l, plan, l.Op.(layers.MaxPool).Window, func(*qpoolParams) {})
}

func (m machine) parseQAveragePool(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.QAveragePool)
	return errors.Join(checkRequant(&op.Requant), m.planQPool(l, plan, op.Window, func(p *qpoolParams) {
		p.Divisors, p.Multipliers = op.Divisors(l.Inputs[0].Shape, l.Outputs[0].Shape), op.Requant.Multipliers
		p.narrow(op.Requant.Range, &op.Requant)
	}))
}

// qsoftmaxParams also has the loop over the Vectors of words in a row: X in the input, and Kept in the scratch.
type qsoftmaxParams struct {
	qrows
	Vectors vec.Nest
	X       vec.Access
	Kept    vec.Pointer
}

func (m machine) parseQSoftmax(l *layers.Layer, plan *targets.Plan) error {
	const shortest, longest = 4, 1<<16 - 1 // Longer rows would overflow the two halves of the sum.
	op, y := l.Op.(layers.QSoftmax), l.Outputs[0]
	axis, length := op.Axis, y.Shape[op.Axis]
	if length == 0 || length > longest {
		return fmt.Errorf("its rows do not have 1 to %d elements", longest)
	} else if length < shortest && y.Shape.Size() > length {
		return fmt.Errorf("it has several rows of under %d elements, which leave vectors mostly empty", shortest)
	}
	layout := targets.ContiguousAlong(y.Rank(), axis)
	plan.In[0], plan.Out[0] = layout, layout
	plan.Splits[axis].Granule = length
	plan.Scratch = func(tensor.Shape) int { return 4 * (length + 2*m.Lanes) }
	plan.Params = func(c *targets.Call) any {
		var p qsoftmaxParams
		row, extent := p.Rows.Over(c.Y(), "n", axis), c.Y().Extent(axis)
		k := p.Vectors.Span("k", vec.Zero, extent, m.Lanes)
		p.X = vec.Along(c.X(), row.With(axis, k), axis, vec.Left(k, extent, m.Lanes))
		p.Kept = vec.Pointer{Name: "kept", Offset: k}
		p.Chunks = m.chunks(c, row, row, axis, m.Lanes)
		p.narrow(op.Range, nil)
		return p
	}
	plan.Pack = func() ([]targets.Packed, error) {
		powers := tensor.New(tensor.Uint32, tensor.Shape{256})
		copy(powers.Data, op.Powers().Data)
		return []targets.Packed{{Name: "powers", Data: powers}}, nil
	}
	return nil
}
