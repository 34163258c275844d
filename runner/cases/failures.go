package cases

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
)

// Expected is a list of the cases that are known to fail. The zero Expected is empty.
type Expected struct {
	file string
	// lines has the number of each entry's line.
	lines map[entry]int
}

// entry has no target if it holds for all.
type entry struct{ target, name string }

var (
	entryPattern   = regexp.MustCompile(`^(?:\[([^\]]+)\]\s+)?(.*)$`)
	commentPattern = regexp.MustCompile(`(^|\s)#.*`)
)

// ReadExpected reads lines of the form "CASE" or "[TARGET] CASE", with comments that begin with #.
func ReadExpected(file string) (Expected, error) {
	text, err := fileio.ReadText(file)
	e := Expected{file, map[entry]int{}}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(commentPattern.ReplaceAllString(line, "")); line != "" {
			match := entryPattern.FindStringSubmatch(line)
			e.lines[entry{match[1], path.Clean(filepath.ToSlash(match[2]))}] = i + 1
		}
	}
	return e, err
}

// Judge makes a listed case that fails count as skipped, and one that passes fail.
func (e Expected) Judge(o *Outcome) {
	line := 0
	for _, name := range []string{nameIn(e.file, o.Name), filepath.ToSlash(o.Name)} {
		line = max(line, e.lines[entry{"", name}], e.lines[entry{o.Target, name}])
	}
	switch {
	case line == 0:
	case o.Status == Failed:
		o.Status, o.Expected = Skipped, true
	case o.Status == Passed:
		o.Status = Failed
		o.Err = fmt.Errorf("it passes, but %s:%d expects it to fail; remove that line", e.file, line)
	}
}
