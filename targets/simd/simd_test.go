package simd_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
)

// helium has only the engine "vector".
const helium = "cortex-m55"

// onEachTarget runs a suite, which it makes anew for each platform that has all engines, and for the others.
func onEachTarget(t *testing.T, suite func() kerneltest.Suite, others ...string) {
	t.Parallel()
	names := append([]string{"x86-avx512", "x86-avx2", "aarch64"}, others...)
	if testenv.Full() { // In the short run, TestInstructionSetsFromFolders has these.
		names = append(names, "vector-c", "wasm", "armv7-neon")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			s := suite()
			if s.Target = name; name == helium { // It has its own copies.
				s.Kernels = slices.DeleteFunc(s.Kernels, func(kernel string) bool { return kernel == "vector/copy" })
			}
			s.Run(t)
		})
	}
}

// inTurn takes each generator after the one before.
func inTurn(generators ...kerneltest.Generator) kerneltest.Generator {
	next := -1
	return func(g *kerneltest.Gen) []*layers.Value {
		next++
		return generators[next%len(generators)](g)
	}
}

// lightChecks replace the usual sanitizers in the short run, since those take long to build unrolled kernels.
func lightChecks() []string {
	if testenv.Full() {
		return nil
	}
	return []string{"-fsanitize=shift", "-fsanitize-undefined-trap-on-error"}
}
