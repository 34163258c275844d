// Package floats plans the kernels of float products, convolutions and pools on vector units. Their templates are in
// kernels/float.
//
// A tile keeps the sums of a few pixels by a few vectors of columns in registers. Every stride is a constant, so its
// innermost loop has only loads and multiplications. A model of the core, in cost.go, chooses its shape for each layer.
package floats

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Machine is what the kernels know of an instruction set.
type Machine struct {
	// Lanes is the floats in a vector, and Registers how many vectors the processor holds.
	Lanes, Registers int
	// LoadsScalars tells that a product takes one factor from a lane, so that each pixel of a tile needs a register.
	LoadsScalars bool
	// CheckProgram refuses an epilogue that vectors cannot compute.
	CheckProgram func(layers.Program) error
}

// Parsers are those of the engine "float". A number in a name is the vectors in a panel, or the side of a patch.
func (m Machine) Parsers() map[string]targets.Parser {
	parsers := map[string]targets.Parser{
		"float_dots":           m.parseDots,
		"float_matmul":         m.parseMatMul(0),
		"float_conv":           m.parseConv(0),
		"float_conv_transpose": m.parseConvTranspose(0),
		"float_depthwise":      m.parseDepthwise,
		"float_pool":           m.parsePool,
		"float_winograd":       m.parseWinograd(true),
		"float_winograd_2":     m.parseWinograd(false),
	}
	for _, vectors := range []int{2, 3, 4} {
		parsers[fmt.Sprint("float_matmul_", vectors)] = m.parseMatMul(vectors)
		parsers[fmt.Sprint("float_conv_", vectors)] = m.parseConv(vectors)
	}
	return parsers
}
