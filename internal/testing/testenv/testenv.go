// Package testenv tells tests what the machine offers beyond Go and a C compiler, and how thorough to be.
//
// SMELT_CORPUS is the folder of test corpora, by default ../shared/corpus from the repository's root.
// SMELT_ONNX_BACKEND, where that folder is absent, is the folder of ONNX's conformance cases in the onnx package.
// SMELT_REQUIRE_ALL=1 makes a test fail where it would skip for want of a tool, or of a part of a corpus that exists.
// It also runs the slow tests, and builds the kernels' tests with the sanitizers.
// SMELT_SKIP_LOG names a file to which each test that skips for want of something adds a line.
// SMELT_FULL=1 asks for the long run: whole corpora on every target, and more seeds.
package testenv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Go starts a test in its package's folder. The root is found at once, since the test may move later.
var root = findRoot()

func findRoot() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}

// Root is the absolute path of the repository.
func Root() string { return root }

// Full reports whether the long run is asked for.
func Full() bool { return os.Getenv("SMELT_FULL") == "1" }

// Thorough is true in CI. A plain `go test` leaves some checks out, to end in a few minutes.
func Thorough() bool { return Full() || os.Getenv("SMELT_REQUIRE_ALL") == "1" }

// Slow skips a test unless the run is Thorough.
func Slow(t testing.TB) {
	t.Helper()
	if !Thorough() {
		t.Skip("it is slow; SMELT_REQUIRE_ALL=1 runs it")
	}
}

// errNoCorpus is the state of a fresh clone, which CI allows. A corpus that lacks a part is a fault.
var errNoCorpus = errors.New("no test corpus; CONTRIBUTING.md says where to get it")

// Missing ends a test that lacks something: it skips, or fails if everything is required. Hardware never is, and
// neither is the corpus as a whole.
func Missing(t testing.TB, reason error) {
	t.Helper()
	var missing interface{ LacksHardware() bool }
	excused := errors.Is(reason, errNoCorpus) || errors.As(reason, &missing) && missing.LacksHardware()
	if os.Getenv("SMELT_REQUIRE_ALL") == "1" && !excused {
		t.Fatalf("SMELT_REQUIRE_ALL=1 forbids skipping: %v", reason)
	}
	if err := logSkip(t.Name(), reason); err != nil {
		t.Error(err)
	}
	t.Skip(reason)
}

func logSkip(test string, reason error) error {
	path := os.Getenv("SMELT_SKIP_LOG")
	if path == "" {
		return nil
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	test, _, _ = strings.Cut(test, "/")
	_, err = fmt.Fprintf(log, "%s: %v\n", test, reason)
	return errors.Join(err, log.Close())
}

// Corpus returns the absolute path of a file or folder of the corpora. If that is absent, it calls Missing.
func Corpus(t testing.TB, elems ...string) string {
	t.Helper()
	path, err := FindCorpus(elems...)
	if err != nil {
		Missing(t, err)
	}
	return path
}

// FindCorpus is Corpus outside a test.
func FindCorpus(elems ...string) (string, error) {
	named := os.Getenv("SMELT_CORPUS")
	dir := cmp.Or(named, filepath.Join("..", "shared", "corpus"))
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(root, dir)
	}
	if _, err := os.Stat(dir); named == "" && err != nil {
		dir = os.Getenv("SMELT_ONNX_BACKEND")
		if dir == "" || len(elems) == 0 || elems[0] != "onnx-backend" {
			return "", errNoCorpus
		}
		elems = elems[1:]
	}
	path := filepath.Join(dir, filepath.Join(elems...))
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("the test corpus lacks a part (SMELT_CORPUS names its folder): %w", err)
	}
	return path, nil
}
