package tensorfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func TestSafetensorsServeAsArchives(t *testing.T) {
	dir := t.TempDir()
	var values []ports.Data
	for _, name := range []string{"input_10", "input_9"} {
		values = append(values, ports.Data{Name: name, Tensors: []*tensor.Tensor{tensor.New(tensor.Int8, []int{len(name)})}})
	}
	for _, name := range []string{"inputs", "outputs"} {
		if err := WriteOutputs(filepath.Join(dir, name+".safetensors"), values); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, modelFile), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	found, _, err := FindCases(dir)
	if err != nil || len(found) != 1 {
		t.Fatalf("found %v: %v", found, err)
	}
	got, err := ReadInputs([]string{found[0].Sets[0].Inputs}, []ports.Port{{Name: "a"}, {Name: "b"}}, nil)
	if err != nil || !got.Data[0].Tensors[0].Equal(values[1].Tensors[0]) || len(got.Notices) > 0 {
		t.Errorf("got %+v: %v", got, err)
	}
}
