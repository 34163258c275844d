package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// qproduct is what the parsers of QConv share.
type qproduct struct {
	machine
	gemm.Product
	qgrid
	// size is the bytes of a staged element: 1 in quads and 2 in pairs. Staging adds flip to each.
	size, flip int
	// layout is that of a row of the constant "panels", which has one for each vector of channels.
	layout gemm.Layout
}

func (m machine) newQProduct(l *layers.Layer, plan *targets.Plan) (qproduct, error) {
	p := qproduct{machine: m, Product: gemm.Of(l), size: 2}
	if m.hasQuads() && p.hasByteWeights() && l.Inputs[0].Type == tensor.Int8 {
		p.size, p.flip = 1, m.InputFlip
	}
	p.layout = m.qlayout(p.size, p.Epilogue().Fields()...)
	if p.Exact {
		p.layout.Head = append(p.layout.Head, gemm.Carry)
	}
	var err error
	p.qgrid, err = newQGrid(l, p.Filter.Window, plan)
	return p, errors.Join(err, checkRequant(p.Requant), p.RequireFilters())
}

// hasQuads reports whether the instruction set multiplies four bytes in each lane, and not only two int16.
func (m machine) hasQuads() bool { return m.DotProduct == "int8" }

// qlayout has a vector of biases, one for each field, and then a word of elements of some size for each lane and step.
func (m machine) qlayout(size int, fields ...gemm.Field) gemm.Layout {
	return gemm.Layout{NR: m.Lanes, KR: 4 / size, Bits: 8 * size, Head: append([]gemm.Field{gemm.Bias}, fields...)}
}

// hasByteWeights reports whether the weights, less their zero points, are sure to be int8.
func (p qproduct) hasByteWeights() bool {
	middle := int(p.Layer.Inputs[1].Type.Min()) + 128
	return !slices.ContainsFunc(p.WeightZeros, func(zero int) bool { return zero != middle })
}

// pack plans panels of so many steps. source gives the place in a filter of each weight of one pixel of a fold, or -1.
func (p qproduct) pack(plan *targets.Plan, panels gemm.Panels, steps int, source func(pixel, k int) int) {
	reach := panels.Split(plan)
	plan.Pack = func() ([]targets.Packed, error) {
		folded, filters, err := p.lanes(panels, steps, source)
		if err != nil {
			return nil, err
		}
		return []targets.Packed{{Name: "panels", Data: p.layout.Pack(tensor.Int32, folded, filters), Reach: reach}}, nil
	}
}

// lanes returns the panels with the pixels of a fold side by side, and what each of their lanes multiplies.
func (p qproduct) lanes(panels gemm.Panels, steps int, source func(pixel, k int) int,
) (gemm.Panels, gemm.Filters, error) {
	panels.Run *= p.fold
	filters, err := p.Filters(p.flip)
	return panels, func(lane int) gemm.Filter {
		pixel := lane / p.Channels()
		return filters(lane%p.Channels()).Gather(steps*p.layout.KR, func(k int) int { return source(pixel, k) })
	}, err
}

// tiler begins the tiles of a box that has so many channels of a group, for panels of so many steps.
func (p qproduct) tiler(grid qgrid, channels, steps int) qtiler {
	return qtiler{qgrid: grid, layout: p.layout, steps: steps, channels: channels, requant: p.Requant, exact: p.Exact}
}

// checkRequant refuses what integer.h cannot requantise.
func checkRequant(r *layers.Requant) error {
	const leastShift = 6
	switch {
	case r == nil:
	case r.Type != tensor.Int8 && r.Type != tensor.Int16:
		return errors.New("it requantises neither to int8 nor to int16")
	case r.Shift < leastShift:
		return errors.New("its scale is too large")
	}
	return nil
}
