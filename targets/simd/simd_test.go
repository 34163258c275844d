package simd_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
)

// onEachTarget runs a suite, which it makes anew for each platform.
func onEachTarget(t *testing.T, suite func() kerneltest.Suite) {
	t.Parallel()
	names := []string{"x86-avx512", "x86-avx2", "aarch64"}
	if testenv.Full() { // Plain C is slow to build. In the short run, TestInstructionSetsFromFolders has it.
		names = append(names, "vector-c")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			s := suite()
			s.Target = name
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
