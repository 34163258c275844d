package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// parseHeliumDepthwise computes sixteen channels at once, adding the products of two taps in 16 bits. Where those could
// overflow, or there are few channels, or the inputs are int16, it computes eight, on weights of 16 bits.
func parseHeliumDepthwise(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	size := c.scaling.Size()
	unit := depthwiseUnit{"helium_depthwise.S.tmpl", 127 * size, newHeliumDepthwise}
	d, err := c.asDepthwise(plan, unit, vectorBytes/size)
	if err != nil {
		return err
	}
	if _, asGroups := (heliumConv{integerConv: c}).cheapestMerge(); d.Outputs > 1 && asGroups < d.heliumCost() {
		return errors.New("it has few channels with many filters, which are faster as groups")
	}
	d.tabulates = true
	plan.Pack = func() ([]targets.Packed, error) {
		filters, err := d.Filters(0)
		if err != nil {
			return nil, err
		}
		lanes := vectorBytes
		if size > 1 || d.Groups*d.abreast <= vectorBytes/2 || !d.pairsFitHalfwords(filters) {
			lanes /= 2
		}
		return d.pack(filters, lanes, d.packHelium), nil
	}
	return nil
}

// heliumCost is about how many instructions a pixel takes.
func (d *depthwise) heliumCost() int {
	table := int(d.borderShare() * float64(6*d.Taps))
	if d.Groups <= vectorBytes/2 || d.scaling.Size() > 1 {
		return table + d.Outputs*symbolic.CeilDiv(d.Groups, vectorBytes/2)*(6*d.Taps+22)
	}
	return table + d.Outputs*symbolic.CeilDiv(d.Groups, vectorBytes)*(10*d.Taps+28)
}

// packHelium writes a panel in the order in which the routine reads it.
func (d *depthwise) packHelium(w *gemm.Writer, panel []gemm.Filter) {
	// Each widening of a vector parts its even lanes from its odd ones.
	weights, put := gemm.Layout{NR: len(panel), KR: 1, Bits: 8 * vectorBytes / len(panel)}, w.Bytes
	if len(panel) == vectorBytes {
		weights.Append(w, panel)
		for _, first := range []int{0, 2, 1, 3} {
			w.Fields(everyNth(panel, first, 4), gemm.Bias, d.scaling.multiplier)
		}
	} else {
		sums := slices.Concat(everyNth(panel, 0, 2), everyNth(panel, 1, 2))
		w.Fields(sums, gemm.Bias)
		weights.Append(w, panel)
		w.Fields(sums, d.scaling.multiplier)
		put = w.Halves
	}
	if d.Outputs > 1 { // the offsets at which the results are scattered
		for lane := range panel {
			put(lane * d.Outputs)
		}
	}
}

// pairsFitHalfwords reports whether all weights are bytes, and the products of any two neighbouring taps add up in 16
// bits.
func (d *depthwise) pairsFitHalfwords(filters gemm.Filters) bool {
	for channel := range d.Channels() {
		f := filters(channel)
		for tap := range d.Taps {
			a, b := f.Centered(tap), f.Centered(tap+1)
			if min(a, b) < -128 || max(a, b) > 127 || a+b == -256 {
				return false
			}
		}
	}
	return true
}

// heliumDepthwise is the plan of helium_depthwise.S.tmpl.
type heliumDepthwise struct {
	depthwiseRoutine
	heliumScaling
	scheduler
	// Bytes says that there are sixteen lanes, and Loops that a pixel takes several steps.
	Bytes, Loops bool
	// Held, if any, has the pointer of each tap for the whole of an indirect routine.
	Held registers
	// Load fetches the inputs of a tap.
	Load string
}

func newHeliumDepthwise(d *depthwise, r depthwiseRoutine) any {
	const mostHeld = 9
	p := heliumDepthwise{
		depthwiseRoutine: r, heliumScaling: heliumScaling{d.scaling}, scheduler: schedulerFrom(0),
		Bytes: r.Lanes == vectorBytes, Loops: r.Channels > r.Lanes, Load: "vldrh.16",
	}
	if p.Bytes {
		p.Load = "vldrb.8"
	} else if p.Size() == 1 {
		p.Load = "vldrb.s16"
	}
	if r.Indirect && p.Bytes && len(r.Taps) <= mostHeld {
		p.Held = consecutive("r", 4, len(r.Taps))
	}
	return p
}

// ZeroRegister has the HeldZero.
func (p heliumDepthwise) ZeroRegister() string {
	if p.Held != nil {
		return "r0"
	}
	return "r12"
}

// isShort says that an LE instruction reaches the start of the code for the taps.
func (p heliumDepthwise) isShort() bool { return len(p.Taps) <= 64 }

// CountsSteps and CountsPixels say which loop the core counts by itself. A ragged step needs the channels left.
func (p heliumDepthwise) CountsSteps() bool  { return p.isShort() && p.Loops && p.Tail() == 0 }
func (p heliumDepthwise) CountsPixels() bool { return p.isShort() && !p.Loops && !p.Indirect }
func (p heliumDepthwise) Steps() int         { return p.Channels / p.Lanes }

// heliumTap has the register through which an indirect routine reads a tap, and what becomes of its products.
type heliumTap struct {
	tap
	Routine  heliumDepthwise
	Pointer  string
	Products []tapProduct
}

// tapProduct takes the products of the even or the odd bytes: a Half. They open the Pair of two taps, or they join it.
// A finished pair is added to the low bits, unless it is their vector already, and may count towards the estimate.
type tapProduct struct {
	Half, Pair                            string
	Joins, AddsLow, Estimated, StartsHigh bool
}

func (heliumDepthwise) Halves() [2]string { return halves }

// HeliumTaps pairs the taps of the two halves in turn, so that only one pair is open at a time. A product that stays
// alone is too small to mislead the estimate, unless that has the rounding errors of very many others.
func (p heliumDepthwise) HeliumTaps() []heliumTap {
	const mostWithoutOne = 128
	taps, last := make([]heliumTap, len(p.Taps)), len(p.Taps)-1
	for i, t := range p.Taps {
		if taps[i] = (heliumTap{tap: t, Routine: p, Pointer: register("r", 4+i%2*2)}); p.Held != nil {
			taps[i].Pointer = p.Held[i]
		}
	}
	for h, half := range halves {
		low, high, maySkip := false, false, last > 0 && last < mostWithoutOne
		for i := range taps {
			product := tapProduct{Half: half, Pair: "%low" + half, Joins: i > 0 && (i+h)%2 == 1}
			if low {
				product.Pair = "%pair"
			}
			if finished := (i+h)%2 == 1 || i == last; finished {
				product.Estimated = product.Joins || !maySkip
				product.AddsLow, product.StartsHigh = low, product.Estimated && !high
				low, high, maySkip = true, high || product.Estimated, maySkip && product.Joins
			}
			if taps[i].Products = append(taps[i].Products, product); product.Joins {
				slices.Reverse(taps[i].Products)
			}
		}
	}
	return taps
}

// Scale requantises the vector of the even or the odd sums into the halfwords of another.
func (p heliumDepthwise) Scale(from, to, half string) narrowing {
	return p.Narrow(from, to, half, p.ZeroRegister()).By("%multipliers", "%product", "%spare")
}

func (p heliumDepthwise) LaneBits() int { return 8 * vectorBytes / p.Lanes }

// PixelSkip is InSkip, with the Rewind that a routine of one step has left out.
func (p heliumDepthwise) PixelSkip() int {
	if p.Loops {
		return p.InSkip
	}
	return p.InSkip + p.Rewind
}

// heliumTable is the plan of helium_table.S.tmpl, for elements of a size.
type heliumTable struct {
	thumb
	gemm.Plane
	size int
}

func (heliumTable) Template() string { return "helium_table.S.tmpl" }

// Bytes is the size of so many elements.
func (t heliumTable) Bytes(elements int) int { return t.size * elements }

// TableBytes is the size of the table, and RowBytes that of the pointers to a row of taps.
func (t heliumTable) TableBytes() int { return t.Rows.Taps * t.RowBytes() }
func (t heliumTable) RowBytes() int   { return 4 * t.Columns.Taps }

// FourColumns is the positions from one vector of columns to the next.
func (t heliumTable) FourColumns() int { return 4 * t.Columns.Dilation }
