package rtl

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// tools stands in for Verilator and the compiler, and counts the builds.
type tools struct {
	builds atomic.Int32
	fail   bool
}

func (f *tools) execute(_ context.Context, dir string, command []string) (string, error) {
	if !slices.Contains(command, "-o") {
		return "", nil
	}
	f.builds.Add(1)
	if err := os.WriteFile(filepath.Join(dir, command[len(command)-1]), []byte("program"), 0o777); err != nil || !f.fail {
		return "", err
	}
	return "out of disk", errors.New("exit status 1")
}

func TestSimulatorIsBuiltOnceForEachSource(t *testing.T) {
	t.Setenv("SMELT_CACHE", filepath.Join(t.TempDir(), "a cache"))
	s := &Sources{files: map[string][]byte{"core.sv": []byte("one")}}
	if _, err := s.Simulator(t.Context(), (&tools{fail: true}).execute); err == nil ||
		!strings.Contains(err.Error(), "out of disk") {
		t.Fatalf("a build that fails gives %v", err)
	}
	var working tools
	for round, change := range []func(){
		func() {}, func() { s.files["core.sv"] = []byte("two") }, func() { s.version = "Verilator 6" },
	} {
		change()
		var users sync.WaitGroup
		for range 8 {
			users.Go(func() {
				if program, err := s.Simulator(t.Context(), working.execute); err != nil || !isProgram(program) {
					t.Errorf("got %q, %v", program, err)
				}
			})
		}
		if users.Wait(); int(working.builds.Load()) != round+1 {
			t.Errorf("%d sources took %d builds", round+1, working.builds.Load())
		}
	}
}

func TestEachMissingToolIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var hints string
	for _, need := range Find(t.Context()).Needs {
		if hints += need.Package + " " + need.Problem + "\n"; need.Problem == "" {
			t.Errorf("%s was found", need.Name)
		}
	}
	for _, hint := range []string{"verilator ", "g++ ", "pip install --no-deps pythondata-cpu-cv32e40p==0.0.post152"} {
		if !strings.Contains(hints, hint) {
			t.Errorf("there is no %q in:\n%s", hint, hints)
		}
	}
}
