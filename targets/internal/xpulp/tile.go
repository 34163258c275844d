package xpulp

import (
	"cmp"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// word is the bytes in a register, and so the products of one instruction. It is also the side of a tile of sums.
const word = 4

// tile is what the template "xpulp tile" sees: Rows by four sums, of Words words of products each.
type tile struct{ Rows, Words int }

// Bytes is the length of a row.
func (t tile) Bytes() int { return word * t.Words }

// Unroll is how many words a round of the loop takes.
func (t tile) Unroll() int {
	const mostUnrolled, usual = 6, 4
	if t.Words <= mostUnrolled {
		return t.Words
	}
	return usual
}

// Sum spells a sum as a signed operand.
func (tile) Sum(row, column int) string { return fmt.Sprintf("(int32_t)s%d%d", row, column) }

// checkConv refuses what neither kernel for convolutions takes.
func checkConv(p gemm.Product) error {
	return cmp.Or(gemm.RequirePlane(p.Filter.Window), p.RequireFilters())
}

// IsAligned reports whether each run of v's bytes along an axis starts at a word. Before the graph is laid out, it is
// taken to.
func IsAligned(v *layers.Value, inner int) bool {
	for axis, stride := range v.Place.Strides {
		if axis != inner && v.Shape[axis] > 1 && stride%word != 0 {
			return false
		}
	}
	return v.Place.Offset%word == 0
}
