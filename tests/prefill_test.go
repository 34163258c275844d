package tests

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/weights"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

const vocabulary, hidden = 600, 64

// tiedDecoder has layers of causal attention between a table and its transpose.
func tiedDecoder(depth int) *onnx.Model {
	random, g := rand.New(rand.NewPCG(3, 4)), &onnx.Graph{}
	matrix := func(name string, rows, columns int) {
		w := tensor.New(tensor.Float32, tensor.Shape{rows, columns})
		for i := range w.Size() {
			w.SetFloat(i, random.NormFloat64()/5)
		}
		g.Initializers = append(g.Initializers, onnx.Initializer{Name: name, Tensor: w})
	}
	declare := func(name string, element tensor.Type, dims ...onnx.Dim) onnx.ValueInfo {
		return onnx.ValueInfo{Name: name, Type: &onnx.ValueType{Element: element, HasShape: true, Dims: dims}}
	}
	one, fresh := onnx.Dim{Value: 1}, onnx.Dim{Value: -1, Param: "new"}
	g.Inputs = append(g.Inputs, declare("tokens", tensor.Int64, one, fresh))
	g.Outputs = append(g.Outputs, declare("logits", tensor.Float32, one, fresh, onnx.Dim{Value: vocabulary}))
	matrix("table", vocabulary, hidden)
	g.Nodes = append(g.Nodes, spelledNode("Gather table tokens -> x0"))
	for layer := range depth {
		numbered := strings.NewReplacer("#", fmt.Sprint(layer), "@", fmt.Sprint(layer+1)).Replace
		for _, part := range []string{"k#", "v#"} {
			cache := func(name string) onnx.ValueInfo {
				length := onnx.Dim{Value: -1, Param: name}
				return declare(name+"."+numbered(part), tensor.Float32, one, one, length, onnx.Dim{Value: hidden / 4})
			}
			g.Inputs, g.Outputs = append(g.Inputs, cache("past")), append(g.Outputs, cache("present"))
			matrix("w"+numbered(part), hidden, hidden/4)
		}
		matrix(numbered("wq#"), hidden, hidden)
		matrix(numbered("wo#"), hidden, hidden)
		for _, text := range []string{
			"MatMul x# wq# -> q#", "MatMul x# wk# -> k#", "MatMul x# wv# -> v#",
			"Attention q# k# v# _ past.k# past.v# q_num_heads=4 kv_num_heads=1 is_causal=1 -> a# present.k# present.v#",
			"MatMul a# wo# -> o#", "Add x# o# -> x@",
		} {
			g.Nodes = append(g.Nodes, spelledNode(numbered(text)))
		}
	}
	g.Nodes = append(g.Nodes, &onnx.Node{OpType: "Transpose", Inputs: []string{"table"}, Outputs: []string{"head"}},
		spelledNode(fmt.Sprint("MatMul x", depth, " head -> logits")))
	return &onnx.Model{IRVersion: 10, Opsets: map[string]int{"": 23}, Graph: g}
}

// writeTiedDecoder writes two layers, with int4 weights.
func writeTiedDecoder(t *testing.T) string {
	m := tiedDecoder(2)
	int4 := weights.Formats[slices.IndexFunc(weights.Formats, func(f weights.Format) bool { return f.Name == "int4" })]
	if _, err := weights.Shrink(t.Context(), m, weights.Options{Format: int4}); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "model.onnx")
	if _, err := onnx.WriteModel(path, m); err != nil {
		t.Fatal(err)
	}
	return path
}

func decoderOptions(t *testing.T, target string) deployer.Options {
	return deployer.Options{
		Target: installed(t, target), Dims: map[string]int{"new": 1, "past": 16}, Prefill: map[string]int{"new": 4},
		States: map[string]string{"past.*": "present.*"},
	}
}

func TestAPromptInChunksGivesWhatSingleStepsDo(t *testing.T) {
	t.Parallel()
	path, prompt := writeTiedDecoder(t), tensor.FromInts(tensor.Int64, tensor.Shape{7}, 5, 599, 0, 77, 78, 301, 9)
	var exact []float64
	for _, c := range []struct {
		target, math string
		tolerance    float64
	}{{"cortex-m4", "", 1e-4}, {"x86-avx2", "", 1e-4}, {"x86-avx2", "int8", 0.05}} {
		t.Run(c.target+"/"+cmp.Or(c.math, "float32"), func(t *testing.T) {
			o := decoderOptions(t, c.target)
			if c.math != "" {
				o.Target, _ = o.Target.InInt8()
			}
			d := compileFile(t, path, o)
			if once := vocabulary * hidden * 3 / 2; c.target != "cortex-m4" && d.ConstantBytes > once {
				t.Errorf("the constants take %d bytes, as if some were stored twice", d.ConstantBytes)
			}
			got := tensor.New(tensor.Float32, tensor.Shape{2 * vocabulary})
			got.Data = runStepper(t, d, "prefill.c", prompt.Size(), prompt.Data, len(got.Data), "")
			if exact == nil {
				exact = got.Floats()[:vocabulary]
			}
			for i, logit := range got.Floats() {
				if want := exact[i%vocabulary]; !(math.Abs(logit-want) < c.tolerance*slices.Max(exact)) {
					t.Fatalf("logit %d of run %d is %v, want %v", i%vocabulary, i/vocabulary, logit, want)
				}
			}
		})
	}
}

// A second launch of a chip's other core would hang it.
func TestPrefillSharesTheThreads(t *testing.T) {
	t.Parallel()
	o := decoderOptions(t, "cortex-m33")
	o.Cores, o.Prefill["new"] = 2, 16
	d := compileFile(t, writeTiedDecoder(t), o)
	if d.Files["net_prefill_threads.c"] != nil || !strings.Contains(string(d.Files["net_prefill.c"]), "net_parallel(") {
		t.Error("the prefill does not fork through net_parallel")
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := image.Close(); err != nil {
		t.Error(err)
	}
}

func TestStopEndsThePrefillsDriversToo(t *testing.T) {
	t.Parallel()
	o := decoderOptions(t, "generic")
	o.Target = installed(t, folderWith(t, map[string]string{"target.yaml": `version: 1
name: counted
engines: [{name: npu, start: "extern int users; users++;", stop: "extern int users; users--;"}]
`}))
	d := compileFile(t, writeTiedDecoder(t), o)
	if notices := fmt.Sprint(d.UnrunNotices()); !strings.Contains(notices, "net_prefill_run is built, but not run") {
		t.Errorf("a test of this model would say only %s", notices)
	}
	if users := runStepper(t, d, "stopped.c", 1, []byte{0}, 2, ""); !slices.Equal(users, []byte{2, 0}) {
		t.Errorf("the driver has %v users before and after net_stop, want 2 and 0", users)
	}
}

func TestPrefillIsRefusedWhereItCannotShareTheStates(t *testing.T) {
	t.Parallel()
	model, err := deployer.Load(writeTiedDecoder(t))
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*deployer.Options){
		"name the caches with --state": func(o *deployer.Options) { o.States = nil },
		"not the same at both lengths": func(o *deployer.Options) { o.Prefill["past"] = 32 },
		"--prefill: ":                  func(o *deployer.Options) { o.Prefill["new"] = 17 },
		`"nwe"`:                        func(o *deployer.Options) { o.Prefill["nwe"] = 4 },
	} {
		o := decoderOptions(t, "generic")
		change(&o)
		if _, err := model.Compile(o); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
