package cortexm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// registers are names such as "r4" or "q0". They print as the list that a load or store of several takes.
type registers []string

func register(bank string, number int) string { return bank + strconv.Itoa(number) }

// consecutive returns a count of registers of the bank "r", "s" or "q".
func consecutive(bank string, first, count int) registers {
	list := make(registers, count)
	for i := range list {
		list[i] = register(bank, first+i)
	}
	return list
}

func numberOf(name string) int {
	number, _ := strconv.Atoi(name[1:])
	return number
}

func (r registers) String() string {
	if len(r) > 2 && slices.Equal(r, consecutive(r[0][:1], numberOf(r[0]), len(r))) {
		return "{" + r[0] + "-" + r.Last() + "}"
	}
	return "{" + strings.Join(r, ", ") + "}"
}

func (r registers) Last() string { return r[len(r)-1] }

// thumb picks the instructions whose form depends on the size of an operand. The plan of every routine embeds it.
type thumb struct{}

// Add sets a register to another plus any constant, and keeps the flags.
func (thumb) Add(to, from string, n int) string {
	mnemonic, size := "add", uint32(n)
	if n < 0 {
		mnemonic, size = "sub", uint32(-n)
	}
	var lines []string
	for _, immediate := range []uint32{0xfff, 0xff << 12, 0xff << 20, 0xf << 28} {
		if part := size & immediate; part != 0 {
			lines, from = append(lines, fmt.Sprintf("%s %s, %s, #%d", mnemonic, to, from, part)), to
		}
	}
	if to != from {
		return fmt.Sprintf("mov %s, %s", to, from)
	}
	return strings.Join(lines, "\n")
}

func (t thumb) Subtract(to, from string, n int) string { return t.Add(to, from, -n) }

// Set sets a register to any constant.
func (thumb) Set(to string, n int) string {
	if n >= -256 && n <= math.MaxUint16 {
		return fmt.Sprintf("mov %s, #%d", to, n)
	}
	return fmt.Sprintf("movw %[1]s, #:lower16:%[2]d\nmovt %[1]s, #:upper16:%[2]d", to, n)
}

// LoadWords loads consecutive words, and moves the pointer past them.
func (thumb) LoadWords(pointer string, to registers) string {
	if len(to) == 1 {
		return fmt.Sprintf("ldr %s, [%s], #4", to[0], pointer)
	}
	return fmt.Sprintf("ldmia %s!, %v", pointer, to)
}

// Letter is how loads and stores name the size of an element.
func (thumb) Letter(t tensor.Type) string { return map[int]string{8: "b", 16: "h", 32: "w"}[t.Bits()] }

// reach is a load at an offset that may be too far for the instruction: the pointer first moves by Advance.
type reach struct{ Advance, Offset int }

// reaches turns offsets from a pointer into loads that reach at most limit bytes ahead. It also returns how far the
// pointer has moved in all.
func reaches(offsets []int, limit int) (loads []reach, moved int) {
	for _, offset := range offsets {
		var load reach
		if load.Offset = offset - moved; load.Offset < 0 || load.Offset > limit {
			load, moved = reach{Advance: load.Offset}, offset
		}
		loads = append(loads, load)
	}
	return loads, moved
}

// batches cuts a count into parts of at most a size.
func batches(count, size int) []int {
	var parts []int
	for ; count > 0; count -= size {
		parts = append(parts, min(count, size))
	}
	return parts
}

// unrolling is a count of like steps, as Loops rounds of Body steps and then the Rest.
type unrolling struct{ Loops, Body, Rest int }

// unroll takes up to `most` steps with no loop, and more of them `body` at a time.
func unroll(steps, most, body int) unrolling {
	if steps <= most {
		return unrolling{Rest: steps}
	}
	return unrolling{steps / body, body, steps % body}
}

// address spells the operand of a load or a store.
func address(pointer string, offset int) string { return fmt.Sprintf("[%s, #%d]", pointer, offset) }
