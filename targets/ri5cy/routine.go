package ri5cy

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/templates"
)

// word is the bytes in a register, and so the products of one instruction.
const word = 4

// registers are those that a routine may use: first the arguments, then the others that it need not save.
var registers = strings.Fields("a0 a1 a2 a3 a4 a5 a6 a7 t0 t1 t2 t3 t4 t5 t6 s0 s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 ra")

const unsavedRegisters = 15

// routine is a function in assembly that is being planned, and what routine.S.tmpl sees.
type routine struct {
	// Parameters is in C, and Summary is a comment.
	Parameters, Summary string
	// Lines each have four bytes, since a hardware loop is given its length.
	Lines []line
	// Labels has those that precede each line, and the return.
	Labels map[int][]int

	// spare is a register that holds nothing between two calls of the methods below.
	spare                string
	taken, slots, labels int
	// straight is the first line that control reaches only from the line before.
	straight int
}

func newRoutine(parameters, summary string) *routine {
	return &routine{Parameters: parameters, Summary: summary, Labels: map[int][]int{}}
}

// line is an instruction. Those of XpulpV2 are the macros of instructions.tmpl.
type line struct {
	Operation string
	Operands  []any
}

// Text spells the instruction.
func (l line) Text() string {
	return strings.TrimSpace(l.Operation + " " + strings.Join(templates.Texts(l.Operands...), ", "))
}

// slot is a word of the routine's frame.
type slot int

func (s slot) String() string { return fmt.Sprintf("%d(sp)", word*int(s)) }

// saved is a register that the routine keeps for its caller.
type saved struct {
	Register string
	Slot     slot
}

// Saved lists them. They follow the routine's own slots.
func (r *routine) Saved() (list []saved) {
	for i := unsavedRegisters; i < r.taken; i++ {
		list = append(list, saved{registers[i], slot(r.slots + len(list))})
	}
	return list
}

// Frame is the bytes of stack, as the calling convention aligns them.
func (r *routine) Frame() int { return (word*(r.slots+len(r.Saved())) + 15) &^ 15 }

// take returns the next so many registers.
func (r *routine) take(count int) []string {
	r.taken += count
	return registers[r.taken-count : r.taken]
}

func (r *routine) emit(operation string, operands ...any) {
	r.Lines = append(r.Lines, line{Operation: operation, Operands: operands})
}

// spill stores a register in a new slot.
func (r *routine) spill(register string) slot {
	r.slots++
	r.emit("sw", register, slot(r.slots-1))
	return slot(r.slots - 1)
}

func fitsImmediate(value int) bool { return value >= -2048 && value < 2048 }

// set gives a register a constant of 32 bits.
func (r *routine) set(register string, value int) {
	if fitsImmediate(value) {
		r.emit("addi", register, "zero", value)
		return
	}
	low := int(int32(value) << 20 >> 20)
	if r.emit("lui", register, uint32(value-low)>>12); low != 0 {
		r.emit("addi", register, register, low)
	}
}

// add adds a constant to a register.
func (r *routine) add(register string, value int) {
	switch half := value / 2; {
	case value == 0:
	case fitsImmediate(value):
		r.emit("addi", register, register, value)
	case fitsImmediate(value - half):
		r.emit("addi", register, register, half)
		r.emit("addi", register, register, value-half)
	default:
		r.set(r.spare, value)
		r.emit("add", register, register, r.spare)
	}
}

// pointer is a register that walks over memory by post-increment: each access moves it on to the next.
type pointer struct {
	register string
	// at is its distance from the origin of the offsets.
	at int
	// last is one more than the line of its last access, or 0.
	last int
}

// access loads or stores a register at an offset from the pointer's origin.
func (r *routine) access(operation, register string, p *pointer, offset int) {
	r.seek(p, offset)
	r.emit(operation, register, 0, p.register)
	p.last = len(r.Lines)
}

// seek moves a pointer to an offset, at no cost if its last access can do that.
func (r *routine) seek(p *pointer, offset int) {
	distance := offset - p.at
	if p.at = offset; p.last > r.straight {
		if operands := r.Lines[p.last-1].Operands; fitsImmediate(operands[1].(int) + distance) {
			operands[1] = operands[1].(int) + distance
			return
		}
	}
	r.add(p.register, distance)
}

// advance moves a pointer and its origin.
func (r *routine) advance(p *pointer, distance int) {
	r.seek(p, distance)
	p.at = 0
}

// reload points a pointer at the address in a slot.
func (r *routine) reload(p *pointer, from slot) {
	r.emit("lw", p.register, from)
	*p = pointer{register: p.register}
}

// The hardware loops. The inner one has priority.
const (
	inner = iota
	outer
)

// repeat runs a body a constant number of times. Each pointer must be where the body expects it.
func (r *routine) repeat(level, count int, body func()) {
	switch {
	case count == 1:
		body()
	case count > 1:
		r.set(r.spare, count)
		r.loop(level, r.spare, body)
	}
}

// repeatAny is repeat for a count in a register, which may be 0.
func (r *routine) repeatAny(level int, count string, body func()) {
	end := r.newLabel()
	r.emit("beqz", count, fmt.Sprintf("%df", end))
	r.loop(level, count, body)
	r.place(end)
}

// loop is repeat for a count in a register, which must not be 0.
func (r *routine) loop(level int, count string, body func()) {
	setup := len(r.Lines)
	r.emit("lp.setup", level, count)
	r.straight = len(r.Lines)
	body()
	// A loop has two instructions of its own at its end.
	for len(r.Lines) < r.straight+2 {
		r.emit("nop")
	}
	r.Lines[setup].Operands = append(r.Lines[setup].Operands, len(r.Lines)-setup-1)
	r.straight = len(r.Lines)
}

// countDown runs a body as often as a slot says, which must not be 0.
func (r *routine) countDown(left slot, body func()) {
	start := r.newLabel()
	r.place(start)
	body()
	r.emit("lw", r.spare, left)
	r.add(r.spare, -1)
	r.emit("sw", r.spare, left)
	r.emit("bnez", r.spare, fmt.Sprintf("%db", start))
	r.straight = len(r.Lines)
}

func (r *routine) newLabel() int {
	r.labels++
	return r.labels
}

func (r *routine) place(label int) {
	r.straight = len(r.Lines)
	r.Labels[r.straight] = append(r.Labels[r.straight], label)
}
