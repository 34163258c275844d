package xpulp

import (
	"errors"

	"github.com/smelt/smelt/layers"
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
	if err := targets.RequireConstants(l.Inputs[2:]...); err != nil {
		return err
	}
	zeros, err := targets.Constants(l.Inputs[2:]...)
	if err != nil {
		return err
	}
	if zeros[0].Size() != 1 || zeros[1].Size() != 1 {
		return errors.New("it has several zero points for one operand")
	}
	shifts := map[tensor.Type]int{tensor.Uint8: -128}
	p := matMulParams{
		Tile: tile{word, gemm.CeilDiv(depth, word)}, Depth: depth,
		LeftShift: shifts[zeros[0].Type], RightShift: shifts[zeros[1].Type],
	}
	p.LeftZero, p.RightZero = int(zeros[0].Int(0))+p.LeftShift, int(zeros[1].Int(0))+p.RightShift
	plan.Splits[last].Granule, plan.Splits[last-1].Granule = word, word
	plan.Scratch = func(tile tensor.Shape) int { return (tile[last-1] + word) * (p.Tile.Bytes() + word) }
	plan.Params = func(*targets.Call) any { return p }
	return nil
}
