// Package xpulp has the int8 kernels, in C, that need only what XpulpV2 and MemPool's Xpulpimg have in common.
package xpulp

import (
	"embed"

	"github.com/smelt/smelt/targets"
)

//go:embed target.yaml xpulp.h kernels
var files embed.FS

var shared = targets.Family{Files: files, Parsers: map[string]targets.Parser{
	"conv":      parseConv,
	"depthwise": parseDepthwise,
	"matmul":    parseMatMul,
}}

// Family is a family whose manifests may extend "xpulp". The kernels then count as their own.
type Family struct {
	targets.Family
	// Base names the platform that "xpulp" extends in turn.
	Base string
}

// Load is targets.Family.Load.
func (f Family) Load(dir string, extend func(name string) (*targets.Platform, error)) (*targets.Platform, error) {
	var kernels *targets.Engine
	platform, err := f.Family.Load(dir, func(name string) (*targets.Platform, error) {
		if name != "xpulp" {
			return extend(name)
		}
		parent, err := shared.Load(".", func(string) (*targets.Platform, error) { return extend(f.Base) })
		if err == nil {
			kernels = parent.Engines[0]
		}
		return parent, err
	})
	if err == nil && kernels != nil {
		kernels.Platform = platform.Name
	}
	return platform, err
}
