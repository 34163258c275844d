package tensorfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	modelFile     = "model.onnx"
	tfliteFile    = "model.tflite"
	runsFile      = "runs.npz"
	networkFile   = "network.onnx"
	SettingsFile  = "data.json"
	dataSetPrefix = "test_data_set"
	firstInput    = "input_0.pb"
)

// CaseFolder is one model with its test vectors.
type CaseFolder struct {
	// Dir is the case's folder, and its name in reports.
	Dir   string
	Model string
	Sets  []DataSet
}

// DataSet says where the inputs and the expected outputs of one run are: in folders or in archives.
type DataSet struct {
	Name, Inputs, Outputs string
	// IsConsecutive says that both are one archive, for ReadRuns.
	IsConsecutive bool
}

// FindCases lists the cases in and below the folders, in the order of their names. It follows links, and lists a case once.
// The notices name the models and the data that belong to no case.
func FindCases(dirs ...string) (found []CaseFolder, notices []string, err error) {
	f, w := finder{}, walker{}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil {
			return nil, nil, FileError(dir, err)
		} else if !info.IsDir() {
			return nil, nil, fmt.Errorf("%s is a file; give the folder of a test case, or one above it", dir)
		}
		if err := w.walk(filepath.Clean(dir), f.consider); err != nil {
			return nil, nil, err
		}
	}
	return f.found, f.notices, nil
}

type finder struct {
	found   []CaseFolder
	notices []string
}

func (f *finder) notef(format string, arguments ...any) {
	f.notices = append(f.notices, fmt.Sprintf(format, arguments...))
}

// consider also takes a folder that has only part of a case, so that it fails and does not vanish from the count.
func (f *finder) consider(dir string, entries []os.DirEntry) error {
	c, hasModel := CaseFolder{Dir: dir, Model: filepath.Join(dir, modelFile)}, holdsModel(dir)
	for i, name := range modelsIn(dir) {
		if i == 0 {
			c.Model = filepath.Join(dir, name)
		} else {
			f.notef("%s is not tested, since %s lies beside it; give it a folder of its own",
				filepath.Join(dir, name), filepath.Base(c.Model))
		}
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		_, isNumbered := numberOf(name, dataSetPrefix+"_", "")
		switch {
		case isHidden(name):
		case entry.Type().IsRegular() && !isNumbered:
			if hasModel && isDataSetName(name) {
				f.notef("%s is not tested: a data set is a folder", path)
			}
		case isNumbered, !holdsModel(path) && (isDataSetName(name) && (hasModel || holds(path, firstInput)) ||
			hasModel && holds(path, firstInput) && holds(path, "output_0.pb")):
			c.Sets = append(c.Sets, DataSet{Name: name, Inputs: path, Outputs: path})
		}
	}
	if path := filepath.Join(dir, runsFile); holds(dir, runsFile) {
		c.Sets = append(c.Sets, DataSet{Name: runsFile, Inputs: path, Outputs: path, IsConsecutive: true})
	}
	for _, set := range archiveSets(dir) {
		isWhole := exists(set.Inputs) && exists(set.Outputs)
		if isWhole || hasModel && len(c.Sets) == 0 {
			c.Sets = append(c.Sets, set)
		} else if hasModel {
			f.notef("%s is not tested: it takes both %s and %s", filepath.Join(dir, set.Name),
				filepath.Base(set.Inputs), filepath.Base(set.Outputs))
		}
	}
	if len(c.Sets) > 0 {
		f.found = append(f.found, c)
	} else if hasModel {
		f.notef("%s is not a test case: it has no %s_0 or inputs%s beside it", c.Model, dataSetPrefix, npzExtension)
	}
	return nil
}

func modelsIn(dir string) []string {
	return slices.DeleteFunc([]string{modelFile, networkFile, tfliteFile}, func(name string) bool { return !holds(dir, name) })
}

func holdsModel(dir string) bool { return len(modelsIn(dir)) > 0 }

func isDataSetName(name string) bool { return strings.HasPrefix(strings.ToLower(name), dataSetPrefix) }

// archiveSets lists the pairs of archives of which a folder has at least one. The two may differ in format.
func archiveSets(dir string) []DataSet {
	var sets []DataSet
	for _, formats := range [][2]string{{npzExtension, safetensorsExtension}, {safetensorsExtension, npzExtension}} {
		archive := func(stem string) string {
			if !holds(dir, stem+formats[0]) && holds(dir, stem+formats[1]) {
				return filepath.Join(dir, stem+formats[1])
			}
			return filepath.Join(dir, stem+formats[0])
		}
		set := DataSet{Inputs: archive("inputs"), Outputs: archive("outputs")}
		if set.Name = filepath.Base(set.Outputs); exists(set.Inputs) {
			set.Name = filepath.Base(set.Inputs)
		}
		isNew := len(sets) == 0 || exists(set.Inputs) && exists(set.Outputs) &&
			(set.Inputs != sets[0].Inputs || set.Outputs != sets[0].Outputs)
		if isNew && holds(dir, set.Name) {
			sets = append(sets, set)
		}
	}
	return sets
}

// IsDeeployCase reports whether a model lies as in one of Deeploy's test cases.
func IsDeeployCase(model string) bool {
	return filepath.Base(model) == networkFile && holds(filepath.Dir(model), "inputs"+npzExtension)
}
