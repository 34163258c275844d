package fileio

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// snapshot gives the text of each file below dir, and "/" for each folder.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		text := []byte("/")
		if !entry.IsDir() {
			text, err = os.ReadFile(filepath.Join(dir, name))
		}
		found[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func update(t *testing.T, dir string, files map[string][]byte, stale ...string) {
	t.Helper()
	if err := Update(dir, files, stale); err != nil {
		t.Fatal(err)
	}
}

func TestUpdateReplacesAndRemoves(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	update(t, dir, map[string][]byte{"a": []byte("1"), "sub/b": []byte("2"), "mine": []byte("3")})
	update(t, dir, map[string][]byte{"a": []byte("4")}, "a", "sub/b", "absent", "sub")
	if diff := cmp.Diff(map[string]string{"a": "4", "mine": "3", "sub": "/"}, snapshot(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestFailedUpdateChangesNothing(t *testing.T) {
	dir := t.TempDir()
	update(t, dir, map[string][]byte{"a": []byte("1"), "stale": []byte("2"), "x/y": []byte("3"), "z": []byte("4")})
	before := snapshot(t, dir)
	for _, obstacle := range []string{"x", "z/below", "new/" + strings.Repeat("n", 300)} {
		if Update(dir, map[string][]byte{"a": nil, "b/c": nil, obstacle: nil}, []string{"stale"}) == nil {
			t.Errorf("wrote %s", obstacle)
		}
		if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
			t.Errorf("%s: %s", obstacle, diff)
		}
	}
}

func TestRemovalStaysInTheFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	update(t, outside, map[string][]byte{"precious": []byte("1")})
	if err := os.Symlink(outside, filepath.Join(dir, "link")); err != nil {
		t.Skip(err)
	}
	if err := Update(dir, nil, []string{"link/precious"}); err == nil || len(snapshot(t, outside)) != 1 {
		t.Errorf("got error %v, and outside is %v", err, snapshot(t, outside))
	}
}

func TestEditsAtOnceLoseNothingAndAlwaysLeaveAFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("folders have no locks here")
	}
	const editors, edits = 4, 25
	dir := t.TempDir()
	path := filepath.Join(dir, "tally")
	update(t, dir, map[string][]byte{"tally": nil})
	var all sync.WaitGroup
	for range editors {
		all.Go(func() {
			for range edits {
				_, unlocked := os.Stat(path)
				if err := errors.Join(unlocked, Edit(path, func() ([]byte, error) {
					content, err := os.ReadFile(path)
					return append(content, '|'), err
				})); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	update(t, filepath.Join(dir, ".smelt-123"), map[string][]byte{"new0": []byte("left by a killed Smelt")})
	update(t, dir, nil)
	if diff := cmp.Diff(map[string]string{"tally": strings.Repeat("|", editors*edits)}, snapshot(t, dir)); diff != "" {
		t.Error(diff)
	}
}
