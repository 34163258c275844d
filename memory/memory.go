// Package memory gives blocks with known lifetimes their offsets in one arena, and proves that none collide.
// It knows nothing of networks.
//
// This package is no stable API.
package memory

// Block lives over the half-open interval [Start, End) of steps. Size may be 0; Align is a power of two (0 means 1).
type Block struct{ Start, End, Size, Align int }

// Layout places each block at Offsets[i] in an arena of Size bytes. LowerBound is the most bytes live at one step,
// which no layout can beat.
type Layout struct {
	Offsets          []int
	Size, LowerBound int
}

// Options bound the search. The zero value suits a compile.
type Options struct {
	// Effort multiplies the work that the search may do; 0 means 1, which is a few tenths of a second for
	// 1,000 blocks at worst. Work is counted, never timed.
	Effort int
	// Capacity is a size that is good enough: planning stops at the first layout within it. It is ignored if it is
	// below the lower bound, as 0 is. The layout may still exceed it.
	Capacity int
}

// occupies reports whether the block can collide with another.
func (b Block) occupies() bool { return b.Size > 0 && b.Start < b.End }

func alignUp(offset, align int) int {
	if align <= 1 {
		return offset
	}
	return (offset + align - 1) &^ (align - 1)
}
