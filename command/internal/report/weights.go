package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/quantize/weights"
)

// Weights is what smelt quantize --weights adds to its report.
type Weights struct {
	Format string `json:"format"`
	WeightTensor
	// Tensors has the worst first.
	Tensors []WeightTensor `json:"tensors"`
	// Outputs is set if there were samples.
	Outputs []outputError `json:"outputs,omitempty"`
}

// WeightTensor describes one tensor of weights or, with no name, all together.
type WeightTensor struct {
	Name          string `json:"name,omitempty"`
	OriginalBytes int    `json:"original_bytes"`
	Bytes         int    `json:"bytes"`
	// SNR is the ratio of the weights to their error, in decibels. It is nil if there is no error.
	SNR *float64 `json:"snr_db"`
}

// ShrunkWeights reports on the weights that a model now has in a format.
func ShrunkWeights(format string, tensors []weights.Tensor, outputs []*quantize.OutputError) *Weights {
	describe := func(t weights.Tensor) WeightTensor {
		described := WeightTensor{Name: t.Name, OriginalBytes: t.OriginalBytes, Bytes: t.Bytes}
		if t.Noise > 0 {
			described.SNR = new(math.Round(100*math.Log10(t.Signal/t.Noise)) / 10)
		}
		return described
	}
	share := func(t weights.Tensor) float64 { return t.Noise / max(t.Signal, math.SmallestNonzeroFloat64) }
	r, all := &Weights{Format: format, Outputs: outputErrors(outputs)}, weights.Tensor{}
	for _, t := range slices.SortedStableFunc(slices.Values(tensors), func(a, b weights.Tensor) int {
		return cmp.Compare(share(b), share(a))
	}) {
		r.Tensors = append(r.Tensors, describe(t))
		all.OriginalBytes, all.Bytes = all.OriginalBytes+t.OriginalBytes, all.Bytes+t.Bytes
		all.Signal, all.Noise = all.Signal+t.Signal, all.Noise+t.Noise
	}
	r.WeightTensor = describe(all)
	return r
}

func (r *Weights) text(p *page) {
	const mostShown = 5
	row := func(name string, t WeightTensor) []string {
		snr := "exact"
		if t.SNR != nil {
			snr = fmt.Sprintf("%.1f dB", *t.SNR)
		}
		return []string{name, grouped(t.OriginalBytes), grouped(t.Bytes), snr}
	}
	rows := [][]string{
		{"weights", "bytes", "as " + r.Format, "signal to noise"},
		row(fmt.Sprintf("all %d, and the worst:", len(r.Tensors)), r.WeightTensor),
	}
	for _, t := range r.Tensors[:min(len(r.Tensors), mostShown)] {
		rows = append(rows, row(t.Name, t))
	}
	p.linef("")
	if p.table(rows...); len(r.Outputs) > 0 {
		outputsText(p, r.Outputs)
	}
}
