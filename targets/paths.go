package targets

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/templates"
)

// Root is a folder of this machine that a toolchain names, and the variable that stands for it in build files.
type Root struct{ Name, Folder string }

// RootMark is on both sides of a root's name in the words of a Portable toolchain.
const RootMark = "\x00"

var rootName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*_DIR$`)

func (t *Toolchain) checkPaths(at yamlfile.Node) error {
	for _, name := range slices.Sorted(maps.Keys(t.Paths)) {
		switch {
		case !rootName.MatchString(name):
			return at.Errorf("the name %q becomes a variable; write it in capitals, ending in _DIR, such as SDK_DIR", name)
		case t.hasRoot(name):
			return at.Errorf("the extended target has %s already; to move it, set the environment variable of that name", name)
		}
	}
	return nil
}

func (t *Toolchain) hasRoot(name string) bool {
	return slices.ContainsFunc(t.Roots, func(r Root) bool { return r.Name == name })
}

// addRoots adds the folder of a target's manifest, and those that the manifest names.
func (t *Toolchain) addRoots(target, folder string) {
	t.Roots = slices.Clone(t.Roots)
	for _, name := range slices.Sorted(maps.Keys(t.Paths)) {
		root := within(folder, strings.ReplaceAll(t.Paths[name], "{target}", folder))
		if given := os.Getenv(name); given != "" {
			root, _ = filepath.Abs(given) // The manifest's folder was made absolute in the same way.
		}
		t.Roots = append(t.Roots, Root{name, root})
	}
	own := "TARGET_" + strings.ToUpper(templates.Word(target)) + "_DIR"
	for t.hasRoot(own) {
		own = "CHILD_" + own
	}
	t.Roots, t.Paths = append(t.Roots, Root{own, folder}), nil
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}

// IncludeFlags are the compiler's options for Includes.
func (t Toolchain) IncludeFlags() (flags []string) {
	for _, folder := range t.Includes {
		flags = append(flags, "-I"+folder)
	}
	return flags
}

// Portable returns the toolchain with marked names in place of the folders of its roots, and only the roots that it uses.
func (t Toolchain) Portable() Toolchain {
	deepestFirst := slices.SortedStableFunc(slices.Values(t.Roots), func(a, b Root) int {
		return cmp.Compare(len(b.Folder), len(a.Folder))
	})
	compiler := []string{t.Compiler}
	t.Roots = nil
	for _, root := range deepestFirst {
		// The folder begins a word, or follows an option such as -I, -Wl,-T, or --sysroot=.
		pattern, err := regexp.Compile(`(^(?:-\w+)?|[=,@"](?:-\w+)?)` + regexp.QuoteMeta(root.Folder) + `($|[/\\,"])`)
		if err != nil {
			continue // Its name is no UTF-8.
		}
		isUsed := false
		for _, list := range []*[]string{&compiler, &t.LibraryCompiler, &t.CPUFlags, &t.Flags, &t.LinkFlags, &t.Libraries, &t.Includes} {
			*list = slices.Clone(*list)
			for i, word := range *list {
				(*list)[i] = pattern.ReplaceAllString(word, "${1}"+RootMark+root.Name+RootMark+"${2}")
				isUsed = isUsed || (*list)[i] != word
			}
		}
		if isUsed {
			t.Roots = append(t.Roots, root)
		}
	}
	t.Compiler = compiler[0]
	return t
}
