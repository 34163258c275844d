package deployer

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/fuzztest"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// FuzzCompile takes a file, with its structure changed as the edits say, through to C. It must compile or be refused.
func FuzzCompile(f *testing.F) {
	fuzzing, r := flag.Lookup("test.fuzz").Value.String() != "", rand.New(rand.NewPCG(1, 2))
	for i, file := range seedModels(f) {
		if fuzzing || testenv.Full() || i < 2 || i%4 == 0 {
			f.Add(file, randomEdits(r), uint8(r.Uint32()))
		}
	}
	f.Fuzz(func(t *testing.T, file, edits []byte, options uint8) {
		err := compileDamaged(t, file, edits, options)
		if err != nil && fuzztest.Fault.MatchString(err.Error()) && !fuzztest.Fault.Match(file) {
			t.Error(err)
		}
	})
}

func randomEdits(r *rand.Rand) []byte {
	edits := make([]byte, editBytes*(1+r.IntN(3)))
	for i := range edits {
		edits[i] = byte(r.Uint32())
	}
	return edits
}

func compileDamaged(t testing.TB, file, edits []byte, options uint8) error {
	// Decoded tensors lie in the file's bytes, which are the fuzzer's.
	model, err := onnx.DecodeModel(slices.Clone(file), "")
	if err != nil {
		return err
	}
	damage(model, edits)
	names := builtin.Names()
	target, err := builtin.Lookup(names[int(options>>1)%len(names)])
	if err != nil {
		t.Fatal(err)
	}
	optimize := []string{"speed", "ram"}[options&1]
	_, err = (&Model{path: "model.onnx", file: model}).Compile(Options{Target: target, Optimize: optimize})
	return err
}

// seedModels returns the examples and, if the corpora are there, their small models.
func seedModels(t testing.TB) (files [][]byte) {
	const largest = 24 << 10
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "examples", "digits", "*", "model.onnx"))
	examples := len(paths)
	if corpus, err := testenv.FindCorpus(); err == nil {
		for _, pattern := range []string{"*/*/*.onnx", "*/*/*/*.onnx", "*/*/*/*/*.onnx", "*/*/*/*/*/*.onnx"} {
			more, _ := filepath.Glob(filepath.Join(corpus, pattern))
			paths = append(paths, more...)
		}
	}
	// Hundreds of cases differ only in types or values, which the edits vary anyway.
	counts := map[string]int{}
	isNew := func(model *onnx.Model) bool {
		var words []string
		for _, n := range model.Graph.Nodes {
			words = append(words, n.OpType)
			for _, a := range n.Attributes {
				words = append(words, a.Name+a.String)
			}
		}
		key := fmt.Sprint(len(model.Graph.Inputs), slices.Compact(slices.Sorted(slices.Values(words))))
		counts[key]++
		return counts[key] == 1
	}
	for i, path := range paths {
		if info, err := os.Stat(path); err != nil || i >= examples && (info.Size() > largest || isLight(path)) {
			continue
		}
		if model, err := onnx.ReadModel(path); err == nil && isNew(model) {
			fixSettings(model, filepath.Join(filepath.Dir(path), "test_data_set_0"))
			if file, err := onnx.EncodeModel(model); err == nil {
				files = append(files, file)
			}
		}
	}
	if len(files) < 2 {
		t.Fatal("the examples are missing")
	}
	return files
}

// isLight tells the small files that stand for full-size networks.
func isLight(path string) bool { return regexp.MustCompile(`\blight\b`).MatchString(path) }

// fixSettings turns the inputs that may be shapes, axes or scales into constants, as real models have them.
func fixSettings(model *onnx.Model, dataSet string) {
	files, _ := filepath.Glob(filepath.Join(dataSet, "input_[1-9].pb"))
	for i, path := range files {
		content, _ := os.ReadFile(path)
		data, err := onnx.DecodeData(content, ports.Container{})
		if err != nil || i+1 >= len(model.Graph.Inputs) || model.IRVersion < 4 && len(model.Graph.Initializers) > i {
			return
		}
		if value := data.Tensors[0]; len(value.Shape) <= 1 && value.Size() <= 8 || value.Type == tensor.Int8 {
			model.Graph.Initializers = append(model.Graph.Initializers,
				onnx.Initializer{Name: model.Graph.Inputs[i+1].Name, Tensor: value})
		}
	}
}

func TestAnInputWithNoElementTypeIsRefused(t *testing.T) {
	model := onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Relu x")), 2)
	model.Graph.Inputs[0].Type.Element = 0
	err := compileDamaged(t, onnxtest.Encode(t, model), nil, 0)
	if err == nil || !strings.Contains(err.Error(), `input "x": it has no element type`) {
		t.Errorf("got %v", err)
	}
}
