package memory_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/smelt/smelt/memory"
)

func TestCheckFindsPlantedCollisions(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 2))
		blocks := append(arbitrary(r, 24), memory.Block{Start: 3, End: 5, Size: 1})
		l := plan(t, blocks, memory.Options{Capacity: 1 << 20})
		// Move one block to where it just touches another, or overlaps it by a byte, on either side.
		i, j := r.IntN(len(blocks)), r.IntN(len(blocks))
		below, above := l.Offsets[j]-blocks[i].Size, l.Offsets[j]+blocks[j].Size
		l.Offsets[i] = max(0, []int{below, below + 1, above - 1, above}[r.IntN(4)])
		blocks[i].Align, l.Size = 1, l.Size+blocks[i].Size+1
		want := collide(blocks, l.Offsets)
		if err := memory.Check(blocks, l); (err != nil) != want {
			t.Fatalf("seed %d: got %v, but collision is %v", seed, err, want)
		}
		verdicts[want]++
	}
	if verdicts[true] < 500 || verdicts[false] < 500 {
		t.Errorf("lopsided cases: %v", verdicts)
	}
}

func TestCheckNamesTheFault(t *testing.T) {
	first := memory.Block{Start: 0, End: 4, Size: 16}
	for _, c := range []struct {
		second  memory.Block
		offsets []int
		want    string
	}{
		{memory.Block{Start: 3, End: 5, Size: 8}, []int{0, 15}, "blocks 0 and 1 collide at step 3, byte 15"},
		{memory.Block{Start: 1, End: 2, Size: 2}, []int{0, 4}, "blocks 0 and 1 collide at step 1, byte 4"},
		{memory.Block{Start: 1, End: 2, Size: 32}, []int{8, 0}, "blocks 0 and 1 collide at step 1, byte 8"},
		{memory.Block{End: 1, Size: 8, Align: 8}, []int{0, 20}, "block 1 at 20 is not aligned to 8"},
		{memory.Block{End: 1, Size: 8}, []int{0, 25}, "block 1 (8 bytes at 25) lies outside"},
		{memory.Block{End: 1, Size: 8}, []int{0, -8}, "block 1 (8 bytes at -8) lies outside"},
		{memory.Block{End: 1, Size: 8}, []int{0}, "1 offsets for 2 blocks"},
		{memory.Block{End: 1, Size: -1}, []int{0, 16}, "block 1 is malformed"},
		{memory.Block{Start: 2, End: 1}, []int{0, 16}, "block 1 is malformed"},
		{memory.Block{End: 1, Align: 3}, []int{0, 18}, "block 1 is malformed"},
	} {
		err := memory.Check([]memory.Block{first, c.second}, memory.Layout{Offsets: c.offsets, Size: 32})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
