package tensorfile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// walker has the real paths of the folders that it has visited.
type walker map[string]bool

// walk visits a folder and those below it, but for hidden ones. It follows links, and visits a folder once.
func (w walker) walk(dir string, visit func(dir string, entries []os.DirEntry) error) error {
	identity, err := filepath.Abs(dir)
	if err == nil {
		identity, err = filepath.EvalSymlinks(identity)
	}
	if err != nil || w[identity] {
		return err
	}
	w[identity] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return FileError(dir, err)
	}
	slices.SortStableFunc(entries, dataSetsByNumber)
	if err := visit(dir, entries); err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.Type().IsRegular() || isHidden(entry.Name()) || !isDir(path) {
			continue
		}
		if err := w.walk(path, visit); err != nil {
			return err
		}
	}
	return nil
}

// dataSetsByNumber puts the numbered data sets first, with 9 before 10.
func dataSetsByNumber(a, b os.DirEntry) int {
	rank := func(e os.DirEntry) uint {
		number, _ := numberOf(e.Name(), dataSetPrefix+"_", "")
		return uint(number) // none is the greatest
	}
	return cmp.Compare(rank(a), rank(b))
}

// numberOf reads a name that is a prefix, a number and a suffix.
func numberOf(name, prefix, suffix string) (int, bool) {
	rest, hasPrefix := strings.CutPrefix(name, prefix)
	digits, hasSuffix := strings.CutSuffix(rest, suffix)
	if number, err := strconv.ParseUint(digits, 10, 31); hasPrefix && hasSuffix && err == nil {
		return int(number), true
	}
	return none, false
}

func isNumberedFile(name, prefix string) bool {
	_, is := numberOf(name, prefix, ".pb")
	return is
}

type numberedFile struct {
	name   string
	number int
}

// numbered lists the entries that are called prefix, a number and suffix, in the order of the numbers.
func numbered(entries []os.DirEntry, prefix, suffix string) []numberedFile {
	var files []numberedFile
	for _, entry := range entries {
		if number, ok := numberOf(entry.Name(), prefix, suffix); ok {
			files = append(files, numberedFile{entry.Name(), number})
		}
	}
	slices.SortStableFunc(files, func(a, b numberedFile) int { return a.number - b.number })
	return files
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// exists is true of a broken link too, so that it is reported and not passed over.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func holds(dir, name string) bool { return exists(filepath.Join(dir, name)) }
