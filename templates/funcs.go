package templates

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/smelt/smelt/tensor"
)

// funcs is sprig, less whatever could make two runs differ, and our own functions.
var funcs = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	maps.DeleteFunc(all, func(name string, _ any) bool {
		return strings.HasPrefix(name, "rand") || strings.HasPrefix(name, "gen") || strings.HasPrefix(name, "os")
	})
	for _, name := range []string{"ago", "shuffle", "bcrypt", "htpasswd", "encryptAES", "durationRound", "toDate", "mustToDate"} {
		delete(all, name)
	}
	// Sprig's slice hides the built-in one, and takes no arrays or strings.
	delete(all, "slice")
	maps.Copy(all, template.FuncMap{
		"ctype":   ArithmeticType,
		"storage": StorageType,
		"literal": Literal,
		"number":  func(t tensor.Type, v any) string { return Literal(tensor.FloatScalar(t, toFloat64(v))) },
		"comment": Comment,
		"shl":     func(v, count any) int64 { return toInt64(v) << toInt64(count) },
		"offset":  offset,
		"scaled":  Scaled,
		"plus":    Plus,

		"rounded":     Rounded,
		"requantized": requantized,
		"narrowed":    narrowed,
		"mathSuffix":  mathSuffix,
		"infix":       infix,
		"operation":   operation,
		"stepOf":      stepOf,
		"applied":     applied,
	})
	return all
})

var (
	toInt64   = sprig.GenericFuncMap()["int64"].(func(any) int64)
	toFloat64 = sprig.GenericFuncMap()["float64"].(func(any) float64)
)

// offset spells the addition of a constant: " + 3", " - 3" or nothing.
func offset(v any) string {
	switch n := toInt64(v); {
	case n > 0:
		return fmt.Sprintf(" + %d", n)
	case n < 0:
		return fmt.Sprintf(" - %d", -n)
	}
	return ""
}

// Scaled spells a C expression times a constant.
func Scaled(expression, factor any) string {
	text, n := fmt.Sprint(expression), toInt64(factor)
	switch {
	case text == "0" || n == 0:
		return "0"
	case n == 1:
		return text
	case strings.ContainsAny(text, "+-?<>&|^=,"):
		text = "(" + text + ")"
	}
	return fmt.Sprintf("%s * %d", text, n)
}

// New returns an empty set of templates with the common functions.
func New() *template.Template {
	return WithInclude(template.New("").Option("missingkey=error").Funcs(funcs()))
}

// WithInclude gives a set, such as a clone of another, the function include, which returns one of the set's templates
// as text with no space around it.
func WithInclude(set *template.Template) *template.Template {
	return set.Funcs(template.FuncMap{"include": func(name string, data any) (string, error) {
		text, err := Execute(set, name, data)
		return strings.TrimSpace(text), err
	}})
}

// Execute renders one template of a set.
func Execute(set *template.Template, name string, data any) (string, error) {
	var text strings.Builder
	err := set.ExecuteTemplate(&text, name, data)
	return text.String(), Explain(err)
}
