package layers

import (
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestMACsCountForEachIteration(t *testing.T) {
	b := &Builder{}
	x := b.Input("x", tensor.Float32, tensor.Shape{5, 3, 2, 4})
	outer := b.Body()
	inner := outer.Body()
	rows := inner.Scan(outer.Scan(x))
	y := inner.One(MatMul{}, rows, inner.Transpose(rows, 1, 0), Like(rows, 0))
	g := b.Finish(outer.Loop(Loop{Count: 5}, inner.Loop(Loop{Count: 3}, y)...)...)
	if got, want := g.TotalMACs()[y.Producer], 5*3*2*2*4; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}
