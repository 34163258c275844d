package command

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/targets"
)

// destination is where a flag has a command write.
type destination struct {
	flag, path string
	// others are the files that may be replaced besides the path, or inside it.
	others []string
	// updated marks a file that the command reads in order to add to it.
	updated bool
}

// outputsAt is the destination of tensorfile.WriteOutputs.
func outputsAt(flag, path string) destination {
	return destination{flag: flag, path: path, others: tensorfile.OutputFiles(path)}
}

// files has both spellings of each, since the system follows the link in "link/../x" and filepath.Join does not.
func (d destination) files() []string {
	var files []string
	for _, file := range append([]string{d.path}, d.others...) {
		files = append(files, file, filepath.Clean(file))
	}
	return slices.Compact(files)
}

// checkDestinations refuses to write over a file that has been read, over a test's expected outputs, or twice to one
// place. A command calls it once it has read its files, and before it writes any. Empty paths are flags not given.
func checkDestinations(all ...destination) error {
	writers := map[string]destination{}
	for _, d := range all {
		if d.path == "" {
			continue
		}
		for _, file := range d.files() {
			if info, err := os.Stat(file); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
				continue // A device or a pipe holds nothing.
			}
			place := fileio.RealPath(file)
			if tensorfile.IsExpectedOutput(place) {
				return usagef("%s %s would replace %s, which a test case expects; give another path, or remove that "+
					"file first", d.flag, d.path, file)
			}
			if source, isRead := fileio.SourceAt(file); isRead && !d.updated {
				return usagef("%s %s would replace %s, which is among this command's inputs; give another path",
					d.flag, d.path, source)
			}
			if other, taken := writers[place]; taken && other.flag != d.flag {
				return usagef("%s %s and %s %s would both write %s; give each its own path",
					other.flag, other.path, d.flag, d.path, file)
			}
			writers[place] = d
		}
	}
	return nil
}

// keepTools counts the scripts and libraries that a target's commands name among the inputs.
func keepTools(target *targets.Platform) {
	tools := target.Toolchain
	fileio.Keep(slices.Concat([]string{tools.Compiler}, tools.Flags, tools.LinkFlags, tools.Libraries,
		target.Run.Starter(), target.Run.Identify)...)
}
