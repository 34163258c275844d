// Package ri5cy has the platform of the RI5CY core, and int8 kernels in assembly for its XpulpV2. Layers that they
// refuse go to the kernels of package xpulp.
package ri5cy

import (
	"embed"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/xpulp"
)

//go:embed target.yaml board kernels
var files embed.FS

// Family holds the platform "ri5cy".
var Family = xpulp.Family{Base: "rv32", Family: targets.Family{Files: files, Parsers: map[string]targets.Parser{
	"conv":      parseConv,
	"depthwise": parseDepthwise,
	"add":       parseAdd,
	"pool":      parsePool,
}}}
