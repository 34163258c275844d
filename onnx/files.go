package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/smelt/smelt/internal/fileio"
)

// sideFiles reads a model's external data. Each file is read once and shared by its tensors, so that a model takes
// no more memory than its files take on disk.
type sideFiles struct {
	dir string
	// model is the path of the model's file, if that is known.
	model      string
	byLocation map[string][]byte
	byRealPath map[string][]byte
}

// read returns the size bytes that a tensor's external_data entries point to.
func (s *sideFiles) read(entries []*entryProto, size int) ([]byte, error) {
	keys := map[string]string{"offset": "0", "length": strconv.Itoa(size)}
	for _, entry := range entries {
		keys[entry.Key] = entry.Value
	}
	location := keys["location"]
	if location == "" {
		return nil, errors.New("its external data has no location; export the model again")
	}
	data, err := s.content(location)
	if err == nil {
		data, err = cut(data, keys["offset"], keys["length"], size)
	}
	if err != nil {
		return nil, fmt.Errorf("external data file %q: %w", location, err)
	}
	return data, nil
}

func cut(file []byte, offsetText, lengthText string, size int) ([]byte, error) {
	offset, offsetErr := strconv.Atoi(offsetText)
	length, lengthErr := strconv.Atoi(lengthText)
	switch {
	case offsetErr != nil || lengthErr != nil || offset < 0:
		return nil, fmt.Errorf("offset %q and length %q are not a range; export it again", offsetText, lengthText)
	case length != size && length != 0: // ONNX's own tools take a length of 0 for none
		return nil, fmt.Errorf("the tensor needs %d bytes, but its length is given as %d; export the model again",
			size, length)
	case offset > len(file)-size:
		return nil, fmt.Errorf("the file is truncated or belongs to another model: it has %d bytes, and the tensor "+
			"needs %d from offset %d; copy it again", len(file), size, offset)
	}
	return file[offset : offset+size : offset+size], nil
}

func (s *sideFiles) content(location string) ([]byte, error) {
	if data, ok := s.byLocation[location]; ok {
		return data, nil
	}
	path, err := s.resolve(location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("it does not exist; copy it into the model's folder")
	} else if err != nil {
		return nil, fileio.WithoutPath(err)
	}
	data, ok := s.byRealPath[path]
	if !ok {
		if data, err = fileio.Read(path, fileio.MaxArchiveBytes); err != nil {
			return nil, err
		}
	}
	if bytes.HasPrefix(data, []byte(lfsPrefix)) {
		return nil, errors.New("it is a Git LFS pointer; fetch its content with `git lfs pull`")
	}
	if s.byLocation == nil {
		s.byLocation, s.byRealPath = map[string][]byte{}, map[string][]byte{}
	}
	s.byLocation[location], s.byRealPath[path] = data, data
	return data, nil
}

// resolve returns the real path of a location, which must lie under the model's folder: otherwise a model could have
// any of the user's files compiled into its weights.
func (s *sideFiles) resolve(location string) (string, error) {
	if s.dir == "" {
		return "", errors.New("only a model that is read from a file can have one; store the data inline")
	}
	if !filepath.IsLocal(location) {
		return "", errors.New("it lies outside the model's folder; save the model again with its data beside it")
	}
	dir, err := realPath(s.dir)
	if err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(filepath.Join(dir, location))
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(dir, path); (err != nil || !filepath.IsLocal(relative)) && !s.isBesideModel(path) {
		return "", errors.New("a symbolic link leads outside the model's folder; put the file itself there (cp -L)")
	}
	return path, nil
}

// isBesideModel reports whether a file lies in the folder to which the model's own link leads, as the blobs of a
// Hugging Face cache do.
func (s *sideFiles) isBesideModel(path string) bool {
	model, err := realPath(s.model)
	return s.model != "" && err == nil && filepath.Dir(model) == filepath.Dir(path)
}

// realPath is absolute and has no links, also where the working directory was entered through one.
func realPath(path string) (string, error) {
	relative, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(relative) {
		return relative, err
	}
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	working, err = filepath.EvalSymlinks(working)
	return filepath.Join(working, relative), err
}
