package rvv

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// product is a QConv whose panels fill a group of Words.
type product struct {
	gemm.Product
	Words group
	// along is the spatial axis on which a tile's pixels lie.
	along int
}

func newProduct(l *layers.Layer, plan *targets.Plan) (product, error) {
	const leastShift = 6
	p := product{Product: gemm.Of(l), Words: group{Bits: 32, registerBits: plan.Vector.RegisterBits}}
	switch r := p.Requant; {
	case p.Words.registerBits == 0:
		return p, errors.New("the target's vector has no register_bits")
	case p.Exact:
		return p, errors.New("its sums may exceed 32 bits")
	case r != nil && (r.Shift < leastShift || r.Type == tensor.Int32):
		return p, errors.New("its results are too large")
	}
	p.along = gemm.ColumnAxis(p.Filter.Window, l.Inputs[0].Shape)
	return p, errors.Join(gemm.RequirePlane(p.Filter.Window), p.RequireFilters())
}

// inGroupsOf returns the product with sums of so many registers.
func (p product) inGroupsOf(size int) product {
	p.Words.Lanes = size * p.Words.registerBits / p.Words.Bits
	return p
}

func (p product) Halves() group { return p.Words.of(16) }
func (p product) Bytes() group  { return p.Words.of(8) }

// input is a group of the layer's inputs.
func (p product) input() group { return p.Words.of(p.Layer.Inputs[0].Type.Bits()) }

// Result is the type that is stored.
func (p product) Result() tensor.Type { return p.Layer.Outputs[0].Type }

// IsUsual reports whether the upper word of the product with the multiplier decides the result.
func (p product) IsUsual() bool {
	return p.Requant == nil || !p.Requant.TiesToEven && !p.Epilogue().HasOffsets() && p.Requant.Shift > 32
}

// Shift is what is left of the requantisation's, once Up bits of the product's lower word have joined the upper.
func (p product) Shift() int { return max(p.Requant.Shift-32, 1) }
func (p product) Up() int    { return max(33-p.Requant.Shift, 0) }

// ZeroInWords reports whether the zero point must be added before a result is saturated to int16.
func (p product) ZeroInWords() bool { return p.Result() == tensor.Int16 && p.Requant.Zero != 0 }

// HasCeiling reports whether the results are clamped below their type's limit.
func (p product) HasCeiling() bool { return p.Requant.Max < int(p.Result().Max()) }

// layout has the biases and the epilogue's fields, and then a row of weights of some bits for each step.
func (p product) layout(bits int) gemm.Layout {
	head := append([]gemm.Field{gemm.Bias}, p.Epilogue().Fields()...)
	return gemm.Layout{NR: p.Words.Lanes, KR: 1, Bits: bits, Head: head}
}

// Head counts the words of a panel before its weights, and Contents names them.
func (p product) Head() int { return p.layout(8).Bytes(0) / 4 }
func (p product) Contents() string {
	return []string{"biases", "biases, multipliers", "biases, multipliers, offsets"}[len(p.Epilogue().Fields())]
}

// mostPixels is how many sums fit the registers beside so many others, and beside those of the epilogue.
func (p product) mostPixels(others int) int {
	const most = 12 // Each has a pointer and a scalar too.
	size, epilogue := p.Words.size(), 1
	if !p.IsUsual() {
		epilogue = 3 + len(p.Epilogue().Fields()) // the lower word, a temporary and a mask
	}
	return min(registers/size-max(symbolic.CeilDiv(others, size), epilogue), most)
}

// sumBeats is what a tile of so many pixels takes besides its products.
func (p product) sumBeats(pixels int) int {
	const setup, store = 14, 2
	words := p.Words.size()
	each := 3*words + 2*p.Halves().size() + 2*p.Bytes().size() + store
	if !p.IsUsual() {
		each += 6 * words
	}
	return setup + words + pixels*each
}

// plane places the window over the operands of a call.
func (p product) plane(x, y targets.Operand) gemm.Plane {
	return gemm.PlaneAlong(p.Filter.Window, x, y, p.along).Tight()
}

// extents are the images, rows and columns of a box.
func (p product) extents(box tensor.Shape) (images, rows, columns int) {
	columns = max(box[p.along+2], 1)
	return box[0], box[2:].Size() / columns, columns
}

// sums are the accumulators of a tile: Count channels of some Pixels, whose biases are at the Panel. The first
// goes Out.
type sums struct {
	product
	WeightBits int
	Count      symbolic.Int
	Panel, Out vec.Pointer
	Pixels     []pixel
}

// pixel is a Sum, which goes To the output if the pixel Exists.
type pixel struct {
	Sum    string
	To     vec.Pointer
	Exists vec.Inside
}

func sumName(pixel int) string { return fmt.Sprint("s", pixel) }

// span is the pixels of a tile: so many from the first on, in a run of some length. They may overhang its end.
type span struct {
	first, length symbolic.Int
	pixels        int
	overhangs     bool
}

// newSpan adds the loop over the tiles of a run. The last moves back to fit, if the run is sure to allow that.
func newSpan(loops *vec.Nest, length symbolic.Int, pixels int, mayMoveBack bool) span {
	s := span{length: length, pixels: pixels}
	if ragged := !length.Mod(pixels).Is(0); ragged && mayMoveBack && length.Low() >= pixels {
		s.first = loops.Clamped("first", vec.Zero, length, pixels, length.Plus(-pixels))
	} else {
		s.first, s.overhangs = loops.Span("first", vec.Zero, length, pixels), ragged
	}
	if !s.overhangs {
		s.first = s.first.Within(0, max(length.High()-pixels, 0))
	}
	return s
}

// surely is how many pixels of the last tile are sure to exist.
func (s span) surely() int {
	switch {
	case !s.overhangs:
		return s.pixels
	case s.length.IsConst():
		return s.length.High() % s.pixels
	}
	return 1
}

// newSums is for the panel at a channel of a run of some. Its first pixel goes to an address, and the others a pitch on.
func (p product) newSums(panel vec.Pointer, channel, channels symbolic.Int, s span, to vec.Pointer, pitch int) sums {
	all := sums{product: p, Count: symbolic.Const(p.Words.Lanes), Panel: panel}
	all.Out = to.Add(channel).Add(s.first.Times(pitch))
	if count := vec.Left(channel, channels, p.Words.Lanes); count != nil {
		all.Count = *count
	}
	for i := range s.pixels {
		one := pixel{Sum: sumName(i), To: vec.Fixed("out", i*pitch)}
		if i >= s.surely() {
			one.Exists = vec.Inside{{At: s.first.Plus(i), Size: s.length}}
		}
		all.Pixels = append(all.Pixels, one)
	}
	return all
}

// cheapest returns the candidate of the fewest beats, the first of equals, and whether there is any.
func cheapest[T any](candidates []T, beats func(T) int) (best T, found bool) {
	least := 0
	for _, candidate := range candidates {
		if cost := beats(candidate); !found || cost < least {
			best, least, found = candidate, cost, true
		}
	}
	return best, found
}

// countDown lists the numbers from one down to 1.
func countDown(from int) (numbers []int) {
	for ; from > 0; from-- {
		numbers = append(numbers, from)
	}
	return numbers
}

var errNoRoom = errors.New("its sums do not fit the registers in such groups")
