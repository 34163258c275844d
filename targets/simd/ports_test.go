package simd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

// mentions fails unless the generated sources have a text.
func mentions(t *testing.T, text string) func(*deployer.Deployment) {
	return func(d *deployer.Deployment) {
		if !strings.Contains(string(d.Files["net.c"]), text) {
			t.Errorf("net.c lacks %q", text)
		}
	}
}

// The folders are what a user would write: YAML and headers.
func TestInstructionSetsFromFolders(t *testing.T) {
	t.Parallel()
	generators := []kerneltest.Generator{
		trials.QMatMuls, trials.DepthwiseQConvs, qconvs, floatMatMuls, trials.Softmaxes,
		packedLike(floatDepthwises),
	}
	for folder, text := range map[string]string{
		"testdata/wide":      "/* the port's own */",
		"testdata/bare":      "#define SMELT_VECTOR_LANES 4",
		"testdata/version_1": "#include <arm_neon.h>",
		"./wasm":             "#include <wasm_simd128.h>",
		"./armv7-neon":       "#include <arm_neon.h>",
	} {
		t.Run(folder, kerneltest.Suite{
			Target: folder, Cases: len(generators), Generate: inTurn(generators...),
			Flags: lightChecks(), Observe: mentions(t, text),
			Kernels: []string{"integer/qmatmul", "float/float_matmul"},
		}.Run)
	}
}

func loadText(t *testing.T, keys string) (*targets.Platform, error) {
	folder := t.TempDir()
	text := "version: 1\nname: port\n" + keys
	if err := os.WriteFile(filepath.Join(folder, targets.ManifestName), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return builtin.Lookup(folder)
}

func TestWrongTraitsAreRefused(t *testing.T) {
	for traits, want := range map[string]string{
		"{lanes: 3}": "4, 8 or 16", "{registers: 2}": "from 8 to 64", "{dot_product: int4}": "int8 or int16",
		"{input_flip: 1}": "use 128",
	} {
		_, err := loadText(t, "extends: vector-c\nvector: "+traits)
		if err == nil || !strings.Contains(err.Error(), "target.yaml:4") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 4 and %q", traits, err, want)
		}
	}
}

// smelt targets check takes the engines that belong to a target.
func TestOnlyAManifestWithTraitsOwnsTheKernels(t *testing.T) {
	for keys, owner := range map[string]string{"vector: {registers: 32}": "port", "cores: 2": "x86-avx2"} {
		p, err := loadText(t, "extends: x86-avx2\n"+keys)
		if err != nil {
			t.Fatal(err)
		}
		for _, engine := range p.Engines[:len(p.Engines)-1] {
			if len(engine.Bindings) > 0 && engine.Platform != owner {
				t.Errorf("with %q, the engine %s belongs to %s, and not to %s", keys, engine.Name, engine.Platform, owner)
			}
		}
	}
}
