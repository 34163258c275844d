package simd

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/smelt/smelt/internal/packed"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// packedPanels describes quantised weights as the kernels read them. A panel has Vectors vectors of columns. For each
// block it holds their scales, then any zero points, and then words: one for each column, with PerWord of its weights
// from the low bits up. A block ends with a whole word.
type packedPanels struct {
	packed.Product
	Vectors, Columns int
	// ScaleType and ZeroType are known once the weights are packed. ZeroType is 0 if there are no zero points.
	ScaleType, ZeroType tensor.Type
}

func (p *packedPanels) PerWord() int { return 32 / p.Bits() }

// BlockWords and RowWords count the words of a column.
func (p *packedPanels) BlockWords() int { return wholeParts(p.Block, p.PerWord()) }

func (p *packedPanels) RowWords() int {
	whole := p.Blocks() - 1
	return whole*p.BlockWords() + wholeParts(p.Depth-whole*p.Block, p.PerWord())
}

// ScaleWords and ZeroWords count the words that a block's scales and zero points take.
func (p *packedPanels) ScaleWords() int { return p.ScaleType.Bytes(p.Columns) / 4 }
func (p *packedPanels) ZeroWords() int  { return p.ZeroType.Bytes(p.Columns) / 4 }

func wholeParts(size, part int) int { return (size + part - 1) / part }

// pack lays out the panels, of which none straddles two runs of columns.
func (p *packedPanels) pack(run int, reach layers.Reach) ([]targets.Packed, error) {
	m, err := p.Load()
	if err != nil {
		return nil, err
	}
	p.ScaleType, p.ZeroType = m.ScaleType, m.ZeroType
	panels, heading := p.Panels(p.Columns, run), p.ScaleWords()+p.ZeroWords()
	size := p.Blocks()*heading + p.RowWords()*p.Columns
	data := tensor.New(tensor.Uint32, tensor.Shape{len(panels), size})
	var codes []uint16
	for i, panel := range panels {
		for lane, row := range panel {
			codes = m.Row(row, codes)
			for block := range p.Blocks() {
				to := data.Data[4*(i*size+block*(heading+p.BlockWords()*p.Columns)):]
				(&tensor.Tensor{Type: p.ScaleType, Data: to}).SetFloat(lane, m.Scale(row, block))
				if p.ZeroType != 0 {
					(&tensor.Tensor{Type: p.ZeroType, Data: to[4*p.ScaleWords():]}).SetFloat(lane, m.Zero(row, block))
				}
				p.putWords(to[4*(heading+lane):], codes[block*p.Block:min((block+1)*p.Block, p.Depth)])
			}
		}
	}
	return []targets.Packed{{Name: "weights", Data: data, Reach: reach}}, nil
}

// putWords writes the weights of one column.
func (p *packedPanels) putWords(to []byte, codes []uint16) {
	bits, perWord := p.Bits(), p.PerWord()
	for i := 0; i*perWord < len(codes); i++ {
		var word uint32
		for j, code := range codes[i*perWord : min((i+1)*perWord, len(codes))] {
			word |= uint32(code) << (j * bits)
		}
		binary.LittleEndian.PutUint32(to[4*i*p.Columns:], word)
	}
}

func newPackedPanels(l *layers.Layer) (*packedPanels, error) {
	product, err := packed.Of(l)
	if err != nil {
		return nil, err
	}
	p := &packedPanels{Product: product}
	if err := inLanes(p.Epilogue); err != nil {
		return nil, fmt.Errorf("its epilogue does not suit vectors: %w", err)
	}
	if p.Blocks() > 1 && 2*p.Block < p.BlockWords()*p.PerWord() {
		return nil, errors.New("its blocks are less than half a word")
	}
	return p, nil
}

// packedProduct is what packed_product.c.tmpl sees.
type packedProduct struct {
	*packedPanels
	// Axis is that of the columns in the output, and of the depth in the input.
	Axis int
	// Rows is how many a tile has.
	Rows int
	// GroupInputs and GroupOutputs are the channels of one group, and Groups is 1 for a matrix product.
	Groups, GroupInputs, GroupOutputs int
	// Staged rows are copied to the scratch, in Segments that lie a SegmentPitch apart.
	Staged                bool
	Segment, SegmentPitch int
}

func (m machine) parsePackedProduct(l *layers.Layer, plan *targets.Plan) error {
	panels, err := newPackedPanels(l)
	if err != nil {
		return err
	}
	x, y := l.Inputs[0], l.Outputs[0]
	p := packedProduct{packedPanels: panels, Axis: y.Rank() - 1, Groups: max(panels.Filter.Groups, 1)}
	order := tensor.RowMajor(y.Rank())
	if len(p.Filter.Kernel) > 0 {
		p.Axis, order = 1, tensor.ChannelsLast(y.Rank())
	}
	p.GroupInputs, p.GroupOutputs = x.Shape[p.Axis]/p.Groups, p.Outputs/p.Groups
	plan.In[0], plan.Out[0] = targets.Layout{Order: order}, targets.Layout{Order: order, Need: targets.Innermost}
	if p.Segment, p.SegmentPitch = p.GroupInputs, p.GroupInputs; p.Blocks() > 1 && p.Block%p.PerWord() != 0 {
		p.Segment, p.SegmentPitch = p.Block, p.BlockWords()*p.PerWord()
	}
	p.Rows, p.Vectors = m.packedTile(y.Shape.Size()/p.Outputs, wholeParts(p.GroupOutputs, m.Lanes))
	p.Columns = p.Vectors * m.Lanes
	granule, reach := p.Columns, layers.Grouped(p.Axis, p.Columns, 1)
	if p.Groups > 1 {
		granule, reach = p.GroupOutputs, layers.Grouped(1, p.GroupOutputs, wholeParts(p.GroupOutputs, p.Columns))
	}
	plan.Splits[p.Axis].Granule = granule
	plan.Scratch = func(tensor.Shape) int { return 4 * p.Rows * p.RowWords() * p.PerWord() }
	plan.Pack = func() ([]targets.Packed, error) { return p.pack(p.GroupOutputs, reach) }
	plan.Params = func(c *targets.Call) any {
		p := p
		p.Staged = x.Type != tensor.Float32 || c.X().Stride(p.Axis) != 1 || p.RowWords()*p.PerWord() != p.Depth ||
			!isPointwise(c.Op)
		return p
	}
	return nil
}

// isPointwise reports whether each row of a packed product is one position of its input.
func isPointwise(op layers.Op) bool {
	switch op := op.(type) {
	case layers.PackedMatMul:
		return true
	case layers.PackedConv:
		for axis, taps := range op.Kernel {
			if taps > 1 || op.Before[axis] != 0 || op.After[axis] != 0 {
				return false
			}
		}
		return true
	}
	return false
}

// packedTile returns the rows and the vectors of the cheapest tile that fits the registers. Unpacking a vector of
// weights costs about as much as three products with it.
func (m machine) packedTile(rows, vectors int) (tileRows, tileVectors int) {
	const mostRows, mostVectors, unpacking, latency = 8, 4, 3, 8
	least := 0
	for v := min(vectors, mostVectors); v > 0; v-- {
		// Each vector needs its words and its weights besides the sums.
		for r := min(rows, mostRows, max((m.Registers-1)/v-2, 1)); r > 0; r-- {
			cost := wholeParts(rows, r) * wholeParts(vectors, v) * (max(v*(r+unpacking), latency) + (r+1)/2)
			if least == 0 || cost < least {
				least, tileRows, tileVectors = cost, r, v
			}
		}
	}
	return tileRows, tileVectors
}

func (m machine) parsePackedDepthwise(l *layers.Layer, plan *targets.Plan) error {
	p, err := newPackedPanels(l)
	if err != nil {
		return err
	}
	if groups := p.Filter.Groups; groups == 1 || groups != p.Outputs || groups != l.Inputs[0].Shape[1] || p.Blocks() > 1 {
		return errors.New("it is not depthwise, with one scale for each channel")
	}
	p.Vectors, p.Columns = 1, m.Lanes
	plan.In[0] = targets.Layout{Order: tensor.ChannelsLast(l.Outputs[0].Rank()), Need: targets.Innermost}
	plan.Out[0] = plan.In[0]
	plan.Splits[1].Granule = m.Lanes
	plan.Scratch = func(box tensor.Shape) int {
		return 4 * (p.RowWords()*p.PerWord() + 1) * wholeParts(box[1], m.Lanes) * m.Lanes
	}
	plan.Pack = func() ([]targets.Packed, error) { return p.pack(p.Outputs, layers.Grouped(1, m.Lanes, 1)) }
	plan.Params = func(*targets.Call) any { return p }
	return nil
}
