package templates

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	commentPattern  = regexp.MustCompile(`(?s)/\*.*?\*/`)
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

const longestWord = 40

// Word reduces a user's text to lower-case letters, digits and single underscores, to follow a prefix in a name.
func Word(text string) string {
	word := strings.Trim(notAlphanumeric.ReplaceAllString(text, "_"), "_")
	if len(word) > longestWord {
		word = strings.TrimLeft(word[len(word)-longestWord:], "_")
	}
	return strings.ToLower(word)
}

// Brief is Word for what people read: it cuts between words, and keeps the first of the names that TensorFlow joins
// with semicolons. The interface keeps to Word, whose names callers rely on.
func Brief(text string) string {
	text, _, _ = strings.Cut(text, ";")
	word := Word(text)
	if _, rest, found := strings.Cut(word, "_"); found && len(word) >= longestWord-1 {
		return rest
	}
	return word
}

// After names a kernel or its weights for map files and profilers: by a layer's first node, and then by a role.
func After(nodes []string, role string) string {
	if len(nodes) == 0 {
		return role
	}
	node := strings.TrimSuffix("_"+Brief(nodes[0]), "_"+role)
	return strings.TrimLeft(node+"_"+role, "_")
}

// Names hands out identifiers that differ from each other.
type Names map[string]int

// Unique returns name, with a number after it if it is taken.
func (n Names) Unique(name string) string {
	unique := name
	for n[unique] > 0 {
		n[name]++
		unique = fmt.Sprintf("%s_%d", name, n[name])
	}
	n[unique] = 1
	return unique
}

// Comment makes a user's text safe inside a C comment: printable ASCII on one line, with nothing that could end or
// nest the comment, form a trigraph or splice lines. Long text keeps its ends.
func Comment(text string) string {
	const longest = 100
	safe := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || strings.ContainsRune(`*?\`, r) {
			return '_'
		}
		return r
	}, text)
	if len(safe) > longest {
		safe = safe[:longest/2] + "..." + safe[len(safe)-longest/2:]
	}
	return safe
}

// Identifiers lists the names that C source uses outside comments, in order and with repeats.
func Identifiers(source string) []string {
	names := make([]string, 0, len(source)/usualTokenBytes/2)
	for word := range strings.FieldsFuncSeq(WithoutComments(source), func(r rune) bool {
		return r > 'z' || !isWordPart(byte(r))
	}) {
		if word = strings.TrimLeft(word, "0123456789"); word != "" {
			names = append(names, word)
		}
	}
	return names
}

// WithoutComments puts a space in the place of each comment.
func WithoutComments(source string) string { return commentPattern.ReplaceAllString(source, " ") }

// Indent lays C out by its braces, from a starting depth, and drops blank lines. Templates thus need no care for
// white space.
func Indent(source string, depth int) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		code := commentPattern.ReplaceAllString(line, "")
		level := depth
		if strings.HasPrefix(code, "}") {
			level--
		}
		if line[0] != '#' {
			text.WriteString(strings.Repeat("    ", max(level, 0)))
		}
		text.WriteString(line + "\n")
		depth += strings.Count(code, "{") - strings.Count(code, "}")
	}
	return text.String()
}

// IndentAssembly puts labels and preprocessor lines at the margin, indents the rest, and drops blank lines.
func IndentAssembly(source string) string {
	var text strings.Builder
	for line := range strings.Lines(source) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if line[0] != '#' && !strings.HasSuffix(line, ":") {
			text.WriteString("    ")
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}
