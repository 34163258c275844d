package templates

import (
	"slices"
	"strings"
)

// token is a piece of C, and the white space before it. A comment, a literal or a preprocessor line is one token.
type token struct{ space, text string }

type tokens []token

var longOperators = strings.Fields("<<= >>= ++ -- -> << >> <= >= == != && || += -= *= /= %= &= |= ^= ::")

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordPart(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// Tokens cuts C into its names, literals, operators and preprocessor lines, without its comments.
func Tokens(source string) (texts []string) {
	for _, t := range tokenize(source) {
		if !strings.HasPrefix(t.text, "/*") && !strings.HasPrefix(t.text, "//") {
			texts = append(texts, t.text)
		}
	}
	return texts
}

// usualTokenBytes is the source that a token takes, with its white space.
const usualTokenBytes = 3

func tokenize(source string) tokens {
	all := make(tokens, 0, len(source)/usualTokenBytes)
	for {
		rest := strings.TrimLeft(source, " \t\r\n")
		if rest == "" {
			return all
		}
		space := source[:len(source)-len(rest)]
		length := min(tokenLength(rest, all == nil || strings.Contains(space, "\n")), len(rest))
		all, source = append(all, token{space, rest[:length]}), rest[length:]
	}
}

func tokenLength(s string, beginsLine bool) int {
	n := 1
	switch c := s[0]; {
	case strings.HasPrefix(s, "/*"):
		comment, _, _ := strings.Cut(s[2:], "*/")
		return len(comment) + 4
	case c == '#' && beginsLine || strings.HasPrefix(s, "//"):
		line, _, _ := strings.Cut(s, "\n")
		return len(line)
	case c == '"' || c == '\'':
		for ; n < len(s) && s[n] != c; n++ {
			if s[n] == '\\' {
				n++
			}
		}
		return n + 1
	case isWordPart(c):
		for n < len(s) && (isWordPart(s[n]) || isDigit(c) && continuesNumber(s[n-1], s[n])) {
			n++
		}
	case len(s) > 1 && strings.IndexByte("=+-<>&|:", s[1]) >= 0:
		if i := slices.IndexFunc(longOperators, func(op string) bool { return strings.HasPrefix(s, op) }); i >= 0 {
			return len(longOperators[i])
		}
	}
	return n
}

// continuesNumber is true of a point, and of the sign of an exponent.
func continuesNumber(before, c byte) bool {
	return c == '.' || (c == '+' || c == '-') && strings.IndexByte("eEpP", before) >= 0
}

func (t tokens) String() string {
	var text strings.Builder
	for _, token := range t {
		text.WriteString(token.space)
		text.WriteString(token.text)
	}
	return text.String()
}

// at is the text of a token, or empty outside the source.
func (t tokens) at(i int) string {
	if i < 0 || i >= len(t) {
		return ""
	}
	return t[i].text
}

func (t tokens) is(i int, choices ...string) bool { return slices.Contains(choices, t.at(i)) }

// has reports whether the tokens from i on begin with the texts, of which an empty one matches any.
func (t tokens) has(i int, texts ...string) bool {
	for j, text := range texts {
		if text != "" && t.at(i+j) != text {
			return false
		}
	}
	return true
}

// next finds the first token from i on that is one of the choices and is in no bracket opened since, or the end.
func (t tokens) next(i int, choices ...string) int {
	for depth := 0; i < len(t) && (depth > 0 || !t.is(i, choices...)); i++ {
		switch t[i].text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
	}
	return i
}

// cut removes some tokens. The next one takes the place of the first, unless it begins a line, as a pragma must.
func (t tokens) cut(first, end int) tokens {
	if end < len(t) && !strings.Contains(t[end].space, "\n") {
		t[end].space = t[first].space
	}
	return slices.Delete(t, first, end)
}
