package deployer

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/smelt/smelt/targets"
)

//go:embed Makefile.tmpl
var makeTemplate string

//go:embed CMakeLists.txt.tmpl
var cmakeTemplate string

// buildFiles has the template of each. A board's template of the same name replaces it.
var buildFiles = map[string]string{"CMakeLists.txt": cmakeTemplate, "Makefile": makeTemplate}

var (
	plainWord = regexp.MustCompile(`^[\w./=,+:@-]+$`)
	// A # or a line break cannot be escaped alike in variables and recipes, so the shell makes the one, and a space
	// stands for the other.
	makeEscapes = strings.NewReplacer(`'`, `'\''`, `$`, `$$`, `#`, `'"$$(printf '\043')"'`, "\n", " ")
)

// makeArguments spells strings and lists of strings as literal arguments in a Makefile.
func makeArguments(values ...any) string {
	words := flatten(values)
	for i, word := range words {
		words[i] = cmp.Or(spellRoots(word, makeWord, `"$(%s)"`), "''")
	}
	return strings.Join(words, " ")
}

func makeWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + makeEscapes.Replace(word) + "'"
}

var cmakeEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, `;`, `\;`, "\n", `\n`)

// cmakeArguments spells strings and lists of strings as literal CMake arguments.
func cmakeArguments(values ...any) string {
	words := flatten(values)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, "\\\"$;\n\r\t #()[]"+targets.RootMark) {
			words[i] = `"` + spellRoots(word, cmakeEscapes.Replace, "${%s}") + `"`
		}
	}
	return strings.Join(words, " ")
}

func flatten(values []any) []string {
	var words []string
	for _, value := range values {
		list, isList := value.([]string)
		if !isList {
			list = []string{fmt.Sprint(value)}
		}
		words = append(words, list...)
	}
	return words
}
