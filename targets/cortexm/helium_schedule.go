package cortexm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	vectorRegisters = 8
	// The search keeps so many partial orders, and continues each with the first few instructions that may come next.
	beamWidth, mostCandidates, farthestCandidate = 24, 7, 128
)

// scheduler orders the instructions of a Helium routine. The plan of such a routine embeds it.
type scheduler struct {
	// spare has the vectors that the routine does not assign itself.
	spare registers
}

// schedulerFrom leaves the vectors below a number to the routine.
func schedulerFrom(first int) scheduler { return scheduler{vectors(first, vectorRegisters-first)} }

// Schedule reorders assembly that has no labels or branches, so that the core's pipes overlap, and gives a register to
// each vector that is named like %sum. Such a vector holds nothing before or after the text. In the order given, the
// vectors that are live at once must fit the registers.
func (s scheduler) Schedule(text string) (string, error) {
	b := newBasicBlock(parseHelium(text), len(s.spare))
	start := partialOrder{issued: make([]int32, len(b.nodes))}
	if b.undefined != "" {
		return "", fmt.Errorf("the vector %s is read before it is written", b.undefined)
	} else if !b.fits(&start, len(b.nodes)) {
		return "", fmt.Errorf("a block of Helium code needs over %d vectors", b.free)
	}
	for _, n := range b.nodes {
		start.work[n.pipe] += n.busy
		start.slots += n.slots
	}
	beam, room := []partialOrder{start}, [2][]partialOrder{}
	for step := range b.nodes {
		room[step%2] = b.extend(beam, room[step%2])
		beam = room[step%2]
	}
	return b.print(beam[0].issued, s.spare), nil
}

// ScheduleCopies is Schedule for some rounds of a loop that is unrolled.
func (s scheduler) ScheduleCopies(count int, text string) (string, error) {
	return s.Schedule(strings.Repeat(text+"\n", count))
}

// basicBlock is a graph of dependences. Each value of a named vector has a number.
type basicBlock struct {
	nodes []node
	// lastUsers lists, for each value, the instructions of which the last to issue frees its register.
	lastUsers [][]int
	free      int
	undefined string
	// options and ranks are room for each step of the search.
	options []continuation
	ranks   []uint64
}

type node struct {
	heliumInstruction
	after []dependence
	// uses lists the values that it reads or changes. defines is the one that it starts, or -1.
	uses    []int
	defines int
	// values has that of each named vector in the text.
	values []int
}

// dependence keeps an instruction some cycles behind an earlier one.
type dependence struct{ on, cycles int }

// history is the last write of a register or value, and the reads since.
type history struct {
	write dependence
	reads []int
}

var namedPattern = regexp.MustCompile(`%\w+`)

func newBasicBlock(list []heliumInstruction, free int) *basicBlock {
	b := &basicBlock{free: free}
	histories, values := map[string]*history{}, map[string]int{}
	for index, i := range list {
		n := node{heliumInstruction: i, defines: -1}
		for _, name := range namedPattern.FindAllString(i.text, -1) {
			n.values = append(n.values, values[name])
		}
		for _, name := range i.reads {
			named, h := name[0] == '%', histories[name]
			if h == nil {
				if h = (&history{write: dependence{on: -1}}); named {
					b.undefined = name
					return b
				}
				histories[name] = h
			}
			if write := h.write; write.on >= 0 {
				if i.stores && name == i.reads[0] {
					write.cycles--
				}
				n.after = append(n.after, write)
			}
			if h.reads = append(h.reads, index); named && !slices.Contains(n.uses, values[name]) {
				n.uses = append(n.uses, values[name])
				b.lastUsers[values[name]] = append(b.lastUsers[values[name]], index)
			}
		}
		for k, name := range slices.Concat(i.results, i.updates) {
			if name[0] == '%' && !i.keeps {
				n.defines, values[name] = len(b.lastUsers), len(b.lastUsers)
				b.lastUsers = append(b.lastUsers, nil)
				for mention := range i.mentions {
					n.values[mention] = n.defines
				}
			} else if h := histories[name]; h != nil {
				for _, earlier := range append(h.reads, h.write.on) {
					if earlier >= 0 && earlier != index {
						n.after = append(n.after, dependence{on: earlier})
					}
				}
			}
			if name[0] == '%' {
				b.lastUsers[values[name]] = []int{index}
			}
			if histories[name] = (&history{write: dependence{index, 1}}); k < len(i.results) {
				histories[name].write.cycles = i.latency
			}
		}
		b.nodes = append(b.nodes, n)
	}
	return b
}

// partialOrder is some of a block's instructions, with the cycles in which they start. Those count from 1.
type partialOrder struct {
	issued []int32
	// All instructions before first are issued, and none from end on.
	first, end int
	// now is the last cycle taken, and idle the last in which each pipe is busy.
	now  int
	idle [pipeCount]int
	// work and slots are the cycles of each pipe, and of the core, that the other instructions need.
	work  [pipeCount]int
	slots int
	live  int
	// key stands for the set of instructions, and disorder grows with their distance from the start of the text.
	key      uint64
	disorder int
}

// cost is a lower bound of the block's cycles, with some weight on the stalls so far.
func (o *partialOrder) cost() int {
	bound := o.now + o.slots
	for p := memoryPipe; p < pipeCount; p++ {
		bound = max(bound, o.idle[p]+o.work[p])
	}
	return 2*bound + o.now
}

// continuation is a partial order with one more instruction, which its list does not have yet.
type continuation struct {
	partialOrder
	index, cycle int
}

// extend returns the best orders that are one instruction longer, in the memory of some old ones. The first instruction
// that is not issued can always follow.
func (b *basicBlock) extend(beam, old []partialOrder) []partialOrder {
	const optionBits, disorderBits = 8, 32
	b.options, b.ranks = b.options[:0], b.ranks[:0]
	for i := range beam {
		o, most := &beam[i], len(b.options)+mostCandidates
		for index := o.first; index < min(o.first+farthestCandidate, len(b.nodes)) && len(b.options) < most; index++ {
			if cycle := b.earliest(o, index); cycle > 0 {
				c := b.follow(*o, index, cycle)
				rank := uint64(c.cost())<<disorderBits | uint64(c.disorder)
				b.options, b.ranks = append(b.options, c), append(b.ranks, rank<<optionBits|uint64(len(b.options)))
			}
		}
	}
	slices.Sort(b.ranks)
	next := slices.Grow(old[:0], beamWidth)
	for _, rank := range b.ranks {
		c := &b.options[rank%(1<<optionBits)]
		if slices.ContainsFunc(next, func(o partialOrder) bool { return o.key == c.key && o.idle == c.idle }) {
			continue
		}
		c.live = b.liveAfter(c.issued, c.index, c.live, -1)
		c.issued[c.index] = int32(c.cycle)
		if c.live <= b.free && b.fits(&c.partialOrder, c.end) {
			o := c.partialOrder
			o.issued = append(next[:len(next)+1][len(next)].issued[:0], c.issued...)
			for o.first < len(b.nodes) && o.issued[o.first] > 0 {
				o.first++
			}
			next = append(next, o)
		}
		if c.issued[c.index] = 0; len(next) == beamWidth {
			break
		}
	}
	return next
}

// earliest is the cycle in which an instruction could follow, or 0 if it cannot.
func (b *basicBlock) earliest(o *partialOrder, index int) int {
	if o.issued[index] > 0 {
		return 0
	}
	n := &b.nodes[index]
	cycle := max(o.now, o.idle[n.pipe]) + 1
	for _, d := range n.after {
		if o.issued[d.on] == 0 {
			return 0
		}
		cycle = max(cycle, int(o.issued[d.on])+d.cycles)
	}
	return cycle
}

func (b *basicBlock) follow(o partialOrder, index, cycle int) continuation {
	n := &b.nodes[index]
	o.now, o.idle[n.pipe], o.end = cycle+n.slots-1, cycle+n.busy-1, max(o.end, index+1)
	o.slots, o.work[n.pipe] = o.slots-n.slots, o.work[n.pipe]-n.busy
	mixed := uint64(index+1) * 0x9e3779b97f4a7c15
	o.key, o.disorder = o.key+(mixed^mixed>>29)*mixed, o.disorder+index
	for p := range o.idle { // so that orders with the same future compare equal
		o.idle[p] = max(o.idle[p], o.now)
	}
	return continuation{o, index, cycle}
}

// fits reports whether the registers suffice if the instructions before end follow in the order of the text. From
// there on they are live as in the text.
func (b *basicBlock) fits(o *partialOrder, end int) bool {
	for index, live := o.first, o.live; index < end; index++ {
		if o.issued[index] == 0 {
			if live = b.liveAfter(o.issued, index, live, index); live > b.free {
				return false
			}
		}
	}
	return true
}

// liveAfter counts the live values once an instruction follows those that are issued, and those up to another.
func (b *basicBlock) liveAfter(issued []int32, index, live, upTo int) int {
	n := &b.nodes[index]
	waits := func(user int) bool { return user != index && user > upTo && issued[user] == 0 }
	for _, value := range n.uses {
		if !slices.ContainsFunc(b.lastUsers[value], waits) {
			live--
		}
	}
	if n.defines >= 0 {
		live++
	}
	return live
}

// print spells the instructions in the order of their cycles. A new value gets the register that was longest unused.
func (b *basicBlock) print(issued []int32, spare registers) string {
	order := make([]int, len(b.nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return int(issued[i] - issued[j]) })
	var text strings.Builder
	unused, assigned := slices.Clone(spare), make([]string, len(b.lastUsers))
	for _, index := range order {
		n := b.nodes[index]
		for _, value := range n.uses {
			if !slices.ContainsFunc(b.lastUsers[value], func(u int) bool { return issued[u] > issued[index] }) {
				unused = append(unused, assigned[value])
			}
		}
		if n.defines >= 0 {
			assigned[n.defines], unused = unused[0], unused[1:]
		}
		text.WriteString(namedPattern.ReplaceAllStringFunc(n.text, func(string) string {
			name := assigned[n.values[0]]
			n.values = n.values[1:]
			return name
		}) + "\n")
	}
	return text.String()
}
