// Package bounds gives upper bounds on the stack, the static data and the flash that generated code takes, from its
// text alone. Arrays and assembly are counted, and the C library was measured. What a compiler makes of statements is
// an envelope over what GCC makes at -O2, with a margin.
//
// This package is no stable API.
package bounds

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// Bounds are in bytes. They leave out functions that neither the source nor the C library defines.
type Bounds struct {
	// Stack is that of the deepest chain of calls, and Static the writable data that the C library brings in.
	Stack, Static int
	// Flash is the code, with that of the C library, and no constants but those in the source.
	Flash int
	// CodeOf has the code of each function, with the routines that it calls.
	CodeOf map[string]int
}

// Of bounds a file of C, and the routines in assembly that it calls.
func Of(target *targets.Platform, source string, routines []targets.Routine) Bounds {
	u, all := parse(source), Bounds{CodeOf: map[string]int{}}
	for _, p := range processorsFor(target) {
		if !isUsualLevel(target.Toolchain) {
			p.code.add(&p.code, 1)
			p.spills.add(&p.spills, 1)
			p.rootSpills.add(&p.rootSpills, 1)
		}
		b := p.bound(u, routines, int(target.Board.Stack))
		all.Stack, all.Static, all.Flash = max(all.Stack, b.Stack), max(all.Static, b.Static), max(all.Flash, b.Flash)
		for name, bytes := range b.CodeOf {
			all.CodeOf[name] = max(all.CodeOf[name], bytes)
		}
	}
	return all
}

// isUsualLevel reports whether the last -O flag is one for which the weights hold. The others unroll more or keep less
// in registers, and get twice as much.
func isUsualLevel(tools targets.Toolchain) bool {
	level := ""
	for _, flag := range slices.Concat(tools.CPUFlags, tools.Flags) {
		if strings.HasPrefix(flag, "-O") {
			level = flag
		}
	}
	return level == "-O2" || level == "-Os"
}

// bound takes a frame whose size the source does not show to be of the given bytes.
func (p processor) bound(u *unit, routines []targets.Routine, unknownFrame int) Bounds {
	const alignment, codeSlack = 16, 256
	c, b := newCounter(u, p.vectorBytes), Bounds{CodeOf: map[string]int{}}
	depths, routineBytes, used := map[string]int{}, map[string]int{}, map[string]bool{anyCode: true}
	for _, r := range routines {
		a := p.assemble(r.Source)
		if depths[r.Symbol], routineBytes[r.Symbol] = a.frame, a.bytes; a.unbounded {
			depths[r.Symbol] += unknownFrame
		}
		b.Flash += a.bytes
	}
	var depth func(name string) int
	depth = func(name string) int {
		d := u.definitions[name]
		if known, seen := depths[name]; seen || d == nil {
			return known + p.library.Stack[name]
		}
		depths[name] = 0 // Generated code has no recursion.
		s, deepest := c.summary(name), p.library.Stack[anyCode]
		for _, callee := range slices.Sorted(maps.Keys(s.uses)) {
			deepest = max(deepest, depth(callee))
		}
		if apart := d.expands && mayStayApart(s); apart && p.helperBytes > 0 {
			deepest += p.helperBytes
		} else if apart || !d.expands {
			deepest += p.frame(s)
		}
		if s.unbounded && !d.expands {
			deepest += unknownFrame
		}
		depths[name] = deepest
		return deepest
	}
	for _, name := range u.functions {
		s := c.summary(name)
		b.CodeOf[name] = int(s.weigh(&p.code))
		b.Flash, b.Stack = b.Flash+b.CodeOf[name], max(b.Stack, depth(name))
		for callee := range s.uses {
			b.CodeOf[name] += routineBytes[callee]
		}
		maps.Copy(used, s.uses)
	}
	b.Flash += c.count(&definition{body: u.globals}).tableBytes + codeSlack
	for _, s := range c.summaries {
		b.Flash += s.tableBytes
	}
	flash, static := p.library.sizes(used)
	b.Flash, b.Static, b.Stack = b.Flash+flash, static, symbolic.RoundUp(b.Stack+p.systemStack, alignment)
	return b
}

// mayStayApart reports whether a helper is so large that a compiler may call it after all.
func mayStayApart(s *summary) bool {
	const mostInlined = 30
	return s.counts[operators]+s.counts[products]+s.counts[subscripts]+s.counts[calls]+s.counts[branches] > mostInlined
}

// frame is the stack of one function: saved registers, arrays, arguments that it passes, and spills.
func (p processor) frame(s *summary) int {
	var roots counts
	for f, n := range s.counts {
		roots[f] = math.Sqrt(n)
	}
	passed := p.wordBytes * max(s.mostArguments-p.argumentRegisters, 0)
	const fewVectors = 32 // words
	spilled := p.spilledBytes * min(int(s.counts[variables]), fewVectors) / fewVectors
	return p.savedBytes + spilled + s.arrayBytes + passed + int(s.weigh(&p.spills)+roots.weigh(&p.rootSpills))
}
