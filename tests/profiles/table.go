package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/smelt/smelt/internal/fileio"
)

const (
	pageFile   = "docs/profiles.md"
	tableStart = "<!-- profiles -->\n"
	tableHead  = "| model | target | estimated cycles | portable kernels | the costliest of them | its share |\n" +
		"| --- | --- | ---: | ---: | --- | ---: |\n"
	tableEnd = "<!-- end -->"
)

// row is a line of the table. Its cycles are 0 if the model does not fit.
type row struct {
	model, target string
	cycles        int
	// portable and worst are the percentages of the cycles that all portable kernels take, and the costliest of them.
	portable, worst float64
	kernel          string
}

func (r row) isOf(other row) bool { return r.model == other.model && r.target == other.target }

func (r row) String() string {
	if r.cycles == 0 {
		return fmt.Sprintf("| %s | %s | does not fit | | | |\n", r.model, r.target)
	}
	return message.NewPrinter(language.English).Sprintf("| %s | %s | %d | %.1f%% | %s | %.1f%% |\n",
		r.model, r.target, r.cycles, r.portable, cmp.Or(r.kernel, "none"), r.worst)
}

func parseRow(line string) (r row, err error) {
	cells := strings.NewReplacer("|", "", ",", "", "%", "", "does not fit", "0 0 none 0").Replace(line)
	_, err = fmt.Sscan(cells, &r.model, &r.target, &r.cycles, &r.portable, &r.kernel, &r.worst)
	return r, err
}

// page is the text of the docs, around the rows of its table.
type page struct {
	before, after string
	rows          []row
}

func readPage(root string) (page, error) {
	text, err := os.ReadFile(filepath.Join(root, pageFile))
	if err != nil {
		return page{}, err
	}
	before, rest, _ := strings.Cut(string(text), tableStart)
	table, after, found := strings.Cut(rest, tableEnd)
	if !found {
		return page{}, errors.New(pageFile + " has lost the comments around its table")
	}
	p := page{before: before, after: after}
	for line := range strings.Lines(strings.TrimPrefix(table, tableHead)) {
		r, err := parseRow(line)
		if err != nil {
			return page{}, fmt.Errorf("%s: the row %q: %w", pageFile, line, err)
		}
		p.rows = append(p.rows, r)
	}
	return p, nil
}

// record merges rows into the table.
func record(root string, rows []row) error {
	p, err := readPage(root)
	if err != nil {
		return err
	}
	rows = slices.Concat(rows, p.rows)
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(strings.Compare(a.model, b.model), strings.Compare(a.target, b.target))
	})
	text := p.before + tableStart + tableHead
	for _, r := range slices.CompactFunc(rows, row.isOf) {
		text += r.String()
	}
	return fileio.WriteFile(filepath.Join(root, pageFile), []byte(text+tableEnd+p.after))
}
