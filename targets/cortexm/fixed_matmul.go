package cortexm

import (
	"errors"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/targets/internal/rowwise"
	"github.com/smelt/smelt/tensor"
)

// A PackedMatMul in fixed point multiplies its weights as integers, which spares converting each. A row of inputs is
// cut into chunks, and each chunk is rounded to integers with a power of two of its own. A result that is too small to
// stand that rounding, as beside an outlier whose weight is 0, is computed again in floats.
const (
	chunkLength = 32
	// chunkHead is the bytes before a chunk's integers: smelt_chunk_head.
	chunkHead = 16
)

// fixedUnit is an instruction set for such a product.
type fixedUnit struct {
	rowwise.Set
	routine string
	// inputBytes is the size of a rounded input. A panel has one of the widths.
	inputBytes int
	widths     []int
	// writeChunk adds the weights of a chunk of each channel.
	writeChunk func(w *gemm.Writer, bits int, codes [][]int)
}

var (
	dspFixed    = fixedUnit{dspSet, "dsp_fixed.S.tmpl", 4, []int{8}, writeDSPChunk}
	heliumFixed = fixedUnit{heliumSet, "helium_fixed.S.tmpl", 3, []int{32, 16, 8, 4}, writeHeliumChunk}
)

// writeDSPChunk fills each halfword from its top, with every other channel.
func writeDSPChunk(w *gemm.Writer, bits int, codes [][]int) {
	for k := range chunkLength {
		for first := 0; first < len(codes); first += 32 / bits {
			word := 0
			for lane, channel := range codes[first:][:32/bits] {
				word |= channel[k] << (16*(lane%2) + 16 - bits*(1+lane/2))
			}
			w.Words(word)
		}
	}
}

// writeHeliumChunk gives each channel a vector, with the first half of the chunk in the upper nibbles.
func writeHeliumChunk(w *gemm.Writer, _ int, codes [][]int) {
	for _, channel := range codes {
		for k := range vectorBytes {
			w.Bytes(channel[k]<<4 | channel[vectorBytes+k])
		}
	}
}

// fixedFormat is what packing decides. For each block, a panel has any zero points as int8, the scales and the chunks.
// It ends with the greatest magnitude of its scales, and the biases.
type fixedFormat struct {
	HalfScales, HasZeros bool
	PanelBytes           int
}

// fixedMatMul is the plan of fixed_matmul.c.tmpl and of its routine.
type fixedMatMul struct {
	Helpers rowwise.Set
	thumb
	scheduler
	fixedFormat
	Routine            string
	Bits, Lanes, Depth int
	// A row has so many Chunks, each staged in ChunkBytes, and a block so many as PerBlock.
	Chunks, ChunkBytes, PerBlock int
	// AddsBias says that the panels lack the bias, which C adds.
	AddsBias bool
	Bias     int
}

// BlockHead is the bytes of a block's zero points and scales, and ZeroBytes those of the first.
func (m fixedMatMul) BlockHead() int { return m.ZeroBytes() + m.ScaleBytes()*m.Lanes }

func (m fixedMatMul) ZeroBytes() int {
	if m.HasZeros {
		return m.Lanes
	}
	return 0
}

func (m fixedMatMul) ScaleBytes() int { return floatFormat{Half: m.HalfScales}.Size() }

// ChunkWeights is the bytes of a panel's weights for one chunk.
func (m fixedMatMul) ChunkWeights() int { return m.Lanes * chunkLength * m.Bits / 8 }

// Tail is where a panel has its greatest scale.
func (m fixedMatMul) Tail() int { return m.PanelBytes - 4*m.Lanes - 4 }

// Fours are the registers of the sums of dsp_fixed.S.tmpl.
func (fixedMatMul) Fours() []registers {
	return []registers{consecutive("r", 6, 4), {"r10", "r11", "r12", "lr"}}
}

// fixedChannel is one of the two channels of a round of helium_fixed.S.tmpl. Its bytes are in Raw, and its sums go to
// Sums while those of the Last are joined.
type fixedChannel struct {
	Raw, Other string
	Sums, Last registers
}

func (fixedMatMul) Pair() []fixedChannel {
	first, second := registers{"r4", "r6", "r8"}, registers{"r10", "r12", "r0"}
	return []fixedChannel{{"q6", "q7", first, second}, {"q7", "q6", second, first}}
}

func (u fixedUnit) parse(l *layers.Layer, plan *targets.Plan) error {
	weights, err := packed.Of(l)
	if err != nil {
		return err
	}
	p := gemm.Of(l)
	m := fixedMatMul{
		Helpers: u.Set, scheduler: schedulerFrom(1), Routine: u.routine, Bits: weights.Bits(), Lanes: u.widths[0],
		Depth: p.Depth(), Chunks: symbolic.CeilDiv(p.Depth(), chunkLength), ChunkBytes: chunkHead + chunkLength*u.inputBytes,
		PerBlock: symbolic.CeilDiv(weights.Block, chunkLength), AddsBias: addsBias(p, false), Bias: p.Bias,
	}
	// Padding may add an eighth to the weights.
	for i := 1; i < len(u.widths) && 8*symbolic.CeilDiv(p.Outputs, m.Lanes)*m.Lanes > 9*p.Outputs; i++ {
		m.Lanes = u.widths[i]
	}
	if _, err := formatOf(p); err != nil {
		return err
	} else if weights.Blocks() > 1 && weights.Block%chunkLength != 0 || 8*m.Chunks*chunkLength > 9*m.Depth {
		return errors.New("its blocks or its rows are no multiple of 32")
	} else if p.Outputs < 8 {
		return errors.New("it has too few columns to repay rounding its inputs")
	}
	if err := planProduct(l, plan); err != nil {
		return err
	}
	splitPanels(p, m.Lanes, plan)
	plan.Scratch = func(tensor.Shape) int { return m.Chunks*m.ChunkBytes + 4*chunkLength }
	plan.Pack = func() ([]targets.Packed, error) { return u.pack(m, p, weights) }
	plan.Params = func(call *targets.Call) any {
		m := m
		m.fixedFormat = call.Packed["weights"].Format.(fixedFormat)
		return m
	}
	return nil
}

func (u fixedUnit) pack(m fixedMatMul, p gemm.Product, weights packed.Product) ([]targets.Packed, error) {
	matrix, err := weights.Load()
	if err != nil {
		return nil, err
	}
	bias, err := floatBiases(p, !m.AddsBias)
	if err != nil {
		return nil, err
	}
	m.HalfScales, m.HasZeros = matrix.ScaleType == tensor.Float16, matrix.ZeroType != 0
	panels, filters := p.Panels(m.Lanes), matrix.Filters()
	var w gemm.Writer
	for _, channels := range panels.Channels() {
		rows, codes := make([][]int, m.Lanes), make([][]int, m.Lanes)
		for lane, channel := range channels {
			rows[lane] = append(filters(channel).Weights, make([]int, m.Chunks*chunkLength-m.Depth)...)
		}
		for chunk := range m.Chunks {
			if chunk%m.PerBlock == 0 {
				m.writeBlockHead(&w, matrix, channels, chunk/m.PerBlock)
			}
			for lane, row := range rows {
				codes[lane] = row[chunk*chunkLength:]
			}
			u.writeChunk(&w, m.Bits, codes)
		}
		w.Words(floatBits(tensor.Float32, greatestScale(matrix, channels)))
		for _, channel := range channels {
			w.Words(floatBits(tensor.Float32, bias(channel)))
		}
	}
	m.PanelBytes = matrix.Blocks()*m.BlockHead() + m.Chunks*m.ChunkWeights() + 4 + 4*m.Lanes
	return packedPanels(w, panels.Count(), panels.Reach(), m.fixedFormat), nil
}

func greatestScale(matrix *packed.Matrix, channels []int) (greatest float64) {
	for _, channel := range channels {
		for block := range matrix.Blocks() {
			greatest = max(greatest, math.Abs(matrix.Scale(channel, block)))
		}
	}
	return greatest
}

func (m fixedMatMul) writeBlockHead(w *gemm.Writer, matrix *packed.Matrix, channels []int, block int) {
	for _, channel := range channels[:m.ZeroBytes()] {
		w.Bytes(int(matrix.Zero(channel, block)))
	}
	for _, channel := range channels {
		if scale := matrix.Scale(channel, block); m.HalfScales {
			w.Halves(floatBits(tensor.Float16, scale))
		} else {
			w.Words(floatBits(tensor.Float32, scale))
		}
	}
}
