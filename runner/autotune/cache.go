package autotune

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/smelt/smelt/internal/fileio"
)

const cacheVersion = 1

// cache is the file of winners.
type cache struct {
	Version int `json:"version"`
	// Devices has a kernel's name by target and device, and then by bucket.
	Devices map[string]map[string]string `json:"devices"`
}

var errDamaged = errors.New("it is no sound tuning cache")

func parseCache(text []byte) (cache, error) {
	var c cache
	if len(bytes.TrimSpace(text)) == 0 {
		return c, nil
	}
	err := json.Unmarshal(text, &c)
	switch {
	case c.Version > cacheVersion:
		return cache{}, fmt.Errorf("it has version %d, but this Smelt reads only up to %d; "+
			"use a newer one, or another --tuning-cache", c.Version, cacheVersion)
	case err != nil || c.Version < 1 || c.Devices == nil:
		return cache{}, errDamaged
	}
	return c, nil
}

// readCache reads a file that need not exist. A damaged one is empty, with a notice.
func readCache(file string) (c cache, notice string, err error) {
	if file == "" {
		return c, "", nil
	}
	text, err := fileio.ReadText(file)
	if errors.Is(err, fs.ErrNotExist) {
		return c, "", nil
	} else if err != nil {
		return c, "", err
	}
	if c, err = parseCache(text); errors.Is(err, errDamaged) {
		return c, fmt.Sprintf("%s: %v; it is kept as %[1]s.damaged, and begun afresh", file, err), nil
	} else if err != nil {
		return c, "", fmt.Errorf("%s: %w", file, err)
	}
	return c, "", nil
}

// addToCache adds to what the file has by now, which another Smelt may have changed.
func addToCache(file, device string, winners map[string]string) error {
	if file == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	lock := flock.New(file+".lock", flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // It has been closed either way.
	c, damage, err := readCache(file)
	if err == nil && damage != "" {
		err = os.Rename(file, file+".damaged")
	}
	if err != nil {
		return err
	}
	if c.Devices == nil {
		c = cache{cacheVersion, map[string]map[string]string{}}
	}
	if c.Devices[device] == nil {
		c.Devices[device] = map[string]string{}
	}
	maps.Copy(c.Devices[device], winners)
	text, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return fileio.WriteFile(file, append(text, '\n'))
}
