package templates

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Runtime holds the helpers that kernels may call, by the names that they define. Generated code gets only those that
// it uses.
type Runtime map[string]string

var (
	paragraphBreak    = regexp.MustCompile(`\n\n+([^\s}])`)
	definitionPattern = regexp.MustCompile(
		`(?m)^(?:(?:static|SMELT_KERNEL) [^(=[\n]*|#define +|typedef [^;({\n]* |struct |\} )\b((?:smelt|SMELT)_\w+)`)
	includeLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*include\b[ \t]*(?:"([^"\n]*)")?.*$`)
	openingLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*if`)
	closingLine = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*endif`)
)

// includeKey begins the keys of what all generated code gets. No name in C does.
const includeKey = "#"

func paragraphs(source string) []string {
	return strings.Split(paragraphBreak.ReplaceAllString(strings.ReplaceAll(source, "\r\n", "\n"), "\x00$1"), "\x00")
}

// AddIncludes takes the paragraphs that have an #include and define no helper from files, which are given by their base
// names. It leaves out the inclusion of one of those files, whose helpers are had anyway.
func (r Runtime) AddIncludes(files map[string]string) {
	for _, source := range files {
		var kept []string
		for _, paragraph := range paragraphs(commentPattern.ReplaceAllString(source, " ")) {
			paragraph = includeLine.ReplaceAllStringFunc(paragraph, func(line string) string {
				if _, isRuntime := files[path.Base(includeLine.FindStringSubmatch(line)[1])]; isRuntime {
					return ""
				}
				return line
			})
			switch lines := includeLine.FindAllString(paragraph, -1); {
			case len(lines) == 0 || definitionPattern.MatchString(paragraph):
			case len(openingLine.FindAllString(paragraph, -1)) == len(closingLine.FindAllString(paragraph, -1)):
				kept = append(kept, strings.TrimSpace(paragraph))
			default: // It opens an include guard.
				kept = append(kept, lines...)
			}
		}
		if text := strings.Join(kept, "\n"); text != "" {
			r[includeKey+text] = text
		}
	}
}

// Add reads C source in which each helper is a paragraph that defines a name beginning with smelt_ or SMELT_.
// A later helper replaces an earlier one of the same name.
func (r Runtime) Add(source string) {
	for _, paragraph := range paragraphs(source) {
		for _, match := range definitionPattern.FindAllStringSubmatch(paragraph, -1) {
			r[match[1]] = strings.TrimSpace(paragraph)
		}
	}
}

// NeededBy returns the includes, and then the helpers that source uses, each after those that it uses itself.
func (r Runtime) NeededBy(source string) []string {
	var needed []string
	for _, key := range slices.Sorted(maps.Keys(r)) {
		if strings.HasPrefix(key, includeKey) {
			needed = append(needed, r[key])
		}
	}
	seen := map[string]bool{}
	var visit func(source string)
	visit = func(source string) {
		for _, name := range Identifiers(source) {
			if helper, ok := r[name]; ok && !seen[helper] {
				seen[helper] = true
				visit(helper)
				needed = append(needed, helper)
			}
		}
	}
	visit(source)
	return needed
}
