// Package cortexm has the Cortex-M boards, and kernels for Armv6-M, the DSP extension, the FPU and Helium.
//
// A kernel is a C function that walks a box, and routines in assembly that are made for the layer's shape. The Go here
// packs weights, assigns registers and does the arithmetic on shapes; each template prints one typed plan.
//
// The files dsp*.go and fpu*.go belong to the Cortex-M4's instructions, and helium*.go to the Cortex-M55's. The others
// serve both.
package cortexm

import (
	"embed"
	"maps"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/targets/simd"
)

//go:embed cortex-m* board kernels runtime
var files embed.FS

// Family holds the platforms from "cortex-m0" to "cortex-m85".
var Family = targets.Family{
	Files: files, Parsers: parsers(), VectorKernels: simd.Kernels,
	Passes: map[string]layers.Rule{"multiply_inputs_in_chunks": multiplyInputsInChunks},
}

func parsers() map[string]targets.Parser {
	all := map[string]targets.Parser{
		"tiled_conv":         armv6Tile.Parse,
		"unrolled_depthwise": scalar.ParseUnrolledDepthwise,
		"bilinear":           scalar.ParseBilinear,
		"soft_argmax":        scalar.ParseSoftArgMax,
		"pool":               parsePool,
		"small_pool":         parseSmallPool,
		"softmax":            parseSoftmax,
	}
	maps.Copy(all, dspParsers)
	maps.Copy(all, heliumParsers)
	return all
}
