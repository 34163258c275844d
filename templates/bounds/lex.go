package bounds

import (
	"go/constant"
	gotoken "go/token"
	"go/types"
	"regexp"
	"strings"
	"text/scanner"

	"github.com/smelt/smelt/templates"
)

// tokens is a piece of C. An operator takes one token for each of its characters.
type tokens []string

func lex(source string) tokens {
	var s scanner.Scanner
	s.Init(strings.NewReader(source))
	s.Error = func(*scanner.Scanner, string) {} // C has literals that Go has not
	s.Mode = scanner.ScanIdents | scanner.ScanFloats | scanner.ScanStrings | scanner.ScanChars
	var list tokens
	for kind := s.Scan(); kind != scanner.EOF; kind = s.Scan() {
		text := s.TokenText()
		for (kind == scanner.Int || kind == scanner.Float) && strings.ContainsRune("uUlLfF", s.Peek()) {
			text += string(s.Next())
		}
		list = append(list, text)
	}
	return list
}

// at is the token at a position, or "" past either end.
func (t tokens) at(i int) string {
	if i < 0 || i >= len(t) {
		return ""
	}
	return t[i]
}

// until returns the position of the first of the one-character stops that is outside all brackets, or of the bracket
// that closes around the start, or else the end.
func (t tokens) until(start int, stops string) int {
	depth := 0
	for i := start; i < len(t); i++ {
		switch {
		case depth == 0 && len(t[i]) == 1 && strings.Contains(stops+")]}", t[i]):
			return i
		case t[i] == "(" || t[i] == "[" || t[i] == "{":
			depth++
		case t[i] == ")" || t[i] == "]" || t[i] == "}":
			depth--
		}
	}
	return len(t)
}

// inside returns what the bracket at a position encloses, and the position after its partner.
func (t tokens) inside(open int) (tokens, int) {
	end := t.until(open+1, "")
	return t[min(open+1, end):end], min(end+1, len(t))
}

// statementEnd is the position after the statement that begins at a position.
func (t tokens) statementEnd(start int) int {
	end := t.until(start, ";{")
	if t.at(end) == "{" {
		_, end = t.inside(end)
	} else {
		end = min(end+1, len(t))
	}
	if t.at(end) == "else" {
		return t.statementEnd(end + 1)
	}
	return end
}

// items counts what commas separate.
func (t tokens) items() (count int) {
	for i := 0; i < len(t); i = t.until(i, ",") + 1 {
		count++
	}
	return count
}

func isName(token string) bool {
	return token != "" && (token[0] == '_' || 'a' <= token[0]|0x20 && token[0]|0x20 <= 'z')
}

func isNumber(token string) bool { return token != "" && '0' <= token[0] && token[0] <= '9' }

// evaluate computes a constant expression of integers.
func evaluate(expression string) (int, bool) {
	result, err := types.Eval(gotoken.NewFileSet(), nil, gotoken.NoPos, expression)
	if err != nil || result.Value == nil || result.Value.Kind() != constant.Int {
		return 0, false
	}
	n, exact := constant.Int64Val(result.Value)
	return int(n), exact
}

// definition is a function or a macro.
type definition struct {
	parameters, body tokens
	// expands says that each use is a copy of the body.
	expands bool
}

// unit is a file of C, cut into its definitions.
type unit struct {
	definitions map[string]*definition
	// functions are the names of those that do not expand.
	functions []string
	// globals has all else, such as types and tables.
	globals tokens
}

var (
	directivePattern = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	macroPattern     = regexp.MustCompile(`^\s*#\s*define\s+(\w+)(\([^)]*\))?(.*)`)
)

// parse takes both sides of a conditional. Of two definitions of a name, it keeps the longer.
func parse(source string) *unit {
	u := &unit{definitions: map[string]*definition{}}
	define := func(name string, d *definition) {
		earlier := u.definitions[name]
		if earlier == nil && !d.expands {
			u.functions = append(u.functions, name)
		}
		if earlier == nil || len(d.body) > len(earlier.body) {
			u.definitions[name] = d
		}
	}
	source = strings.ReplaceAll(templates.WithoutComments(source), "\\\n", " ")
	t := lex(directivePattern.ReplaceAllStringFunc(source, func(line string) string {
		if match := macroPattern.FindStringSubmatch(line); match != nil {
			define(match[1], &definition{body: lex(match[3]), expands: true})
		}
		return strings.Replace(unrollPattern.FindString(line), "#", "", 1)
	}))
	for start := 0; start < len(t); {
		open := t.until(start, ";{")
		if t.at(open) != "{" || t.at(open-1) != ")" {
			end := min(t.until(open, ";")+1, len(t))
			u.globals, start = append(u.globals, t[start:end]...), end
			continue
		}
		d, name := &definition{}, ""
		for i := start; i < open; i++ {
			if d.expands = d.expands || t[i] == "inline"; t[i] == "(" {
				name = t.at(i - 1)
				d.parameters, i = t.inside(i)
				i--
			}
		}
		d.body, start = t.inside(open)
		define(name, d)
	}
	return u
}

// unrollPattern matches the one directive that is kept.
var unrollPattern = regexp.MustCompile(`#\s*pragma.*\bunroll\b.*`)
