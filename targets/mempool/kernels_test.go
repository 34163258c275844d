package mempool_test

import (
	"bytes"
	"path"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

const (
	checked = "testdata/checked"
	plain   = "testdata/plain"
	rtl     = "testdata/rtl"
)

// check runs a generator with Xpulpimg, under all of the monitor's checks, without Xpulpimg, and on RTL.
func check(t *testing.T, cases int, generate kerneltest.Generator, kernel string) {
	t.Helper()
	for target, count := range map[string]int{checked: cases, plain: cases / 2, rtl: cases / 2} {
		t.Run(path.Base(target), func(t *testing.T) {
			t.Parallel()
			suite := kerneltest.Suite{Target: target, Generate: generate, Cases: count, Engine: "xpulp"}
			suite.Kernels = []string{"xpulp/" + kernel}
			suite.Run(t)
		})
	}
}

// orSums now and then leaves out a convolution's requantisation.
func orSums(g *kerneltest.Gen, results []*layers.Value) []*layers.Value {
	if !g.OneIn(4) {
		return results
	}
	op := results[0].Producer.Op.(layers.QConv)
	op.Requant = nil
	return g.Layer(op, results[0].Producer.Inputs...)
}

func TestConv(t *testing.T) {
	check(t, 10, func(g *kerneltest.Gen) []*layers.Value {
		if g.OneIn(2) {
			w, space := g.Window(g.Between(1, 2), 3)
			return orSums(g, g.QConv(w, space, kerneltest.Pick(g, 1, 1, 2), 4*g.Between(1, 9), g.Between(1, 13)))
		}
		return orSums(g, kerneltest.Pick(g, trials.QConvs, trials.PointwiseQConvs)(g))
	}, "xpulp_conv")
}

func TestDepthwise(t *testing.T) {
	check(t, 8, func(g *kerneltest.Gen) []*layers.Value {
		return orSums(g, trials.DepthwiseQConvs(g))
	}, "xpulp_depthwise")
}

func TestMatMul(t *testing.T) {
	check(t, 6, func(g *kerneltest.Gen) []*layers.Value {
		anyByte := func() tensor.Type { return kerneltest.Pick(g, tensor.Int8, tensor.Uint8) }
		batch, rows, depth, columns := g.Shape(g.Between(0, 2), 3), g.Between(4, 22), g.Between(4, 50), g.Between(4, 22)
		a := g.Operand(anyByte(), slices.Concat(batch, []int{rows, depth})...)
		b := g.Operand(anyByte(), slices.Concat(g.Stretchable(batch), []int{depth, columns})...)
		var op layers.QMatMul
		if g.OneIn(2) {
			op.Requant = new(g.Requant(1, 0.002))
		}
		return g.Layer(op, a, b, g.Constant(a.Type), g.Constant(b.Type))
	}, "xpulp_matmul")
}

func TestITA(t *testing.T) {
	t.Parallel()
	suite := kerneltest.Suite{Target: "mempool-ita", Cases: 8, Engine: "ita", Whole: true}
	suite.Kernels = []string{"ita/ita_attention"}
	suite.Generate = func(g *kerneltest.Gen) []*layers.Value {
		sequence, embedding, size := 16*g.Between(1, 3), 16*g.Between(1, 3), 4*g.Between(1, 9)
		op := layers.MHSA{Heads: make([]layers.Head, g.Between(1, 9))}
		for h := range op.Heads {
			for stage := range op.Heads[h] {
				op.Heads[h][stage] = layers.Rescale{
					Multiplier: g.Between(60, 255), Shift: g.Between(15, 16), Add: g.Between(-20, 20),
				}
			}
			op.Heads[h][layers.StageContext].Shift = 13
		}
		k := g.Operand(tensor.Int8, sequence, embedding)
		in := []*layers.Value{kerneltest.Pick(g, k, g.Operand(tensor.Int8, sequence, embedding)), k, k}
		for _, shape := range [][2]int{{embedding, size}, {embedding, size}, {embedding, size}, {size, embedding}} {
			bias := g.Cast(g.Constant(tensor.Int16, len(op.Heads), 1, shape[1]), tensor.Int32)
			in = append(in, g.Constant(tensor.Int8, len(op.Heads), shape[0], shape[1]), bias)
		}
		return g.Layer(op, in...)
	}
	suite.Run(t)
}

// In a small L1 the layers take many tiles, whose copies overlap with the kernels.
func TestOverlappedCopies(t *testing.T) {
	for target, cores := range map[string]int{checked: 16, rtl: 1} {
		t.Run(path.Base(target), func(t *testing.T) {
			t.Parallel()
			suite := kerneltest.Suite{Target: target, Cases: 4, Whole: true, ShareBuffers: true}
			suite.Generate = func(g *kerneltest.Gen) []*layers.Value {
				w := layers.NewWindow(g.Shape(2, 2)...)
				return g.QConv(w, tensor.Shape{g.Between(12, 16), g.Between(12, 16)}, 1, 4*g.Between(3, 4), g.Between(4, 9))
			}
			suite.Configure = func(_ *kerneltest.Gen, o *deployer.Options) {
				slow := *o.Target
				slow.Memories = slices.Clone(slow.Memories)
				l1 := &slow.Memories[len(slow.Memories)-1]
				l1.Size, l1.BytesPerCycle = 3000, 0.1
				o.Target, o.Cores = &slow, cores
			}
			suite.Observe = func(d *deployer.Deployment) {
				if !bytes.Contains(d.Files["net.c"], []byte("smelt_dma_later")) {
					t.Error("no copy is overlapped")
				}
			}
			suite.Run(t)
		})
	}
}
