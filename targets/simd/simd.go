// Package simd has the vector layer, and the platforms of CPUs with AVX2, AVX-512, NEON and WebAssembly's SIMD128.
//
// The kernels, in kernels/, are written once over a set of vector operations, each of which is defined in plain C.
// An instruction set is a manifest with the traits of a targets.Vector, and headers that replace those definitions.
package simd

import (
	"embed"
	"io/fs"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

//go:embed vector-c x86-avx2 x86-avx-vnni x86-avx512 aarch64 armv7-neon wasm kernels
var files embed.FS

// Kernels are what a manifest gets that describes a vector instruction set.
var Kernels = &targets.Family{
	Files: kernelFiles(), Parsers: parsers(), Passes: map[string]layers.Rule{"multiply_inputs_ahead": multiplyInputsAhead},
}

func kernelFiles() fs.FS {
	folder, _ := fs.Sub(files, "kernels") // It fails only for a malformed name.
	return folder
}

// Family holds a platform for each folder but kernels.
var Family family

type family struct{}

// Load reads the manifest of an instruction set, and suits its toolchain to this machine.
func (family) Load(name string, extend func(string) (*targets.Platform, error)) (*targets.Platform, error) {
	p, err := targets.Family{Files: files, VectorKernels: Kernels}.Load(name, extend)
	if err == nil {
		suitToHost(p)
	}
	return p, err
}
