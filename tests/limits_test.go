//go:build linux

package tests

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// limited is the smelt command under the options of a shell's ulimit.
func limited(dir, limits string, arguments ...string) *exec.Cmd {
	cmd := exec.Command("sh", slices.Concat([]string{"-c", limits + ` && exec smelt "$@"`, "sh"}, arguments)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "SMELT_CACHE=off")
	return cmd
}

// wantQuickRefusal runs a command with 1 GB of memory and, in case it hangs, half a minute of processor time.
func wantQuickRefusal(t *testing.T, dir, mention string, arguments ...string) {
	t.Helper()
	cmd := limited(dir, "ulimit -d 1048576 && ulimit -t 30", arguments...)
	output, _ := cmd.CombinedOutput()
	if status := cmd.ProcessState.ExitCode(); status != 1 || !bytes.Contains(output, []byte(mention)) {
		t.Errorf("exit status %d, want 1 and a mention of %q:\n%.600s", status, mention, output)
	}
	if len(output) > 16<<10 {
		t.Errorf("the refusal takes %d bytes", len(output))
	}
	if _, err := os.Stat(filepath.Join(dir, "out")); err == nil {
		t.Error("it left output")
	}
}

func writeFile(t testing.TB, dir, name string, content []byte) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666)); err != nil {
		t.Fatal(err)
	}
}

func digitsPath(elems ...string) string {
	return filepath.Join(testenv.Root(), "examples", "digits", filepath.Join(elems...))
}

func TestModelsPastALimit(t *testing.T) {
	node, model, ints := onnxtest.Node, onnxtest.Model, onnxtest.Ints
	splat := func(name string, shape ...int) *onnx.Graph {
		return onnxtest.Graph("x -> y", ints("shape", shape...), node(name+" = ConstantOfShape shape"))
	}
	with := func(g *onnx.Graph, nodes ...*onnx.Node) *onnx.Model {
		g.Nodes = append(g.Nodes, nodes...)
		return model(g, 1)
	}
	for name, c := range map[string]struct {
		make    func() *onnx.Model
		mention string
	}{
		"rank": {func() *onnx.Model {
			return model(onnxtest.Graph("x -> x"), slices.Repeat([]int{1}, tensor.MaxRank+1)...)
		}, "the limit is 32"},
		"elements": {func() *onnx.Model { return with(splat("y", 1<<16, 1<<15)) }, "2147483647 elements"},
		"arena":    {func() *onnx.Model { return with(splat("y", 1<<15, 1<<15)) }, "the arena is too large"},
		"nodes in the file": {func() *onnx.Model {
			return with(onnxtest.Graph("x -> y"), slices.Repeat([]*onnx.Node{node("y = Neg x")}, 1_100_000)...)
		}, "the limit is 192 MB"},
		"numbers in attributes": {func() *onnx.Model {
			return with(onnxtest.Graph("x -> y"), node("y = Transpose x", "perm", make([]int64, 26_000_000)))
		}, "the limit is 192 MB"},
		"nesting": {func() *onnx.Model {
			g := onnxtest.Graph("-> x")
			for range 67 {
				g = onnxtest.Graph("-> y", node("y = If x", "then_branch", g))
			}
			return model(g)
		}, "nested too deeply"},
		"recursion":           {func() *onnx.Model { return onnxtest.Calls(3, 1, "f0") }, "calls itself"},
		"depth of calls":      {func() *onnx.Model { return onnxtest.Calls(101, 1, "Neg") }, "the limit is 100 calls"},
		"calls that multiply": {func() *onnx.Model { return onnxtest.Calls(64, 2, "Neg") }, "too many nodes"},
		"iterations":          {func() *onnx.Model { return growingLoops(1, 1025) }, "more than 1024 iterations"},
		"loops that multiply": {func() *onnx.Model { return growingLoops(3, 1000) }, "too many nodes"},
		"length of a sequence": {func() *onnx.Model {
			return with(splat("c", 1<<17), node("y = SplitToSequence c"))
		}, "65536"},
		"sequences that multiply": {func() *onnx.Model {
			g := splat("c", 1<<16)
			for i := range 100 {
				g.Nodes = append(g.Nodes, node(fmt.Sprintf("y%d = SplitToSequence c", i)))
			}
			return with(g)
		}, "too many nodes"},
		"a folded constant": {func() *onnx.Model {
			return with(splat("c", 1<<14, 1<<14), node("d = ReduceSum c"), node("y = Add x d"))
		}, "too large to compute"},
		"all folded constants": {func() *onnx.Model {
			return with(splat("c", 1<<13, 1<<13), node("d = Exp c"), node("e = Exp d"), node("f = Exp e"),
				node("g = Exp f"), node("y = Add x g"))
		}, "too large to compute"},
		"pads that repeat the data": {func() *onnx.Model {
			return with(onnxtest.Graph("x -> y"), ints("pads", 0, 1<<24+1), node("y = Pad x pads", "mode", "wrap"))
		}, "the limit is 16777216"},
		"a resized axis": {func() *onnx.Model {
			return with(onnxtest.Graph("x -> y"), ints("sizes", 1<<24+1), node("y = Resize x _ _ sizes"))
		}, "the limit is 16777216"},
		"the work of folding": {func() *onnx.Model {
			return with(splat("c", 1<<11, 1<<11), node("d = MatMul c c"), node("y = Add x d"))
		}, "too much work"},
		"a constant loop with no end": {func() *onnx.Model {
			body := onnxtest.Graph("i go c -> go d", node("d = MatMul c c"))
			return with(splat("c", 16, 16), node("d = Loop _ _ c", "body", body), node("y = Add x d"))
		}, "has not ended"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir, "model.onnx", onnxtest.Encode(t, c.make()))
			wantQuickRefusal(t, dir, c.mention, "compile", "model.onnx", "-o", "out")
		})
	}
}

// growingLoops nests loops that must be unrolled, since each iteration lengthens a tensor.
func growingLoops(depth, trips int) *onnx.Model {
	step := onnxtest.Node("b = Identity a")
	for range depth {
		body := onnxtest.Graph("i go a -> go c", step, onnxtest.Node("c = Concat b x", "axis", 0))
		step = onnxtest.Node("b = Loop trips _ a", "body", body)
	}
	return onnxtest.Model(onnxtest.Graph("x -> b", onnxtest.Ints("trips", trips), onnxtest.Node("a = Neg x"), step), 1)
}

func TestFilesPastALimit(t *testing.T) {
	model, rows := digitsPath("float", "model.onnx"), digitsPath("held_out.csv")
	for _, c := range []struct {
		file      string
		bytes     int64
		mention   string
		arguments []string
	}{
		{"model.onnx", 1 << 31, "limit is 2 GB", []string{"compile", "model.onnx", "-o", "out"}},
		{"weights.bin", 16<<30 + 1, "limit is 16 GB", []string{"compile", "external.onnx", "-o", "out"}},
		{"x.npy", 1 << 31, "limit is 2 GB", []string{"run", model, "--input", "x.npy", "-o", "out"}},
		{"x.pb", 1 << 31, "limit is 2 GB", []string{"run", model, "--input", "x.pb", "-o", "out"}},
		{"x.npz", 16<<30 + 1, "limit is 16 GB", []string{"run", model, "--input", "x.npz", "-o", "out"}},
		{"x.safetensors", 16<<30 + 1, "limit is 16 GB", []string{"run", model, "--input", "x.safetensors"}},
		{"chip/target.yaml", 1 << 31, "limit is 32 MB", []string{"compile", model, "--target", "chip", "-o", "out"}},
		{"chip/start.c", 1 << 31, "limit is 32 MB", []string{"compile", model, "--target", "chip", "-o", "out"}},
		{"costs.json", 1 << 31, "limit is 32 MB", []string{"test", digitsPath(), "--baseline", "costs.json"}},
		{"model.tflite", 1 << 31, "limit is 2 GB", []string{"compile", "model.tflite", "-o", "out"}},
		{"x.csv", 128<<20 + 1, "limit is 128 MB", []string{"quantize", model, "--calibration", "x.csv", "-o", "out"}},
		{"x.png", 256<<20 + 1, "limit is 256 MB", []string{"quantize", model, "--calibration", "x.png", "-o", "out"}},
		{"x.wav", 256<<20 + 1, "limit is 256 MB", []string{"evaluate", model, "--data", "x.wav"}},
		{"labels.txt", 1 << 31, "limit is 32 MB", []string{"evaluate", model, "--data", rows, "--classes", "labels.txt"}},
		{"zeros.csv", 128 << 20, "line 1 is not UTF-8", []string{"evaluate", model, "--data", "zeros.csv"}},
		{"list", 1 << 31, "limit is 32 MB", []string{"test", digitsPath(), "--expected-failures", "list"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir, "external.onnx", onnxtest.ExternalModel("weights.bin"))
			writeFile(t, dir, "chip/target.yaml", []byte("version: 1\nname: chip\nboard: {files: [start.c]}"))
			writeFile(t, dir, c.file, nil)
			if err := os.Truncate(filepath.Join(dir, c.file), c.bytes); err != nil { // The hole takes no room.
				t.Fatal(err)
			}
			wantQuickRefusal(t, dir, c.mention, c.arguments...)
		})
	}
}

func TestArchivesPastALimit(t *testing.T) {
	var file bytes.Buffer
	archive, dir := zip.NewWriter(&file), t.TempDir()
	for _, name := range strings.Fields("a.npy b.npy c.npy") {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: 200 << 20}
		if _, err := archive.CreateRaw(header); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir, "x.npz", file.Bytes())
	model := digitsPath("float", "model.onnx")
	wantQuickRefusal(t, dir, "512 MB once unpacked", "run", model, "--input", "x.npz")

	header := "{" + strings.Repeat(" ", 16<<20) + "}"
	writeFile(t, dir, "x.safetensors", append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	wantQuickRefusal(t, dir, "limit is 16 MB", "run", model, "--input", "x.safetensors")
}

func TestLaunchesKeepToTheLimitsOfCUDA(t *testing.T) {
	var inputs string
	for i := range 600 {
		inputs += fmt.Sprint(" x", i)
	}
	dir, wide := t.TempDir(), onnxtest.Graph(inputs+" -> y", onnxtest.Node("y = Concat"+inputs, "axis", 1))
	writeFile(t, dir, "model.onnx", onnxtest.Encode(t, onnxtest.Model(wide, 64, 2)))
	writeFile(t, dir, "gpu/target.yaml", []byte("version: 1\nname: gpu\nextends: cuda\ndevice: {block: 2048}"))
	wantQuickRefusal(t, dir, "the limit is 1024 threads", "compile", "model.onnx", "--target", "gpu", "-o", "out")
	if output, err := limited(dir, "true", "compile", "model.onnx", "--target", "cuda", "-o", "out").
		CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestWeightsFarPastTheFlash(t *testing.T) {
	const side = 1 << 13
	g := onnxtest.Graph("x -> y", onnxtest.Ints("shape", side, side),
		onnxtest.Node("w = ConstantOfShape shape"), onnxtest.Node("y = MatMul x w"))
	dir := t.TempDir()
	writeFile(t, dir, "model.onnx", onnxtest.Encode(t, onnxtest.Model(g, 1, side)))
	wantQuickRefusal(t, dir, "but flash has 4194304", "compile", "model.onnx", "--target", "cortex-m4", "-o", "out")
}

func TestPrefillPastALimit(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "model.onnx", onnxtest.Encode(t, tiedDecoder(1)))
	for chunk, mention := range map[string]string{"513": "the caches hold only 512", "2000000000": "2147483647"} {
		wantQuickRefusal(t, dir, mention, "compile", "model.onnx", "-o", "out", "--state", "past.*=present.*",
			"--dim", "new=1", "--dim", "past=512", "--prefill", "new="+chunk)
	}
}
