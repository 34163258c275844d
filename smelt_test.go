package smelt_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/tensor"
)

func digits(t *testing.T) *smelt.Model {
	model, err := smelt.Load("examples/digits/int8/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestConcurrentCompilationsAgree(t *testing.T) {
	model, outputs := digits(t), make([]*smelt.Output, 4)
	var group sync.WaitGroup
	for i := range outputs {
		group.Go(func() {
			var err error
			if outputs[i], err = model.Compile(t.Context(), smelt.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for _, out := range outputs {
		if out == nil || out.Target != "generic" || out.Files["net.c"] == nil || !reflect.DeepEqual(out.Files, outputs[0].Files) {
			t.Fatal("the default sources are missing, or differ")
		}
	}
}

func TestWrongOptionsAreRefused(t *testing.T) {
	model := digits(t)
	for want, options := range map[string]smelt.Options{
		"--name":            {Name: "a;b"},
		"--optimize":        {Optimize: "size"},
		"--weights-section": {WeightsSection: `"); abort(`},
		"--cores":           {Cores: -1},
		"--dim":             {Dims: map[string]int{"batch": -1}},
		"--memory":          {Memory: map[string]int{"ram": 0}},
		"--const":           {Consts: map[string]*tensor.Tensor{"image": nil}},
	} {
		if _, err := model.Compile(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := model.Compile(ctx, smelt.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled compilation gave %v", err)
	}
	if _, err := smelt.Decode([]byte("not a model"), ""); err == nil {
		t.Error("text was read as a model")
	}
}

func TestWriteKeepsEdits(t *testing.T) {
	out, err := digits(t).Compile(t.Context(), smelt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	header := filepath.Join(dir, "net.h")
	if err := errors.Join(out.Write(dir), os.WriteFile(header, []byte("edited"), 0o666)); err != nil {
		t.Fatal(err)
	}
	if err := out.Write(dir); err == nil {
		t.Error("Write replaced an edited file")
	}
	if err := out.Overwrite(dir); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(header); string(text) != string(out.Files["net.h"]) {
		t.Errorf("Overwrite left %q", text)
	}
}
