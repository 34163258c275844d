package onnx_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
)

func TestExternalDataAmongTheBlobsOfACache(t *testing.T) {
	dir := t.TempDir()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"blobs", "snapshot", "elsewhere"} {
		check(os.Mkdir(filepath.Join(dir, folder), 0o777))
		check(os.WriteFile(filepath.Join(dir, folder, "data"), make([]byte, 64), 0o666))
	}
	check(os.WriteFile(filepath.Join(dir, "blobs", "model"), onnxtest.ExternalModel("model.onnx_data"), 0o666))
	model, data := filepath.Join(dir, "snapshot", "model.onnx"), filepath.Join(dir, "snapshot", "model.onnx_data")
	if err := os.Symlink("../blobs/model", model); err != nil {
		t.Skip(err)
	}
	check(os.Symlink("../blobs/data", data))
	_, err := onnx.ReadModel(model)
	check(err)

	check(os.Remove(data))
	check(os.Symlink("../elsewhere/data", data))
	if _, err := onnx.ReadModel(model); err == nil || !strings.Contains(err.Error(), "outside the model's folder") {
		t.Errorf("the error is %v", err)
	}
}
