package fileio

import (
	"os"
	"path/filepath"
)

// RealPath resolves the links in as much of a path as exists.
func RealPath(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	if working, err := os.Getwd(); err == nil && !filepath.IsAbs(resolved) && working != path {
		return filepath.Join(RealPath(working), resolved)
	}
	return resolved
}
