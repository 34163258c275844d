package bounds

import (
	"regexp"
	"strings"

	"github.com/smelt/smelt/templates"
)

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
