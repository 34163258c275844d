package onnx

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
)

func corpusModels(t *testing.T, elems ...string) []string {
	t.Helper()
	var paths []string
	// The final dot makes the walk follow a corpus that is a link.
	root := testenv.Corpus(t, elems...) + string(filepath.Separator) + "."
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "refuse" {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".onnx" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d models: %v", len(paths), err)
	}
	return paths
}

func TestCorporaRead(t *testing.T) {
	values := 0
	paths := corpusModels(t)
	for _, path := range paths {
		m, err := ReadModel(path)
		if err != nil {
			t.Errorf("%s: %v", path, err)
			continue
		}
		inputs := slices.DeleteFunc(slices.Clone(m.Graph.Inputs), func(input ValueInfo) bool {
			return slices.ContainsFunc(m.Graph.Initializers, func(i Initializer) bool { return i.Name == input.Name })
		})
		sets, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "test_data_set_*"))
		for _, set := range sets {
			values += readValues(t, filepath.Join(set, "input"), inputs)
			values += readValues(t, filepath.Join(set, "output"), m.Graph.Outputs)
		}
	}
	t.Logf("read %d models and %d values", len(paths), values)
}

// readValues decodes the files of one data set and holds them against the graph's declarations.
func readValues(t *testing.T, prefix string, declared []ValueInfo) (count int) {
	for k, info := range declared {
		path := fmt.Sprintf("%s_%d.pb", prefix, k)
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		want := orZero(info.Type)
		value, err := DecodeData(data, ports.Container{Sequence: want.Sequence, Optional: want.Optional})
		if (err != nil) != (want.Unsupported != "") {
			t.Errorf("%s, declared as %+v: error %v", path, want, err)
		}
		for _, got := range value.Tensors {
			if want.Element != 0 && got.Type != want.Element {
				t.Errorf("%s is %v, but declared as %v", path, got, want.Element)
			}
		}
		count++
	}
	return count
}

func TestCorpusRefusals(t *testing.T) {
	for _, name := range []string{
		"absurd_dims", "cut_short", "git_pointer", "renamed_flatbuffer", "short_raw_data", "side_file_absent",
		"side_file_elsewhere", "zero_length",
	} {
		dir := testenv.Corpus(t, "edge", "refuse", name)
		var refusal struct{ Mentions []string }
		text, err := os.ReadFile(filepath.Join(dir, "refusal.json"))
		if err := errors.Join(err, json.Unmarshal(text, &refusal)); err != nil {
			t.Fatal(err)
		}
		_, err = ReadModel(filepath.Join(dir, "model.onnx"))
		message := strings.ToLower(fmt.Sprint(err))
		if !slices.ContainsFunc(refusal.Mentions, func(word string) bool { return strings.Contains(message, word) }) {
			t.Errorf("%s: got %v, want a mention of one of %q", name, err, refusal.Mentions)
		}
		t.Logf("%s: %v", name, err)
	}
}
