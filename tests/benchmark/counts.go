package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
)

const (
	countsHeader = "model,target,macs,instructions,cycles,dual_bank_cycles,ram,flash\n"
	countsFile   = "tests/benchmark/counts.csv"
	pageFile     = "docs/performance.md"
	readmeFile   = "README.md"
	chartFile    = "docs/performance.svg"
)

var (
	//go:embed counts.csv
	recordedText string
	//go:embed peer.csv
	peerText string

	recorded, peer = parseCounts(recordedText), parseCounts(peerText)
)

// count is the cost of one run of a model.
type count struct {
	model, target string
	// macs are those of the model as given, with its dead channels.
	macs, instructions int
	// Cycles are estimates, and 0 where there is none.
	cycles, dualBankCycles int
	ram, flash             int
}

func (c count) isOf(other count) bool { return c.model == other.model && c.target == other.target }

// among finds the count of the same model and target.
func (c count) among(counts []count) (count, bool) {
	if i := slices.IndexFunc(counts, c.isOf); i >= 0 {
		return counts[i], true
	}
	return count{}, false
}

// parseCounts reads the lines that hold a count, and so skips the header and comments.
func parseCounts(text string) []count {
	var counts []count
	for line := range strings.Lines(text) {
		var c count
		_, err := fmt.Sscan(strings.ReplaceAll(line, ",", " "), &c.model, &c.target, &c.macs, &c.instructions,
			&c.cycles, &c.dualBankCycles, &c.ram, &c.flash)
		if err == nil {
			counts = append(counts, c)
		}
	}
	return counts
}

// record merges counts into the recorded ones, and rewrites their file and the docs below the repository's root.
func record(root string, counts []count) error {
	all := slices.Concat(counts, recorded)
	slices.SortStableFunc(all, func(a, b count) int {
		return cmp.Or(strings.Compare(a.model, b.model), strings.Compare(a.target, b.target))
	})
	files, err := documents(root, slices.CompactFunc(all, count.isOf))
	for name, text := range files {
		err = cmp.Or(err, fileio.WriteFile(filepath.Join(root, name), []byte(text)))
	}
	return err
}

// documents returns the files that show the counts. In a page, each table lies between two comments.
func documents(root string, counts []count) (map[string]string, error) {
	picture, err := chart(counts)
	if err != nil {
		return nil, err
	}
	files := map[string]string{countsFile: countsHeader, chartFile: picture}
	for _, c := range counts {
		files[countsFile] += fmt.Sprintf("%s,%s,%d,%d,%d,%d,%d,%d\n", c.model, c.target, c.macs, c.instructions, c.cycles,
			c.dualBankCycles, c.ram, c.flash)
	}
	for _, name := range []string{pageFile, readmeFile} {
		page, err := os.ReadFile(filepath.Join(root, name))
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			open, end := "<!-- "+t.name+" -->\n", "<!-- end -->"
			page = regexp.MustCompile("(?s)"+open+".*?"+end).ReplaceAllLiteral(page, []byte(open+t.markdown(counts)+end))
		}
		files[name] = string(page)
	}
	return files, nil
}
