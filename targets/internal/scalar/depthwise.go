package scalar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/templates"
)

// unrolledDepthwise is what unrolled_depthwise.c.tmpl sees. Its expressions are of the channel m, and of start2,
// start3..., which the Spans give.
type unrolledDepthwise struct {
	gemm.Epilogue
	Pixels targets.Loops
	Spans  []targets.Span
	// Corner is the index of the first tap. Inside tests that all taps meet the input; it is empty if they must.
	Corner []string
	Inside string
	Taps   []unrolledTap
}

// unrolledTap lies at an Offset from the first tap. Inside tests that it meets the input.
type unrolledTap struct {
	Offset int
	Inside string
}

// ParseUnrolledDepthwise is the targets.Parser of a QConv with the template unrolled_depthwise.c.tmpl.
func ParseUnrolledDepthwise(l *layers.Layer, plan *targets.Plan) error {
	const mostTaps, mostMultiplier = 49, 3
	p := gemm.Of(l)
	switch err := p.RequireFilters(); {
	case err != nil:
		return err
	case p.Groups == 1 || p.Inputs > 1 || p.Outputs > mostMultiplier:
		return errors.New("it is not depthwise")
	case p.Taps > mostTaps:
		return errors.New("its window is too large to unroll")
	}
	plan.Splits[1].Granule = p.Outputs
	plan.Params = func(c *targets.Call) any { return unroll(p, c.X(), c.Y()) }
	plan.Pack = func() ([]targets.Packed, error) {
		packed, err := packLists(p, 0)
		if err != nil {
			return nil, err
		}
		weights, err := packCentered(p, p.PanelsAcrossGroups(1))
		return append(packed, targets.Packed{Name: "weights", Data: weights, Reach: layers.Follow(1)}), err
	}
	return nil
}

func unroll(p gemm.Product, x, y targets.Operand) unrolledDepthwise {
	w, pixels := p.Filter.Window, y.Loops("i").Except(1)
	d := unrolledDepthwise{Epilogue: p.Epilogue(), Pixels: pixels, Spans: x.Spans(w, y, pixels.Index)}
	if d.Corner = []string{pixels.Index[0], "m"}; p.Outputs > 1 {
		d.Corner[1] = fmt.Sprintf("(m / %d)", p.Outputs)
	}
	var whole []string
	for i, s := range d.Spans {
		if d.Corner = append(d.Corner, fmt.Sprint("start", s.Axis)); w.IsPadded(i) {
			starts := s.Extent.Plus(1 - w.Span(i))
			whole = append(whole, fmt.Sprintf("smelt_within(start%d, smelt_max(%v, 0))", s.Axis, starts))
		}
	}
	d.Inside = strings.Join(whole, " && ")
	for _, index := range w.Kernel.Indices() {
		offset, tests := 0, []string(nil)
		for i, s := range d.Spans {
			distance := index[i] * s.Dilation
			if x.Full[s.Axis] > 1 { // an axis of one position has no stride in an index, so it has none here
				offset += distance * x.Stride(s.Axis)
			}
			if w.IsPadded(i) {
				position := templates.Plus(d.Corner[s.Axis], distance)
				tests = append(tests, fmt.Sprintf("smelt_within(%s, %v)", position, s.Extent))
			}
		}
		d.Taps = append(d.Taps, unrolledTap{offset, strings.Join(tests, " && ")})
	}
	return d
}
