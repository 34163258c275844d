package gemm

import (
	"encoding/binary"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// Layout is the order of a packed panel: the Head, the weights as [depth / KR][NR][KR], and the Tail. Zeros fill the
// spare lanes, and the depth up to a multiple of KR.
type Layout struct {
	// NR is the lanes of a panel, and KR how many consecutive weights of a lane lie together.
	NR, KR int
	// Bits is the width of a weight: a power of two. Narrow ones fill each byte from its low bits up.
	Bits int
	// Shift, if set, is added to each weight of a filter. Zero gives the weights as the model has them.
	Shift Field
	// Head and Tail have a row of NR words for each field.
	Head, Tail []Field
}

// Bytes is the size of a panel of filters that have depth weights.
func (l Layout) Bytes(depth int) int { return 4*l.NR*(len(l.Head)+len(l.Tail)) + l.weightBytes(depth) }

func (l Layout) weightBytes(depth int) int {
	return symbolic.CeilDiv(symbolic.RoundUp(depth, l.KR)*l.NR*l.Bits, 8)
}

// Pack returns a constant with a row for each panel. The kernel reads it through a pointer to t.
func (l Layout) Pack(t tensor.Type, p Panels, filters Filters) *tensor.Tensor {
	var w Writer
	for i, channels := range p.Channels() {
		if l.Append(&w, fill(channels, filters)); i == 0 {
			w = slices.Grow(w, (p.Count()-1)*len(w))
		}
	}
	return w.Rows(t, p.Count())
}

// Append writes one panel of NR filters. Its depth is that of the longest.
func (l Layout) Append(w *Writer, panel []Filter) {
	w.Fields(panel, l.Head...)
	depth := 0
	for _, f := range panel {
		depth = max(depth, len(f.Weights))
	}
	to := w.Zeros(l.weightBytes(depth))
	for lane, f := range panel {
		shift := 0
		if l.Shift != nil {
			shift = l.Shift(f)
		}
		if l.Bits == 32 && l.KR == 1 { // as most weights of large models are
			for k, weight := range f.Weights {
				binary.LittleEndian.PutUint32(to[4*(k*l.NR+lane):], uint32(weight+shift))
			}
			continue
		}
		for k, at := 0, lane*l.KR; k < len(f.Weights); k, at = k+l.KR, at+l.NR*l.KR {
			for i, weight := range f.Weights[k:min(k+l.KR, len(f.Weights))] {
				put(to, (at+i)*l.Bits, l.Bits, weight+shift)
			}
		}
	}
	w.Fields(panel, l.Tail...)
}

// put sets some bits, which are zero, to the low bits of a value.
func put(to []byte, first, bits, value int) {
	if bits < 8 {
		to[first/8] |= byte(value) & (1<<bits - 1) << (first % 8)
		return
	}
	for i := range bits / 8 {
		to[first/8+i] = byte(value >> (8 * i))
	}
}

// Writer collects packed constants in the order in which a kernel reads them, little-endian.
type Writer []byte

// Words writes the low 32 bits of each value.
func (w *Writer) Words(values ...int) {
	for _, v := range values {
		*w = binary.LittleEndian.AppendUint32(*w, uint32(v))
	}
}

// Halves writes the low 16 bits of each value.
func (w *Writer) Halves(values ...int) {
	for _, v := range values {
		*w = binary.LittleEndian.AppendUint16(*w, uint16(v))
	}
}

// Bytes writes the low 8 bits of each value.
func (w *Writer) Bytes(values ...int) {
	for _, v := range values {
		*w = append(*w, byte(v))
	}
}

// Floats writes each value rounded to a type of whole bytes.
func (w *Writer) Floats(t tensor.Type, values ...float64) {
	for _, v := range values {
		put(w.Zeros(t.Bytes(1)), 0, t.Bits(), int(tensor.FloatScalar(t, v).Bits))
	}
}

// Fields writes, for each field in turn, a word for each filter.
func (w *Writer) Fields(filters []Filter, fields ...Field) {
	for _, field := range fields {
		for _, f := range filters {
			w.Words(field(f))
		}
	}
}

// Zeros writes so many bytes of 0, and returns them. They may be changed until the next write.
func (w *Writer) Zeros(bytes int) []byte {
	*w = append(*w, make([]byte, bytes)...)
	return (*w)[len(*w)-bytes:]
}

// Rows returns what was written as a matrix of t, whose rows are equally long.
func (w Writer) Rows(t tensor.Type, rows int) *tensor.Tensor {
	return &tensor.Tensor{Type: t, Shape: tensor.Shape{rows, len(w) / t.Bytes(1) / rows}, Data: w}
}
