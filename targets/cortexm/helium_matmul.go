package cortexm

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// heliumMatMul is the plan of helium_matmul.c.tmpl. Its offsets count words.
type heliumMatMul struct {
	product
	Blocks []heliumBlock
	Column heliumColumn
	// A pass has eight starting sums at 0, its weights at 8, and then these.
	MultipliersOffset, ZerosOffset, PassWords int
}

// heliumBlock has the columns below Interleaved in whole panels, and the others in a half one.
type heliumBlock struct {
	block
	Gemm        heliumGemm
	Interleaved int
}

func parseHeliumMatMul(l *layers.Layer, plan *targets.Plan) error {
	m, err := parseProduct(l, plan)
	if err != nil {
		return err
	}
	p := heliumMatMul{product: m, MultipliersOffset: heliumChannels + symbolic.RoundUp(m.Depth, vectorBytes)}
	p.ZerosOffset = p.MultipliersOffset + 4
	if p.PassWords = p.ZerosOffset; m.ColumnZero != 0 {
		p.PassWords += 4
	}
	plan.Overread = vectorBytes - 1
	plan.Scratch = func(tile tensor.Shape) int { return p.width(tile[len(tile)-1]) * p.PassWords }
	plan.Params = p.params
	return nil
}

func (p heliumMatMul) width(columns int) int {
	return blockWidth(columns, heliumChannels, 8*p.PassWords)
}

func (p heliumMatMul) params(call *targets.Call) any {
	p.product, p.Column = p.in(call), heliumColumn{Depth: p.Depth, Pitch: call.In(1).Stride(-2)}
	for _, b := range blocksOf(call, p.width(call.Y().Extent(-1).High())) {
		routine := heliumGemm{
			inputSize:     1,
			heliumScaling: heliumScaling{p.scaling}, Depth: p.Depth, Channels: b.Width, Asymmetric: p.ColumnZero != 0,
			InPitch: call.X().Stride(-2), OutPitch: call.Y().Stride(-2), pixels: call.Y().Extent(-2),
		}
		p.Blocks = append(p.Blocks, heliumBlock{b, routine, b.Width - routine.half()})
	}
	return p
}

// heliumColumn is the plan of helium_column.S.tmpl, which packs Depth bytes that lie Pitch apart.
type heliumColumn struct {
	thumb
	Depth, Pitch int
}

// Bits is the narrowest width of lanes that holds the offsets.
func (c heliumColumn) Bits() int {
	switch {
	case c.Pitch == 1:
		return 8
	case c.Pitch >= 0 && 7*c.Pitch < 1<<16:
		return 16
	}
	return 32
}

func (c heliumColumn) Lanes() int   { return 8 * vectorBytes / c.Bits() }
func (c heliumColumn) InStep() int  { return c.Lanes() * c.Pitch }
func (c heliumColumn) Ragged() bool { return c.Depth%vectorBytes != 0 }

// OutSteps has one for each store of a vector's bytes. The last also skips the vectors of the other three filters.
func (c heliumColumn) OutSteps() []int {
	steps := batches(vectorBytes, c.Lanes())
	steps[len(steps)-1] += 3 * vectorBytes
	return steps
}
