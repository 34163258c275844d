package generic_test

import (
	"testing"

	"github.com/smelt/smelt/runner/trials"
)

func TestConvTranspose(t *testing.T) {
	check(t, 30, trials.ConvTransposes, "conv_transpose", "conv_transpose_direct")
}

func TestResize(t *testing.T) {
	check(t, 30, trials.Resizes, "resize_nearest", "interpolate")
}

func TestAttention(t *testing.T) {
	check(t, 24, trials.Attentions, "attention")
}

func TestArgMaxPool(t *testing.T) {
	check(t, 12, trials.ArgMaxPools, "arg_max_pool")
}

func TestSample(t *testing.T) {
	check(t, 24, trials.Samples, "sample")
}

func TestRegions(t *testing.T) {
	check(t, 20, trials.Regions, "roi_align", "roi_max_pool")
}

func TestFourier(t *testing.T) {
	check(t, 20, trials.Fouriers, "fourier")
}

func TestExpertMatMul(t *testing.T) {
	check(t, 16, trials.ExpertMatMuls, "expert_matmul")
}

func TestFFT(t *testing.T) {
	check(t, 20, trials.FFTs, "fft", "power_spectrum")
}
