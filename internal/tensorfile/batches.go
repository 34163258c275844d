package tensorfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// Batch is an array for each input, which may hold many samples.
type Batch struct {
	Values
	// Origin names it in errors.
	Origin string
	// IsOneRun marks a test's data set.
	IsOneRun bool
	// Labels is nil unless its archive has them.
	Labels *tensor.Tensor
}

// ReadBatches reads a file of arrays, or all those in and below a folder, and lists the other files. Inputs among the
// consts need no data. isLabels tells by its name that an array or a file holds no input.
func ReadBatches(path string, inputs []ports.Port, consts map[string]*tensor.Tensor, isLabels func(string) bool,
) (batches []Batch, others []string, err error) {
	r := batchReader{inputs: inputs, consts: consts, isLabels: isLabels}
	r.free = slices.DeleteFunc(slices.Clone(inputs), func(p ports.Port) bool { return consts[p.Name] != nil })
	switch {
	case isDir(path):
		err = (walker{}).walk(path, r.readFolder)
	case isArchive(path), hasExtension(path, ".npy"), hasExtension(path, ".pb"), !exists(path):
		err = r.read(path)
	default:
		r.unused = []string{path}
	}
	return r.batches, r.unused, err
}

type batchReader struct {
	// free are the inputs that need data.
	inputs, free []ports.Port
	consts       map[string]*tensor.Tensor
	isLabels     func(string) bool
	batches      []Batch
	unused       []string
	// hasSingles tells that the folder has a file for each input, beside which an archive may be anything.
	hasSingles bool
}

// read adds the batches of one file or data set.
func (r *batchReader) read(source string) error {
	arrays, err := readArrays(source, "input", r.inputs)
	if err != nil {
		return err
	}
	var labels *tensor.Tensor
	if i := slices.IndexFunc(arrays, func(a array) bool { return r.isLabels(a.Name) }); i >= 0 && len(arrays) > 1 {
		labels = arrays[i].Tensors[0]
		arrays = slices.Delete(arrays, i, i+1)
	}
	if len(arrays) == 0 {
		return fmt.Errorf("%s is empty; give at least one sample", source)
	}
	if r.hasSingles && len(arrays) < len(r.free) &&
		!slices.ContainsFunc(arrays, func(a array) bool { return r.isRelated(a.Name) }) {
		r.unused = append(r.unused, source)
		return nil
	}
	size := len(arrays)
	if len(r.free) == 1 && labels == nil && areSamples(arrays, r.free[0].Name) {
		size = 1
	}
	for some := range slices.Chunk(arrays, size) {
		batch := Batch{Origin: source, IsOneRun: isDir(source), Labels: labels}
		if size < len(arrays) {
			batch.Origin = fmt.Sprintf("array %q of %s", some[0].Name, source)
		}
		if batch.Values, err = match(some, r.inputs, r.consts, "input", source); err != nil {
			return err
		}
		r.batches = append(r.batches, batch)
	}
	return nil
}

// readFolder adds the batches of a folder's own files.
func (r *batchReader) readFolder(dir string, entries []os.DirEntry) error {
	keepExpected(dir)
	var sources, singles []string
	if len(numbered(entries, "input_", ".pb")) > 0 {
		sources = []string{dir}
	}
	isCase := slices.ContainsFunc(archiveSets(dir), func(set DataSet) bool { return exists(set.Inputs) })
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch stem := fileStem(name); {
		case isHidden(name), isDir(path), name == SettingsFile, strings.Contains(name, ".onnx"):
		case isNumberedFile(name, "input_"), isNumberedFile(name, "output_"):
		case isArchive(name) && isCase && (stem == "outputs" || stem == "activations"):
		case isArchive(name):
			sources = append(sources, path)
		case hasExtension(name, ".npy") && !r.isLabels(stem), hasExtension(name, ".pb"):
			singles = append(singles, path)
		default:
			r.unused = append(r.unused, path)
		}
	}
	if len(r.free) == 1 {
		singles = slices.DeleteFunc(singles, func(file string) bool { return r.consts[fileStem(file)] != nil })
		sources = slices.Sorted(slices.Values(append(sources, singles...)))
	} else if err := r.readSingles(dir, singles); err != nil {
		return err
	}
	for _, source := range sources {
		if err := r.read(source); err != nil {
			return err
		}
	}
	return nil
}

// isNamed reports whether a name says which input it is for.
func (r *batchReader) isNamed(name string) bool {
	stem, number := splitNumber(name)
	return stem == "input" && number != none ||
		slices.ContainsFunc(r.inputs, func(p ports.Port) bool { return plainName(name) == plainName(p.Name) })
}

func (r *batchReader) isRelated(name string) bool {
	return r.isNamed(name) || slices.ContainsFunc(r.inputs, func(p ports.Port) bool { return likeness(name, p.Name) > 0 })
}

// readSingles makes one batch of files that each hold one of several inputs. A listing has no order that could stand
// in for their names.
func (r *batchReader) readSingles(dir string, files []string) error {
	r.hasSingles = slices.ContainsFunc(files, func(file string) bool { return r.isNamed(fileStem(file)) })
	var named []string
	for _, file := range files {
		switch stem := fileStem(file); {
		case r.isNamed(stem):
			named = append(named, file)
		case r.isRelated(stem), !r.hasSingles && !holdsModel(dir):
			return fmt.Errorf("%s is the file of no input; give each folder one NAME.npy for each of %s",
				file, listNames(r.inputs))
		default:
			r.unused = append(r.unused, file)
		}
	}
	if !r.hasSingles {
		return nil
	}
	values, err := ReadInputs(named, r.inputs, r.consts)
	r.batches = append(r.batches, Batch{Values: values, Origin: dir})
	return err
}

// areSamples reports whether an archive's arrays are all data for the only input, as numpy.savez(path, *samples)
// writes them, and not its data and something else, such as labels.
func areSamples(arrays []array, input string) bool {
	return isArchive(arrays[0].source) && !slices.ContainsFunc(arrays, func(a array) bool {
		t, first := a.Tensors[0], arrays[0].Tensors[0]
		stem, _ := splitNumber(a.Name)
		isNamed := a.Name == input || plainName(a.Name) == plainName(input) && !isCounted(a.Name)
		return isNamed || stem == "output" && len(arrays) > 1 || t.Type != first.Type || len(t.Shape) != len(first.Shape)
	})
}
