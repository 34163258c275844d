package vec

import (
	"fmt"
	"testing"

	"github.com/smelt/smelt/symbolic"
)

func describe(pieces []Piece) (text string) {
	for _, p := range pieces {
		text += fmt.Sprintf("[%d levels, %v from %v]", len(p.Loops), p.Count, p.Start)
	}
	return text
}

func TestCoverHasNoLoopOfOneRound(t *testing.T) {
	for _, c := range []struct {
		extent   symbolic.Int
		restSize int
		want     string
	}{
		{symbolic.Const(5), 8, "[0 levels, 5 from 0]"},
		{symbolic.Const(8), 8, "[0 levels, 8 from 0]"},
		{symbolic.Const(11), 8, "[0 levels, 8 from 0][0 levels, 3 from 8]"},
		{symbolic.Const(16), 8, "[1 levels, 8 from k]"},
		{symbolic.Var("n", 0, 20), 8, "[1 levels, 8 from k][1 levels, (n % 8) from -(n % 8) + n]"},
		{symbolic.Var("n", 0, 7), 2, "[1 levels, smelt_min(2, -k + n) from k]"},
	} {
		if got := describe(Cover("k", c.extent, 8, c.restSize)); got != c.want {
			t.Errorf("%v: got %s, want %s", c.extent, got, c.want)
		}
	}
}

func TestTheLastPieceMovesBack(t *testing.T) {
	var n Nest
	at := n.Pieces("w", Zero, symbolic.Const(10), 4, 10)
	if got := fmt.Sprint(n[len(n)-1].Value); got != "smelt_min(next_w, 6)" || at.High() != 6 {
		t.Errorf("the piece starts at %s, and at most at %d", got, at.High())
	}
}
