package dataset

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/tensor"
)

// isLabelName recognises the arrays and columns that hold labels with no --labels.
func isLabelName(name string) bool {
	return slices.Contains([]string{"label", "labels", "class"}, strings.ToLower(name))
}

func (s *Set) hasLabelFile() bool {
	return hasExtension(s.options.Labels, ".npy", ".txt") || hasExtension(s.options.Labels, tableExtensions...)
}

func (s *Set) isLabelArray(name string) bool {
	switch wanted := s.options.Labels; {
	case slices.ContainsFunc(s.ports, Input{Name: name}.is):
		return false
	case wanted == "":
		return isLabelName(name)
	case s.hasLabelFile():
		return isLabelName(name) || name+".npy" == filepath.Base(wanted)
	default:
		return name == wanted
	}
}

// HasLabels reports whether the samples have labels. Either all have, or none.
func (s *Set) HasLabels() bool { return !s.options.Unlabelled && s.sources[0].hasLabels() }

func (src source) hasLabels() bool { return src.labels != nil || src.class != "" }

// Label is a sample's class, as a name or a number.
func (s *Set) Label(i int) string {
	index, k := s.locate(i)
	if labels := s.sources[index].labels; labels != nil {
		return labels[k]
	}
	return s.sources[index].class
}

// findLabels takes them from the file of --labels, or else leaves those of the sources, or else names the folders.
func (s *Set) findLabels(root string) (err error) {
	switch wanted := s.options.Labels; {
	case s.hasLabelFile() && len(s.sources) > 1:
		return fmt.Errorf("--labels %s: the files in %s have no order to match it; put them in a folder for each class",
			wanted, root)
	case s.hasLabelFile():
		s.sources[0].labels, err = readLabels(wanted, s.Len())
		return err
	case slices.ContainsFunc(s.sources, source.hasLabels) || wanted != "":
		if i := slices.IndexFunc(s.sources, func(src source) bool { return !src.hasLabels() }); i >= 0 && wanted != "" {
			return fmt.Errorf("%s has no array or column %q for --labels", s.sources[i].path, wanted)
		} else if i >= 0 {
			s.notef("%s has no labels, so those of the other files are not used", s.sources[i].path)
			s.sources[0].labels = nil
		}
		return nil
	}
	classes := make([]string, len(s.sources))
	for i, src := range s.sources {
		below, err := filepath.Rel(root, src.path)
		class, _, isInFolder := strings.Cut(filepath.ToSlash(below), "/")
		if err != nil || !isInFolder || class == ".." {
			return nil
		}
		classes[i] = class
	}
	for i, class := range classes {
		s.sources[i].class = class
	}
	return nil
}

func readLabels(path string, count int) ([]string, error) {
	if hasExtension(path, ".npy") {
		array, err := tensorfile.ReadTensor(path)
		if err != nil {
			return nil, err
		}
		labels, err := labelsOf(array, count)
		return labels, tensorfile.FileError(path, err)
	}
	labels, err := ReadNames(path)
	if len(labels) > 0 && isLabelName(labels[0]) {
		labels = labels[1:]
	}
	if err == nil && len(labels) > count {
		err = fmt.Errorf("%s has %d labels for %d samples; give one on each line, and if %.40q is a heading, make it "+
			"\"label\"", path, len(labels), count, labels[0])
	} else if err == nil && len(labels) < count {
		err = fmt.Errorf("%s has %d labels for %d samples; give one on each line", path, len(labels), count)
	}
	return labels, err
}

// ReadNames reads at least one name. There is one on each line, or in each row of a table.
func ReadNames(path string) (names []string, err error) {
	text, err := fileio.ReadText(path)
	switch {
	case err != nil:
	case hasExtension(path, tableExtensions...):
		names, err = labelColumn(text)
	default:
		names, err = linesOf(text)
	}
	if err == nil && len(names) == 0 {
		err = errors.New("it is empty; give a name or a number on each line")
	}
	return names, tensorfile.FileError(path, err)
}

func linesOf(text []byte) (names []string, err error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// labelColumn reads the cells below the heading of the labels, or else the only column.
func labelColumn(text []byte) (names []string, tooWide error) {
	column := none
	for r, err := range rowsOf(text) {
		switch heading := slices.IndexFunc(r.cells, isLabelName); {
		case err != nil:
			return nil, err
		case column == none && heading != none && len(names) < rowsTried:
			column, names, tooWide = heading, nil, nil
		case column == none && len(r.cells) > 1 && tooWide == nil:
			tooWide = fmt.Errorf("line %d has %d cells; keep one column, or give that of the labels the heading \"label\"",
				r.line, len(r.cells))
		case column >= len(r.cells) || column != none && r.cells[column] == "":
			return nil, fmt.Errorf("line %d: the label is empty; fill it in", r.line)
		default:
			names = append(names, r.cells[max(column, 0)])
		}
	}
	return names, tooWide
}

// labelsOf reads an array with a number, or a one-hot row, for each sample.
func labelsOf(array *tensor.Tensor, count int) ([]string, error) {
	width := array.Size() / count
	if width == 0 || array.Size()%count != 0 || width > 1 && array.Shape[0] != count {
		return nil, fmt.Errorf("the labels are %v, but there are %d samples; give one for each", array, count)
	}
	labels := make([]string, count)
	for k := range labels {
		class, hot, sum := array.Float(k*width), 0, 0.0
		for c := 0; c < width && width > 1; c++ {
			if v := array.Float(k*width + c); v != 0 {
				class, hot, sum = float64(c), hot+1, sum+v
			}
		}
		if width > 1 && (hot != 1 || sum != 1) {
			return nil, fmt.Errorf("the labels are %v, and row %d is not one-hot; give each sample one class", array, k)
		}
		labels[k] = fmt.Sprint(class)
	}
	return labels, nil
}
