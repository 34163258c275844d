// Package tensorfile finds, reads and writes the data that a model runs on, and matches it to the model's ports.
package tensorfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// maxArrayBytes bounds the file of one value. No arena could hold more.
const maxArrayBytes = 1<<31 - 1

// FileError puts a path before an error that does not begin with it. It keeps nil.
func FileError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, fileio.WithoutPath(err))
}

func hasExtension(path, extension string) bool {
	return strings.EqualFold(filepath.Ext(path), extension)
}

// array is a value from a file, not yet matched to a port.
type array struct {
	ports.Data
	source string
	// loose marks the arrays of NumPy and of archives, whose type is often only NumPy's default.
	loose bool
	// inFolder marks one of a folder's KIND_K.pb.
	inFolder bool
}

// readArray reads an .npy or a .pb file, for a port with the given container.
func readArray(path string, container ports.Container) (array, error) {
	a := array{source: path}
	content, err := fileio.Read(path, maxArrayBytes)
	switch {
	case err != nil:
	case hasExtension(path, ".npy"):
		var t *tensor.Tensor
		t, err = npy.Decode(content)
		a.Tensors, a.loose = []*tensor.Tensor{t}, true
	case hasExtension(path, ".pb"):
		a.Data, err = onnx.DecodeData(content, container)
	default:
		err = errors.New("the value of one input must be an .npy or a .pb file")
	}
	return a, FileError(path, err)
}

// ReadTensor reads one tensor from an .npy or a .pb file.
func ReadTensor(path string) (*tensor.Tensor, error) {
	a, err := readArray(path, ports.Container{})
	if err != nil {
		return nil, err
	}
	return a.Tensors[0], nil
}

// readArrays reads an archive, a folder of KIND_K.pb, or a file with one array. Kind is "input" or "output".
func readArrays(path, kind string, wanted []ports.Port) ([]array, error) {
	container := func(k int) ports.Container {
		if k < len(wanted) {
			return wanted[k].Container
		}
		return ports.Container{}
	}
	if isDir(path) {
		return readFolder(path, kind, container)
	}
	if !isArchive(path) {
		a, err := readArray(path, container(0))
		return []array{a}, err
	}
	values, err := readArchive(path)
	arrays := make([]array, len(values))
	for i, value := range values {
		arrays[i] = array{Data: value, source: path, loose: true}
	}
	return arrays, FileError(path, err)
}

func readFolder(dir, kind string, container func(int) ports.Container) ([]array, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, FileError(dir, err)
	}
	var arrays []array
	for k, file := range numbered(entries, kind+"_", ".pb") {
		if file.number != k {
			return nil, fmt.Errorf("%s has %s but no %s_%d.pb", dir, file.name, kind, k)
		}
		a, err := readArray(filepath.Join(dir, file.name), container(k))
		if err != nil {
			return nil, err
		}
		a.inFolder = true
		arrays = append(arrays, a)
	}
	return arrays, nil
}

// WriteOutputs writes an archive, or else a folder of output_K.pb. If it fails, earlier files stay as they were.
func WriteOutputs(path string, outputs []ports.Data) error {
	if isArchive(path) {
		content, err := encodeArchive(path, outputs)
		if err != nil {
			return FileError(path, err)
		}
		return fileio.WriteFile(path, content)
	}
	files := map[string][]byte{}
	for k, output := range outputs {
		content, err := onnx.EncodeData(output)
		if err != nil {
			return FileError(path, err)
		}
		files[fmt.Sprintf("output_%d.pb", k)] = content
	}
	return fileio.Update(path, files, nil)
}
