// Package rvv plans the integer convolutions of RISC-V's vector extension, whose templates are in rv32-vector.
//
// RVV has no dot product of bytes, but multiplies a vector by a scalar and widens as it adds. Channels lie along the
// vectors, so no sum is ever reduced. Tiles are chosen by their beats: one for each scalar instruction, and one for each
// register that a vector instruction fills.
package rvv

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

const (
	registers = 32
	// longestGroup is the most registers that one operand has: its LMUL.
	longestGroup = 8
	// elementBits is the widest element of Zve32x.
	elementBits = 32
)

// Parsers are those of the engine "rvv". A number in a name is the registers of a sum; without one, the parser chooses.
func Parsers() map[string]targets.Parser {
	all := map[string]targets.Parser{}
	for suffix, sizes := range map[string][]int{"": {8, 4, 2, 1}, "_2": {2}, "_4": {4}} {
		all["rvv_conv"+suffix] = func(l *layers.Layer, plan *targets.Plan) error { return parseConv(l, plan, sizes) }
		all["rvv_depthwise"+suffix] = func(l *layers.Layer, plan *targets.Plan) error {
			return parseDepthwise(l, plan, sizes)
		}
	}
	return all
}

// group is the registers that hold so many Lanes of signed integers, where a register has the least length.
type group struct{ Bits, Lanes, registerBits int }

// groupFor is the smallest group that holds so many elements, or else the longest.
func groupFor(count, bits, registerBits int) group {
	g := group{bits, registerBits / elementBits, registerBits}
	for g.Lanes < count && g.size() < longestGroup {
		g.Lanes *= 2
	}
	return g
}

// of has as many lanes of another width.
func (g group) of(bits int) group { return group{bits, g.Lanes, g.registerBits} }

// size counts the registers, and so the beats of an instruction whose widest operand this is.
func (g group) size() int { return max(g.Bits*g.Lanes/g.registerBits, 1) }

// name is how the intrinsics spell the width and the LMUL, as in 16m2 or 8mf4.
func (g group) name() string {
	if bits := g.Bits * g.Lanes; bits < g.registerBits {
		return fmt.Sprintf("%dmf%d", g.Bits, g.registerBits/bits)
	}
	return fmt.Sprintf("%dm%d", g.Bits, g.size())
}

// Type, Suffix and Load spell the C type, the ending of an intrinsic and the one that loads adjacent elements.
func (g group) Type() string   { return "vint" + g.name() + "_t" }
func (g group) Suffix() string { return "i" + g.name() }
func (g group) Load() string   { return fmt.Sprintf("__riscv_vle%d_v_%s", g.Bits, g.Suffix()) }

// LoadHalves spells the load of vl bytes or int16 from an address, as int16.
func (g group) LoadHalves(from any) string {
	load := fmt.Sprintf("%s(%v, vl)", g.Load(), from)
	if g.Bits == 8 {
		return "__riscv_vsext_vf2(" + load + ", vl)"
	}
	return load
}
