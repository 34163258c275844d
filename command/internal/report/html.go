package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

//go:embed *.html.tmpl
var pageSources embed.FS

var pageTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"grouped": grouped[int], "join": strings.Join, "abridge": abridge,
	"unit": func(x float64) string { return fmt.Sprintf("%.2f", x) },
}).ParseFS(pageSources, "*.html.tmpl"))

// webPage is what the page's template sees.
type webPage struct {
	Model, Target string
	Figures       []figure
	Ports         [][]string
	Notices       []string
	Failure       string
	// Units are those of the layers' costs, if they were measured.
	Units    []string
	Layers   []layerRow
	Memories []memoryMap
	Cuts     []cutRow
}

type figure struct{ Name, Value string }

type layerRow struct {
	Number string
	Layer  layer
	Costs  []string
	PerMAC string
	// Share is the percentage of the cost, or else of the MACs, and Bar that of the greatest share.
	Share, Bar float64
	Wrong      bool
}

// HTML returns a page about a deployment that needs no other file. If the report is that of a run, it shows its costs.
func HTML(model string, d *deployer.Deployment, r Report) ([]byte, error) {
	plan := Inspected(d).(inspected)
	p := webPage{
		Model: model, Target: plan.Target, Ports: plan.portRows(), Notices: plan.Notices,
		Memories: memoryMaps(d), Cuts: cuts(d),
	}
	add := func(number string, l layer) {
		p.Layers = append(p.Layers, layerRow{Number: number, Layer: l, Share: 100 * float64(l.MACs) / float64(max(plan.MACs, 1))})
	}
	for i, l := range plan.Layers {
		add(numbered(i, nil), l)
		for k, inner := range l.Layers {
			add(numbered(i, &k), inner)
		}
	}
	if run, ok := r.(ran); ok {
		p.addRun(run, len(d.Leaves()))
	}
	p.Figures = append(p.Figures, figure{"arena bytes", grouped(plan.ArenaBytes)},
		figure{"constant bytes", grouped(plan.ConstantBytes)}, figure{"MACs", grouped(plan.MACs)})
	if plan.BytesMoved > 0 {
		p.Figures = append(p.Figures, figure{"bytes moved", grouped(plan.BytesMoved)})
	}
	greatest := 1e-9
	for _, row := range p.Layers {
		greatest = max(greatest, row.Share)
	}
	for i, row := range p.Layers {
		p.Layers[i].Bar = 100 * row.Share / greatest
	}
	var text bytes.Buffer
	err := pageTemplates.ExecuteTemplate(&text, "page.html.tmpl", p)
	return text.Bytes(), err
}

func (p *webPage) addRun(r ran, layerCount int) {
	p.Figures = append(p.Figures, r.costFigures()...)
	if r.estimate != nil {
		p.Figures = append(p.Figures, figure{"estimated cycles", grouped(r.Cycles)})
		if r.Milliseconds > 0 {
			p.Figures = append(p.Figures, figure{"estimated time", r.time()})
		}
		p.Notices = append(slices.Clip(p.Notices), "cycles are estimated by "+r.Model.String())
	}
	p.Figures = append(p.Figures, figure{"RAM bytes", grouped(r.RAMBytes)}, figure{"flash bytes", grouped(r.FlashBytes)})
	if r.Profile != nil {
		p.Units = r.Profile.units
		for i, l := range r.Profile.rows() {
			row := &p.Layers[i]
			row.Costs, row.PerMAC, row.Share = groupedEach(l.costs), l.perMAC(), r.Profile.percent(l.costs)
		}
	}
	if r.Verify == nil {
		return
	}
	p.Figures = append(p.Figures, figure{"layers verified", fmt.Sprintf("%d of %d", r.Verify.Agree, layerCount)})
	if d := r.Verify.Difference; d != nil {
		if p.Failure = d.Error(); d.layerName != nil {
			p.Layers[slices.IndexFunc(p.Layers, func(l layerRow) bool { return l.Number == numbered(d.Number, d.Inner) })].Wrong = true
		}
	}
}

// cutRow is how a layer that is not computed whole is cut.
type cutRow struct {
	Number       int
	Kind, Output string
	Tiling       tiling
	Tile, Remark string
	// Across and Down are where the two most divided axes are cut, in percent.
	Across, Down []float64
}

func cuts(d *deployer.Deployment) []cutRow {
	boxes := map[*layers.Layer]tensor.Shape{}
	for _, call := range d.Program().Calls() {
		if len(call.Results) == 0 || boxes[call.Layer] != nil {
			continue
		}
		for _, extent := range call.Results[0].Shape {
			boxes[call.Layer] = append(boxes[call.Layer], extent.High())
		}
	}
	var rows []cutRow
	for i, step := range d.Steps {
		whole, t, remark := step.Layer.Outputs[0].Shape, step.Tiling, ""
		switch box := boxes[step.Layer]; {
		case t == nil && (box.Size() == 0 || box.Size() >= whole.Size()):
			continue
		case t == nil:
			t, remark = &schedule.Tiling{Tile: box, Tiles: (whole.Size() + box.Size() - 1) / box.Size(), Cores: 1}, "streamed"
		case t.Outside != "":
			remark = "outside the scratchpad: " + t.Outside
		case t.Overlapped:
			remark = "double-buffered"
		}
		row := cutRow{i, step.Kind, whole.String(), *tilingOf(t), t.Tile.String(), remark, nil, nil}
		row.Down, row.Across = cutLines(whole, t.Tile)
		rows = append(rows, row)
	}
	return rows
}

// cutLines returns the cuts of the two axes that have the most, thinned to what a small picture can show.
func cutLines(whole, tile tensor.Shape) (second, first []float64) {
	const mostLines = 24
	lines := [][]float64{nil, nil}
	for axis := range min(len(whole), len(tile)) {
		var at []float64
		step := max(tile[axis], 1, whole[axis]/mostLines)
		for done := step; done < whole[axis]; done += step {
			at = append(at, 100*float64(done)/float64(whole[axis]))
		}
		lines = append(lines, at)
	}
	slices.SortStableFunc(lines, func(a, b []float64) int { return len(b) - len(a) })
	return lines[1], lines[0]
}
