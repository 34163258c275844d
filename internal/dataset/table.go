package dataset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/tensor"
)

// TableOptions settle what a CSV file leaves open.
type TableOptions struct {
	// Ignored has the names or numbers of the columns that are neither data nor labels.
	Ignored      []string
	DecimalComma bool
	// Header, if set, says whether the first row has the columns' names.
	Header *bool
}

// table is the numbers and the labels of a CSV file.
type table struct {
	TableOptions
	// header is nil if the file has none.
	header []string
	// columns are those of the numbers. width counts all.
	columns      []int
	label, width int

	values []byte
	lines  []int32
	labels []string
}

func (s *Set) openTable(path string) (source, error) {
	text, err := fileio.ReadLongText(path, maxTableBytes)
	if err != nil {
		return source{}, err
	}
	return s.parseTable(path, text)
}

// parseTable makes a sample of each row or, if the columns are the input's channels, a recording of all rows.
func (s *Set) parseTable(path string, text []byte) (source, error) {
	in, t := s.inputs[0], &table{TableOptions: s.options.Table}
	element := tensor.Float32
	if in.element.Bits() > 32 || in.element.Bits() == 32 && in.element.IsInteger() {
		element = tensor.Float64
	}
	var title *row
	for r, err := range rowsOf(text) {
		if err == nil && t.columns == nil {
			if t.isTitle(r, in) {
				title = &r
				continue
			}
			if err = s.layOut(t, r); err == nil && t.header != nil {
				continue
			}
		}
		if err == nil {
			err = t.add(r, element)
		}
		if err != nil {
			return source{}, err
		}
	}
	if t.columns == nil && title != nil {
		return source{}, fmt.Errorf("it has no row of numbers, only text such as %.40q on line %d; separate the cells "+
			"by commas, semicolons or tabs", title.cells[0], title.line)
	} else if len(t.lines) == 0 {
		return source{}, errors.New("it has no row of numbers")
	} else if title != nil {
		s.notef("%s: the text up to line %d is taken for a title", path, title.line)
	}
	all := &tensor.Tensor{Type: element, Shape: tensor.Shape{len(t.lines), len(t.columns)}, Data: t.values}
	shape, ok := in.rowShape(len(t.columns))
	if !ok {
		return s.windows(path, recording{all, readings, t.labels})
	}
	st := stack{piece{all, readings, none}, tensor.Contiguous(shape)}
	if p, ok := in.Picture(); ok && len(shape) == 4 && shape[p.Channel] > 1 {
		if st.channelAxis = p.Channel; in.isSensor {
			return source{}, fmt.Errorf("a row does not say in which order it has an image's channels, and %v; give "+
				"images or arrays", in)
		}
	}
	return source{
		path: path, count: len(t.lines), labels: t.labels,
		origin: func(k int) string { return fmt.Sprintf("line %d of %s", t.lines[k], path) },
		read:   func(k int) ([]piece, error) { return []piece{st.at(k)}, nil },
	}, nil
}

// rowShape is the shape in which an input takes a row of so many numbers.
func (in Input) rowShape(columns int) (tensor.Shape, bool) {
	shape := in.oneRun()
	if axes := longAxes(shape); len(axes) == 1 && shape[axes[0]] < 0 && columns > 1 {
		return shape.With(axes[0], columns), true
	}
	return shape, in.size() == columns
}

// isTitle recognises a comment or a line of text above the table.
func (t *table) isTitle(r row, in Input) bool {
	_, _, isSignal := in.signalAxes(1)
	isHeader := t.Header != nil && *t.Header && (isSignal || in.size() == 1)
	_, err := t.number(r.cells[0])
	return len(r.cells) == 1 && err != nil && !isHeader && !looksNumeric(r.cells[0])
}

// looksNumeric reports whether a cell has only what numbers are written with, so that it is no name.
func looksNumeric(cell string) bool {
	return strings.EqualFold(cell, "nan") || strings.ContainsAny(cell, "0123456789") &&
		strings.Trim(cell, "0123456789+-−.,eE%'() \u00a0\u202f") == "" &&
		!strings.ContainsAny(cell[:1], "eE")
}

// layOut decides from the first row whether there is a header, and what each column holds.
func (s *Set) layOut(t *table, first row) (err error) {
	t.width, t.label = len(first.cells), none
	names := slices.Clone(first.cells)
	names[0] = strings.TrimSpace(strings.TrimPrefix(names[0], "#")) // as NumPy writes a header
	isNamed, spared := false, map[int]bool{}
	choose := func(flag, wanted string) (int, error) {
		column := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
		if number, err := strconv.Atoi(wanted); err == nil {
			column = number - 1
		} else {
			isNamed = true
		}
		if column < 0 || column >= t.width {
			return 0, fmt.Errorf("it has no column %q for %s: line %d has %s", wanted, flag, first.line, abridged(names))
		}
		spared[column] = true
		return column, nil
	}
	for _, wanted := range t.Ignored {
		if _, err := choose("--ignore-columns", wanted); err != nil {
			return err
		}
	}
	if wanted := s.options.Labels; wanted != "" && !s.hasLabelFile() {
		if t.label, err = choose("--labels", wanted); err != nil {
			return err
		}
	} else if t.label = slices.IndexFunc(names, isLabelName); t.label != none && spared[t.label] {
		t.label = none
	} else if t.label != none {
		isNamed, spared[t.label] = true, true
	}
	t.columns = []int{}
	for column := range t.width {
		if !spared[column] {
			t.columns = append(t.columns, column)
		}
	}
	in := s.inputs[0]
	_, isRow := in.rowShape(len(t.columns))
	if _, _, isSignal := in.signalAxes(len(t.columns)); !isRow && !isSignal || len(t.columns) == 0 {
		return fmt.Errorf("line %d has %d columns of data (%s), but %v; name a column of labels with --labels, and "+
			"any others that are no data with --ignore-columns", first.line, len(t.columns), abridged(names), in)
	}
	if isHeader, err := t.isHeader(first.line, names, isNamed); err != nil || !isHeader {
		return err
	}
	t.header = names
	return s.checkColumns(t)
}

// checkColumns holds a header against that of the first file, since columns count by their places.
func (s *Set) checkColumns(t *table) error {
	if s.columns == nil {
		for _, column := range t.columns {
			s.columns = append(s.columns, t.header[column])
		}
	}
	for i, column := range t.columns[:min(len(t.columns), len(s.columns))] {
		if !strings.EqualFold(t.header[column], s.columns[i]) {
			return fmt.Errorf("it has %s where the files before it have %.40q; give all the same columns in the same order",
				t.name(column), s.columns[i])
		}
	}
	return nil
}

func (t *table) isHeader(line int, cells []string, isNamed bool) (bool, error) {
	if t.Header != nil || isNamed {
		return isNamed || *t.Header, nil
	}
	start, _ := strconv.Atoi(cells[t.columns[0]])
	isText, counts := true, len(t.columns) > 1 && (start == 0 || start == 1)
	for i, column := range t.columns {
		_, err := t.number(cells[column])
		isText = isText && err != nil && !looksNumeric(cells[column])
		counts = counts && cells[column] == strconv.Itoa(start+i)
	}
	if counts {
		return false, fmt.Errorf("line %d counts up from %d, so it may be data or the columns' names; give --header or "+
			"--header=false", line, start)
	}
	return isText, nil
}

func abridged(cells []string) string {
	if len(cells) > 4 {
		return fmt.Sprintf("%.24q, %.24q ... %.24q", cells[0], cells[1], cells[len(cells)-1])
	}
	return strings.Trim(fmt.Sprintf("%.24q", cells), "[]")
}

func (t *table) add(r row, element tensor.Type) error {
	if len(r.cells) > t.width {
		return fmt.Errorf("line %d has %d cells, but the first row has %d", r.line, len(r.cells), t.width)
	}
	cells := append(r.cells, make([]string, t.width-len(r.cells))...)
	for _, column := range t.columns {
		v, err := t.number(cells[column])
		if err != nil {
			return fmt.Errorf("line %d, %s: %w", r.line, t.name(column), err)
		}
		if element == tensor.Float32 {
			t.values = binary.LittleEndian.AppendUint32(t.values, math.Float32bits(float32(v)))
		} else {
			t.values = binary.LittleEndian.AppendUint64(t.values, math.Float64bits(v))
		}
	}
	if t.lines = append(t.lines, int32(r.line)); t.label == none {
		return nil
	}
	label := cells[t.label]
	if label == "" {
		return fmt.Errorf("line %d, %s: the label is empty; fill it in, or remove the row", r.line, t.name(t.label))
	} else if t.DecimalComma && looksNumeric(label) {
		label = strings.Replace(label, ",", ".", 1)
	}
	t.labels = append(t.labels, unique.Make(label).Value()) // A copy, so that the row's text can go.
	return nil
}

func (t *table) name(column int) string {
	if t.header == nil {
		return fmt.Sprint("column ", column+1)
	}
	return fmt.Sprintf("column %d (%.40q)", column+1, t.header[column])
}

func (t *table) number(cell string) (float64, error) {
	text := strings.Replace(cell, "−", "-", 1)
	switch hasPoint, hasComma := strings.Contains(cell, "."), strings.Contains(cell, ","); {
	case cell == "":
		return 0, errors.New("the cell is empty; fill it in, or remove the row")
	case t.DecimalComma && hasPoint && looksNumeric(cell):
		return 0, fmt.Errorf("%.40q has a point, but --decimal-comma is given; save numbers with no thousands separator", cell)
	case t.DecimalComma:
		text = strings.Replace(text, ",", ".", 1)
	case hasComma && looksNumeric(cell):
		return 0, fmt.Errorf("%.40q has a comma; give --decimal-comma if that is the decimal mark, or else save numbers "+
			"with no thousands separator", cell)
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
		return 0, fmt.Errorf("%.40q is no plain number; repair it, or leave the column out with --ignore-columns", cell)
	}
	return v, nil
}
