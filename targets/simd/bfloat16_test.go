package simd_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// inBfloat16 runs a suite with --math bfloat16. A target without the instructions has the operations in plain C.
func inBfloat16(t *testing.T, suite func() kerneltest.Suite) {
	onEachTarget(t, func() kerneltest.Suite {
		s := suite()
		s.Flags, s.Configure = lightChecks(), func(g *kerneltest.Gen, o *deployer.Options) {
			target := *o.Target
			if target.Bfloat16.CPUFlags == nil {
				target.Bfloat16 = targets.Bfloat16{CPUFlags: []string{}}
			}
			o.Target = target.InBfloat16()
			anyRival(g, o)
		}
		return s
	})
}

func roundedToBfloat16(t *tensor.Tensor) *tensor.Tensor {
	rounded := tensor.New(t.Type, t.Shape)
	for i := range t.Size() {
		rounded.SetFloat(i, t.At(i).Cast(tensor.BFloat16).Float())
	}
	return rounded
}

// ofExactOperands gives a product operands that lose nothing in bfloat16, so that it is held to float32's tolerance.
func ofExactOperands(generate kerneltest.Generator) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		for {
			l := generate(g)[0].Producer
			if !l.Inputs[1].IsLiteral() || l.Inputs[0].Type != tensor.Float32 {
				continue
			}
			x := roundedToBfloat16(g.Random(tensor.Float32, l.Inputs[0].Shape))
			w := roundedToBfloat16(l.Inputs[1].Literal())
			return g.Layer(l.Op, slices.Concat([]*layers.Value{g.Feed(x), layers.NewLiteral(w)}, l.Inputs[2:])...)
		}
	}
}

// limitedMatMuls have a run-time length on an axis of the rows, which are staged in several blocks.
func limitedMatMuls(g *kerneltest.Gen) []*layers.Value {
	shape, columns := tensor.Shape{g.Between(2, 9), g.Between(20, 60), g.Between(30, 90)}, someChannels(g)
	axis := g.IntN(2)
	length := g.Feed(tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(g.Between(1, shape[axis])))))
	x := g.Limit(g.FeedDense(roundedToBfloat16(g.Random(tensor.Float32, shape)), tensor.RowMajor(3)), axis, length)
	w := layers.NewLiteral(roundedToBfloat16(g.Random(tensor.Float32, tensor.Shape{shape[2], columns})))
	return g.Layer(layers.MatMul{}, x, w, g.Constant(tensor.Float32, columns))
}

func TestProductsInBfloat16(t *testing.T) {
	inBfloat16(t, func() kerneltest.Suite {
		generate := inTurn(ofExactOperands(floatMatMuls), ofExactOperands(floatConvs), ofExactOperands(winogradConvs),
			ofExactOperands(floatMatMuls), ofExactOperands(floatConvs), ofExactOperands(floatConvTransposes),
			limitedMatMuls)
		return kerneltest.Suite{Cases: 7, Engine: "float", Generate: generate}
	})
}

func TestAttentionInBfloat16(t *testing.T) {
	inBfloat16(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 2, Generate: promptAttentions(tensor.BFloat16), Engine: "vector"}
	})
}

func TestBfloat16NeedsInstructions(t *testing.T) {
	target, err := builtin.Lookup("x86-avx2")
	if err != nil {
		t.Fatal(err)
	}
	if asked := target.InBfloat16(); !asked.LacksBfloat16() || asked.Vector.Bfloat16 || target.LacksBfloat16() {
		t.Errorf("x86-avx2 has %+v", asked.Vector)
	}
}
