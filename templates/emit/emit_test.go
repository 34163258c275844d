package emit_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tensor"
)

// emitChain compiles a product and a softmax for each name, which its nodes and its tensors take.
func emitChain(t *testing.T, target string, o deployer.Options, names ...string) map[string][]byte {
	t.Helper()
	var b layers.Builder
	x := b.Input("x", tensor.Float32, tensor.Shape{1, 4})
	for i, name := range names {
		weights := tensor.New(tensor.Float32, tensor.Shape{4, 4})
		weights.Set(i, tensor.FloatScalar(tensor.Float32, 2))
		b.Nodes = []string{name}
		x = b.MatMul(x, layers.NewLiteral(weights))
		x.Name = name + " result"
		b.Nodes = []string{name + "/softmax"}
		x = b.Apply(layers.Sqrt, b.One(layers.Softmax{Axis: 1}, x))
	}
	port := func(name string) []ports.Port {
		return []ports.Port{{Name: name, Slots: []ports.Slot{{Type: x.Type, Shape: x.Shape}}}}
	}
	var err error
	if o.Target, err = builtin.Lookup(target); err != nil {
		t.Fatal(err)
	}
	d, err := deployer.Deploy(&parser.Model{Graph: b.Finish(x), Inputs: port("x"), Outputs: port("y")}, o)
	if err != nil {
		t.Fatal(err)
	}
	return d.Files
}

func TestSymbolsAreNamedAfterTheModel(t *testing.T) {
	source := string(emitChain(t, "generic", deployer.Options{}, "/Encoder/FC.1")["net.c"])
	for _, want := range []string{
		"net_encoder_fc_1_matmul(", "net_encoder_fc_1_softmax(", "#define net_at_x ", "memory + net_at_encoder_fc_1_result",
	} {
		if !strings.Contains(source, want) {
			t.Errorf("net.c lacks %q:\n%s", want, source)
		}
	}
}

func TestEqualKernelsAreEmittedOnce(t *testing.T) {
	source := string(emitChain(t, "generic", deployer.Options{}, "a", "b", "c")["net.c"])
	if got := strings.Count(source, "net_a_softmax("); got != 4 || strings.Contains(source, "net_b_softmax") {
		t.Errorf("want one softmax and three calls of it:\n%s", source)
	}
}

func TestUsersNamesStayText(t *testing.T) {
	for name, text := range emitChain(t, "generic", deployer.Options{}, "*/ system(0); /*", "\n#error é??/", "run") {
		if code := templates.WithoutComments(string(text)); strings.Contains(code, "system(") || strings.Contains(code, "#error") {
			t.Errorf("a node's name has become code in %s:\n%s", name, code)
		}
	}
}

var idle = regexp.MustCompile(`\+ 0\b[^.x]|for \(int \w+ = 0; \w+ < 1;`)

func TestNoLoopsOfOneRoundOrSumsWithZero(t *testing.T) {
	for _, target := range builtin.Names() {
		for name, text := range emitChain(t, target, deployer.Options{}, "a", "b") {
			if found := idle.FindString(templates.WithoutComments(string(text))); found != "" && !strings.HasSuffix(name, ".S") {
				t.Errorf("%s: %s has %q", target, name, found)
			}
		}
	}
}

func TestExternalWeightsSurviveRenamedNodes(t *testing.T) {
	o := deployer.Options{Placement: emit.Placement{ExternalWeights: true}}
	for _, target := range []string{"cortex-m4", "cuda"} {
		blob := func(names ...string) []byte { return emitChain(t, target, o, names...)["net_weights.bin"] }
		if first := blob("fc_1", "fc_2"); len(first) == 0 || !bytes.Equal(first, blob("dense_7", "dense_8")) {
			t.Errorf("%s: the blob depends on the names of nodes", target)
		}
	}
}
