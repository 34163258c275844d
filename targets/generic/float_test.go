package generic_test

import (
	"testing"

	"github.com/smelt/smelt/runner/trials"
)

func TestConv(t *testing.T) {
	check(t, 30, trials.Convs, "conv", "conv_direct")
}

func TestMatMul(t *testing.T) {
	check(t, 24, trials.MatMuls, "matmul")
}

func TestPool(t *testing.T) {
	check(t, 24, trials.Pools, "max_pool", "average_pool")
}
