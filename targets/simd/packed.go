package simd

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// packedPanels describes quantised weights as the kernels read them. A panel has so many Columns. For each
// block it holds their scales, then any zero points, and then words: one for each column, with PerWord of its weights
// from the low bits up. A block ends with a whole word.
type packedPanels struct {
	packed.Product
	Columns, lanes int
	// A tile takes so many Vectors of a panel, from the column Part on.
	Vectors int
	Part    symbolic.Int
	// Bytewise words have their first four weights in the lowest field of each byte, and so on, and each weight has an
	// Offset added. Each vector of such a panel is stored as a panel of its own, in a plane with the same vector of the
	// others: a core reads several streams from memory much faster than one.
	Bytewise bool
	Offset   int
	// Spreads is set for a transposed convolution.
	Spreads bool
	packedHeading
}

// packedHeading is the start of a block, as packing has decided it. It has HeadingWords, of which the first ScaleWords
// are scales. Scales and Zeros are the vector v of either, and Zeros is nil if there are no zero points.
type packedHeading struct {
	Scales                   vec.Access
	Zeros                    *vec.Access
	ScaleWords, HeadingWords int
}

func (m machine) newPackedPanels(l *layers.Layer) (packedPanels, error) {
	product, err := packed.Of(l)
	if err != nil {
		return packedPanels{}, err
	}
	p := packedPanels{Product: product, Spreads: gemm.Of(l).Transposed, lanes: m.Lanes}
	if p.Bytewise = m.takesBytes(l); p.Bytewise {
		p.Offset = m.byteOffset(p.Bits())
	}
	if err := vec.CheckProgram(p.Epilogue); err != nil {
		return p, fmt.Errorf("its epilogue does not suit vectors: %w", err)
	}
	if p.Blocks() > 1 && 2*p.Block < p.blockLength() {
		return p, errors.New("its blocks are less than half a word")
	}
	return p, nil
}

func (p packedPanels) PerWord() int { return 32 / p.Bits() }

// Length is the weights of a column, and blockLength those of a whole block, with the zeros that fill their last words.
func (p packedPanels) Length() int {
	whole := p.Blocks() - 1
	return whole*p.blockLength() + symbolic.RoundUp(p.Depth-whole*p.Block, p.PerWord())
}

func (p packedPanels) blockLength() int { return symbolic.RoundUp(p.Block, p.PerWord()) }

// RowWords counts the words of a column.
func (p packedPanels) RowWords() int { return p.Length() / p.PerWord() }

// Width is the columns that are stored side by side.
func (p packedPanels) Width() int {
	if p.Bytewise {
		return p.lanes
	}
	return p.Columns
}

// PlaneWords is how far apart the planes lie.
func (p packedPanels) PlaneWords() int {
	return symbolic.CeilDiv(p.Outputs, p.Columns) * p.PanelWords()
}

// BlockWords and PanelWords count those of a whole block and of a panel, once the heading is known.
func (p packedPanels) BlockWords() int { return p.HeadingWords + p.blockLength()/p.PerWord()*p.Width() }
func (p packedPanels) PanelWords() int { return p.Blocks()*p.HeadingWords + p.RowWords()*p.Width() }

// SignFlip is what turns a stored weight into one that is unsigned.
func (p packedPanels) SignFlip() int { return 1<<(p.Bits()-1) ^ p.Offset }

func (p packedPanels) heading(m *packed.Matrix) packedHeading {
	p.ScaleWords = m.ScaleType.Bytes(p.Width()) / 4
	if p.HeadingWords = p.ScaleWords; m.ZeroType != 0 {
		p.HeadingWords += m.ZeroType.Bytes(p.Width()) / 4
	}
	vector := func(name string, t tensor.Type) vec.Access {
		apart := p.lanes
		if p.Bytewise {
			apart = 4 * p.PlaneWords() / t.Bytes(1)
		}
		return vec.Access{At: vec.Pointer{Name: name, Offset: vec.Variable("v").Times(apart)}, Type: t, Stride: 1}
	}
	if p.Scales = vector("block_scales", m.ScaleType); m.ZeroType != 0 {
		p.Zeros = new(vector("block_zeros", m.ZeroType))
	}
	return p.packedHeading
}

// packed returns the panels with the heading that a call's weights have.
func (p packedPanels) packed(c *targets.Call) packedPanels {
	p.packedHeading = c.Packed["weights"].Format.(packedHeading)
	return p
}

// pack plans the constant "weights". Unless it has planes, a box gets only its own panels.
func (p packedPanels) pack(plan *targets.Plan, panels gemm.Panels) {
	reach := panels.Split(plan)
	if p.Bytewise {
		reach = layers.Reach{}
	}
	plan.Pack = func() ([]targets.Packed, error) {
		m, err := p.Load()
		if err != nil {
			return nil, err
		}
		p := p
		p.packedHeading = p.heading(m)
		w := make(gemm.Writer, 0, 4*panels.Count()*p.Columns/p.Width()*p.PanelWords())
		codes := make([][]uint16, p.Width())
		for first := 0; first < p.Columns; first += p.Width() {
			for _, rows := range panels.Channels() {
				rows = rows[first:][:p.Width()]
				for lane, row := range rows {
					codes[lane] = m.Row(row, codes[lane])
				}
				for block := range p.Blocks() {
					p.writeBlock(&w, m, rows, codes, block)
				}
			}
		}
		data := w.Rows(tensor.Uint32, panels.Count())
		return []targets.Packed{{Name: "weights", Data: data, Reach: reach, Format: p.packedHeading}}, nil
	}
}

// writeBlock writes one block of a panel, which has some rows of the matrix with their codes.
func (p packedPanels) writeBlock(w *gemm.Writer, m *packed.Matrix, rows []int, codes [][]uint16, block int) {
	for _, row := range rows {
		w.Floats(m.ScaleType, m.Scale(row, block))
	}
	for i := 0; i < len(rows) && m.ZeroType != 0; i++ {
		w.Floats(m.ZeroType, m.Zero(rows[i], block))
	}
	bits, end := p.Bits(), min((block+1)*p.Block, p.Depth)
	for first := block * p.Block; first < end; first += p.PerWord() {
		for _, own := range codes {
			word := 0
			for j, code := range own[first:min(first+p.PerWord(), end)] {
				shift := j * bits
				if p.Bytewise {
					shift = j%4*8 + j/4*bits
				}
				word |= (int(code) ^ p.Offset) << shift
			}
			w.Words(word)
		}
	}
}

// packedDepthwise is what packed_depthwise.c.tmpl sees.
type packedDepthwise struct {
	packedPanels
	// For each of the Pixels and each vector of Channels, the taps of the Slide multiply X by the unpacked Filters.
	Pixels, Channels vec.Nest
	Slide            targets.Slide
	X                vec.Access
	Filters          vec.Pointer
	// Unrolled has the axes of a window that is spelled out where it meets no padding.
	Unrolled []targets.Span
	Finish   vec.Computation
}

func (m machine) parsePackedDepthwise(l *layers.Layer, plan *targets.Plan) error {
	const mostUnrolled = 25
	panels, err := m.newPackedPanels(l)
	if err != nil {
		return err
	}
	product := gemm.Of(l)
	if !product.IsDepthwise() || panels.Blocks() > 1 {
		return errors.New("it is not depthwise, with one scale for each channel")
	}
	panels.Vectors, panels.Columns = 1, m.Lanes
	plan.In[0] = targets.Layout{Order: tensor.ChannelsLast(l.Outputs[0].Rank()), Need: targets.Innermost}
	plan.Out[0] = plan.In[0]
	plan.Scratch = func(box tensor.Shape) int { return 4 * (panels.Length() + 1) * symbolic.RoundUp(box[1], m.Lanes) }
	panels.pack(plan, product.PanelsAcrossGroups(m.Lanes))
	plan.Params = func(c *targets.Call) any {
		p, channels := packedDepthwise{packedPanels: panels.packed(c)}, c.Y().Extent(1)
		pixel, channel := p.Pixels.Over(c.Y(), "i", 1), p.Channels.Span("c", vec.Zero, channels, m.Lanes)
		p.Slide = c.Slide(p.Filter.Window, pixel.Texts())
		p.Filters = vec.Pointer{Name: "scratch", Offset: channel.Times(p.Length() + 1)}
		if !p.Spreads && p.Depth <= mostUnrolled {
			p.Unrolled = c.X().Spans(p.Filter.Window, c.Y(), p.Slide.Index)
		}
		var count *symbolic.Int
		if p.Outputs%m.Lanes != 0 {
			count = vec.Left(channel, channels, m.Lanes)
		}
		index := pixel.With(1, channel)
		bias, _ := product.Operands(c)
		p.X = vec.Along(c.X(), atTaps(p.Slide, index), 1, count)
		y := vec.Along(c.Y(), index, 1, count)
		p.Finish = vec.Finish(new(vec.Along(*bias, index, 1, count)), c.X().Type, p.Epilogue, nil, y)
		return p
	}
	return nil
}
