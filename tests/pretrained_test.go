package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestPretrainedModels(t *testing.T) { runExported(t, "make_cases.py", 2) }

func TestTorchvisionDetectors(t *testing.T) { runExported(t, "make_detectors.py", 3) }

// runExported runs the cases that a script writes.
func runExported(t *testing.T, name string, count int) {
	python := os.Getenv("SMELT_PRETRAINED")
	if python == "" {
		t.Skip("this downloads or exports large models; set SMELT_PRETRAINED to a Python with testdata/pretrained/requirements.txt")
	}
	dir := t.TempDir()
	script := filepath.Join("testdata", "pretrained", name)
	if output, err := exec.CommandContext(t.Context(), python, script, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	runCorpus(t, count, mustPass(t), dir)
}
