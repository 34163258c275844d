package layers

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestProductOfFindsTheOperands(t *testing.T) {
	ofRank := func(rank int) *Value { return &Value{Info: Info{Shape: slices.Repeat(tensor.Shape{1}, rank)}} }
	filter, residual := Filter{NewWindow(1), 1}, ArgProgram(1, tensor.Float32)
	for _, c := range []struct {
		op     Op
		inputs int
		// want is ChannelAxis, WeightAxis, Bias and Joined.
		want [4]int
	}{
		{Conv{filter, residual}, 4, [4]int{1, 0, 2, 3}},
		{ConvTranspose{Filter: filter}, 3, [4]int{1, 0, 2, 3}},
		{MatMul{}, 3, [4]int{2, 2, 2, 3}},
		{QConv{Filter: filter}, 3, [4]int{1, 0, 2, 3}},
		{QMatMul{}, 4, [4]int{2, 2, 0, 4}},
		{PackedMatMul{Block: 8}, 5, [4]int{2, 0, 4, 5}},
		{PackedConvTranspose{Filter: filter, Block: 8}, 5, [4]int{1, 0, 4, 5}},
	} {
		l := &Layer{Op: c.op, Inputs: slices.Repeat([]*Value{ofRank(3)}, c.inputs), Outputs: []*Value{ofRank(3)}}
		p, ok := ProductOf(l)
		if got := [4]int{p.ChannelAxis, p.WeightAxis, p.Bias, p.Joined}; !ok || got != c.want {
			t.Errorf("%s: got %v, %v; want %v", c.op.Kind(), got, ok, c.want)
		}
	}
	if _, ok := ProductOf(&Layer{Op: Lookup{}}); ok {
		t.Error("a Lookup counts as a product")
	}
}
