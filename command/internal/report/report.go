// Package report holds what the commands print. Each report is written as text for people, or as JSON for scripts.
// JSON keys are a promise: add to them, but never rename or remove one.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Report is the result of a command.
type Report interface {
	text(p *page)
}

// Write prints a report as text, or as one JSON object.
func Write(w io.Writer, r Report, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	var p page
	r.text(&p)
	_, err := w.Write(p.Bytes())
	return err
}

// Failure is what a failed command gives a script. People read the error on standard error.
type Failure struct {
	Error string `json:"error"`
}

func (Failure) text(*page) {}

// page collects text.
type page struct{ bytes.Buffer }

func (p *page) linef(format string, arguments ...any) {
	p.WriteString(fmt.Sprintf(format, arguments...) + "\n")
}

// table prints rows with their columns aligned.
func (p *page) table(rows ...[]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) // Writes to memory do not fail.
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.linef("%s", strings.TrimRight(line, " \n"))
	}
}

// plain quotes a user's name if it could break a line or steer a terminal.
func plain(name string) string {
	if strings.IndexFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) >= 0 {
		return strconv.Quote(name)
	}
	return name
}

// grouped writes a count with a comma after every three digits.
func grouped[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func byteCount(n int) string { return grouped(n) + " bytes" }

// list makes an empty slice [] in JSON, not null.
func list[E any](s []E) []E {
	return append([]E{}, s...)
}
