package cuda_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// hungryLayers have the shapes at which a thread holds the most.
func hungryLayers(t tensor.Type) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		input := func(shape ...int) *layers.Value { return g.Input("", t, shape) }
		attend := func(rows, depth int) *layers.Value {
			return g.One(layers.Attention{Scale: 0.1, Causal: true, Past: 1024 - rows},
				input(1, 32, rows, depth), input(1, 8, 1024, depth), input(1, 8, 1024, depth), input(rows, 1024))
		}
		return []*layers.Value{
			attend(512, 128), attend(1, 128), attend(1, 255),
			g.One(layers.Softmax{Axis: 1}, input(4, 16384)),
			g.LayerNorm(input(4, 16384), input(16384), input(16384), 1e-5, 1),
			g.One(layers.RotaryEmbedding{Interleaved: true}, input(32, 9, 128), input(9, 64), input(9, 64)),
		}
	}
}

func hungryQNorm(g *kerneltest.Gen) []*layers.Value {
	return []*layers.Value{qNorm(g, g.Input("", tensor.Int8, tensor.Shape{1, 4, 16384}), 2)}
}

func TestNVCCKeepsRowsAndAttentionInRegisters(t *testing.T) {
	t.Parallel()
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	generators := []kerneltest.Generator{
		hungryLayers(tensor.Float16), longSum, longArgMax(false, false), hungryQNorm, longQAttention(256),
	}
	if testenv.Full() {
		generators = slices.Concat(generators, splitLayers, rowsAndWindows, runsOfElements, integerLayers,
			[]kerneltest.Generator{longQAttention(255), hungryLayers(tensor.Float32), hungryLayers(tensor.BFloat16)})
	}
	batch, random := trials.NewBatch(), rand.New(rand.NewPCG(1, 1))
	for _, generate := range generators {
		batch.Add(generate, random)
	}
	d, err := deployer.Deploy(batch.Model(), deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	for _, architecture := range architectures("sm_80") {
		t.Run(architecture, func(t *testing.T) {
			if !slices.ContainsFunc(compileForGPU(t, d, architecture), func(text string) bool {
				return strings.Contains(text, "attention_tensor") &&
					strings.Contains(text, matrixInstruction(architecture, false))
			}) {
				t.Error("attention does not use the tensor cores")
			}
		})
	}
}
