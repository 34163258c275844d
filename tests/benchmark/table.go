package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var grouped = message.NewPrinter(language.English).Sprint

// dualBank names the Cortex-M4 with its other flash, in the tables of cycles.
const dualBank = "cortex-m4, 64-bit flash"

// entry is a count, with those to which it is compared. A missing one is all zeros.
type entry struct {
	count
	// usual is Smelt's count with the default flags.
	peer, usual count
}

// byTarget returns the suite's entries for each target, those of its own targets first. With inCycles it leaves out the
// targets that have no estimate, and adds dualBank.
func (s suite) byTarget(counts []count, inCycles bool) [][]entry {
	targets := slices.Clone(s.targets)
	for _, c := range counts {
		if !slices.Contains(targets, c.target) {
			targets = append(targets, c.target)
		}
	}
	var groups [][]entry
	for _, target := range targets {
		var group, dual []entry
		for _, c := range counts {
			if c.target != target || !s.has(c) || inCycles && c.cycles == 0 {
				continue
			}
			e := entry{count: c}
			e.model = strings.TrimSuffix(c.model, s.suffix())
			e.peer, _ = e.among(peer)
			e.usual, _ = e.among(counts)
			if group = append(group, e); inCycles && c.dualBankCycles > 0 {
				e.target, e.cycles, e.peer.cycles, e.usual.cycles = dualBank, c.dualBankCycles, e.peer.dualBankCycles,
					e.usual.dualBankCycles
				dual = append(dual, e)
			}
		}
		groups = append(groups, group, dual)
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b entry) int {
			return slices.Index(s.models, a.model) - slices.Index(s.models, b.model)
		})
	}
	return slices.DeleteFunc(groups, func(group []entry) bool { return len(group) == 0 })
}

// column gives each entry a number or a text. A float64 is a ratio, of which a table also shows the geometric mean.
type column struct {
	title string
	of    func(entry) any
}

// mean is 0 unless all entries have a ratio.
func (c column) mean(group []entry) float64 {
	sum := 0.0
	for _, e := range group {
		value, _ := c.of(e).(float64)
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(group)))
}

// table shows one suite.
type table struct {
	name, suite string
	inCycles    bool
	columns     []column
	// only, if set, selects entries.
	only func(entry) bool
	// meansOnly leaves out the rows of single models.
	meansOnly bool
}

func (t table) markdown(counts []count) string {
	titles := []any{"target", "model"}
	if t.meansOnly {
		titles[1] = "models"
	}
	for _, c := range t.columns {
		titles = append(titles, c.title)
	}
	var text string
	for _, group := range suiteNamed(t.suite).byTarget(counts, t.inCycles) {
		if group = slices.DeleteFunc(group, func(e entry) bool { return t.only != nil && !t.only(e) }); len(group) > 0 {
			text += t.rows(group)
		}
	}
	if text == "" {
		return ""
	}
	return row(titles...) + "| --- | --- |" + strings.Repeat(" ---: |", len(t.columns)) + "\n" + text
}

func (t table) rows(group []entry) (text string) {
	means := []any{group[0].target, "**geometric mean**"}
	for _, c := range t.columns {
		means = append(means, c.mean(group))
	}
	if t.meansOnly {
		means[1] = len(group)
		return row(means...)
	}
	for _, e := range group {
		cells := []any{e.target, e.model}
		for _, c := range t.columns {
			cells = append(cells, c.of(e))
		}
		text += row(cells...)
	}
	return text + row(means...)
}

// row leaves a 0, which stands for an unknown figure, blank.
func row(cells ...any) string {
	text := "|"
	for _, cell := range cells {
		if cell == 0 || cell == 0.0 {
			cell = ""
		} else if v, ok := cell.(float64); ok {
			cell = fmt.Sprintf("%.2f", v)
		}
		text += " " + grouped(cell) + " |"
	}
	return text + "\n"
}

func ratio(a, b int) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}
