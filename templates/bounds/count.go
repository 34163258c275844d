package bounds

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/symbolic"
)

// feature is something in C that takes code, or a register that may be spilled.
type feature int

const (
	functions feature = iota
	subscripts
	operators
	products
	divisions
	branches
	loops
	calls
	arguments
	largeNumbers
	instructions // of inline assembly
	// The operators, products and subscripts of a function that has floats count again, as do those with 64 bits.
	floatWork
	wideWork
	variables
	parameters
	// loopSubscripts are those inside loops, whose addresses a compiler may compute beforehand.
	loopSubscripts
	// sharedNumbers are the large ones that occur more than once, which it may keep.
	sharedNumbers
	addresses // of what other files define
	featureCount
)

// counts has how often each feature occurs, with helpers expanded and loops unrolled.
type counts [featureCount]float64

func (c *counts) add(other *counts, times float64) {
	for f, n := range other {
		c[f] += n * times
	}
}

func (c *counts) weigh(weights *counts) (sum float64) {
	for f, n := range c {
		sum += n * weights[f]
	}
	return sum
}

// summary is what a definition holds.
type summary struct {
	counts
	// arrayBytes is the size of its local arrays and structures, and tableBytes that of its constant ones.
	arrayBytes, tableBytes int
	// mostArguments is that of its longest call.
	mostArguments int
	// uses has the names that it calls, and the features of the C library that it needs.
	uses map[string]bool
	// unbounded says that it has an array whose size is not known.
	unbounded bool
}

// counter summarises the definitions of a unit.
type counter struct {
	*unit
	vectorBytes int
	typeBytes   map[string]int
	externals   map[string]bool
	summaries   map[string]*summary
}

var (
	scalarBytes = map[string]int{
		"void": 1, "char": 1, "short": 2, "int": 4, "unsigned": 4, "long": 8, "float": 4, "double": 8, "_Float16": 2,
		"int8_t": 1, "uint8_t": 1, "int16_t": 2, "uint16_t": 2, "int32_t": 4, "uint32_t": 4, "int64_t": 8, "uint64_t": 8,
		"size_t": 8, "ptrdiff_t": 8, "intptr_t": 8, "uintptr_t": 8,
	}
	vectorTypePattern = regexp.MustCompile(`^(__m\d+\w*|\w+\d_t|mve_\w+_t)$`)
	qualifiers        = []string{"const", "volatile", "restrict", "SMELT_RESTRICT"}
)

func newCounter(u *unit, vectorBytes int) *counter {
	c := &counter{u, vectorBytes, maps.Clone(scalarBytes), map[string]bool{}, map[string]*summary{}}
	for t, i := u.globals, 0; i < len(t); i = t.until(i, ";") + 1 {
		end, open := t.until(i, ";"), t.until(i, "{;")
		bytes := vectorBytes
		if t.at(open) == "{" {
			members, _ := t.inside(open)
			s := c.count(&definition{body: members})
			bytes = s.arrayBytes + 8*int(s.counts[variables])
		}
		switch t[i] {
		case "extern":
			c.externals[t.at(t.until(i, "[;")-1)] = true
		case "struct":
			c.typeBytes[t.at(i+1)] = bytes
		case "typedef":
			for _, name := range t[i:end] {
				if strings.HasPrefix(name, "smelt_") && c.typeBytes[name] == 0 {
					c.typeBytes[name] = bytes
				}
			}
		}
	}
	return c
}

// sizeOf is 0 for what is no type.
func (c *counter) sizeOf(name string) int {
	if bytes := c.typeBytes[name]; bytes > 0 || !isName(name) {
		return bytes
	}
	if (strings.HasSuffix(name, "_t") || strings.HasPrefix(name, "__m")) && vectorTypePattern.MatchString(name) {
		return c.vectorBytes
	}
	return 0
}

func (c *counter) summary(name string) *summary {
	if c.summaries[name] == nil {
		c.summaries[name] = &summary{} // for a macro that mentions itself
		c.summaries[name] = c.count(c.definitions[name])
	}
	return c.summaries[name]
}

func (c *counter) count(d *definition) *summary {
	s, numbers := &summary{uses: map[string]bool{}}, map[string]int{}
	var own counts
	c.walk(s, &own, d.body, 1, false, numbers)
	// A cast of an address computes nothing.
	has := func(names ...string) bool {
		for i, token := range d.body {
			if slices.Contains(names, token) && (d.body.at(i+1) != "*" || d.body.at(i+2) != ")" || own[subscripts] > 0) {
				return true
			}
		}
		return slices.ContainsFunc(d.parameters, func(token string) bool { return slices.Contains(names, token) })
	}
	hasCast := func(name string) bool {
		for i, token := range d.body {
			if token == name && d.body.at(i-1) == "(" && d.body.at(i+1) == ")" {
				return true
			}
		}
		return false
	}
	work := own[operators] + own[products] + own[divisions] + own[subscripts]
	need := func(feature string, needed bool) { s.uses[feature] = s.uses[feature] || needed }
	need("int /", own[divisions] > 0)
	for _, name := range []string{"float", "double"} {
		if need(name, has(name)); s.uses[name] {
			own[floatWork] = work
			need(name+" /", own[divisions] > 0)
			need(name+" int64", has("int64_t", "uint64_t") && (hasCast(name) || hasCast("int64_t") || hasCast("uint64_t")))
		}
	}
	if has("int64_t", "uint64_t") || s.uses["double"] {
		own[wideWork] = work
		need("int64 /", own[divisions] > 0 && has("int64_t"))
		need("uint64 /", own[divisions] > 0 && has("uint64_t"))
	}
	maps.DeleteFunc(s.uses, func(_ string, used bool) bool { return !used })
	for _, times := range numbers {
		own[sharedNumbers] += float64(min(times-1, 1))
	}
	if !d.expands {
		own[functions], own[parameters] = 1, float64(d.parameters.items())
	}
	s.add(&own, 1)
	return s
}

// walk counts the features of statements that are compiled so many times. Those of helpers go into the summary.
func (c *counter) walk(s *summary, own *counts, t tokens, times float64, inLoop bool, numbers map[string]int) {
	const leastLarge = 256
	mostRounds := 0
	for i := 0; i < len(t); i++ {
		token, before := t[i], t.at(i-1)
		afterValue := before == ")" || before == "]" || isNumber(before) ||
			isName(before) && c.sizeOf(before) == 0 && !slices.Contains(qualifiers, before)
		switch d := c.definitions[token]; {
		case token == "unroll" || token == "_Pragma":
			if mostRounds = unrollFactor(t[i:min(i+3, len(t))]); token == "_Pragma" {
				i += 3
			}
		case d != nil && d.body.at(0) == "_Pragma":
			mostRounds = unrollFactor(d.body)
		case token == "for" || token == "while" && t.at(i+2) != "0":
			head, after := t.inside(i + 1)
			end, copies := t.statementEnd(after), 1
			rounds, known := c.rounds(head)
			if mostRounds > 0 {
				copies = min(rounds, mostRounds)
			}
			unrolled := known && rounds <= copies
			if mostRounds = 0; !unrolled {
				own[loops] += times
				c.walk(s, own, head, times*float64(copies), inLoop, numbers)
			}
			c.walk(s, own, t[after:end], times*float64(copies), inLoop || !unrolled, numbers)
			i = end - 1
		case token == "if" || token == "?" || token == "case" || token == before && (token == "&" || token == "|"):
			own[branches] += times
		case token == "[" || token == "*" && !afterValue && (isName(t.at(i+1)) || t.at(i+1) == "(") && c.sizeOf(before) == 0:
			if own[subscripts] += times; inLoop {
				own[loopSubscripts] += times
			}
		case token == "*" && afterValue:
			own[products] += times
		case token == "/" || token == "%":
			own[divisions] += times
		case len(token) == 1 && strings.Contains("+-<>&|^~!=", token) && token != before:
			own[operators] += times
		case token[0] == '"':
			if strings.Contains(token, " ") {
				own[instructions] += times * float64(max(strings.Count(token, `\n`)+strings.Count(token, ";"), 1))
			}
		case isNumber(token):
			if n, err := strconv.ParseInt(strings.TrimRight(token, "uUlL"), 0, 64); err != nil || n >= leastLarge {
				own[largeNumbers] += times
				numbers[token]++
				if err != nil && !strings.HasPrefix(token, "0x") && strings.HasSuffix(token, "f") {
					s.uses["float"] = true
				}
			}
		case c.sizeOf(token) > 0:
			i = c.declare(s, own, t, i, times)
		case d != nil && d.expands && len(d.body) == 1 && isNumber(d.body[0]): // such as an offset, which may be shared
			c.walk(s, own, d.body, times, inLoop, numbers)
		case d != nil && d.expands:
			s.include(c.summary(token), times)
			s.uses[token] = true
		case isName(token) && t.at(i+1) == "(" && !slices.Contains(notCalls, token):
			list, _ := t.inside(i + 1)
			own[calls] += times
			own[arguments] += times * float64(list.items())
			s.uses[token], s.mostArguments = true, max(s.mostArguments, list.items())
		case d != nil: // a function whose address is taken
			s.uses[token] = true
		case c.externals[token]:
			own[addresses] += times
			numbers[token]++
		case isName(token) && strings.HasSuffix(token, "f"): // perhaps the address of a function of <math.h>
			s.uses[token] = true
		}
	}
}

var notCalls = []string{"while", "switch", "return", "sizeof", "else", "__asm__", "__asm", "volatile", "__attribute__"}

func (s *summary) include(helper *summary, times float64) {
	s.add(&helper.counts, times)
	s.arrayBytes += helper.arrayBytes
	s.mostArguments, s.unbounded = max(s.mostArguments, helper.mostArguments), s.unbounded || helper.unbounded
	maps.Copy(s.uses, helper.uses)
}

var factorPattern = regexp.MustCompile(`unroll\W*(\d*)`)

// unrollFactor is the most copies of a loop that a pragma asks for, or 0.
func unrollFactor(pragma tokens) int {
	const unlimited = 64
	match := factorPattern.FindStringSubmatch(strings.Join(pragma, " "))
	if match == nil {
		return 0
	}
	factor, _ := strconv.Atoi(match[1])
	return cmp.Or(factor, unlimited)
}

// rounds is the most that a loop with the given head can make, if it counts up to a constant.
func (c *counter) rounds(head tokens) (int, bool) {
	const many = 1 << 20
	test := head.until(0, ";") + 1
	end := head.until(test, ";")
	if test+2 >= end || head[test+1] != "<" {
		return many, false
	}
	limit, known := c.constant(head[test+2 : end])
	if !known {
		return many, false
	}
	step := 1
	if head.at(end+2) == "+" && head.at(end+3) == "=" {
		step, _ = c.constant(head[end+4 : head.until(end+4, ",")])
	}
	step = max(step, 1)
	return min(max((limit+step-1)/step, 0), many), true
}

// constant evaluates an expression, which may mention macros that are numbers.
func (c *counter) constant(expression tokens) (int, bool) {
	var text strings.Builder
	for _, token := range expression {
		if d := c.definitions[token]; d != nil && d.expands {
			n, known := c.constant(d.body)
			if !known {
				return 0, false
			}
			token = strconv.Itoa(n)
		} else if isName(token) {
			return 0, false
		}
		text.WriteString(strings.TrimRight(token, "uU"))
	}
	if n, err := strconv.Atoi(text.String()); err == nil {
		return n, true
	}
	return evaluate(text.String())
}

// declare notes what the type at a position declares, if anything. It returns the last position that it has dealt with.
func (c *counter) declare(s *summary, own *counts, t tokens, at int, times float64) int {
	const pointerBytes, wordBytes = 8, 4
	isStatic := t.at(at-1) == "static" || t.at(at-2) == "static"
	for i := at + 1; ; i++ {
		bytes := c.sizeOf(t[at])
		for ; t.at(i) == "*" || slices.Contains(qualifiers, t.at(i)); i++ {
			if t[i] == "*" {
				bytes = min(pointerBytes, max(wordBytes, c.vectorBytes/4))
			}
		}
		if !isName(t.at(i)) || c.sizeOf(t[i]) > 0 {
			return at
		}
		isArray := t.at(i+1) == "[" || bytes > max(c.vectorBytes, pointerBytes)
		for i++; t.at(i) == "["; {
			var extent tokens
			extent, i = t.inside(i)
			n, known := c.constant(extent)
			if open := t.until(i, "{;"); len(extent) == 0 && t.at(open) == "{" {
				elements, _ := t.inside(open)
				n, known = elements.items(), true
			}
			bytes, s.unbounded = bytes*n, s.unbounded || !known && len(extent) > 0
		}
		switch {
		case isStatic:
			s.tableBytes += bytes
			return t.until(i, ";")
		case isArray:
			s.arrayBytes += symbolic.RoundUp(bytes, pointerBytes)
		default:
			own[variables] += times * float64((bytes+wordBytes-1)/wordBytes)
		}
		if i = t.until(i, ",;"); t.at(i) != "," {
			return at
		}
	}
}
