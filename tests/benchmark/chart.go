package main

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// chart draws, for each target, the instructions a MAC of the int8 models: the peer's, Smelt's and the floor.
func chart(counts []count) (string, error) {
	const panelWidth, longestBar, top, pitch = 290, 180, 56, 34
	type bars struct {
		Model                   string
		Y                       int
		Peer, Smelt             float64
		PeerLength, SmeltLength float64
	}
	type panel struct {
		Target string
		X      int
		Floor  float64
		Bars   []bars
	}
	var panels []panel
	for _, group := range suites[0].byTarget(counts) {
		p, largest := panel{Target: group[0].target, X: len(panels) * panelWidth}, 0.0
		for _, c := range group {
			if other, ok := c.among(peer); ok {
				p.Bars = append(p.Bars, bars{Model: c.model, Y: top + len(p.Bars)*pitch, Peer: other.perMAC(),
					Smelt: c.perMAC()})
				largest = max(largest, other.perMAC(), c.perMAC())
			}
		}
		for i, b := range p.Bars {
			p.Bars[i].PeerLength, p.Bars[i].SmeltLength = b.Peer/largest*longestBar, b.Smelt/largest*longestBar
		}
		if p.Floor = suites[0].floors[p.Target] / largest * longestBar; len(p.Bars) > 0 {
			panels = append(panels, p)
		}
	}
	drawing, err := template.New("chart").Parse(chartTemplate)
	if err != nil {
		return "", fmt.Errorf("chart: %w", err)
	}
	var text strings.Builder
	err = drawing.Execute(&text, panels)
	return text.String(), err
}
