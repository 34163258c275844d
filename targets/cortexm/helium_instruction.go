package cortexm

import (
	"regexp"
	"strings"
)

// pipe is a unit of the Cortex-M55. A vector instruction holds one for two cycles, and in the second the next
// instruction may start in another.
type pipe int

const (
	scalarPipe pipe = iota
	memoryPipe
	integerPipe
	multiplyPipe
	pipeCount
)

// heliumInstruction is a line of assembly, with the VPST or VPT that predicates it.
type heliumInstruction struct {
	text string
	pipe pipe
	// slots is the cycles until the next instruction may start, and busy until one of the same pipe may.
	slots, busy int
	// latency is the cycles until the results can be read.
	latency int
	// reads and results name registers. updates has a pointer that moves, and state such as the flags.
	reads, results, updates []string
	// stores says that it needs its data a cycle late.
	stores bool
	// keeps says that the result's register is read too. The text mentions that register first, once or twice.
	keeps    bool
	mentions int
}

var (
	operandPattern = regexp.MustCompile(`%\w+|\b(?:[rq]\d+|lr|sp)\b`)
	// keepingPattern matches what keeps some of its first operand. Halves and lanes are written from the bottom up, so
	// the instruction that writes the bottom ones starts a new value.
	keepingPattern = regexp.MustCompile(
		`^(vmladava|vaddva|vminv|vq?r?d?mlas?h?\.|vfm|vs[lr]i|v\w+nt\.|movt|vmov \S+\[3\]|v(orr|bic)\.i)`)
	multiplierPattern = regexp.MustCompile(`^(vq?r?d?m(ul|la)|vaddv|vmov\.|vcvt|\S+\.f\d)`)
	narrowingPattern  = regexp.MustCompile(`^(vq?movu?n|vq?r?shru?n)`)
	slowPattern       = regexp.MustCompile(`^(vq?rsh|vqshl)`)
)

// parseHelium reads straight-line assembly.
func parseHelium(text string) []heliumInstruction {
	var list []heliumInstruction
	predicate := ""
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "vpst" || strings.HasPrefix(line, "vpt."):
			predicate = line
		case line != "":
			list, predicate = append(list, describeHelium(line).predicatedBy(predicate)), ""
		}
	}
	return list
}

// predicatedBy joins the instruction to a VPST or VPT, if there is one. Its result then keeps the other lanes, unless
// it is loaded.
func (i heliumInstruction) predicatedBy(line string) heliumInstruction {
	if line == "" {
		return i
	}
	i.text, i.reads = line+"\n"+i.text, append(i.reads, "predicate")
	if i.pipe != memoryPipe && !i.keeps {
		i.reads, i.keeps = append(i.reads, i.results...), true
	}
	delay := 1
	if line != "vpst" {
		i.reads, i.updates = append(i.reads, operandPattern.FindAllString(line, -1)...), append(i.updates, "predicate")
		i.pipe, delay = multiplyPipe, 2
	}
	i.slots, i.busy, i.latency = i.slots+delay, i.busy+delay, i.latency+delay
	return i
}

func describeHelium(line string) heliumInstruction {
	mnemonic, operands, _ := strings.Cut(line, " ")
	i := heliumInstruction{text: line, slots: 1, busy: 1, latency: 1, mentions: 1}
	i.reads = operandPattern.FindAllString(operands, -1)
	switch verb := strings.TrimPrefix(mnemonic, "v"); {
	case strings.HasPrefix(verb, "ldr") || strings.HasPrefix(verb, "str"):
		i.describeAccess(verb != mnemonic, verb[0] == 's', operands)
		if mnemonic == "ldrd" {
			i.results, i.reads = append(i.results, i.reads[0]), i.reads[1:]
		}
		return i
	case mnemonic == "cmp":
		i.updates = []string{"flags"}
		return i
	case strings.HasPrefix(mnemonic, "vctp"):
		i.updates = []string{"predicate"}
		return i
	case mnemonic == "subs":
		i.updates = []string{"flags"}
	case verb == mnemonic:
	case multiplierPattern.MatchString(mnemonic):
		i.pipe, i.busy, i.latency = multiplyPipe, 2, 2
	case narrowingPattern.MatchString(mnemonic):
		i.pipe, i.busy, i.latency = integerPipe, 2, 3
	case slowPattern.MatchString(mnemonic):
		i.pipe, i.busy, i.latency = integerPipe, 2, 2
	default:
		i.pipe, i.busy = integerPipe, 2
	}
	if mnemonic == "vmov" && strings.Contains(operands, "[") {
		i.mentions = 2
	}
	if i.results, i.keeps = i.reads[:1:1], keepingPattern.MatchString(line); !i.keeps {
		i.reads = i.reads[i.mentions:]
	}
	return i
}

// describeAccess takes it that only the stack is both read and written. Stores keep their order.
func (i *heliumInstruction) describeAccess(vector, stores bool, operands string) {
	_, address, _ := strings.Cut(operands, "[")
	base := operandPattern.FindString(address)
	if i.pipe, i.stores = memoryPipe, stores; vector {
		i.busy = 2
	} else {
		i.latency = 2
	}
	if strings.HasSuffix(address, "!") || strings.Contains(address, "],") {
		i.updates = append(i.updates, base)
	}
	switch {
	case stores && base == "sp":
		i.updates = append(i.updates, base)
	case stores:
		i.updates = append(i.updates, "memory")
	default:
		i.results, i.reads = i.reads[:1:1], i.reads[1:]
	}
}
