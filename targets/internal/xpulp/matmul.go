package xpulp

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// matMulParams is what xpulp_matmul.c.tmpl sees.
type matMulParams struct {
	Tile  tile
	Depth int
	// Each operand becomes int8 by adding its shift, and then has this zero point.
	LeftShift, LeftZero, RightShift, RightZero int
}

func parseMatMul(l *layers.Layer, plan *targets.Plan) error {
	// Past this depth, packed operands would crowd the tiles out of a small L1.
	const mostDepth = 2048
	y := l.Outputs[0]
	depth, last := l.Inputs[0].Shape[l.Inputs[0].Rank()-1], y.Rank()-1
	if y.Shape[last-1] < word || y.Shape[last] < word || depth < word || depth > mostDepth {
		return errors.New("its shape does not repay packing the operands")
	}
	left, right, err := gemm.Of(l).OperandZeros()
	if err != nil {
		return err
	}
	shifts := map[tensor.Type]int{tensor.Uint8: -128}
	p := matMulParams{
		Tile: tile{word, symbolic.CeilDiv(depth, word)}, Depth: depth,
		LeftShift: shifts[l.Inputs[0].Type], RightShift: shifts[l.Inputs[1].Type],
	}
	p.LeftZero, p.RightZero = left+p.LeftShift, right+p.RightShift
	plan.Splits[last].Granule, plan.Splits[last-1].Granule = word, word
	plan.Scratch = func(tile tensor.Shape) int { return (tile[last-1] + word) * (p.Tile.Bytes() + word) }
	plan.Params = func(*targets.Call) any { return p }
	return nil
}
