// Package cases finds, runs and judges test cases, and reads and writes the data that a model runs on.
//
// A case is a folder with model.onnx and test_data_set_N/{input,output}_K.pb, or with network.onnx, inputs.npz and
// outputs.npz, which may be .safetensors instead. It may have a data.json with tolerances and dimensions.
package cases

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	modelFile     = "model.onnx"
	networkFile   = "network.onnx"
	settingsFile  = "data.json"
	dataSetPrefix = "test_data_set"
	firstInput    = "input_0.pb"
)

// Case is one model with its test vectors.
type Case struct {
	// Dir is the case's folder, and its name in reports.
	Dir   string
	model string
	sets  []dataSet
}

// dataSet says where the inputs and the expected outputs of one run are: in folders or in archives.
type dataSet struct {
	name, inputs, outputs string
}

// Find lists the cases in and below the folders, in the order of their names. It follows links, and lists a case once.
// The notices name the models and the data that belong to no case.
func Find(dirs ...string) (found []Case, notices []string, err error) {
	f, w := finder{}, walker{}
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil {
			return nil, nil, fileError(dir, err)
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
	found   []Case
	notices []string
}

func (f *finder) notef(format string, arguments ...any) {
	f.notices = append(f.notices, fmt.Sprintf(format, arguments...))
}

// consider also takes a folder that has only part of a case, so that it fails and does not vanish from the count.
func (f *finder) consider(dir string, entries []os.DirEntry) error {
	c, hasModel := Case{Dir: dir, model: filepath.Join(dir, modelFile)}, holdsModel(dir)
	if hasModel && !exists(c.model) {
		c.model = filepath.Join(dir, networkFile)
	} else if holds(dir, networkFile) {
		f.notef("%s is not tested, since %s lies beside it; give it a folder of its own",
			filepath.Join(dir, networkFile), modelFile)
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
			c.sets = append(c.sets, dataSet{name, path, path})
		}
	}
	for _, set := range archiveSets(dir) {
		isWhole := exists(set.inputs) && exists(set.outputs)
		if isWhole || hasModel && len(c.sets) == 0 {
			c.sets = append(c.sets, set)
		} else if hasModel {
			f.notef("%s is not tested: it takes both %s and %s", filepath.Join(dir, set.name),
				filepath.Base(set.inputs), filepath.Base(set.outputs))
		}
	}
	if len(c.sets) > 0 {
		f.found = append(f.found, c)
	} else if hasModel {
		f.notef("%s is not a test case: it has no %s_0 or inputs%s beside it", c.model, dataSetPrefix, npzExtension)
	}
	return nil
}

func holdsModel(dir string) bool { return holds(dir, modelFile) || holds(dir, networkFile) }

func isDataSetName(name string) bool { return strings.HasPrefix(strings.ToLower(name), dataSetPrefix) }

// archiveSets lists the pairs of archives of which a folder has at least one. The two may differ in format.
func archiveSets(dir string) []dataSet {
	var sets []dataSet
	for _, formats := range [][2]string{{npzExtension, safetensorsExtension}, {safetensorsExtension, npzExtension}} {
		archive := func(stem string) string {
			if !holds(dir, stem+formats[0]) && holds(dir, stem+formats[1]) {
				return filepath.Join(dir, stem+formats[1])
			}
			return filepath.Join(dir, stem+formats[0])
		}
		set := dataSet{inputs: archive("inputs"), outputs: archive("outputs")}
		if set.name = filepath.Base(set.outputs); exists(set.inputs) {
			set.name = filepath.Base(set.inputs)
		}
		isNew := len(sets) == 0 || exists(set.inputs) && exists(set.outputs) &&
			(set.inputs != sets[0].inputs || set.outputs != sets[0].outputs)
		if isNew && holds(dir, set.name) {
			sets = append(sets, set)
		}
	}
	return sets
}
