package riscv_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestConv(t *testing.T) {
	kerneltest.Suite{
		Target: "rv32", Generate: trials.AnyQConvs, Cases: 50, Engine: "scalar",
		Kernels: []string{"scalar/conv", "scalar/depthwise"},
	}.Run(t)
}

func TestResize(t *testing.T) {
	kerneltest.Suite{Target: "rv32", Generate: trials.Bilinears, Cases: 6, Kernels: []string{"scalar/resize"}}.Run(t)
}
