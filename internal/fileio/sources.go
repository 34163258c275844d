package fileio

import (
	"io/fs"
	"os"
	"sync"
)

// sources remembers the files that the program has read, so that it can refuse to write over one. Every reader of this
// package adds to it, and so no command has to list a model's external data or a target's templates.
var sources struct {
	sync.Mutex
	// paths is nil until Watch is called. They are looked up late, since a removed file's identity is given out again.
	paths map[string]bool
	// inTrees has the files that have no path of their own, by their names.
	inTrees []treeFile
}

type treeFile struct {
	name string
	info fs.FileInfo
}

// Watch begins to remember which files are read, for SourceAt.
func Watch() {
	sources.Lock()
	defer sources.Unlock()
	sources.paths, sources.inTrees = map[string]bool{}, nil
}

// Keep counts files as read: those that will be, or that belong with one that is.
func Keep(paths ...string) {
	sources.Lock()
	defer sources.Unlock()
	for _, path := range paths {
		if sources.paths != nil {
			sources.paths[path] = true
		}
	}
}

func keepInTree(tree fs.FS, name string) {
	sources.Lock()
	defer sources.Unlock()
	if sources.paths == nil {
		return
	}
	if info, err := fs.Stat(tree, name); err == nil {
		sources.inTrees = append(sources.inTrees, treeFile{name, info})
	}
}

// SourceAt returns the name by which the regular file at a path has been read, if it has.
func SourceAt(path string) (name string, found bool) {
	file, err := os.Stat(path)
	if err != nil || !file.Mode().IsRegular() {
		return "", false
	}
	sources.Lock()
	defer sources.Unlock()
	for source := range sources.paths {
		if info, err := os.Stat(source); err == nil && os.SameFile(file, info) && (!found || source < name) {
			name, found = source, true
		}
	}
	for _, source := range sources.inTrees {
		if os.SameFile(file, source.info) {
			return source.name, true
		}
	}
	return name, found
}
