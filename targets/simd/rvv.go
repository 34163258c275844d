package simd

import (
	"embed"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/rvv"
)

//go:embed rv32-vector
var rvvFiles embed.FS

// RVV holds the platform "rv32-vector", which has integer convolutions of its own.
var RVV = targets.Family{Files: rvvFiles, Parsers: rvv.Parsers(), VectorKernels: Kernels}
