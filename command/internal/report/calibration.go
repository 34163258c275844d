package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/quantize"
)

// worstLayers is how many layers the text shows.
const worstLayers = 5

// Calibration is what smelt quantize --calibration adds to its report.
type Calibration struct {
	Activations     string          `json:"activations"`
	Ranges          quantize.Method `json:"ranges"`
	Samples         int             `json:"samples"`
	MeasuredSamples int             `json:"measured_samples"`
	Outputs         []outputError   `json:"outputs"`
	Layers          []layerError    `json:"layers"`
	FloatNodes      []string        `json:"float_nodes"`
	IntegerPorts    []integerPort   `json:"integer_io"`
	MinSNR          float64         `json:"min_snr_db"`
	Margin          float64         `json:"margin_db"`
	Raised          []raisedLayer   `json:"raised"`
	// Slowdown estimates the ratio of the cycles to those with nothing raised.
	Slowdown float64    `json:"estimated_slowdown"`
	MACs     macsByType `json:"macs"`
}

type raisedLayer struct {
	Node     string `json:"node"`
	Operator string `json:"operator"`
	Type     string `json:"type"`
	MACs     int    `json:"macs"`
}

type macsByType struct {
	Int8  int `json:"int8"`
	Int16 int `json:"int16"`
	Float int `json:"float32"`
}

type outputError struct {
	Name     string  `json:"name"`
	Part     string  `json:"part,omitempty"`
	SNR      float64 `json:"snr_db"`
	MaxError float64 `json:"max_error"`
}

type layerError struct {
	Node     string  `json:"node"`
	Operator string  `json:"operator"`
	Tensor   string  `json:"tensor"`
	OwnSNR   float64 `json:"own_snr_db"`
	SNR      float64 `json:"snr_db"`
	// Range is only on the page.
	Range quantize.Range `json:"-"`
}

type integerPort struct {
	Name      string  `json:"name"`
	Scale     float32 `json:"scale"`
	ZeroPoint int     `json:"zero_point"`
}

// Calibrated describes a quantised model.
func Calibrated(o quantize.Options, samples int, result *quantize.Result) *Calibration {
	r := &Calibration{
		Activations: o.Activations.String(), Ranges: o.Ranges, Samples: samples, MeasuredSamples: result.Measured,
		Outputs: outputErrors(result.Outputs), Layers: []layerError{}, FloatNodes: list(result.FloatNodes), IntegerPorts: []integerPort{},
		MinSNR: o.MinSNR, Margin: hundredths(result.Margin), Raised: []raisedLayer{}, Slowdown: hundredths(result.Slowdown),
		MACs: macsByType{int(result.Int8MACs), int(result.Int16MACs), int(result.FloatMACs)},
	}
	decibels := func(n quantize.Noise) float64 { return hundredths(n.SNR()) }
	for _, l := range result.Raised {
		r.Raised = append(r.Raised, raisedLayer{l.Node, l.Operator, l.Type.String(), int(l.MACs)})
	}
	slices.SortStableFunc(r.Raised, func(a, b raisedLayer) int { return cmp.Compare(b.MACs, a.MACs) })
	for _, l := range result.Layers {
		r.Layers = append(r.Layers, layerError{l.Node, l.Operator, l.Tensor, decibels(l.Own), decibels(l.Total), l.Range})
	}
	for _, port := range result.Ports {
		r.IntegerPorts = append(r.IntegerPorts, integerPort(port))
	}
	return r
}

func hundredths(v float64) float64 { return math.Round(v*100) / 100 }

func (r *Calibration) text(p *page) {
	p.linef("int8 weights and %s activations, with %s ranges; samples: %d to calibrate, %d of them to measure",
		r.Activations, r.Ranges, r.Samples, r.MeasuredSamples)
	if len(r.FloatNodes) > 0 {
		p.linef("nodes that stay in float: %d, from %s on", len(r.FloatNodes), plain(r.FloatNodes[0]))
	}
	p.linef("MACs: %s in int8, %s in int16 and %s in float", r.share(r.MACs.Int8), r.share(r.MACs.Int16), r.share(r.MACs.Float))
	r.raisedText(p)
	outputsText(p, r.Outputs)
	rows := [][]string{{}, {"worst layers", "alone", "with those before", "node"}}
	for _, l := range r.Layers[:min(len(r.Layers), worstLayers)] {
		rows = append(rows, []string{
			cmp.Or(l.Operator, "input"), decibelsText(l.OwnSNR), decibelsText(l.SNR), cmp.Or(l.Node, l.Tensor),
		})
	}
	p.table(rows...)
	rows = [][]string{{}, {r.Activations + " input or output", "scale", "zero point"}}
	for _, port := range r.IntegerPorts {
		rows = append(rows, []string{port.Name, fmt.Sprint(port.Scale), fmt.Sprint(port.ZeroPoint)})
	}
	if len(r.IntegerPorts) > 0 {
		p.table(rows...)
	}
}

func (r *Calibration) share(macs int) string {
	return fmt.Sprintf("%.1f%%", 100*float64(macs)/float64(max(r.MACs.Int8+r.MACs.Int16+r.MACs.Float, 1)))
}

func (r *Calibration) raisedText(p *page) {
	if len(r.Raised) == 0 {
		return
	}
	p.linef("nodes raised to keep %g dB, with a margin of %.1f: %d, for an estimated %.2f times the cycles",
		r.MinSNR, r.Margin, len(r.Raised), r.Slowdown)
	rows := [][]string{{}, {"largest raised", "to", "MACs", "node"}}
	for _, l := range r.Raised[:min(len(r.Raised), worstLayers)] {
		rows = append(rows, []string{l.Operator, l.Type, r.share(l.MACs), l.Node})
	}
	p.table(rows...)
}

func outputErrors(outputs []*quantize.OutputError) []outputError {
	errors := []outputError{}
	for _, y := range outputs {
		errors = append(errors, outputError{y.Name, y.Part, hundredths(y.SNR()), y.Largest})
	}
	return errors
}

func decibelsText(v float64) string { return fmt.Sprintf("%.1f dB", v) }

func outputsText(p *page, outputs []outputError) {
	rows := [][]string{{}, {"output", "signal to noise", "largest error"}}
	for _, y := range outputs {
		if y.Part != "" {
			y.Name += ", its part " + y.Part
		}
		rows = append(rows, []string{y.Name, decibelsText(y.SNR), fmt.Sprintf("%.3g", y.MaxError)})
	}
	p.table(rows...)
}
