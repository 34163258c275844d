package deployer

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
)

// Paths lists the project's files, sorted.
func (p *Project) Paths() []string {
	return slices.Sorted(maps.Keys(p.Files))
}

// Folder is a project and the folder that it is to go into.
type Folder struct {
	project *Project
	dir     string
	earlier manifest
}

// Into reads what an earlier compilation has recorded in dir.
func (p *Project) Into(dir string) (*Folder, error) {
	earlier, err := readManifest(dir)
	return &Folder{p.locatedIn(dir), dir, earlier}, err
}

func (f *Folder) names() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.project.Paths(), f.earlier.Files))))
}

// Affected lists the paths that Write may replace or remove, but for the manifest's.
func (f *Folder) Affected() []string {
	var paths []string
	for _, name := range f.names() {
		paths = append(paths, filepath.Join(f.dir, name))
	}
	return paths
}

// condition says what would be lost with a file.
type condition int

const (
	// pristine is a file as Smelt wrote it or will, or none at all.
	pristine condition = iota
	// doubtful is one that shows no sign of an edit, but has no hash to prove it.
	doubtful
	edited
	// foreign is one that Smelt did not write.
	foreign
)

// Write puts the project in the folder, and removes the files of an earlier Write that it no longer has. It never
// replaces a file that Smelt did not write. Only by force does it replace or remove one that has been edited since, or
// a model of another name. If it fails, the folder is as it was.
func (f *Folder) Write(force bool) (notices []string, err error) {
	isHeader := func(name string) bool { return isAmongSources(name) && path.Base(name) == f.project.name+".h" }
	if other := f.earlier.modelName(); !force && other != "" && !slices.ContainsFunc(f.earlier.Files, isHeader) &&
		slices.ContainsFunc(f.earlier.Files, func(name string) bool {
			return isAmongSources(name) && strings.HasPrefix(path.Base(name), other) && exists(filepath.Join(f.dir, name))
		}) {
		return nil, fmt.Errorf("%s holds the model %s, which %s would replace; give each model a folder of its own, "+
			"or give --force to delete %[2]s", f.dir, other, f.project.name)
	}
	files, backups := maps.Clone(f.project.Files), backupFolder(f.dir)
	var changed, saved []string
	for _, name := range f.names() {
		switch state, content, err := f.judge(name); {
		case err != nil:
			return nil, err
		case state == foreign:
			return nil, fmt.Errorf("%s is in the way, and %s does not list it as Smelt's; move it, or choose another folder",
				filepath.Join(f.dir, name), manifestName)
		case force:
		case state == edited:
			changed = append(changed, filepath.Join(f.dir, name))
		case state == doubtful:
			files[path.Join(backups, name+".orig")], saved = content, append(saved, name)
		}
	}
	if len(changed) > 0 {
		return nil, fmt.Errorf("compiling would lose the edits in %s; keep a copy and give --force, or choose another "+
			"folder (a target of your own keeps its board files: see 'smelt targets new')", strings.Join(changed, ", "))
	}
	if len(saved) > 0 {
		notices = []string{fmt.Sprintf("%s had no hashes by which to tell edits, so copies of %s are kept in %s",
			manifestName, strings.Join(saved, ", "), filepath.Join(f.dir, backups))}
	}
	if files[manifestName], err = f.project.manifest(); err != nil {
		return nil, err
	}
	return notices, fileio.Update(f.dir, files, f.earlier.Files)
}

// judge also returns the file's content.
func (f *Folder) judge(name string) (condition, []byte, error) {
	file := filepath.Join(f.dir, name)
	info, err := os.Lstat(file)
	if err != nil || info.IsDir() {
		return pristine, nil, nil // What stops a look at it stops the writing too, which then says why.
	}
	isListed := slices.Contains(f.earlier.Files, name)
	unlike := foreign
	if isListed {
		unlike = edited
	}
	if !info.Mode().IsRegular() {
		return unlike, nil, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return unlike, nil, err
	}
	found := digests(content)
	next, isWritten := f.project.Files[name]
	switch recorded := f.earlier.Hashes[name]; {
	case isWritten && slices.Contains(found, digest(next)), slices.Contains(found, recorded):
		return pristine, content, nil
	case isListed && recorded == "":
		return judgeUnhashed(f.dir, name, info, content), content, nil
	}
	return unlike, content, nil
}
