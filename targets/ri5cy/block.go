package ri5cy

import (
	"cmp"
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// fixedRegisters are a depthwise routine's three pointers, spare, bias, two words of input, and the requantizer's.
const fixedRegisters = 7 + requantRegisters

// block is outputs of a depthwise channel that are computed together, so that they share their loads.
type block struct {
	height, width int
	words         []frameWord
	vectors       []vector
	// live is the most accumulators in use at once.
	live int
}

type position struct{ row, column int }

// frameWord is four inputs of a row, and the dot products that they enter.
type frameWord struct {
	position
	products []product
}

// vector is the weights for four adjacent inputs under a row of the window. The first input is so many columns from
// the window's start; those outside the window have zeros.
type vector struct{ row, first int }

// product adds to an output, for the last time or not.
type product struct {
	output position
	vector vector
	last   bool
}

func newBlock(p gemm.Plane, height, width int) block {
	b, found := block{height: height, width: width}, map[position]int{}
	for row := range height {
		for column := range width {
			var last *product
			for tap := range p.Taps() {
				start, v := column*p.Columns.Stride, vector{row: tap / p.Columns.Taps}
				at := position{row*p.Rows.Stride + v.row*p.Rows.Dilation, start + tap%p.Columns.Taps*p.Columns.Dilation}
				at.column &^= word - 1
				if v.first = at.column - start; last != nil && last.vector == v {
					continue
				}
				if _, known := found[at]; !known {
					found[at], b.words = len(b.words), append(b.words, frameWord{position: at})
				}
				w := &b.words[found[at]]
				w.products = append(w.products, product{output: position{row, column}, vector: v})
				if last = &w.products[len(w.products)-1]; !slices.Contains(b.vectors, v) {
					b.vectors = append(b.vectors, v)
				}
			}
			last.last = true
		}
	}
	slices.SortFunc(b.words, func(a, b frameWord) int { return cmp.Or(a.row-b.row, a.column-b.column) })
	begun, live := map[position]bool{}, 0
	for _, w := range b.words {
		for _, p := range w.products {
			if !begun[p.output] {
				begun[p.output], live = true, live+1
			}
			if b.live = max(b.live, live); p.last {
				live--
			}
		}
	}
	return b
}

func (b block) fits() bool { return fixedRegisters+len(b.vectors)+b.live <= len(registers) }

// cycles leaves out the requantisation. A misaligned load takes two, and later blocks in a row may have them.
func (b block) cycles(columns gemm.Axis) float64 {
	load := 1.0
	if step := b.width * columns.Stride; step%word != 0 && columns.Out.High() > b.width {
		load = 1.75 - 0.25*float64(1-step%2)
	}
	cycles := load * float64(len(b.words))
	for _, w := range b.words {
		cycles += float64(len(w.products))
	}
	return cycles
}

// bestBlock returns the block that covers a plane in the fewest cycles.
func bestBlock(p gemm.Plane) (best block) {
	const mostWidth, mostHeight, mostOutputs = 4, 6, 12
	// pieces has how often each size occurs when an extent is covered.
	pieces := func(extent symbolic.Int, size int) [][2]int {
		if extent.IsConst() {
			return [][2]int{{size, extent.High() / size}, {extent.High() % size, 1}}
		}
		return [][2]int{{size, extent.High() / size}, {1, size / 2}}
	}
	least := math.Inf(1)
	for width := 1; width <= min(mostWidth, max(p.Columns.Out.High(), 1)); width++ {
		for height := 1; height <= min(mostHeight, mostOutputs/width, max(p.Rows.Out.High(), 1)); height++ {
			b := newBlock(p, height, width)
			cycles := float64(len(b.vectors))
			for _, rows := range pieces(p.Rows.Out, height) {
				for _, columns := range pieces(p.Columns.Out, width) {
					cycles += float64(rows[1]*columns[1]) * newBlock(p, rows[0], columns[0]).cycles(p.Columns)
				}
			}
			if b.fits() && cycles < least {
				best, least = b, cycles
			}
		}
	}
	return best
}
