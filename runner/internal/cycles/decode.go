package cycles

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The kinds of instruction, and the pipes of the Cortex-M55, as in plugin.c.
const (
	other = iota
	load
	store
	multiple
	branch
	jump
	loopEnd
	ifThen
	untimed
)

const (
	scalarPipe = iota
	loadStorePipe
	vectorIntegerPipe
	vectorMultiplyPipe
)

// instruction is plugin.c's struct instruction.
type instruction struct {
	PC, Size, Kind, Pipe, Cost, Latency uint32
	// Pairs is 1 if a narrow instruction can issue together with another.
	Pairs uint32
	// Bits 0 to 15 are the core's registers, and 16 to 23 the vector registers with their S and D parts.
	Reads, Writes, Base uint32
}

// mnemonics matches the start of a mnemonic.
func mnemonics(pattern string) func(string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")").MatchString
}

var (
	functionLine    = regexp.MustCompile(`^[0-9a-f]+ <(.*)>:`)
	instructionLine = regexp.MustCompile(`^ *([0-9a-f]+):\t[0-9a-f]{4}( [0-9a-f]{4})? *\t([a-z]\S*)\s*([^@;<]*)`)
	registerName    = regexp.MustCompile(`\b(?:([rsdq])(\d+)(?:-[rsdq](\d+))?|(sb|sl|fp|ip|sp|lr|pc))\b`)
	hasVector       = regexp.MustCompile(`\bq\d`).MatchString
	hasShift        = regexp.MustCompile(`lsl|lsr|asr|ror`).MatchString
	elementBits     = regexp.MustCompile(`\d+$`)

	isBranch     = mnemonics(`(b|bl|cbn?z)(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(\.[nw])?$`)
	isJump       = mnemonics(`bl?x|tb[bh]`)
	isLoopEnd    = mnemonics(`le(tp)?$`)
	isIfThen     = mnemonics(`it[te]*$`)
	isTransfer   = mnemonics(`v?(ld|st)`)
	isLoad       = mnemonics(`v?(ld|pop)`)
	isMultiple   = mnemonics(`v?(ldm|stm|push|pop)|ldrd|strd`)
	usesStack    = mnemonics(`v?p`)
	isDivision   = mnemonics(`[su]div|vdiv|vsqrt`)
	isFloatMAC   = mnemonics(`vn?ml[as]|vfn?m[as]`)
	isMove       = mnemonics(`mov|[su]xt`)
	isSum        = mnemonics(`add|sub`)
	isComparison = mnemonics(`v?cm[pn]|tst|teq`)
	writesTwo    = mnemonics(`[su]m(ull|lal|aal|lsld)|vr?ml[as]ldav|vaddlv`)
	readsResult  = mnemonics(`[su]m(lal|aal)|movt|bfi|vq?r?d?ml[as]|vfm|vq?movu?n`)
	startsSum    = mnemonics(`vq?r?d?ml[as]dav[.x]`)

	usesMultiplier = mnemonics(`vq?r?d?m(ul|l[as])|vaddl?v|vcmp|vpt|vmov\.|vcvt|.*\.f\d`)
	isNarrowing    = mnemonics(`vq?movu?n|vq?r?shru?n`)
	isLateVector   = mnemonics(`vq?rsh|vqshl|vm(ax|in)a?v`)
	isLateScalar   = mnemonics(`v|mul|ml[as]|[su](m|sat|add|sub|bfx|xta)|u?q`)
	isPredication  = mnemonics(`vpst|vctp|vpnot`)
)

// decodeListing finds the instructions in the output of objdump -d.
func decodeListing(listing string, isM55 bool, untimedFunctions []string) []instruction {
	var instructions []instruction
	known, isUntimed := map[assembly]instruction{}, false
	for line := range strings.Lines(listing) {
		if match := functionLine.FindStringSubmatch(line); match != nil {
			name, _, _ := strings.Cut(match[1], ".") // as in name.constprop.0
			isUntimed = slices.Contains(untimedFunctions, name)
		} else if match := instructionLine.FindStringSubmatch(line); match != nil {
			a := assembly{match[3], strings.TrimSpace(match[4]), match[2] != ""}
			in, ok := known[a]
			if !ok {
				in = a.decode(isM55)
				known[a] = in
			}
			pc, _ := strconv.ParseUint(match[1], 16, 32)
			if in.PC = uint32(pc); isUntimed {
				in.Kind = untimed
			}
			instructions = append(instructions, in)
		}
	}
	return instructions
}

type assembly struct {
	name, operands string
	isWide         bool
}

func (a assembly) decode(isM55 bool) instruction {
	data, address := a.operands, ""
	if isTransfer(a.name) {
		data, address, _ = strings.Cut(a.operands, "[")
	}
	named, base := registersIn(data), registersIn(address)
	in := instruction{Size: 2 + 2*bit(a.isWide), Cost: 1, Latency: 1}
	in.Reads, in.Writes = a.dataflow(named)
	switch {
	case isBranch(a.name):
		in.Kind, in.Reads, in.Writes = branch, 0, 0
		if strings.HasPrefix(a.name, "cb") {
			in.Reads = named.mask()
		}
	case isJump(a.name):
		in.Kind, in.Cost, in.Reads, in.Writes = jump, 1+2*bit(strings.HasPrefix(a.name, "tb")), named.mask(), 0
	case isLoopEnd(a.name):
		in.Kind = loopEnd
	case isIfThen(a.name):
		in.Kind = ifThen
	case isMultiple(a.name):
		if address == "" && usesStack(a.name) {
			base = registersIn("sp")
		} else if address == "" {
			base, named = named.split(1)
		}
		words := uint32(len(named)) << bit(strings.Contains(data, "{d"))
		if in.Kind, in.Latency, in.Cost = multiple, 2, 1+words; isM55 {
			in.Cost = (words + 1) / 2
		}
		in.transfer(isLoad(a.name), named, base)
	case address != "":
		if in.Kind = store; isLoad(a.name) {
			in.Kind = load
		}
		in.Cost, in.Latency = a.singleTransfer(isM55, address, base)
		in.transfer(isLoad(a.name), named, base)
	default:
		a.timeArithmetic(&in, isM55, named)
	}
	in.Pairs = bit(in.Kind == ifThen || in.Kind == branch || strings.HasPrefix(a.name, "nop") || isMove(a.name) ||
		isSum(a.name) && strings.Contains(data, "#") && !strings.Contains(data, "sp"))
	return in
}

// dataflow tells the sources of an arithmetic instruction from its results.
func (a assembly) dataflow(named registers) (reads, writes uint32) {
	count := 1
	if writesTwo(a.name) {
		count = 2
	} else if isComparison(a.name) {
		count = 0
	}
	results, sources := named.split(count)
	isTwoOperand := len(named) == 2 && !a.isWide && !strings.Contains(a.operands, "#") && !isMove(a.name)
	if readsResult(a.name) && !startsSum(a.name) || isTwoOperand || len(named) == 1 && isSum(a.name) {
		sources = named
	}
	return sources.mask(), results.mask()
}

func (in *instruction) transfer(loads bool, data, base registers) {
	in.Pipe, in.Base = loadStorePipe, base.mask()
	if in.Reads, in.Writes = in.Base|data.mask(), 0; loads {
		in.Reads, in.Writes = in.Base, data.mask()
	}
}

func (a assembly) singleTransfer(isM55 bool, address string, base registers) (cost, latency uint32) {
	switch {
	case !isM55:
		return 2 - bit(strings.HasPrefix(a.name, "str") && len(base) == 1), 1
	case hasVector(address): // a gather or a scatter, of two elements per cycle
		bits, _ := strconv.Atoi(elementBits.FindString(a.name))
		return uint32(max(2, 64/max(bits, 8))), 2
	case hasVector(a.operands):
		return 2, 1
	}
	return 1, 2
}

func (a assembly) timeArithmetic(in *instruction, isM55 bool, named registers) {
	switch {
	case isDivision(a.name):
		in.Cost = 7 << bit(a.name[0] == 'v')
	case !isM55 && isFloatMAC(a.name):
		in.Cost = 3
	case !isM55:
		in.Cost += bit(strings.HasPrefix(a.name, "vmov") && len(named) > 2)
	case hasVector(a.operands):
		if in.Pipe, in.Cost = vectorIntegerPipe, 2; usesMultiplier(a.name) {
			in.Pipe = vectorMultiplyPipe
		}
		if isNarrowing(a.name) {
			in.Latency = 3
		} else if usesMultiplier(a.name) || isLateVector(a.name) {
			in.Latency = 2
		}
	case isLateScalar(a.name) && !isPredication(a.name) || hasShift(a.operands):
		in.Latency = 2
	}
}

// registers are numbered as the bits of instruction.Reads.
type registers []int

func registersIn(text string) registers {
	const firstAlias, firstVector, vectors = 9, 16, 8
	var found registers
	for _, match := range registerName.FindAllStringSubmatch(text, -1) {
		if alias := slices.Index([]string{"sb", "sl", "fp", "ip", "sp", "lr", "pc"}, match[4]); alias >= 0 {
			found = append(found, firstAlias+alias)
			continue
		}
		first, _ := strconv.Atoi(match[2])
		last, _ := strconv.Atoi(match[3])
		for n := first; n <= max(first, last); n++ {
			if perVector := map[string]int{"s": 4, "d": 2, "q": 1}[match[1]]; perVector > 0 {
				found = append(found, firstVector+n/perVector%vectors)
			} else {
				found = append(found, n)
			}
		}
	}
	return found
}

func (r registers) split(count int) (first, rest registers) {
	count = min(count, len(r))
	return r[:count], r[count:]
}

func (r registers) mask() (bits uint32) {
	for _, n := range r {
		bits |= 1 << n
	}
	return bits
}
