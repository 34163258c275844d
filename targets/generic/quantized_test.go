package generic_test

import (
	"testing"

	"github.com/smelt/smelt/runner/trials"
)

func TestQMul(t *testing.T) {
	check(t, 12, trials.QMuls, "qmul")
}

func TestQMatMul(t *testing.T) {
	check(t, 16, trials.QMatMuls, "qmatmul")
}

func TestQConvWithRunTimeWeights(t *testing.T) {
	check(t, 8, trials.RunTimeQConvs, "qconv_direct")
}

func TestPackedMatMul(t *testing.T) {
	check(t, 20, trials.PackedMatMuls, "packed_matmul")
}

func TestPackedConv(t *testing.T) {
	check(t, 20, trials.PackedConvs, "packed_conv", "packed_conv_transpose")
}

func TestNarrowWeights(t *testing.T) {
	check(t, 8, trials.NarrowWeights, "matmul", "conv")
}

func TestQInterpolate(t *testing.T) {
	check(t, 10, trials.QInterpolations, "qinterpolate")
}

func TestShiftSoftmax(t *testing.T) {
	check(t, 12, trials.ShiftSoftmaxes, "shift_softmax")
}

func TestGates(t *testing.T) {
	check(t, 24, trials.Gates, "qgates")
}
