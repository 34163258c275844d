package cuda

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// packedTensorCores is smelt_packed_product, for quantised weights, and for weights of 16 bits that meet float32.
type packedTensorCores struct {
	// plain has as many threads as the warps, and half of their depth.
	plain tiles
	warps size
}

func (t packedTensorCores) suits(p *product) (bool, error) {
	const balance, leastRows, leastDepth = 96, 32, 16
	require := p.requireFiniteWeights
	if p.IsPacked() {
		require = p.requireWholeSteps
	}
	if err := require(); err != nil {
		return false, err
	}
	return p.size().rows >= leastRows && p.Depth() >= leastDepth && p.fillsDevice(t.plain.side, balance), nil
}

// requireWholeSteps asks that each fragment of weights be exact in 16 bits, and have one scale in each column.
func (p *product) requireWholeSteps() error {
	const fragmentDepth = 16
	if p.codes.Blocks() > 1 && p.codes.Block%fragmentDepth != 0 {
		return fmt.Errorf("its blocks are not a multiple of %d weights", fragmentDepth)
	}
	m, err := p.codes.Load()
	if err == nil && m.ZeroType.IsFloat() {
		err = errors.New("its zero points do not fit a byte")
	}
	return err
}

// requireFiniteWeights keeps out the infinities that would make NaN of an input's terms of 0.
func (p *product) requireFiniteWeights() error {
	if err := p.RequireWeights(); err != nil {
		return err
	}
	data, err := targets.Constants(p.Layer.Inputs[1])
	if err != nil {
		return err
	}
	w, exponent := data[0], uint16(0x7c00)
	if w.Type == tensor.BFloat16 {
		exponent = 0x7f80
	}
	for i := range w.Size() {
		if binary.LittleEndian.Uint16(w.Data[2*i:])&exponent == exponent {
			return errors.New("a weight is not finite")
		}
	}
	return nil
}

func (t packedTensorCores) arrange(p *product, k *productKernel) {
	t.plain.arrange(p, k)
	term, leftTerms, rightTerms := k.Left.Type, 1, 1
	if term == tensor.Float32 {
		term, leftTerms = tensor.BFloat16, 3
	}
	if p.Layer.Inputs[1].Type == tensor.Float16 {
		rightTerms = 2
	}
	plainTile := size{t.plain.side, t.plain.side, t.plain.depth}
	k.Function, k.Tile, k.Team = "smelt_packed_product", plainTile, t.warps
	k.Tile.depth *= 2
	k.Threads, k.round = warpSize*k.Team.count(), k.Tile.depth
	k.Options = []any{k.downRows, fmt.Sprint("smelt_", term), leftTerms, rightTerms, plainTile, t.plain.threads}
}
