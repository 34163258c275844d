// Package riscv has the board of a plain 32-bit RISC-V core, and the inner loop of its int8 convolutions.
package riscv

import (
	"embed"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
)

//go:embed rv32 board kernels
var files embed.FS

// Family holds the platform "rv32".
var Family = targets.Family{Files: files, Parsers: map[string]targets.Parser{
	"tiled_conv":         scalar.Tile{Routine: "riscv_tile.S.tmpl", Plan: planTile, Pairs: 2, Lanes: 4, Single: 16}.Parse,
	"unrolled_depthwise": scalar.ParseUnrolledDepthwise,
	"bilinear":           scalar.ParseBilinear,
	"soft_argmax":        scalar.ParseSoftArgMax,
}}
