package simd_test

import (
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestQConvWithMatrixInstructions(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: filepath.Join("testdata", "i8mm"), Cases: 12, Generate: inTurn(qconvs, trials.PointwiseQConvs),
		Configure: anyRival, Observe: mentions(t, "smelt_vi_octets(&"),
	}.Run(t)
}
