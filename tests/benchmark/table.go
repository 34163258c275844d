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

// byTarget returns the suite's counts for each target, those of its own targets first.
func (s suite) byTarget(counts []count) [][]count {
	targets := slices.Clone(s.targets)
	for _, c := range counts {
		if !slices.Contains(targets, c.target) {
			targets = append(targets, c.target)
		}
	}
	var groups [][]count
	for _, target := range targets {
		group := slices.DeleteFunc(slices.Clone(counts), func(c count) bool { return c.target != target || !s.has(c) })
		slices.SortStableFunc(group, func(a, b count) int {
			return slices.Index(s.models, a.model) - slices.Index(s.models, b.model)
		})
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}

// table shows the suite's counts as Markdown. Generated models are only summed up, unless each is asked for.
func (s suite) table(counts []count, each bool) string {
	groups := s.byTarget(counts)
	switch {
	case len(groups) == 0:
		return ""
	case s.models == nil && !each:
		return s.summary(groups)
	case s.name == "int16":
		return s.withoutPeer(groups)
	}
	text := header(2, "target", "model", "instructions", "a MAC", "floor", "speed-up", "RAM", "of peer's", "flash",
		"of peer's")
	for _, group := range groups {
		var columns [4][]float64
		for _, c := range group {
			other, _ := count{model: strings.TrimSuffix(c.model, ramSuffix), target: c.target}.among(peer)
			figures := [4]float64{c.perMAC(), ratio(other.instructions, c.instructions), ratio(c.ram, other.ram),
				ratio(c.flash, other.flash)}
			for i, figure := range figures {
				columns[i] = append(columns[i], figure)
			}
			text += row(c.target, c.model, c.instructions, figures[0], s.floors[c.target], figures[1], c.ram,
				figures[2], c.flash, figures[3])
		}
		text += row(group[0].target, "**geometric mean**", "", mean(columns[0]), "", mean(columns[1]), "",
			mean(columns[2]), "", mean(columns[3]))
	}
	return text
}

func (s suite) withoutPeer(groups [][]count) string {
	text := header(2, "target", "model", "instructions", "a MAC", "floor", "RAM", "flash")
	for _, c := range slices.Concat(groups...) {
		text += row(c.target, c.model, c.instructions, c.perMAC(), s.floors[c.target], c.ram, c.flash)
	}
	return text
}

func (s suite) summary(groups [][]count) string {
	text := header(1, "target", "models", "instructions a MAC, geometric mean", "best", "worst", "floor")
	for _, group := range groups {
		var costs []float64
		for _, c := range group {
			costs = append(costs, c.perMAC())
		}
		text += row(group[0].target, len(group), mean(costs), slices.Min(costs), slices.Max(costs),
			s.floors[group[0].target])
	}
	return text
}

// header heads a table whose first columns are names, and the rest numbers.
func header(names int, titles ...any) string {
	return row(titles...) + "|" + strings.Repeat(" --- |", names) + strings.Repeat(" ---: |", len(titles)-names) + "\n"
}

// row leaves a ratio of 0, which stands for an unknown one, blank.
func row(cells ...any) string {
	text := "|"
	for _, cell := range cells {
		if v, ok := cell.(float64); ok && v == 0 {
			cell = ""
		} else if ok {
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

// mean is the geometric mean.
func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
