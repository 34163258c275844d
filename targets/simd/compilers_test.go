package simd_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// softmaxOfTwelve has a row that ends within a vector, so that a mask follows a load of bytes.
func softmaxOfTwelve(g *kerneltest.Gen) []*layers.Value {
	op := trials.QSoftmaxes(g)[0].Producer.Op.(layers.QSoftmax)
	op.Axis = 1
	return g.Layer(op, g.FeedDense(g.Random(tensor.Int8, tensor.Shape{1, 12}), tensor.RowMajor(2)))
}

// Users build with -march=native. Nothing is run, so this machine need not have AVX-512.
func TestAVX2SourcesBuildForAVX512(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("this machine's compiler is not for x86")
	}
	target, err := builtin.Lookup("x86-avx2")
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(target); err != nil {
		testenv.Missing(t, err)
	}
	batch, random := trials.NewBatch(), rand.New(rand.NewPCG(1, 1))
	for _, generate := range []kerneltest.Generator{
		softmaxOfTwelve, trials.QSoftmaxes, trials.QMatMuls, trials.QAdds, trials.QPools, qconvs, trials.PackedMatMuls,
	} {
		batch.Add(generate, random)
	}
	d, err := deployer.Deploy(batch.Model(), deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true, Flags: []string{"-march=skylake-avx512"}})
	if err != nil {
		t.Fatal(err)
	}
	if err := image.Close(); err != nil {
		t.Fatal(err)
	}
}
