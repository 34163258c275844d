package report

import (
	"cmp"
	"fmt"
	"math"
)

func (r *Quantization) page() figuresPage {
	p := figuresPage{
		Title: r.Files[0], Notices: r.Notices,
		Figures: []figure{{"bytes", grouped(r.Bytes)}, {"bytes before", grouped(r.OriginalBytes)}},
	}
	if w := r.Weights; w != nil {
		p.Figures = append(p.Figures, figure{"weights", w.Format})
		p.Sections = []section{outputsSection(w.Outputs), w.section()}
	}
	if c := r.Calibration; c != nil {
		p.Figures = append(p.Figures, figure{"activations", c.Activations}, figure{"samples", grouped(c.Samples)},
			figure{"MACs in int8", c.share(c.MACs.Int8)})
		p.Sections = c.sections()
	}
	return p
}

// noiseBar is empty at 60 dB and full at 0.
func noiseBar(snr float64) *bar { return &bar{Width: min(max(100-snr/0.6, 0), 100)} }

func (r *Weights) section() section {
	s := section{
		Title: "Error by tensor", Remark: "the worst first; a longer bar is more noise",
		Head: []string{"weights", "bytes", "as " + r.Format, "signal to noise"},
	}
	for _, t := range r.Tensors {
		row := sectionRow{Cells: []string{t.Name, grouped(t.OriginalBytes), grouped(t.Bytes), "exact"}, Bar: &bar{}}
		if t.SNR != nil {
			row.Cells[3], row.Bar = decibelsText(*t.SNR), noiseBar(*t.SNR)
		}
		s.Rows = append(s.Rows, row)
	}
	return s
}

func outputsSection(errors []outputError) section {
	outputs := section{Title: "Outputs", Head: []string{"output", "part", "largest error", "signal to noise"}}
	for _, y := range errors {
		outputs.Rows = append(outputs.Rows, sectionRow{
			Cells: []string{y.Name, y.Part, fmt.Sprintf("%.3g", y.MaxError), decibelsText(y.SNR)}, Bar: noiseBar(y.SNR),
		})
	}
	return outputs
}

func (r *Calibration) sections() []section {
	layers := section{
		Title: "Error by layer", Remark: "the worst first; a longer bar is more noise",
		Head: []string{"node", "operator", "with those before", "alone"},
	}
	for _, l := range r.Layers {
		layers.Rows = append(layers.Rows, sectionRow{
			Cells: []string{cmp.Or(l.Node, l.Tensor), cmp.Or(l.Operator, "input"), decibelsText(l.SNR), decibelsText(l.OwnSNR)},
			Bar:   noiseBar(l.OwnSNR),
		})
	}
	raised := section{Title: "Raised to keep the outputs", Head: []string{"node", "operator", "to", "MACs"}}
	for _, l := range r.Raised {
		raised.Rows = append(raised.Rows, sectionRow{Cells: []string{l.Node, l.Operator, l.Type, r.share(l.MACs)}})
	}
	floats := section{Title: "Nodes in float", Head: []string{"node"}}
	for _, node := range r.FloatNodes {
		floats.Rows = append(floats.Rows, sectionRow{Cells: []string{node}})
	}
	return []section{outputsSection(r.Outputs), layers, r.rangeTable(), raised, floats}
}

func (r *Calibration) rangeTable() section {
	s := section{
		Title: "Ranges", Remark: "the bar is the part of the range seen that the integers cover",
		Head: []string{"tensor", "type", "step", "seen", "covered"},
	}
	for _, l := range r.Layers {
		g := l.Range
		seen := max(g.SeenHigh-g.SeenLow, math.SmallestNonzeroFloat32)
		place := func(v float64) float64 { return 100 * (min(max(v, g.SeenLow), g.SeenHigh) - g.SeenLow) / seen }
		s.Rows = append(s.Rows, sectionRow{
			Cells: []string{
				l.Tensor, g.Type.String(), fmt.Sprintf("%.3g", g.Scale), span(g.SeenLow, g.SeenHigh), span(g.Low, g.High),
			},
			Bar: &bar{place(g.Low), place(g.High) - place(g.Low)},
		})
	}
	return s
}
