package tests

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// The bounds are those of docs/cpu.md.
func TestVectorFunctionsKeepTheirErrorBound(t *testing.T) {
	t.Parallel()
	const lastPlaces, leastCounted = 3, 2e-38
	functions := []func(float64) float64{
		math.Exp, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }, math.Tanh, math.Erf,
		math.Log, math.Sin, math.Cos,
	}
	count := 1 << 16
	if testenv.Full() {
		count = 1 << 23
	}
	// Evenly over all bit patterns, with a stride that varies the low bits too.
	x := tensor.New(tensor.Float32, tensor.Shape{count})
	for i := range count {
		x.SetFloat(i, float64(math.Float32frombits(uint32(i)*uint32(1<<32/count-1))))
	}
	path := filepath.Join(t.TempDir(), "model.onnx")
	if _, err := onnx.WriteModel(path, onnxtest.Model(onnxtest.Graph("x -> a b c d e f g", onnxtest.Node("a = Exp x"),
		onnxtest.Node("b = Sigmoid x"), onnxtest.Node("c = Tanh x"), onnxtest.Node("d = Erf x"),
		onnxtest.Node("e = Log x"), onnxtest.Node("f = Sin x"), onnxtest.Node("g = Cos x")), count)); err != nil {
		t.Fatal(err)
	}
	for _, target := range vectorTargets {
		t.Run(target, func(t *testing.T) {
			model, err := deployer.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			d, err := model.Compile(deployer.Options{Target: installed(t, target)})
			if err != nil {
				t.Fatal(err)
			}
			for f, y := range buildAndRun(t, d, []*tensor.Tensor{x}) {
				for i := range count {
					got, want := y.Float(i), functions[f](x.Float(i))
					_, exponent := math.Frexp(want)
					allowed := math.Ldexp(lastPlaces, exponent-24)
					if math.Abs(want) < leastCounted {
						allowed = leastCounted
					}
					same := got == float64(float32(want)) || math.IsNaN(got) && math.IsNaN(want)
					if !same && !(math.Abs(got-want) <= allowed) {
						t.Fatalf("function %d of %g is %g, want %g", f, x.Float(i), got, want)
					}
				}
			}
		})
	}
}
