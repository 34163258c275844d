package simd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// qchunk is a loop along a row of bytes, whose counter i goes on from the loop before.
type qchunk struct {
	// Open is its head, and Count the bytes of a turn, as C.
	Open, Count string
	// Vectors are the vectors of words that the bytes fill.
	Vectors []qvector
}

// qvector is Count elements, as C, from First after i on.
type qvector struct {
	Name  string
	First int
	Count string
}

// chunks walks a row a vector of bytes at a time. A rest that is not constant is taken so many bytes at a time.
func (m machine) chunks(extent symbolic.Int, restStep int) []qchunk {
	step := 4 * m.Lanes
	chunk := func(open string, count int) qchunk {
		c := qchunk{Open: open, Count: fmt.Sprint(count)}
		for first := 0; first < count; first += m.Lanes {
			c.Vectors = append(c.Vectors, qvector{fmt.Sprint("v", len(c.Vectors)), first, fmt.Sprint(min(m.Lanes, count-first))})
		}
		return c
	}
	var chunks []qchunk
	if extent.High() >= step {
		chunks = append(chunks, chunk(fmt.Sprintf("for (; i + %d <= %v; i += %[1]d) {", step, extent), step))
	}
	switch rest := extent.Mod(step); {
	case !rest.IsConst():
		count := fmt.Sprintf("smelt_min(%d, %v - i)", restStep, extent)
		open := fmt.Sprintf("for (; i < %v; i += %d) {", extent, restStep)
		chunks = append(chunks, qchunk{open, count, []qvector{{"v0", 0, count}}})
	case !rest.Is(0):
		chunks = append(chunks, chunk("{", rest.High()))
	}
	return chunks
}

// qrowsParams is what the template "qrows" sees.
type qrowsParams struct {
	Flat   *targets.Call
	Chunks []qchunk
}

// walkRows plans an element-wise layer. With no inputs given, all broadcast to the output.
func (m machine) walkRows(l *layers.Layer, plan *targets.Plan, restStep int, inputs ...int) error {
	if l.Outputs[0].Shape.Size() < 4 {
		return errors.New("it has too few elements")
	}
	plan.Params = func(call *targets.Call) any {
		flat := call.Flat(inputs...)
		return qrowsParams{flat, m.chunks(flat.Y().Extent(-1), restStep)}
	}
	return nil
}

func (m machine) parseQAdd(l *layers.Layer, plan *targets.Plan) error {
	return m.walkRows(l, plan, m.Lanes)
}

func (m machine) parseQMul(l *layers.Layer, plan *targets.Plan) error {
	return errors.Join(checkRequant(new(l.Op.(layers.QMul).Requant)), m.walkRows(l, plan, m.Lanes))
}

func (m machine) parseLookup(l *layers.Layer, plan *targets.Plan) error {
	plan.In[1] = targets.Layout{Order: tensor.RowMajor(1), Need: targets.Dense}
	return m.walkRows(l, plan, 4*m.Lanes, 0)
}

// qpoolParams has the loops over the channels of a pixel. An average has the Divisors of its multipliers.
type qpoolParams struct {
	Chunks   []qchunk
	Divisors []int
}

func (m machine) parseQMaxPool(l *layers.Layer, plan *targets.Plan) error {
	if l.Inputs[0].Shape.Size() == 0 {
		return errors.New("its input is empty")
	}
	plan.Splits[1].Granule = m.Lanes
	plan.Params = func(call *targets.Call) any {
		p := qpoolParams{Chunks: m.chunks(call.Y().Extent(1), m.Lanes)}
		if op, ok := l.Op.(layers.QAveragePool); ok {
			p.Divisors = op.Divisors(l.Inputs[0].Shape, l.Outputs[0].Shape)
		}
		return p
	}
	return nil
}

func (m machine) parseQAveragePool(l *layers.Layer, plan *targets.Plan) error {
	return errors.Join(checkRequant(new(l.Op.(layers.QAveragePool).Requant)), m.parseQMaxPool(l, plan))
}

func (m machine) parseQSoftmax(l *layers.Layer, plan *targets.Plan) error {
	const shortest, longest = 4, 1<<16 - 1 // Longer rows would overflow the two halves of the sum.
	axis, y := l.Op.(layers.QSoftmax).Axis, l.Outputs[0]
	length := y.Shape[axis]
	if length == 0 || length > longest {
		return fmt.Errorf("its rows do not have 1 to %d elements", longest)
	} else if length < shortest && y.Shape.Size() > length {
		return fmt.Errorf("it has several rows of under %d elements, which leave vectors mostly empty", shortest)
	}
	order := append(slices.Delete(tensor.RowMajor(y.Rank()), axis, axis+1), axis)
	layout := targets.Layout{Order: order, Need: targets.Innermost}
	plan.In[0], plan.Out[0] = layout, layout
	plan.Splits[axis].Granule = length
	plan.Scratch = func(tensor.Shape) int { return 4 * (length + 2*m.Lanes) }
	plan.Params = func(call *targets.Call) any { return m.chunks(call.Y().Extent(axis), m.Lanes) }
	plan.Pack = func() ([]targets.Packed, error) {
		powers := tensor.New(tensor.Uint32, tensor.Shape{256})
		copy(powers.Data, l.Op.(layers.QSoftmax).Powers().Data)
		return []targets.Packed{{Name: "powers", Data: powers}}, nil
	}
	return nil
}

// byteCopyParams is what byte_copy.c.tmpl sees. Across is the axis along which the input is adjacent, where it is not
// the output's, and blocks of Rows by Columns are transposed. Otherwise it is -1.
type byteCopyParams struct {
	Flat                  *targets.Call
	Across, Rows, Columns int
}

func (machine) parseByteCopy(l *layers.Layer, plan *targets.Plan) error {
	const block, leastBlock = 16, 48
	if program := l.Op.(layers.Elementwise).Program; len(program) != 1 || program[0].Op != layers.Arg {
		return errors.New("it is no copy")
	}
	plan.Params = func(call *targets.Call) any {
		p := byteCopyParams{Flat: call.Flat(), Across: -1}
		x, y := p.Flat.X(), p.Flat.Y()
		if across := slices.Index(x.Strides, 1); across >= 0 && x.Stride(-1) != 1 && y.Stride(-1) == 1 {
			p.Rows, p.Columns = min(block, y.Extent(-1).Low()), min(block, y.Extent(across).Low())
			if p.Rows*p.Columns >= leastBlock {
				p.Across = across
			}
		}
		return p
	}
	return nil
}
