package cortexm

import "slices"

// dspWiden is the plan of dsp_widen.S.tmpl. Its patch is in bytes.
type dspWiden struct {
	thumb
	patch
	Pixels int
	// Size is the bytes of an element.
	Size int
}

// Pointers has the register that walks each patch.
func (w dspWiden) Pointers() registers { return consecutive("r", 1, w.Pixels) }

// Quads cuts the whole fours of a segment's elements, and Tail is the elements after them.
func (w dspWiden) Quads() unrolling { return unroll(w.Segment/w.Size/4, 6, 4) }
func (w dspWiden) Tail() int        { return w.Segment / w.Size % 4 }

// widening makes up to two words of the next Count elements, 1 to 4, of each patch.
type widening struct {
	Count, Size int
	Patches     []widenedPatch
	Results     registers
}

type widenedPatch struct{ Pointer, First, Second string }

func (w dspWiden) Widen(count int) widening {
	firsts, seconds := consecutive("r", 4, w.Pixels), consecutive("r", 7, w.Pixels)
	plan := widening{Count: count, Size: w.Size, Results: firsts}
	if count > 2 {
		plan.Results = slices.Concat(firsts, seconds)
	}
	for i, pointer := range w.Pointers() {
		plan.Patches = append(plan.Patches, widenedPatch{pointer, firsts[i], seconds[i]})
	}
	return plan
}

// widenedOrder lists which two elements each step multiplies, or -1 for none, in a segment of elements of a size.
// SXTB16 widens bytes 0 and 2 of a word, and then 1 and 3.
func widenedOrder(start, length, size int) [][2]int {
	var steps [][2]int
	k, end := start, start+length
	for ; size == 2 && k+2 <= end; k += 2 {
		steps = append(steps, [2]int{k, k + 1})
	}
	for ; k+4 <= end; k += 4 {
		steps = append(steps, [2]int{k, k + 2}, [2]int{k + 1, k + 3})
	}
	tails := [][][2]int{1: {{k, -1}}, 2: {{k, k + 1}}, 3: {{k, k + 2}, {k + 1, -1}}}
	return append(steps, tails[end-k]...)
}
