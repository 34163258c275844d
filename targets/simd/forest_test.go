package simd_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// The kernel has no vectors, so one instruction set stands for all.
func TestForests(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "x86-avx2", Cases: 12, Exact: true, Kernels: []string{"forest/forest_walks"}, Flags: lightChecks(),
		Generate: inTurn(hugeTree, trials.Forests, trials.Forests, trials.Forests, trials.Forests, trials.Forests,
			trials.Forests, trials.Forests, trials.Forests, trials.Forests, trials.Forests, trials.Forests),
	}.Run(t)
}

func TestForestSweeps(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 5, Exact: true, Kernels: []string{"forest/forest_sweeps"},
			Generate: inTurn(fullestTrees, trials.BatchedForests, trials.BatchedForests, trials.BatchedForests),
		}
	})
}

// fullestTrees have 256 leaves each, and a row for every rank of their one feature, which takes three planes.
func fullestTrees(g *kerneltest.Gen) []*layers.Value {
	const leaves, trees, rows = 256, 3, 1024
	op := layers.Forest{Leaves: g.Random(tensor.Float32, tensor.Shape{leaves, 1}), Targets: 1, Op: layers.Add}
	var grow func(tree, first, count int) int
	grow = func(tree, first, count int) int {
		if count == 1 {
			return ^first
		}
		low, high := grow(tree, first, count/2), grow(tree, first+count/2, count/2)
		op.Decisions = append(op.Decisions, layers.Decision{Threshold: float64(trees*(first+count/2) + tree), Low: low, High: high})
		return len(op.Decisions) - 1
	}
	for tree := range 4 * trees {
		op.Trees = append(op.Trees, layers.Tree{Root: grow(tree%trees, 0, leaves)})
	}
	return g.Layer(op, g.Feed(tensor.FromInts(tensor.Float32, tensor.Shape{rows, 1}, g.Perm(rows)...)))
}

// hugeTree has a step too long for 16 bits, and more rows than a block.
func hugeTree(g *kerneltest.Gen) []*layers.Value {
	const features, leaves, depth = 5, 50, 17
	op := layers.Forest{Leaves: g.Random(tensor.Float32, tensor.Shape{leaves, 1}), Targets: 1, Op: layers.Add}
	x := g.Random(tensor.Float32, tensor.Shape{300, features})
	var grow func(depth int) int
	grow = func(depth int) int {
		if depth == 0 {
			return ^g.IntN(leaves)
		}
		d := layers.Decision{
			Feature: g.IntN(features), Threshold: x.Float(g.IntN(x.Size())), Low: grow(depth - 1), High: grow(depth - 1),
		}
		op.Decisions = append(op.Decisions, d)
		return len(op.Decisions) - 1
	}
	op.Trees = []layers.Tree{{Root: grow(depth)}, {Root: grow(2)}}
	return g.Layer(op, g.Feed(x))
}
