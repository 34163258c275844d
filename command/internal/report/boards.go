package report

import (
	"strconv"

	"github.com/smelt/smelt/targets/builtin"
)

type boardList struct {
	Boards []builtin.Board `json:"boards"`
}

// Boards lists what --board knows.
func Boards() Report { return boardList{builtin.Boards()} }

func (r boardList) text(p *page) {
	rows := [][]string{{"board", "core", "cores", "MHz", "RAM", "flash", "target"}}
	kib := func(bytes int) string { return strconv.Itoa(bytes>>10) + " KiB" }
	for _, b := range r.Boards {
		rows = append(rows,
			[]string{b.Name, b.Core, strconv.Itoa(b.Cores), strconv.Itoa(b.MHz), kib(b.RAM), kib(b.Flash), b.Target})
	}
	p.table(rows...)
}

func (s summary) fitLine(p *page) {
	if f := s.Fit; f != nil {
		percent := func(part, whole int) int { return (100*part + whole - 1) / whole }
		p.linef("it fits %s, with at most %s of RAM (%d%%) and %s of flash (%d%%)", f.Board,
			byteCount(f.RAMBytes), percent(f.RAMBytes, f.RAMCapacity),
			byteCount(f.FlashBytes), percent(f.FlashBytes, f.FlashCapacity))
	}
}
