package autotune

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

const (
	device = "chip on a chip"
	bucket = "Softmax(float32[1,12]) to float32[1,12], of rivals/slow rivals/fast rivals/slower"
)

// tune returns the kernel that the example's softmax gets, and the notices.
func tune(t *testing.T, file string, change func(*deployer.Options)) (kernel, notices string, err error) {
	t.Helper()
	target, err := builtin.Lookup("testdata/chip")
	if err != nil {
		t.Fatal(err)
	}
	model, err := deployer.Load("../../examples/digits/float/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	options := deployer.Options{Target: target}
	if change != nil {
		change(&options)
	}
	d, err := Compile(t.Context(), model, options, file)
	if err != nil {
		return "", "", err
	}
	i := slices.IndexFunc(d.Steps, func(s deployer.Step) bool { return s.Kind == "Softmax" })
	return d.Steps[i].Kernel, strings.Join(d.Notices, "\n"), nil
}

func withoutCompiler(o *deployer.Options) { o.Target.Toolchain.Compiler = "absent-compiler" }

func write(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tuning.json")
	if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return file
}

func stored(device, kernel string) string {
	return fmt.Sprintf(`{"version": 1, "devices": {%q: {%q: %q}}}`, device, bucket, kernel)
}

func TestTheCheapestWinsAndIsKept(t *testing.T) {
	file := write(t, stored("chip on another chip", "rivals/slower"))
	if kernel, notices, err := tune(t, file, nil); err != nil || kernel != "fast" {
		t.Fatalf("got %q, %q, %v", kernel, notices, err)
	}
	c, _, err := readCache(file)
	if err != nil || c.Devices[device][bucket] != "rivals/fast" || len(c.Devices) != 2 {
		t.Errorf("the cache has %v, %v", c, err)
	}
}

func TestTuningOnGivenInputs(t *testing.T) {
	kernel, _, err := tune(t, filepath.Join(t.TempDir(), "tuning.json"), func(o *deployer.Options) {
		o.Sample = []ports.Data{{Tensors: []*tensor.Tensor{tensor.New(tensor.Float64, tensor.Shape{1, 1, 8, 8})}}}
	})
	if err != nil || kernel != "fast" {
		t.Errorf("got %q, %v", kernel, err)
	}
}

func TestACacheOfVersion1DecidesWithNoRun(t *testing.T) {
	kernel, notices, err := tune(t, write(t, "\ufeff"+stored(device, "rivals/slower")+"\r\n"), withoutCompiler)
	if err != nil || kernel != "slower" || !strings.Contains(notices, "measured: 0; found in the cache: 1") {
		t.Errorf("got %q, %q, %v", kernel, notices, err)
	}
}

func TestAnEntryThatNamesNoCandidateIsAMiss(t *testing.T) {
	_, _, err := tune(t, write(t, stored(device, "rivals/other_layout")), withoutCompiler)
	if err == nil || !strings.Contains(err.Error(), "absent-compiler") {
		t.Errorf("got %v, want an attempt to measure", err)
	}
}

func TestADamagedCacheIsSetAside(t *testing.T) {
	damaged := stored(device, "rivals/slower")[:40]
	file := write(t, damaged)
	kernel, notices, err := tune(t, file, nil)
	if err != nil || kernel != "fast" || !strings.Contains(notices, file+".damaged") {
		t.Fatalf("got %q, %q, %v", kernel, notices, err)
	}
	if kept, err := os.ReadFile(file + ".damaged"); string(kept) != damaged {
		t.Errorf("kept %q, %v", kept, err)
	}
	if kernel, _, err := tune(t, file, withoutCompiler); kernel != "fast" {
		t.Errorf("the new cache gives %q, %v", kernel, err)
	}
}

func TestALaterVersionIsRefusedAndLeftAlone(t *testing.T) {
	const later = `{"version": 2, "devices": []}`
	file := write(t, later)
	if _, _, err := tune(t, file, nil); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if kept, err := os.ReadFile(file); string(kept) != later {
		t.Errorf("kept %q, %v", kept, err)
	}
}

func TestAWinnerMustFitTheMemory(t *testing.T) {
	kernel, notices, err := tune(t, write(t, stored(device, "rivals/fast")), func(o *deployer.Options) {
		o.Memory = map[string]int{"ram": 16000}
	})
	if err != nil || kernel != "slow" || !strings.Contains(notices, "the default kernels stay") {
		t.Errorf("got %q, %q, %v", kernel, notices, err)
	}
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	const writers = 16
	file := filepath.Join(t.TempDir(), "new", "tuning.json")
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			if err := addToCache(file, device, map[string]string{fmt.Sprint(i): "kernel"}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if c, _, err := readCache(file); len(c.Devices[device]) != writers {
		t.Errorf("the cache has %v, %v", c, err)
	}
}

func TestNoiseDoesNotUnseatTheDefault(t *testing.T) {
	costs := []int64{1000, 1200, 990}
	if timed, counted := cheapest(costs, false), cheapest(costs, true); timed != 0 || counted != 2 {
		t.Errorf("times choose %d, and counts %d", timed, counted)
	}
}

func TestExtentsRoundUpToTheirBucket(t *testing.T) {
	for extent, want := range map[int]int{0: 0, 7: 7, 9: 12, 12: 12, 13: 16, 100: 128, 384: 384, 385: 512} {
		if got := roundUp(extent); got != want {
			t.Errorf("%d: got %d, want %d", extent, got, want)
		}
	}
}

func FuzzCache(f *testing.F) {
	f.Add([]byte(stored(device, "rivals/fast")))
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, err := parseCache(text); err != nil && c.Devices != nil || c.Version > cacheVersion {
			t.Errorf("got %v, %v", c, err)
		}
	})
}

func TestACachePastTheLimitIsRefused(t *testing.T) {
	file := write(t, "")
	if err := os.Truncate(file, 1<<31); err != nil {
		t.Fatal(err)
	}
	if _, _, err := tune(t, file, nil); err == nil || !strings.Contains(err.Error(), "limit is 32 MB") {
		t.Errorf("got %v", err)
	}
}
