package deployer

import (
	"cmp"
	_ "embed"
	"regexp"
	"strings"
)

//go:embed Makefile.tmpl
var makeTemplate string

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
