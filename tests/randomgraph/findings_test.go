package randomgraph

import (
	"testing"

	"github.com/smelt/smelt/tensor"
)

// findings are the shrunk graphs on which Smelt once failed.
var findings = map[string]struct {
	target string
	setup  setup
	build  recipe
}{
	"a product of two quantised tensors is streamed": {"generic", setup{optimize: "ram"}, func(g *generator) *value {
		shape := tensor.Shape{3, 4, 4}
		return g.op("MatMul", g.newBytes(tensor.Int8, shape, g.input), g.newBytes(tensor.Int8, shape, g.input))
	}},
	"blocks of scales follow a run-time length": {"generic", setup{}, func(g *generator) *value {
		x := g.cutter(3)(g.input(g.data(tensor.Int8, tensor.Shape{3, 5}, 1)), 0)
		scales := filled(tensor.Float32, tensor.Shape{1, 5}, func() float64 { return 0.25 })
		return g.op("DequantizeLinear", x, g.constant(scales), attr("axis", 0), attr("block_size", 16))
	}},
	"a broadcast operand that the first tile does not read is copied in": {
		"scratchpad-sim", setup{cores: 1, scratchpad: 400}, func(g *generator) *value {
			return g.op("Concat", g.floats(30, 20), g.op("Expand", g.floats(1, 20), g.ints(3, 20)), attr("axis", 0))
		}},
	"a layer with no inputs goes through the passes": {"generic", setup{unoptimised: true}, func(g *generator) *value {
		return g.op("RandomUniform", attr("shape", []int{2, 3}), attr("seed", 1.0))
	}},
	"bytes are recentred in C++ without a warning": {"cuda-sim", setup{}, func(g *generator) *value {
		return g.quantize(g.floats(5), tensor.Uint8).steps
	}},
	"a long row is staged at -O0 without a warning": {"x86-avx2", setup{sanitize: true}, func(g *generator) *value {
		x := g.input(g.data(tensor.Uint8, tensor.Shape{13, 113}, 1))
		return g.op("MatMulInteger", x, g.constant(g.data(tensor.Int8, tensor.Shape{113, 16}, 1)))
	}},
	"a share of a padded row is staged without a warning": {"aarch64", setup{cores: 13, eager: true, rival: 11},
		func(g *generator) *value {
			x := g.newBytes(tensor.Uint8, tensor.Shape{1, 47, 8}, g.input)
			_, w := g.quantizedWeights(x, tensor.Shape{31, 47, 5}, 0)
			return g.op("Conv", x, w, attr("pads", []int{2, 4}))
		}},
}

func (g *generator) floats(shape ...int) *value { return g.input(g.data(tensor.Float32, shape, 1)) }

// build returns the graph of one recipe.
func build(r recipe) *Graph {
	g := newGenerator(1, Options{Opset: 21, Wide: true})
	g.offer(r(g))
	g.chooseOutputs()
	return g.Graph
}

// This needs no compiler, so it can afford far more graphs than the trials.
func TestLengthsChangeNoResult(t *testing.T) {
	met := map[string]bool{}
	for seed := range uint64(100) {
		g, err := Generate(seed, Options{Opset: 24, Lengths: true})
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := new(campaign).expect(g); err != nil {
			t.Errorf("%v\n%v", err, g)
		}
		operators, err := g.OperatorsWithLengths()
		if err != nil {
			t.Fatal(err)
		}
		for _, operator := range operators {
			met[operator] = true
		}
	}
	if len(met) < 50 {
		t.Errorf("only %d operators met a run-time length", len(met))
	}
}

func TestFindings(t *testing.T) {
	for name, f := range findings {
		t.Run(name, func(t *testing.T) {
			f.setup.target = lookUp(t, f.target)
			if err := f.setup.check(t, build(f.build)); err != nil {
				t.Error(err)
			}
		})
	}
}
