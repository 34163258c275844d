package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

func TestInt4DecoderGeneratesOnCortexM55(t *testing.T) {
	t.Parallel()
	// ONNX Runtime 1.32 gives these after token 1, with its optimisations off.
	want := []int{333, 133, 200, 829, 678, 260, 829, 479, 431, 464, 749, 839, 124, 435, 636, 872}
	d := compileFile(t, testenv.Corpus(t, "exported", "llama_step_int4", "model.onnx"),
		deployer.Options{Target: installed(t, "cortex-m55"), States: map[string]string{"past_*": "present_*"}})
	for _, step := range d.Steps {
		if step.Kind == "PackedMatMul" && step.Engine != "helium" {
			t.Errorf("%s runs on %s/%s", step.Function, step.Engine, step.Kernel)
		}
	}
	got := tensor.New(tensor.Int64, tensor.Shape{len(want)})
	first := tensor.FromInts(tensor.Int64, nil, 1)
	if got.Data = runStepper(t, d, "greedy.c", len(want), first.Data, len(got.Data), ""); !slices.Equal(got.Ints(), want) {
		t.Errorf("the tokens are %v, want %v", got.Ints(), want)
	}
}

func TestSmolLMGeneratesAsONNXRuntimeDoes(t *testing.T) {
	python := os.Getenv("SMELT_PRETRAINED")
	if python == "" || !testenv.Full() {
		t.Skip("this downloads a model; set SMELT_FULL=1, and SMELT_PRETRAINED to a Python with " +
			"examples/smollm/requirements.txt")
	}
	dir := t.TempDir()
	for _, arguments := range [][]string{{"export.py", dir}, {"compare.py", "tokens", dir}} {
		command := exec.CommandContext(t.Context(), python, arguments...)
		command.Dir = filepath.Join(testenv.Root(), "examples", "smollm")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", arguments[0], err, output)
		}
	}
}

func compileFile(t *testing.T, path string, o deployer.Options) *deployer.Deployment {
	t.Helper()
	model, err := deployer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	d, err := model.Compile(o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

const cacheHeads, cacheDepth, cacheCapacity = 2, 16, 128

// cachedAttentions are spellings of one step of attention, from q, k and v [1, 1, heads * depth] to y.
var cachedAttentions = map[string][]string{
	"Concat": {
		"Reshape q split -> qs", "Reshape k split -> ks", "Reshape v split -> vs",
		"Concat past.k ks axis=2 -> present.k", "Concat past.v vs axis=2 -> present.v",
		"Transpose present.k -> keys", "MatMul qs keys -> products", "Mul products scale -> scores",
		"Softmax scores -> shares", "MatMul shares present.v -> heads", "Reshape heads joined -> y",
	},
	"Attention": {"Attention q k v _ past.k past.v q_num_heads=2 kv_num_heads=2 -> y present.k present.v"},
	"MultiHeadAttention": {
		"com.microsoft.MultiHeadAttention q k v _ _ _ past.k past.v num_heads=2 -> y present.k present.v",
	},
	"GroupQueryAttention": {
		"com.microsoft.GroupQueryAttention q k v past.k past.v last total num_heads=2 kv_num_heads=2 " +
			"-> y present.k present.v",
	},
}

// spelledNode reads "OPERATOR INPUT... ATTRIBUTE=N... -> OUTPUT...", where _ is an omitted input.
func spelledNode(text string) *onnx.Node {
	given, outputs, _ := strings.Cut(text, "->")
	words := strings.Fields(given)
	dot := strings.LastIndex(words[0], ".")
	n := &onnx.Node{Domain: words[0][:max(dot, 0)], OpType: words[0][dot+1:], Outputs: strings.Fields(outputs)}
	for _, word := range words[1:] {
		var name string
		var value int64
		if _, err := fmt.Sscan(strings.Replace(word, "=", " ", 1), &name, &value); err == nil {
			n.Set(onnx.IntAttribute(name, value))
		} else {
			n.Inputs = append(n.Inputs, strings.TrimPrefix(word, "_"))
		}
	}
	if n.OpType == "Transpose" {
		n.Set(&onnx.Attribute{Name: "perm", Kind: onnx.AttrInts, Ints: []int64{0, 1, 3, 2}})
	}
	return n
}

func writeCachedAttention(t *testing.T, nodes []string, more ...onnx.ValueInfo) string {
	declare := func(name string, element tensor.Type, dims ...onnx.Dim) onnx.ValueInfo {
		return onnx.ValueInfo{Name: name, Type: &onnx.ValueType{Element: element, HasShape: true, Dims: dims}}
	}
	one := onnx.Dim{Value: 1}
	row := func(name string) onnx.ValueInfo {
		return declare(name, tensor.Float32, one, one, onnx.Dim{Value: cacheHeads * cacheDepth})
	}
	cache := func(name, length string) onnx.ValueInfo {
		return declare(name, tensor.Float32, one, onnx.Dim{Value: cacheHeads}, onnx.Dim{Value: -1, Param: length},
			onnx.Dim{Value: cacheDepth})
	}
	scale := tensor.New(tensor.Float32, nil)
	scale.SetFloat(0, 1/math.Sqrt(cacheDepth))
	g := &onnx.Graph{
		Inputs: []onnx.ValueInfo{
			row("q"), row("k"), row("v"), declare("last", tensor.Int32, one), declare("total", tensor.Int32),
			cache("past.k", "past"), cache("past.v", "past"),
		},
		Outputs: []onnx.ValueInfo{row("y"), cache("present.k", "present"), cache("present.v", "present")},
		Initializers: []onnx.Initializer{
			{Name: "split", Tensor: tensor.FromInts(tensor.Int64, tensor.Shape{4}, 1, cacheHeads, 1, cacheDepth)},
			{Name: "joined", Tensor: tensor.FromInts(tensor.Int64, tensor.Shape{3}, 1, 1, -1)},
			{Name: "scale", Tensor: scale},
		},
	}
	g.Inputs = append(g.Inputs, more...)
	for _, text := range nodes {
		g.Nodes = append(g.Nodes, spelledNode(text))
	}
	path, opsets := filepath.Join(t.TempDir(), "model.onnx"), map[string]int{"": 23, "com.microsoft": 1}
	if _, err := onnx.WriteModel(path, &onnx.Model{IRVersion: 10, Opsets: opsets, Graph: g}); err != nil {
		t.Fatal(err)
	}
	return path
}

// cacheInputs fills some positions of the caches at random, and the rest with NaN.
func cacheInputs(d *deployer.Deployment, filled int) (inputs []*tensor.Tensor) {
	random := rand.New(rand.NewPCG(1, uint64(filled)))
	for _, port := range d.Inputs {
		data := tensor.New(port.Slots[0].Type, port.Slots[0].Shape)
		for i := range data.Size() {
			switch {
			case port.Name == "total":
				data.SetInt(i, int64(filled+1))
			case data.Type.IsInteger():
				data.SetInt(i, int64(filled))
			case len(data.Shape) == 4 && i/cacheDepth%cacheCapacity >= filled:
				data.SetFloat(i, math.NaN())
			default:
				data.SetFloat(i, random.NormFloat64())
			}
		}
		inputs = append(inputs, data)
	}
	return inputs
}

// attended is the formula of the step: it gives y and the two caches.
func attended(inputs []*tensor.Tensor, filled int) [][]float64 {
	q, keys, values := inputs[0].Floats(), inputs[5].Floats(), inputs[6].Floats()
	y := make([]float64, len(q))
	for head := range cacheHeads {
		own, first := head*cacheDepth, head*cacheCapacity*cacheDepth
		copy(keys[first+filled*cacheDepth:], inputs[1].Floats()[own:][:cacheDepth])
		copy(values[first+filled*cacheDepth:], inputs[2].Floats()[own:][:cacheDepth])
		sum := 0.0
		for at := first; at <= first+filled*cacheDepth; at += cacheDepth {
			share := 1.0
			for i := range cacheDepth {
				share *= math.Exp(q[own+i] * keys[at+i] / math.Sqrt(cacheDepth))
			}
			for i := range cacheDepth {
				y[own+i] += share * values[at+i]
			}
			sum += share
		}
		for i := range cacheDepth {
			y[own+i] /= sum
		}
	}
	return [][]float64{y, keys, values}
}

func TestCachesGrowInPlace(t *testing.T) {
	for name, nodes := range cachedAttentions {
		for _, target := range []string{"host", "cortex-m55"} {
			t.Run(name+"/"+target, func(t *testing.T) {
				t.Parallel()
				checkGrowth(t, compileFile(t, writeCachedAttention(t, nodes), deployer.Options{
					Target: installed(t, target), Dims: map[string]int{"past": cacheCapacity},
					States: map[string]string{"past.*": "present.*"},
				}))
			})
		}
	}
}

// The names of both masks, and of their dimensions, leave open which one is as long as the caches.
func TestAnEncodersMaskDoesNotGrowWithTheCaches(t *testing.T) {
	declare := func(name string, length onnx.Dim, rest ...onnx.Dim) onnx.ValueInfo {
		dims := append([]onnx.Dim{{Value: 1}, {Value: 1}, length}, rest...)
		return onnx.ValueInfo{Name: name, Type: &onnx.ValueType{Element: tensor.Float32, HasShape: true, Dims: dims}}
	}
	spellings := map[string][]string{
		"Attention": {
			"Attention q k v mask past.k past.v q_num_heads=2 kv_num_heads=2 -> own present.k present.v",
			"Reshape own split -> asks", "Attention asks memory memory encoder_mask -> found", "Reshape found joined -> y",
		},
		"MatMul": {
			"Reshape q split -> qs", "Reshape k split -> ks", "Reshape v split -> vs",
			"Concat past.k ks axis=2 -> present.k", "Concat past.v vs axis=2 -> present.v",
			"Transpose present.k -> keys", "MatMul qs keys -> products", "Add products mask -> scores",
			"Softmax scores -> shares", "MatMul shares present.v -> asks",
			"Transpose memory -> cues", "MatMul asks cues -> matches", "Add matches encoder_mask -> allowed",
			"Softmax allowed -> weights", "MatMul weights memory -> found", "Reshape found joined -> y",
		},
	}
	for name, nodes := range spellings {
		for _, sources := range []int{6, 2 * cacheCapacity} {
			path := writeCachedAttention(t, nodes,
				declare("memory", onnx.Dim{Value: sources}, onnx.Dim{Value: cacheDepth}),
				declare("mask", onnx.Dim{Value: 1}, onnx.Dim{Value: -1, Param: "seen"}),
				declare("encoder_mask", onnx.Dim{Value: 1}, onnx.Dim{Value: -1, Param: "sources"}))
			d := compileFile(t, path, deployer.Options{
				Target: installed(t, "generic"), Dims: map[string]int{"past": cacheCapacity, "sources": sources},
				States: map[string]string{"past.*": "present.*"},
			})
			own, other := d.Inputs[8].Slots[0].Shape[3], d.Inputs[9].Slots[0].Shape[3]
			if own != cacheCapacity || other != sources {
				t.Errorf("%s: the masks are %d and %d long, want %d and %d", name, own, other, cacheCapacity, sources)
			}
		}
	}
}

func checkGrowth(t *testing.T, d *deployer.Deployment) {
	if rest := d.ArenaBytes - d.StateBytes; rest >= 4*cacheHeads*cacheCapacity*cacheDepth {
		t.Errorf("the arena has %d bytes besides the state, as if a cache were copied", rest)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-5 || math.IsNaN(a) && math.IsNaN(b) }
	var instructions []int64
	for _, filled := range []int{0, 5, cacheCapacity - 1} {
		inputs := cacheInputs(d, filled)
		result, err := image.Run(t.Context(), inputs, runner.RunOptions{})
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range append(attended(inputs, filled), []float64{float64(filled + 1)}) {
			if !slices.EqualFunc(result.Outputs[i].Floats(), want, near) {
				t.Errorf("after %d positions, %s is wrong", filled, d.Outputs[i].Name)
			}
		}
		instructions = append(instructions, result.Instructions)
	}
	if 8*instructions[0] > instructions[2] {
		t.Errorf("an empty cache takes %d instructions, and a full one %d", instructions[0], instructions[2])
	}
	_, err = image.Run(t.Context(), cacheInputs(d, cacheCapacity), runner.RunOptions{})
	if !strings.Contains(fmt.Sprint(err), "LIMIT") {
		t.Errorf("a cache with no room gives %v", err)
	}
}
