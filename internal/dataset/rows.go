package dataset

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxTableBytes = 128 << 20
	maxRows       = 4_000_000
	maxColumns    = 1 << 20
	// rowsTried is how many rows show the delimiter, and may be a title.
	rowsTried = 25
)

// row is a record of a CSV file, without the spaces around its cells or the empty cells at its end.
type row struct {
	line  int
	cells []string
}

// separatorLine is how a file tells Excel its delimiter.
var separatorLine = regexp.MustCompile(`^"?sep=([,;\t|])"?[,;\t]*\n`)

// rowsOf leaves out empty rows and Excel's separator line.
func rowsOf(text []byte) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		if err := checkText(text); err != nil {
			yield(row{}, err)
			return
		}
		delimiter, skipped := delimiterOf(text), 0
		if match := separatorLine.FindSubmatch(text); match != nil {
			text, delimiter, skipped = text[len(match[0]):], rune(match[1][0]), 1
		}
		reader := newReader(text, delimiter)
		for {
			cells, err := reader.Read()
			if parse, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(row{}, fmt.Errorf("line %d: %w; put the whole cell in quotes, and double those inside it",
					parse.StartLine+skipped, parse.Err))
			}
			if err != nil {
				return
			}
			line, _ := reader.FieldPos(0)
			if cells = trimmed(cells); len(cells) == 0 {
				continue
			}
			if !yield(row{line + skipped, cells}, nil) {
				return
			}
		}
	}
}

func checkText(text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case number > maxRows:
			return fmt.Errorf("it has too many lines: the limit is %d million; split it into a folder of files",
				maxRows/1_000_000)
		case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
			return fmt.Errorf("line %d is not UTF-8 text; save the file as \"CSV UTF-8\"", number)
		case len(line) > 32*maxColumns || len(line) > maxColumns && countDelimiters(line) >= maxColumns:
			return fmt.Errorf("line %d is too long: the limit is %d columns and 32 MB; give the data as an .npy",
				number, maxColumns)
		}
	}
	return nil
}

const delimiters = "\t;|,"

func countDelimiters(line []byte) (count int) {
	for i := range len(delimiters) {
		count += bytes.Count(line, []byte{delimiters[i]})
	}
	return count
}

func newReader(text []byte, delimiter rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	return reader
}

// delimiterOf returns the first delimiter that divides most of the first rows. The comma is the last, since numbers
// may hold one.
func delimiterOf(text []byte) rune {
	for _, delimiter := range delimiters {
		reader, divided, whole := newReader(text, delimiter), 0, 0
		for range rowsTried {
			if cells, err := reader.Read(); errors.Is(err, io.EOF) {
				break
			} else if len(cells) > 1 {
				divided++
			} else {
				whole++
			}
		}
		if divided >= whole {
			return delimiter
		}
	}
	return ','
}

func trimmed(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return slices.Clip(cells)
}
