package bounds

import (
	"go/constant"
	gotoken "go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
)

// tokens is a piece of C. An operator takes one token for each of its characters.
type tokens []string

func lex(source string) (list tokens) {
	for _, token := range templates.Tokens(source) {
		if isName(token) || isNumber(token) || token[0] == '"' || token[0] == '\'' {
			list = append(list, token)
		} else {
			list = slices.AppendSeq(list, strings.SplitSeq(token, ""))
		}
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
