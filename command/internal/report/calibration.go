package report

import (
	"cmp"
	"fmt"
	"math"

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
}

type outputError struct {
	Name     string  `json:"name"`
	SNR      float64 `json:"snr_db"`
	MaxError float64 `json:"max_error"`
}

type layerError struct {
	Node     string  `json:"node"`
	Operator string  `json:"operator"`
	Tensor   string  `json:"tensor"`
	OwnSNR   float64 `json:"own_snr_db"`
	SNR      float64 `json:"snr_db"`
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
		Outputs: []outputError{}, Layers: []layerError{}, FloatNodes: list(result.FloatNodes), IntegerPorts: []integerPort{},
	}
	decibels := func(n quantize.Noise) float64 { return math.Round(n.SNR()*100) / 100 }
	for _, y := range result.Outputs {
		r.Outputs = append(r.Outputs, outputError{y.Name, decibels(y.Noise), y.Largest})
	}
	for _, l := range result.Layers {
		r.Layers = append(r.Layers, layerError{l.Node, l.Operator, l.Tensor, decibels(l.Own), decibels(l.Total)})
	}
	for _, port := range result.Ports {
		r.IntegerPorts = append(r.IntegerPorts, integerPort(port))
	}
	return r
}

func (r *Calibration) text(p *page) {
	p.linef("int8 weights and %s activations, with %s ranges; samples: %d to calibrate, %d of them to measure",
		r.Activations, r.Ranges, r.Samples, r.MeasuredSamples)
	if len(r.FloatNodes) > 0 {
		p.linef("nodes that stay in float: %d, from %s on", len(r.FloatNodes), plain(r.FloatNodes[0]))
	}
	decibels := func(v float64) string { return fmt.Sprintf("%.1f dB", v) }
	rows := [][]string{{}, {"output", "signal to noise", "largest error"}}
	for _, y := range r.Outputs {
		rows = append(rows, []string{y.Name, decibels(y.SNR), fmt.Sprintf("%.3g", y.MaxError)})
	}
	p.table(rows...)
	rows = [][]string{{}, {"worst layers", "alone", "with those before", "node"}}
	for _, l := range r.Layers[:min(len(r.Layers), worstLayers)] {
		rows = append(rows, []string{
			cmp.Or(l.Operator, "input"), decibels(l.OwnSNR), decibels(l.SNR), cmp.Or(l.Node, l.Tensor),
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
