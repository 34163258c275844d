package templates

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/smelt/smelt/internal/mistake"
)

// Add parses a template into a set under a name. Its mistakes are reported as in a file, where it begins at a line.
func Add(set *template.Template, name, text, path string, line int) error {
	// A template's errors carry the name under which it was parsed, after that has been through a format.
	padding := "{{/*" + strings.Repeat("\n", line-1) + "*/}}"
	parsed, err := set.New(strings.ReplaceAll(path, "%", "%%") + marker + name).Parse(padding + text)
	if err == nil {
		_, err = set.AddParseTree(name, parsed.Tree)
	}
	return Explain(err)
}

const marker = "\x00"

var (
	errorPattern = regexp.MustCompile(
		`(?s)^template: (.*?)(?:\x00.*?)?:(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)$`)
	plainWords = []struct {
		pattern *regexp.Regexp
		words   string
	}{
		{regexp.MustCompile(`can't evaluate field (\w+) in type \*?(.*)`), "$2 has no field or method $1"},
		{regexp.MustCompile(`map has no entry for key (.*)`), "there is no $1"},
		{regexp.MustCompile(`function (".*") not defined`), "there is no function $1; a field begins with a dot"},
		{regexp.MustCompile(`^unexpected EOF`), "an if, range, with or define has no {{end}}"},
		{regexp.MustCompile(`^unclosed action(?: started at .*:(\d+))?`), "a {{ has no }}"},
		{regexp.MustCompile(`^error calling \w+: (?:runtime error: )?`), ""},
		{regexp.MustCompile(`\x00[^:]*`), ""},
	}
	startPattern = regexp.MustCompile(`(?s)^unclosed action started at .*:(\d+)$`)
)

// Explain turns an error of package template into a mistake.Error.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if inner, found := errors.AsType[*mistake.Error](err); found {
		return inner
	}
	match := errorPattern.FindStringSubmatch(err.Error())
	if match == nil {
		return err
	}
	path, number, action, cause := match[1], match[2], match[3], match[4]
	if start := startPattern.FindStringSubmatch(cause); start != nil {
		number = start[1]
	}
	for _, plain := range plainWords {
		cause = plain.pattern.ReplaceAllString(cause, plain.words)
	}
	if action != "" {
		cause = "in {{" + strings.TrimSuffix(strings.TrimPrefix(action, "{{"), "}}") + "}}: " + cause
	}
	line, _ := strconv.Atoi(number)
	return mistake.At(path, line, errors.New(cause))
}
