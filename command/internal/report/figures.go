package report

import "bytes"

// Paged is a report that has a page of its own.
type Paged interface {
	Report
	page() figuresPage
}

// Page returns a report as HTML that needs no other file.
func Page(r Paged) ([]byte, error) {
	var text bytes.Buffer
	err := pageTemplates.ExecuteTemplate(&text, "figures.html.tmpl", r.page())
	return text.Bytes(), err
}

type figuresPage struct {
	Title             string
	Figures           []figure
	Failures, Notices []string
	Sections          []section
}

// section is a table. One with no rows is left out.
type section struct {
	Title, Remark string
	Head          []string
	Rows          []sectionRow
	IsMatrix      bool
}

type sectionRow struct {
	Cells []string
	// Shades colours some cells, and Bar follows the last.
	Shades map[int]shade
	Bar    *bar
}

type shade struct {
	IsRight bool
	Opacity float64
}

// bar is in percent.
type bar struct{ Start, Width float64 }

func (s section) text(p *page) {
	rows := [][]string{s.Head}
	for _, row := range s.Rows {
		rows = append(rows, row.Cells)
	}
	if len(s.Rows) > 0 {
		p.table(rows...)
		p.linef("")
	}
}
