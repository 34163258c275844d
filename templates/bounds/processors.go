package bounds

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/smelt/smelt/targets"
)

// processor is what code costs on one instruction set, with one C library.
type processor struct {
	wordBytes, vectorBytes, instructionBytes, argumentRegisters int
	// savedBytes is the registers that a function may have to keep for its caller, and the padding of its frame.
	savedBytes int
	// spilledBytes is the vector registers that a function with a few vectors may spill, whatever else it does.
	spilledBytes int
	// helperBytes, if set, is all that a helper adds by staying apart. Its callers' frames count its arrays and spills.
	helperBytes int
	// code and spills are the bytes for each feature, and rootSpills for the square root of its count: the more
	// values a function has, the fewer of them are live at once.
	code, spills, rootSpills counts
	// systemStack is what an operating system's libraries may take: the dynamic linker saves all vector registers.
	systemStack int
	library     library
}

// library is what scripts/library_costs.py has measured, for each function of <math.h> and each feature of C that needs
// routines of the compiler.
type library struct {
	Stack map[string]int
	// Parts are linked once, however many of their users a model has.
	Parts []struct {
		Flash, Static int
		Users         string
	}
}

// anyCode is the feature that all code has, since a compiler may turn a loop into memcpy or memset.
const anyCode = "any"

func (l library) sizes(used map[string]bool) (flash, static int) {
	for _, part := range l.Parts {
		if slices.ContainsFunc(strings.Split(part.Users, ","), func(user string) bool { return used[user] }) {
			flash, static = flash+part.Flash, static+part.Static
		}
	}
	return flash, static
}

//go:embed libraries.json
var librariesFile []byte

// libraries are named by the flags that choose them.
var libraries = sync.OnceValue(func() (found map[string]library) {
	if err := json.Unmarshal(librariesFile, &found); err != nil {
		panic(err)
	}
	return found
})

// processorsFor returns the target's processor or, if its flags are not those of one that was measured, all that were.
func processorsFor(target *targets.Platform) []processor {
	if !target.BareMetal() {
		return []processor{hosted}
	}
	flags := strings.Join(target.Toolchain.CPUFlags, " ")
	if lender := target.Toolchain.LibraryCompiler; len(lender) > 0 {
		flags = strings.Join(lender[1:], " ")
	}
	all := processorsWith(flags, target.Toolchain.Compiler)
	for i, p := range all {
		if bits := target.Vector.RegisterBits; bits > 0 {
			all[i] = p.withRVV(bits, !target.Lacks(targets.FPU))
		}
	}
	return all
}

func processorsWith(flags, compiler string) (all []processor) {
	if _, measured := libraries()[flags]; measured {
		return []processor{processorOf(flags)}
	}
	is64Bit := strings.Contains(flags, "lp64") || strings.Contains(compiler, "aarch64")
	for _, flags := range slices.Sorted(maps.Keys(libraries())) {
		p := processorOf(flags)
		if is64Bit {
			p.wordBytes, p.vectorBytes, p.savedBytes = hosted.wordBytes, hosted.vectorBytes, hosted.savedBytes
			p.spills, p.rootSpills = hosted.spills, hosted.rootSpills
		}
		all = append(all, p)
	}
	return all
}

// processorOf has weights that were fitted to the sizes and to the -fstack-usage of some 10,000 functions from GCC 12,
// so that no frame exceeds its bound, and each model's code is about a tenth below its own. TestLeastBudgetsHold checks
// them.
func processorOf(flags string) processor {
	p := processor{
		wordBytes: 4, vectorBytes: 16, instructionBytes: 4, argumentRegisters: 4, savedBytes: 56,
		library: libraries()[flags],
		code: counts{
			functions: 24, subscripts: 2, operators: 1, products: 2, divisions: 12, branches: 6, loops: 9, calls: 4,
			arguments: 2, largeNumbers: 2, instructions: 4, floatWork: 0.25, wideWork: 2, loopSubscripts: 2, addresses: 6,
		},
		spills:     counts{parameters: 4, sharedNumbers: 4, loopSubscripts: 2},
		rootSpills: counts{variables: 12, loopSubscripts: 6, floatWork: 3, wideWork: 3},
	}
	switch {
	case strings.Contains(flags, "cortex-m55"): // GCC vectorises loops, and spills their vectors
		p.code[branches], p.code[loopSubscripts], p.spills[loopSubscripts] = 9, 3.75, 7
	case strings.Contains(flags, "cortex-m0"): // eight registers, and calls for floats
		p.code[products], p.code[divisions], p.code[floatWork], p.code[loopSubscripts] = 8, 16, 1.25, 0.25
		p.instructionBytes, p.savedBytes, p.rootSpills[variables], p.rootSpills[wideWork] = 2, 64, 16, 5
	case strings.Contains(flags, "-mfloat-abi=soft"): // calls for floats
		p.code[products], p.code[divisions], p.code[floatWork] = 8, 16, 1.25
		p.rootSpills[variables], p.rootSpills[wideWork] = 16, 5
	case strings.Contains(flags, "rv32"):
		p.code[products], p.code[branches], p.code[floatWork], p.code[wideWork] = 7, 10, 2.5, 1
		p.code[loopSubscripts], p.argumentRegisters, p.savedBytes = 0.25, 8, 80
		p.rootSpills[variables], p.rootSpills[sharedNumbers] = 14, 4
		if !strings.Contains(flags, "rv32imac") { // no compressed instructions
			p.code.add(&p.code, 0.5)
		}
	}
	return p
}

// hosted is any processor with an operating system, whose libraries are shared.
var hosted = processor{
	wordBytes: 8, vectorBytes: 64, instructionBytes: 8, argumentRegisters: 4, savedBytes: 384, systemStack: 16 << 10,
	code: counts{
		functions: 96, subscripts: 5, operators: 2, products: 5, divisions: 24, branches: 12, loops: 32, calls: 8,
		arguments: 4, largeNumbers: 4, instructions: 8, floatWork: 1, loopSubscripts: 5, addresses: 8,
	},
	spills:     counts{parameters: 8, sharedNumbers: 8, loopSubscripts: 16},
	rootSpills: counts{variables: 64, calls: 64},
}
