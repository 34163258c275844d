package templates

import (
	"slices"
	"strconv"
	"strings"
)

// Simplify takes out of a kernel's body what a template leaves where an extent is 1 or an offset is 0: loops of one
// round, constants that are 0 or 1, and terms such as x + 0 and x * 1. It leaves alone whatever it cannot be sure of.
//
// The text must have spaces around binary operators, use no macro that reads a local variable by name, and not rely on
// x + 0 to change a type or the sign of a float's zero.
func Simplify(source string) string {
	t := tokenize(source)
	if slices.ContainsFunc(t, func(t token) bool { return t.text[0] == '#' && !strings.HasPrefix(t.text, "#pragma") }) {
		return source
	}
	for changed := true; changed; {
		before := len(t)
		for i := 0; i < len(t); i++ {
			switch t[i].text {
			case "for":
				t = t.unrollSingle(i)
			case "const":
				t = t.inlineConstant(i)
			case "0", "1":
				t = t.dropIdentity(i)
			}
		}
		changed = len(t) < before
	}
	return t.String()
}

// number reads a literal of type int.
func (t tokens) number(i int) (int, bool) {
	n, err := strconv.ParseInt(t.at(i), 0, 32)
	return int(n), err == nil
}

// unrollSingle replaces a loop at i by its body, if it counts from a literal and has one round.
func (t tokens) unrollSingle(i int) tokens {
	name, step, body := t.at(i+3), 1, i+14
	if t.has(i+11, name, "+=", "", ")") {
		step, _ = t.number(i + 13)
		body++
	} else if !t.has(i+11, name, "++", ")") {
		return t
	}
	first, isLiteral := t.number(i + 5)
	limit, _ := t.number(i + 9)
	if !t.has(i, "for", "(", "int", name, "=", "", ";", name, "<", "", ";") || !isLiteral ||
		limit <= first || limit > first+step {
		return t
	}
	end := t.next(body+1, "}")
	if !t.is(body, "{") {
		if end = t.next(body, ";", "{"); !t.is(end, ";") || t.is(end+1, "else", "while") {
			return t
		}
	}
	start := t.unrollHint(i)
	if t.jumpsOut(body, end) || !t.is(start-1, "", ";", "{", "}", ")", "else") && !strings.HasPrefix(t.at(start-1), "/*") ||
		!t.substitute(body, end, name, t.at(i+5)) {
		return t
	}
	if t.is(start-1, "{") && t.is(body, "{") && t.has(end, "}", "}") {
		t, body = t.cut(end, end+1), body+1
	}
	return t.cut(start, body)
}

// jumpsOut reports whether a loop's body has a break or a continue that is not in the block of an inner loop.
func (t tokens) jumpsOut(first, end int) bool {
	for i := first; i < end; i++ {
		if t.is(i, "break", "continue") {
			return true
		}
		if t.is(i, "for", "while") {
			if block := t.next(i+2, ")") + 1; t.is(block, "{") {
				i = t.next(block+1, "}")
			}
		}
	}
	return false
}

// unrollHint finds the start of a loop at i, with any pragma or macro that asks to unroll it.
func (t tokens) unrollHint(i int) int {
	switch {
	case strings.HasPrefix(t.at(i-1), "#pragma") && strings.Contains(t.at(i-1), "unroll"),
		strings.HasPrefix(t.at(i-1), "SMELT_UNROLL"):
		return i - 1
	case t.is(i-1, ")"):
		for start := i - 1; start >= 0 && !t.is(start, ";", "{", "}"); start-- {
			if t.is(start, "_Pragma", "SMELT_UNROLL_BY") && t.next(start+2, ")") == i-1 {
				return start
			}
		}
	}
	return i
}

// inlineConstant replaces a variable that is declared at i as the constant 0 or 1 by that.
func (t tokens) inlineConstant(i int) tokens {
	if !t.is(i-1, "", ";", "{", "}") || !t.has(i, "const", "int", "", "=", "", ";") || !t.is(i+4, "0", "1") ||
		!t.substitute(i+6, t.next(i, "}"), t.at(i+2), t.at(i+4)) {
		return t
	}
	return t.cut(i, i+6)
}

// substitute replaces a variable by a value in a range of tokens, unless it does more there than be read.
func (t tokens) substitute(first, end int, name, value string) bool {
	var uses []int
	for i := first; i < end; i++ {
		if t[i].text != name {
			continue
		}
		before, after := t.at(i-1), t.at(i+1)
		written := t.is(i+1, "++", "--") || strings.HasSuffix(after, "=") && !t.is(i+1, "==", "!=", "<=", ">=")
		declared := isWordPart(before[0]) && before != "return" || t.is(i+1, "[", "(", ".", "->")
		if written || declared || t.is(i-1, "++", "--", ".", "->") || t.is(i-1, "&", "*") && !t.isBinary(i-1) {
			return false
		}
		uses = append(uses, i)
	}
	for _, i := range uses {
		t[i].text = value
	}
	return true
}

// isBinary reports whether the operator at i stands between two operands.
func (t tokens) isBinary(i int) bool {
	return i > 0 && i+1 < len(t) && t[i].space != "" && t[i+1].space != "" &&
		(t.is(i-1, ")", "]") || isWordPart(t.at(i - 1)[0]))
}

// dropIdentity takes out the 0 or 1 at i where it changes nothing.
func (t tokens) dropIdentity(i int) tokens {
	opens := func(i int) bool {
		return t.is(i-1, "(", "[", ",", "=", "+=", "?", "<") || t.is(i-1, "+", "-") && t.isBinary(i-1)
	}
	isNumber := func(i int) bool { _, ok := t.number(i); return ok }
	switch zero := t[i].text == "0"; {
	case t.has(i-3, "(", "void", ")", "", ";") && t.is(i-4, ";", "{", "}"):
		return t.cut(i-3, i+2)
	case t.has(i-1, "(", "", ")") && opens(i-1):
		return slices.Delete(t, i+1, i+2).cut(i-1, i)
	case zero && t.is(i-1, "+", "-") && t.isBinary(i-1) && !t.is(i+1, "*", "/", "%"),
		!zero && t.is(i-1, "*", "/") && t.isBinary(i-1):
		return slices.Delete(t, i-1, i+1)
	case zero && t.is(i+1, "+") && opens(i) && !t.is(i-1, "-"), !zero && t.is(i+1, "*") && opens(i):
		return t.cut(i, i+2)
	case zero && t.is(i+1, "*") && isNumber(i+2) && opens(i):
		return slices.Delete(t, i+1, i+3)
	case zero && t.is(i-1, "*") && isNumber(i-2) && opens(i-2):
		return t.cut(i-2, i)
	}
	return t
}
