package bounds

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/smelt/smelt/templates"
)

// assembly is what a routine takes. All that it ever pushes counts as if it were pushed at once.
type assembly struct {
	bytes, frame int
	// unbounded says that it moves the stack pointer by an amount that the text does not show.
	unbounded bool
}

var (
	labelPattern    = regexp.MustCompile(`^([\w.$]+:\s*)+`)
	pushPattern     = regexp.MustCompile(`^(?:v?push\S*\s*|v?stm(?:db|fd)\S*\s+sp!\s*,\s*)\{(.*)\}`)
	registerPattern = regexp.MustCompile(`([a-z]+)(\d*)(?:\s*-\s*[a-z](\d+))?`)
	lowerPattern    = regexp.MustCompile(`^(sub|add)\S*\s+sp\s*,\s*(?:sp\s*,\s*)?#?(.*)|\[sp\s*,\s*#(.*)\]!`)
	// pairPattern matches what an assembler may make two words of.
	pairPattern = regexp.MustCompile(`^(li|la|lla|call|tail)\s|=`)
	dataBytes   = map[string]int{".byte": 1, ".short": 2, ".hword": 2, ".word": 4, ".long": 4, ".float": 4, ".quad": 8}
)

func (p processor) assemble(source string) assembly {
	const padding = 4
	// The last of the open blocks is being read. The first is the routine, and the others repeat or define a macro.
	type block struct {
		assembly
		macro string
		times int
	}
	open, macros := []block{{assembly: assembly{bytes: padding}}}, map[string]assembly{}
	for line := range strings.Lines(strings.ReplaceAll(templates.WithoutComments(source), ";", "\n")) {
		line = labelPattern.ReplaceAllString(strings.ToLower(strings.TrimSpace(line)), "")
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		if len(words) == 0 {
			continue
		}
		top, operands := &open[len(open)-1], strings.TrimPrefix(line, words[0])
		switch macro, isMacro := macros[words[0]]; {
		case isMacro:
			top.add(macro, 1)
		case words[0] == ".macro" && len(words) > 1:
			open = append(open, block{macro: words[1]})
		case words[0] == ".rept":
			times, _ := evaluate(operands)
			open = append(open, block{times: max(times, 1)})
		case words[0] == ".irp":
			open = append(open, block{times: len(words) - 2})
		case (words[0] == ".endm" || words[0] == ".endr") && len(open) > 1:
			macros[top.macro] = top.assembly
			open[len(open)-2].add(top.assembly, top.times)
			open = open[:len(open)-1]
		case words[0] == ".balign" || words[0] == ".space":
			bytes, _ := evaluate(strings.Split(operands, ",")[0])
			top.bytes += bytes
		case words[0][0] == '.':
			top.bytes += dataBytes[words[0]] * (strings.Count(line, ",") + 1)
		default:
			top.add(p.instruction(line), 1)
		}
	}
	return open[0].assembly
}

func (a *assembly) add(other assembly, times int) {
	a.bytes, a.frame, a.unbounded = a.bytes+times*other.bytes, a.frame+times*other.frame, a.unbounded || other.unbounded
}

func (p processor) instruction(line string) assembly {
	a := assembly{bytes: p.instructionBytes}
	if pairPattern.MatchString(line) || strings.HasPrefix(line, "bl ") {
		a.bytes += 4
	}
	if match := pushPattern.FindStringSubmatch(line); match != nil {
		for _, registers := range registerPattern.FindAllStringSubmatch(match[1], -1) {
			first, _ := strconv.Atoi(registers[2])
			last, _ := strconv.Atoi(registers[3])
			a.frame += max(map[string]int{"d": 8, "q": 16}[registers[1]], 4) * max(last-first+1, 1)
		}
	} else if match := lowerPattern.FindStringSubmatch(line); match != nil {
		change, known := evaluate(match[2] + match[3])
		if match[1] == "sub" {
			change = -change
		}
		a.frame, a.unbounded = max(-change, 0), !known
	}
	return a
}
