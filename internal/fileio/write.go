package fileio

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

// WriteFile replaces one file, creating its folder if need be. It follows a link, and writes straight to a device or
// a pipe.
func WriteFile(path string, content []byte) error {
	return Edit(path, func() ([]byte, error) { return content, nil })
}

// Edit is WriteFile for content that is made from the file's own. No other Smelt changes the file meanwhile.
func Edit(path string, produce func() ([]byte, error)) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		content, err := produce()
		if err != nil {
			return err
		}
		return os.WriteFile(path, content, 0o666)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return transact(filepath.Dir(path), func(t *transaction) error {
		content, err := produce()
		if err != nil {
			return err
		}
		return t.apply(map[string][]byte{filepath.Base(path): content}, nil)
	})
}

// Update writes files into dir, and removes those of the stale ones that it does not write. Names are relative to dir.
// It writes everything aside first, and then only renames; on an error it undoes what it did.
func Update(dir string, files map[string][]byte, stale []string) error {
	return transact(dir, func(t *transaction) error { return t.apply(files, stale) })
}

// changing is held for reading by each transaction.
var changing sync.RWMutex

// Stop waits for the changes under way, and lets no other begin. It is for a program that is about to exit.
func Stop() { changing.Lock() }

func transact(dir string, change func(*transaction) error) error {
	changing.RLock()
	defer changing.RUnlock()
	t := &transaction{dir: dir}
	err := t.makeDir(dir)
	if err == nil {
		defer t.exclude()()
		err = change(t)
	}
	if err == nil {
		return os.RemoveAll(t.staging)
	}
	for _, undo := range slices.Backward(t.undo) {
		if failure := undo(); failure != nil {
			return fmt.Errorf("cannot write to %s: %w; nor put the earlier files back from %s: %w",
				dir, err, t.staging, failure)
		}
	}
	return fmt.Errorf("cannot write to %s: %w", dir, err)
}

type transaction struct {
	dir, staging string
	undo         []func() error
}

const stagingPrefix = ".smelt-"

var stagingName = regexp.MustCompile(`^` + regexp.QuoteMeta(stagingPrefix) + `\d+$`)

// exclude takes the folder's lock, where there is one, and then clears away what a killed Smelt has left.
func (t *transaction) exclude() (release func()) {
	dir, err := os.Open(t.dir)
	if err != nil {
		return func() {}
	}
	if lock(dir) {
		names, _ := dir.Readdirnames(0)
		for _, name := range names {
			if stagingName.MatchString(name) {
				_ = os.RemoveAll(filepath.Join(t.dir, name)) // It may be another user's.
			}
		}
	}
	return func() { _ = dir.Close() }
}

func (t *transaction) apply(files map[string][]byte, stale []string) (err error) {
	if t.staging, err = os.MkdirTemp(t.dir, stagingPrefix); err != nil {
		return errors.Unwrap(err)
	}
	t.undo = append(t.undo, func() error { return os.RemoveAll(t.staging) })
	staged := func(i int) string { return filepath.Join(t.staging, "new"+strconv.Itoa(i)) }

	names := slices.Sorted(maps.Keys(files))
	for i, name := range names {
		if err := os.WriteFile(staged(i), files[name], 0o666); err != nil {
			return fmt.Errorf("%s: %w", name, errors.Unwrap(err))
		}
	}
	// The root keeps a link inside dir from leading a removal elsewhere.
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	old := func(i int) string { return filepath.Join(t.staging, "old"+strconv.Itoa(i)) }
	for i, name := range stale {
		if _, written := files[name]; !written {
			if err := t.remove(root, name, old(len(names)+i)); err != nil {
				return err
			}
		}
	}
	for i, name := range names {
		if err := t.replace(root, name, staged(i), old(i)); err != nil {
			return err
		}
	}
	return nil
}

// remove moves a file aside, if there is one. A folder stays.
func (t *transaction) remove(root *os.Root, name, aside string) error {
	if info, err := root.Lstat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil
	} else if err != nil {
		return err
	}
	return t.rename(filepath.Join(t.dir, name), aside)
}

// replace keeps an existing file by a second link, so that its name never leads nowhere, even if Smelt is killed.
func (t *transaction) replace(root *os.Root, name, staged, aside string) error {
	path := filepath.Join(t.dir, name)
	switch info, err := root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		if err := t.makeDir(filepath.Dir(path)); err != nil {
			return err
		}
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder", name)
	case info.Mode().IsRegular() && os.Link(path, aside) == nil:
		t.undo = append(t.undo, func() error { return os.Rename(aside, path) })
		return os.Rename(staged, path)
	default:
		if err := t.rename(path, aside); err != nil {
			return err
		}
	}
	return t.rename(staged, path)
}

func (t *transaction) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return os.Rename(to, from) })
	return nil
}

func (t *transaction) makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is not a folder", dir)
		}
		return nil
	}
	if parent := filepath.Dir(filepath.Clean(dir)); parent != dir {
		if err := t.makeDir(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	t.undo = append(t.undo, func() error {
		_ = os.Remove(dir) // It stays if someone else has put a file there since.
		return nil
	})
	return nil
}
