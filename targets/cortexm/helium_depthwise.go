package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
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
		return table + d.Outputs*gemm.CeilDiv(d.Groups, vectorBytes/2)*(6*d.Taps+22)
	}
	return table + d.Outputs*gemm.CeilDiv(d.Groups, vectorBytes)*(10*d.Taps+28)
}

func (d *depthwise) packHelium(w *gemm.Writer, panel []gemm.Filter) {
	// Each widening of a vector parts its even lanes from its odd ones.
	sums, put := slices.Concat(everyNth(panel, 0, 2), everyNth(panel, 1, 2)), w.Halves
	if len(panel) == vectorBytes {
		sums = slices.Concat(everyNth(panel, 0, 4), everyNth(panel, 2, 4), everyNth(panel, 1, 4), everyNth(panel, 3, 4))
		put = w.Bytes
	}
	w.Fields(sums, gemm.Bias)
	gemm.Layout{NR: len(panel), KR: 1, Bits: 8 * vectorBytes / len(panel)}.Append(w, panel)
	if w.Fields(sums, d.scaling.multiplier); d.Outputs > 1 { // the offsets at which the results are scattered
		for lane := range panel {
			put(lane * d.Outputs)
		}
	}
}

// pairsFitHalfwords reports whether all weights are bytes, and the products of each pair of taps add up in 16 bits.
func (d *depthwise) pairsFitHalfwords(filters gemm.Filters) bool {
	for channel := range d.Channels() {
		f := filters(channel)
		for tap := 0; tap < d.Taps; tap += 2 {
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
	// Bytes says that there are sixteen lanes, and Loops that a pixel takes several steps.
	Bytes, Loops bool
	// Held, if any, has the pointer of each tap for the whole of an indirect routine.
	Held registers
	Sums []depthwiseSum
	// Load fetches the inputs of a tap.
	Load string
}

// depthwiseSum is a vector of sums. With sixteen lanes, it takes one Half of the halfwords in Pairs.
type depthwiseSum struct {
	narrowing
	Pairs string
}

func newHeliumDepthwise(d *depthwise, r depthwiseRoutine) any {
	const mostHeld = 9
	p := heliumDepthwise{
		depthwiseRoutine: r, heliumScaling: heliumScaling{d.scaling},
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
	for i, sum := range vectors(4, r.Lanes/4) {
		scale := p.Narrow(sum, register("q", 4+i/2*2), halves[i%2], "lr").By("q0", "q1", "q2")
		p.Sums = append(p.Sums, depthwiseSum{scale, register("q", 2+i/2)})
	}
	return p
}

func (p heliumDepthwise) LaneBits() int { return 8 * vectorBytes / p.Lanes }

// PixelSkip is InSkip, with the Rewind that a routine of one step has left out.
func (p heliumDepthwise) PixelSkip() int {
	if p.Loops {
		return p.InSkip
	}
	return p.InSkip + p.Rewind
}
