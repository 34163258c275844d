package tensorfile

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/fileio"
)

// OutputFiles lists the files of a folder that WriteOutputs may replace.
func OutputFiles(dir string) []string {
	var files []string
	for _, spelling := range slices.Compact([]string{dir, filepath.Clean(dir)}) {
		entries, _ := os.ReadDir(spelling) // Where there is no folder, there is nothing to replace.
		for _, file := range numbered(entries, "output_", ".pb") {
			files = append(files, spelling+string(filepath.Separator)+file.name)
		}
	}
	return files
}

// IsExpectedOutput reports whether a file holds what a test case expects.
func IsExpectedOutput(path string) bool {
	return slices.Contains(expectedOutputs(filepath.Dir(path)), path)
}

// expectedOutputs lists those in the folder of a data set, or of a case that has archives.
func expectedOutputs(dir string) []string {
	if holds(dir, firstInput) || isDataSetName(filepath.Base(dir)) {
		return OutputFiles(dir)
	}
	var files []string
	for _, set := range archiveSets(dir) {
		if holdsModel(dir) && exists(set.Inputs) && exists(set.Outputs) {
			files = append(files, set.Outputs)
		}
	}
	return files
}

// keepExpected guards the outputs that are expected of the inputs in a file or a folder, which may be links.
func keepExpected(inputs string) {
	if !isDir(inputs) {
		inputs = filepath.Dir(inputs)
	}
	fileio.Keep(expectedOutputs(inputs)...)
}

// Files lists the case's model, settings and data.
func (c CaseFolder) Files() []string {
	files := []string{c.Model, filepath.Join(c.Dir, SettingsFile)}
	for _, set := range c.Sets {
		files = append(files, set.Inputs, set.Outputs)
		entries, _ := os.ReadDir(set.Inputs) // It may be an archive.
		for _, entry := range entries {
			files = append(files, filepath.Join(set.Inputs, entry.Name()))
		}
	}
	return files
}
