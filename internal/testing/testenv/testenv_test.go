package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	first string
}

func (v *verdict) Skip(...any)           { v.end("skip") }
func (v *verdict) Fatalf(string, ...any) { v.end("fail") }
func (v *verdict) end(how string) {
	if v.first == "" {
		v.first = how
	}
}

func TestCorpusIsFoundFromTheRoot(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SMELT_CORPUS", "docs")
	if _, err := os.Stat(Corpus(t, "architecture.md")); err != nil {
		t.Error(err)
	}
}

func TestAbsentPartSkipsUnlessRequired(t *testing.T) {
	t.Setenv("SMELT_SKIP_LOG", "")
	t.Setenv("SMELT_CORPUS", t.TempDir())
	for required, want := range map[string]string{"": "skip", "1": "fail"} {
		t.Setenv("SMELT_REQUIRE_ALL", required)
		v := &verdict{TB: t}
		if Corpus(v, "absent"); v.first != want {
			t.Errorf("SMELT_REQUIRE_ALL=%s: got %q, want %q", required, v.first, want)
		}
	}
}

func TestCloneWithoutCorpusSkipsAndSaysSo(t *testing.T) {
	defer func(real string) { root = real }(root)
	root = filepath.Join(t.TempDir(), "clone")
	log, conformance := filepath.Join(t.TempDir(), "skipped"), t.TempDir()
	t.Setenv("SMELT_CORPUS", "")
	t.Setenv("SMELT_REQUIRE_ALL", "1")
	t.Setenv("SMELT_SKIP_LOG", log)
	t.Setenv("SMELT_ONNX_BACKEND", conformance)

	v := &verdict{TB: t}
	if Corpus(v, "mlperf-tiny"); v.first != "skip" {
		t.Errorf("got %q, want a skip", v.first)
	}
	if text, _ := os.ReadFile(log); !strings.HasPrefix(string(text), t.Name()+": no test corpus") {
		t.Errorf("the log of skips has %q", text)
	}
	if path, err := FindCorpus("onnx-backend"); path != conformance {
		t.Errorf("the conformance cases are at %q, not in the onnx package: %v", path, err)
	}
}
