package cuda_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/autotune"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func TestTheRuleFillsTheDevice(t *testing.T) {
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		element              tensor.Type
		rows, depth, columns int
		want                 string
	}{
		{tensor.Float32, 4096, 4096, 4096, "matmul_tiles_128"},
		{tensor.Float32, 12544, 576, 64, "matmul_tiles_64"},
		{tensor.Float32, 3136, 576, 64, "matmul_tiles_32"}, // tiles of 64 would make only 49 blocks
		{tensor.Float32, 128, 768, 768, "matmul_tiles_32"},
		{tensor.Float32, 49, 4608, 256, "matmul_tiles_16"},
		{tensor.Float32, 100000, 64, 16, "matmul_tiles_16"},
		{tensor.Float32, 1000, 2, 1000, "matmul_naive"},
		{tensor.Float16, 1, 4096, 4096, "matmul_vector"},
		{tensor.BFloat16, 4096, 4096, 4096, "matmul_tensor_128"},
		{tensor.Float16, 32, 4096, 512, "matmul_tensor_16"},
		{tensor.Float64, 64, 64, 64, "matmul"},
	} {
		var b layers.Builder
		y := b.MatMul(b.Input("a", c.element, tensor.Shape{c.rows, c.depth}),
			b.Input("b", c.element, tensor.Shape{c.depth, c.columns}))
		match, err := target.Bind(y.Producer)
		if err != nil {
			t.Fatal(err)
		}
		if match.Binding.Name != c.want {
			t.Errorf("%v got %s", c, match.Binding.Name)
		}
	}
}

func TestASmallerGPUGetsLargerTiles(t *testing.T) {
	platform, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	target := *platform
	target.Device.Multiprocessors = 8
	var b layers.Builder
	y := b.MatMul(b.Input("a", tensor.Float32, tensor.Shape{128, 768}), b.Input("b", tensor.Float32, tensor.Shape{768, 768}))
	if match, err := target.Bind(y.Producer); err != nil || match.Binding.Name != "matmul_tiles_64" {
		t.Errorf("the match is %v, %v", match, err)
	}
}

func TestAutotuneOnTheSimulator(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	platform, err := builtin.Lookup("cuda-sim")
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(platform); err != nil {
		testenv.Missing(t, err)
	}
	model, err := deployer.Load("../../examples/digits/int8/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	target, file := *platform, filepath.Join(t.TempDir(), "tuning.json")
	tune := func(cache []byte, notice string) (kernels []string) {
		t.Helper()
		if err := os.WriteFile(file, cache, 0o666); err != nil {
			t.Fatal(err)
		}
		d, err := autotune.Compile(t.Context(), model, deployer.Options{Target: &target}, file)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(strings.Join(d.Notices, "\n"), notice) {
			t.Errorf("the notices %q lack %q", d.Notices, notice)
		}
		for _, step := range d.Steps {
			if strings.HasPrefix(step.Kernel, "qconv_tensor") {
				kernels = append(kernels, step.Kernel)
			}
		}
		return kernels
	}

	winners := tune([]byte(`{"version": 1, "devi`), file+".damaged")
	cache, err := os.ReadFile(file)
	if err != nil || !json.Valid(cache) || len(winners) == 0 {
		t.Fatalf("the winners are %q, and the cache is %s, %v", winners, cache, err)
	}
	target.Toolchain.Compiler = "absent-compiler"
	if again := tune(cache, "shapes measured: 0;"); !slices.Equal(again, winners) {
		t.Errorf("the cache gives %q, but the winners were %q", again, winners)
	}
	// The rule gives no layer of so small a model the largest tiles.
	const largest = "qconv_tensor_128"
	for _, winner := range winners {
		cache = []byte(strings.ReplaceAll(string(cache), `"products/`+winner+`"`, `"products/`+largest+`"`))
	}
	if chosen := slices.Compact(tune(cache, "shapes measured: 0;")); !slices.Equal(chosen, []string{largest}) {
		t.Errorf("the cache names %s, but the model has %q", largest, chosen)
	}
}
