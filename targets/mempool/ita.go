package mempool

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/xpulp"
	"github.com/smelt/smelt/tensor"
)

const (
	word     = 4
	itaUnits = 4
	// itaWidth is the number of a unit's processing elements.
	itaWidth = 16
)

// itaStages is the order of a head's requantisations in a descriptor.
var itaStages = []int{
	layers.StageQuery, layers.StageKey, layers.StageScores, layers.StageValue, layers.StageContext, layers.StageOutput,
}

// biasInputs numbers the bias of each stage that has one. Its weights are the input before it.
var biasInputs = map[int]int{layers.StageQuery: 4, layers.StageKey: 6, layers.StageValue: 8, layers.StageOutput: 10}

// attentionParams is what ita_attention.c.tmpl sees.
type attentionParams struct {
	Sequence, Embedding, Projection int
	// Gap is where the activations go in a block, in bytes, and Align divides the addresses that they come from.
	Gap, Align, BlockWords int
}

func parseAttention(l *layers.Layer, plan *targets.Plan) error {
	const mostSize = 1024
	q, k := l.Inputs[0], l.Inputs[1]
	s, e, size := q.Shape[0], q.Shape[1], l.Inputs[3].Shape[2]
	p := attentionParams{Sequence: s, Embedding: e, Projection: size, Gap: 3 * e * size, Align: 1}
	p.BlockWords = e*size + s*e/2 + e + 3*size
	switch {
	case k != l.Inputs[2] || k.IsConstant() || k.Shape[0] != s:
		return errors.New("its keys and values must be one run-time tensor, as long as its queries")
	case s%itaWidth != 0 || e%itaWidth != 0 || size%word != 0:
		return fmt.Errorf("its sequence and embedding must be multiples of %d, and its heads' size of %d", itaWidth, word)
	case max(s, e, size) > mostSize:
		return errors.New("its heads are too large")
	}
	if err := targets.RequireConstants(l.Inputs[3:]...); err != nil {
		return err
	}
	if err := p.checkExact(l); err != nil {
		return err
	}
	if xpulp.IsAligned(q, 1) && xpulp.IsAligned(k, 1) {
		p.Align = word
	}
	for i := range 3 {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(2), Need: targets.Innermost}
	}
	plan.Out[0] = targets.Layout{Order: tensor.RowMajor(3), Need: targets.Dense}
	plan.Splits[1].Granule, plan.Splits[2].Granule, plan.OneCore = s, e, true
	plan.Scratch = func(tensor.Shape) int { return itaUnits * 3 * word }
	plan.Params = func(*targets.Call) any { return p }
	plan.Pack = func() ([]targets.Packed, error) {
		constants, err := targets.Constants(l.Inputs[3:]...)
		if err != nil {
			return nil, err
		}
		var w gemm.Writer
		heads := l.Op.(layers.MHSA).Heads
		for h, head := range heads {
			p.writeBlock(&w, slices.Concat(make([]*tensor.Tensor, 3), constants), h)
			writeRescaling(&w, head)
		}
		return []targets.Packed{{Name: "blocks", Data: w.Rows(tensor.Uint32, len(heads)), Reach: layers.Follow(0)}}, nil
	}
	return nil
}

// checkExact refuses a layer on which, for any input, ITA's narrower arithmetic could give other bits.
func (p attentionParams) checkExact(l *layers.Layer) error {
	const mostSum, mostMultiplier, mostAdd = 1<<25 - 1, 255, 1 << 29
	depths := map[int]int{
		layers.StageScores: p.Projection, layers.StageContext: p.Sequence, layers.StageOutput: p.Projection,
		layers.StageQuery: p.Embedding, layers.StageKey: p.Embedding, layers.StageValue: p.Embedding,
	}
	for _, stage := range itaStages {
		reach := depths[stage] * 128 * 128
		if i, biased := biasInputs[stage]; biased {
			bias, err := l.Inputs[i].Evaluate()
			if err != nil {
				return err
			}
			reach += max(slices.Max(bias.Ints()), -slices.Min(bias.Ints()))
		}
		for _, head := range l.Op.(layers.MHSA).Heads {
			switch r := head[stage]; {
			case r.Multiplier < 0 || r.Multiplier > mostMultiplier:
				return fmt.Errorf("its multiplier %d is no unsigned byte", r.Multiplier)
			case reach > mostSum || reach*r.Multiplier>>r.Shift >= mostAdd || reach*r.Multiplier >= 1<<31:
				return errors.New("its sums could overflow")
			case max(r.Add, -r.Add) > mostAdd || stage == layers.StageOutput && r.Add != int(int8(r.Add)):
				return fmt.Errorf("its offset %d is too large", r.Add)
			}
		}
	}
	return nil
}

// writeBlock writes one head's input block, given the data of the layer's inputs.
func (p attentionParams) writeBlock(to *gemm.Writer, in []*tensor.Tensor, head int) {
	// transposed adds a stage's weights with a row for each output, in strips of so many inputs.
	transposed := func(stage, strip int) {
		w := in[biasInputs[stage]-1]
		inputs, outputs := w.Shape[1], w.Shape[2]
		for start := 0; start < inputs; start += strip {
			for i := range outputs * strip {
				to.Bytes(int(w.Data[(head*inputs+start+i%strip)*outputs+i/strip]))
			}
		}
	}
	transposed(layers.StageOutput, p.Projection)
	transposed(layers.StageValue, p.Embedding)
	transposed(layers.StageKey, p.Embedding)
	to.Zeros(2 * p.Sequence * p.Embedding)
	transposed(layers.StageQuery, itaWidth)
	for _, stage := range []int{layers.StageOutput, layers.StageValue, layers.StageKey, layers.StageQuery} {
		bias := in[biasInputs[stage]]
		bytes := word * bias.Shape[2]
		copy(to.Zeros(bytes), bias.Data[head*bytes:])
	}
}

func writeRescaling(w *gemm.Writer, head layers.Head) {
	var multipliers, shifts [8]int
	var offsets []int
	for i, stage := range itaStages {
		r := head[stage]
		multipliers[i], shifts[i], offsets = r.Multiplier, r.Shift, append(offsets, r.Add)
	}
	w.Bytes(multipliers[:]...)
	w.Bytes(shifts[:]...)
	w.Words(offsets...)
}
