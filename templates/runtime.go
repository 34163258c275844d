package templates

import (
	"regexp"
	"strings"
)

// Runtime holds the helpers that kernels may call, by the names that they define. Generated code gets only those that
// it uses.
type Runtime map[string]string

var (
	paragraphBreak    = regexp.MustCompile(`\n\n+([^\s}])`)
	definitionPattern = regexp.MustCompile(
		`(?m)^(?:(?:static|SMELT_KERNEL) [^(=[\n]*|#define +|typedef [^;({\n]* |struct |\} )\b((?:smelt|SMELT)_\w+)`)
)

// Add reads C source in which each helper is a paragraph that defines a name beginning with smelt_ or SMELT_.
// A later helper replaces an earlier one of the same name.
func (r Runtime) Add(source string) {
	source = paragraphBreak.ReplaceAllString(strings.ReplaceAll(source, "\r\n", "\n"), "\x00$1")
	for paragraph := range strings.SplitSeq(source, "\x00") {
		for _, match := range definitionPattern.FindAllStringSubmatch(paragraph, -1) {
			r[match[1]] = strings.TrimSpace(paragraph)
		}
	}
}

// NeededBy returns the helpers that source uses, each after those that it uses itself.
func (r Runtime) NeededBy(source string) []string {
	var needed []string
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
