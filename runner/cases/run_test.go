package cases

import (
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func TestServes(t *testing.T) {
	sample := func(x *tensor.Tensor, axis int64) []ports.Data {
		return []ports.Data{
			{Name: "x", Tensors: []*tensor.Tensor{x}},
			{Name: "axis", Tensors: []*tensor.Tensor{ints(tensor.Int64, axis)}},
		}
	}
	d, first := &deployer.Deployment{Frozen: []string{"axis"}}, sample(floats(1), 0)
	if !serves(d, first, sample(floats(2), 0)) {
		t.Error("other values of a free input need no new compilation")
	}
	if serves(d, first, sample(floats(1, 2), 0)) || serves(d, first, sample(floats(1), 1)) {
		t.Error("another shape, or another value of a frozen input, needs a new compilation")
	}
}
