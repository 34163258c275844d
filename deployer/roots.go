package deployer

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/targets"
)

// spellRoots spells a word of a portable toolchain: its text by one function, and the names of its roots by a format.
func spellRoots(word string, text func(string) string, variable string) string {
	parts := strings.Split(word, targets.RootMark)
	for i, part := range parts {
		if i%2 == 1 {
			parts[i] = fmt.Sprintf(variable, part)
		} else if part != "" {
			parts[i] = text(part)
		}
	}
	return strings.Join(parts, "")
}

// The Makefile has a root between a shell's double quotes.
var makePathEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", `$`, `\$$`, `#`, `\#`, "\n", " ")

// locatedIn returns the project with a default for each root, which is relative to the folder dir. The templates cannot
// know that, and print an error in its place.
func (p *Project) locatedIn(dir string) *Project {
	located := *p
	located.Files = maps.Clone(p.Files)
	for _, root := range p.roots {
		relative, err := filepath.Rel(fileio.RealPath(dir), fileio.RealPath(root.Folder))
		if err != nil {
			continue // It is on another drive.
		}
		relative = filepath.ToSlash(relative)
		for file, change := range map[string][2]string{
			"Makefile": {"$(error Set " + root.Name + " to its folder)", makePathEscapes.Replace(relative)},
			"CMakeLists.txt": {
				`message(FATAL_ERROR "Set ` + root.Name + ` to its folder")`,
				`get_filename_component(` + root.Name + ` "${here}/` + cmakeEscapes.Replace(relative) + `" ABSOLUTE)`,
			},
		} {
			if text, ok := located.Files[file]; ok {
				located.Files[file] = bytes.Replace(text, []byte(change[0]), []byte(change[1]), 1)
			}
		}
	}
	return &located
}
