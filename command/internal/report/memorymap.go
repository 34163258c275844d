package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tiling/schedule"
)

// The size of a map, and of a letter in it, in the units of its SVG.
const (
	mapWidth, mapHeight       = 1040.0, 200.0
	letterWidth, letterHeight = 6.4, 13.0
	// leastHeight keeps a buffer of a few bytes in sight.
	leastHeight = 2.0
)

// memoryMap draws one memory: a column for each layer, between those of the inputs and the outputs, and addresses
// from the bottom up.
type memoryMap struct {
	Name, Use        string
	Blocks           []block
	Columns, Offsets []tick
}

type block struct {
	X, Y, Width, Height float64
	Role, Label, Title  string
}

type tick struct {
	At    float64
	Label string
}

// occupancy is a buffer with the first and the last column in which it lives.
type occupancy struct {
	*schedule.Buffer
	first, last int
	role        string
}

func memoryMaps(d *deployer.Deployment) []memoryMap {
	all, columns := occupancies(d), len(d.Steps)+2
	column := func(i int) string {
		return cmp.Or(map[int]string{0: "in", columns - 1: "out"}[i], strconv.Itoa(i-1))
	}
	var maps []memoryMap
	for _, l := range levels(d) {
		if l.Peak == 0 {
			continue
		}
		m, width, height := memoryMap{Name: l.Name, Use: l.row()[1]}, mapWidth/float64(columns), mapHeight/float64(l.Peak)
		for _, o := range all {
			if o.Memory != l.Name {
				continue
			}
			name := cmp.Or(o.Name, "temporary")
			b := block{
				X: width * float64(o.first), Width: width * float64(o.last-o.first+1),
				Y: mapHeight - height*float64(o.Offset+o.Bytes), Height: height * float64(o.Bytes), Role: o.role,
				Title: fmt.Sprintf("%s\n%s at %s, from %s to %s", name, byteCount(o.Bytes), grouped(o.Offset),
					column(o.first), column(o.last)),
			}
			b.Label, b.Height = fitted(name, b), max(b.Height, leastHeight)
			m.Blocks = append(m.Blocks, b)
		}
		const mostColumns, rules = 40, 4
		for i, step := 0, (columns+mostColumns-1)/mostColumns; i < columns; i += step {
			m.Columns = append(m.Columns, tick{width * (float64(i) + 0.5), column(i)})
		}
		for i := range rules + 1 {
			offset := l.Peak * i / rules
			m.Offsets = append(m.Offsets, tick{mapHeight - height*float64(offset), grouped(offset)})
		}
		maps = append(maps, m)
	}
	return maps
}

// fitted returns as much of a name as a block has room for.
func fitted(name string, b block) string {
	const leastLetters = 5
	runes, room := []rune(name), int(b.Width/letterWidth)-1
	switch {
	case b.Height < letterHeight || len(runes) > room && room < leastLetters:
		return ""
	case len(runes) > room:
		return string(runes[:room-1]) + "…"
	}
	return name
}

func occupancies(d *deployer.Deployment) []occupancy {
	program, last := d.Program(), len(d.Steps)+1
	columnOf := map[*layers.Layer]int{}
	for i, step := range d.Steps {
		columnOf[step.Layer] = i + 1
	}
	calls, roles := program.Calls(), rolesOf(program)
	at := func(moment int) int {
		i, _ := slices.BinarySearchFunc(calls, moment, func(c schedule.TimedCall, m int) int { return c.Moment - m })
		return i
	}
	var all []occupancy
	for _, l := range program.Lifetimes() {
		o := occupancy{l.Buffer, last + 1, -1, cmp.Or(roles[l.Buffer], "tensor")}
		lives := func(column int) { o.first, o.last = min(o.first, column), max(o.last, column) }
		for _, call := range calls[at(l.Start):at(l.End)] {
			lives(columnOf[call.Layer])
		}
		isThis := func(p schedule.Port) bool { return p.Buffer == l.Buffer }
		if o.State || slices.ContainsFunc(program.Inputs, isThis) {
			o.role = "port"
			lives(0)
		}
		if o.State || slices.ContainsFunc(program.Outputs, isThis) {
			o.role = "port"
			lives(last)
		}
		if o.State {
			o.role = "state"
		}
		if o.Data == nil && o.Bytes > 0 && o.first <= o.last {
			all = append(all, o)
		}
	}
	return all
}

// rolesOf finds the buffers that hold scratch, and copies of weights.
func rolesOf(program *schedule.Program) map[*schedule.Buffer]string {
	roles := map[*schedule.Buffer]string{}
	schedule.Walk(program.Body, func(step schedule.Step) {
		switch s := step.(type) {
		case *schedule.Call:
			for _, p := range s.Pointers {
				if p.Scratch {
					roles[p.Buffer] = "scratch"
				}
			}
		case *schedule.Copy:
			if s.From.Buffer.Data != nil {
				roles[s.To.Buffer] = "weights"
			}
		}
	})
	return roles
}
