package main

import (
	_ "embed"
	"fmt"
	"strings"
	"text/template"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// chart draws, for each target, the cycles per MAC of the int8 models: the peer's, the record and Smelt's.
func chart(counts []count) (string, error) {
	const panelWidth, longestBar, top, pitch, barPitch = 290, 180, 56, 46, 13
	type bar struct {
		Class         string
		Y             int
		Value, Length float64
	}
	type model struct {
		Name string
		Y    int
		Bars []*bar
	}
	type panel struct {
		Target string
		X      int
		Models []model
	}
	var panels []panel
	for _, group := range suiteNamed("int8").byTarget(counts, true) {
		p, largest := panel{Target: group[0].target, X: len(panels) * panelWidth}, 0.0
		for _, e := range group {
			m := model{Name: e.model, Y: top + len(p.Models)*pitch}
			add := func(class string, cycles int) {
				if value := ratio(cycles, e.macs); value > 0 {
					m.Bars, largest = append(m.Bars, &bar{Class: class, Y: len(m.Bars) * barPitch, Value: value}), max(largest, value)
				}
			}
			if add("peer", e.peer.cycles); e.target == "cortex-m4" {
				add("record", siliconRecords[e.model].cycles)
			}
			add("smelt", e.cycles)
			p.Models = append(p.Models, m)
		}
		for _, m := range p.Models {
			for _, b := range m.Bars {
				b.Length = b.Value / largest * longestBar
			}
		}
		panels = append(panels, p)
	}
	drawing, err := template.New("chart").Parse(chartTemplate)
	if err != nil {
		return "", fmt.Errorf("chart: %w", err)
	}
	var text strings.Builder
	err = drawing.Execute(&text, panels)
	return text.String(), err
}
