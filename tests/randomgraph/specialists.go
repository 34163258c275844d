package randomgraph

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// specialists are the parts of audio models, detectors, mixtures of experts and classical models.
var specialists = []recipe{
	spectrogram, spectrogram, convolvedSpectrum, filterBank, softArgMax, experts, forest, distances, regionPooling, noise,
}

// signal is long enough for a few frames.
func (g *generator) signal(length, step int) *value {
	shape := tensor.Shape{usually(g, 1, 2), length + step*g.IntN(6) + g.IntN(step)}
	return g.input(g.data(tensor.Float32, shape, spreadFor(length)))
}

func spectrogram(g *generator) *value {
	g.since(17)
	length := pick(g, 16, 32, 64, 64, 128, 256, 512, 40, 48, 60, 96, 120, 200, 400)
	step := pick(g, length/2, length/4, g.between(1, length))
	window := g.constant(filled(tensor.Float32, tensor.Shape{length}, g.Float64))
	y := transformed(g.op("STFT", g.reshape(g.signal(length, step), 0, 0, 1), g.scalar(tensor.Int64, float64(step)),
		when(!g.oneIn(4), window), g.scalar(tensor.Int64, float64(length))), length)
	part := func(i int) *value {
		v := g.op("Gather", y, g.scalar(tensor.Int64, float64(i)), attr("axis", -1))
		return g.op("Mul", v, v)
	}
	power := g.reduce("Sum", g.op("Mul", g.leak(y), y), []int{3}, false)
	if g.oneIn(2) {
		power = g.op("Add", part(0), part(usually(g, 1, 0)))
	}
	switch g.IntN(3) {
	case 0:
		return y
	case 1:
		return power
	}
	return g.op("MatMul", power, g.constant(g.bands(tensor.Float32, power.Shape[2], g.between(8, 40))))
}

// convolvedSpectrum is a transform as models spell it that were exported without STFT.
func convolvedSpectrum(g *generator) *value {
	length, sign := pick(g, 16, 32, 40, 64), pick(g, -1.0, -1, 1)
	step, bins := g.between(1, length), length/2+1
	window := filled(tensor.Float32, tensor.Shape{length}, g.Float64)
	basis := tensor.New(tensor.Float32, tensor.Shape{2 * bins, 1, length})
	for i, index := range basis.Shape.Indices() {
		sine, cosine := math.Sincos(2 * math.Pi * float64(index[0]%bins*index[2]) / float64(length))
		basis.SetFloat(i, window.Float(index[2])*[]float64{cosine, sign * sine}[index[0]/bins])
	}
	return g.op("Conv", g.reshape(g.signal(length, step), 0, 1, -1), g.constant(basis),
		when(g.oneIn(4), g.weights(tensor.Float32, 0.5, 2*bins)), attr("strides", []int{step}),
		g.maybe("pads", []int{g.IntN(length), g.IntN(length)}))
}

// bands is a matrix each of whose columns has a few weights, further down than those of the last.
func (g *generator) bands(t tensor.Type, rows, columns int) *tensor.Tensor {
	w, width := g.data(t, tensor.Shape{rows, columns}, 0.5), g.between(1, 2+2*rows/columns)
	for i, index := range w.Shape.Indices() {
		if offset := index[0] - index[1]*rows/columns; offset < 0 || offset >= width {
			w.SetInt(i, 0)
		}
	}
	return w
}

func filterBank(g *generator) *value {
	rows, columns := g.between(60, 140), g.between(24, 40)
	shape := tensor.Shape{g.between(1, 2), g.between(1, 9), rows}
	if g.oneIn(3) {
		x := g.newBytes(tensor.Int8, shape, g.input)
		w := g.op("DequantizeLinear", g.constant(g.bands(tensor.Int8, rows, columns)), g.scalar(x.Type, g.scaleNear(1./128)))
		return g.finish(g.op("MatMul", x, w), x, "", nil)
	}
	return g.epilogue(g.op("MatMul", g.operand(tensor.Float32, shape), g.constant(g.bands(tensor.Float32, rows, columns))), 2)
}

// softArgMax is the head of a detector, which weighs the positions of some bins by their softmax.
func softArgMax(g *generator) *value {
	g.since(13)
	bins, t := pick(g, 16, 16, g.between(2, 40)), pick(g, byteTypes...)
	var levels []*value
	for range g.between(1, 2) {
		levels = append(levels, g.newBytes(t, tensor.Shape{1, 4 * bins, g.between(1, 20)}, g.input))
	}
	x, axis := g.reshape(g.op("Concat", levels, attr("axis", 2)), 1, 4, bins, -1), 2
	if g.oneIn(2) {
		perm := g.Perm(4)
		x, axis = g.transpose(x, perm...), slices.Index(perm, 2)
	}
	next, step := usually(g, 0.0, -3), usually(g, 1.0, 0.5)
	positions := filled(x.Type, tensor.Shape{1, 1, 1, 1}.With(axis, bins), func() float64 { next += step; return next - step })
	return g.reduce("Sum", g.op("Mul", g.op("Softmax", x, attr("axis", axis)), g.constant(positions)), []int{axis}, g.oneIn(2))
}

func experts(g *generator) *value {
	x, count, inner := g.take(singles, ranks{2, 2}), g.between(2, 4), 4*g.between(1, 6)
	require(x.Size()*inner <= g.most.macs/8 && x.Shape[0] <= 16)
	width, scores := x.Shape[1], g.input(filled(x.Type, tensor.Shape{x.Shape[0], count}, g.NormFloat64))
	layer := func(rows, depth int) []*value {
		return []*value{
			g.constant(g.data(x.Type, tensor.Shape{count, rows, depth}, spreadFor(depth))),
			when(g.oneIn(2), g.constant(g.data(x.Type, tensor.Shape{count, rows}, 0.5))),
		}
	}
	gates, activation := 1, pick(g, "relu", "silu", "identity", "swiglu")
	if activation == "swiglu" {
		gates = 2
	}
	return g.op(microsoft+":MoE", x, scores, layer(gates*inner, width), layer(width, inner), attr("k", g.between(1, 2)),
		attr("activation_type", activation), attr("swiglu_fusion", gates-1), attr("normalize_routing_weights", g.oneIn(2)))
}

// forest compares features that may be missing with thresholds that they often equal.
func forest(g *generator) *value {
	features, targets := g.between(1, 9), g.between(1, 3)
	level := func() float64 { return float64(g.between(-4, 4)) / 3 }
	rows, mostNodes := pick(g, 1, g.between(2, 30), g.between(60, 300)), pick(g, 7, 15, 40)
	x := g.input(filled(tensor.Float32, tensor.Shape{rows, features}, func() float64 {
		return usually(g, level(), math.NaN(), g.NormFloat64())
	}))
	x.pinned = true
	ints, reals, modes := map[string][]int{}, map[string][]float64{}, []string{}
	add := func(name string, value int) { ints[name] = append(ints[name], value) }
	comparisons := []string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}
	comparisons = pick(g, comparisons[:1], comparisons[1:2], comparisons[:4], comparisons)
	for tree := range g.between(1, 20) {
		for id, count, most := 0, 1, g.between(1, mostNodes); id < count; id++ {
			mode, yes, no := "LEAF", 0, 0
			if count < most && (id == count-1 || !g.oneIn(3)) {
				mode, yes, no, count = pick(g, comparisons...), count, count+1, count+2
			}
			modes, reals["nodes_values"] = append(modes, mode), append(reals["nodes_values"], level())
			add("nodes_treeids", tree)
			add("nodes_nodeids", id)
			add("nodes_featureids", g.IntN(features))
			add("nodes_truenodeids", yes)
			add("nodes_falsenodeids", no)
			add("nodes_missing_value_tracks_true", g.IntN(2))
			for target := 0; target < targets && mode == "LEAF"; target++ {
				add("target_treeids", tree)
				add("target_nodeids", id)
				add("target_ids", target)
				reals["target_weights"] = append(reals["target_weights"], g.NormFloat64()/4)
			}
		}
	}
	return g.op(classical+":TreeEnsembleRegressor", x, attributesOf(ints), attributesOf(reals), attr("nodes_modes", modes),
		attr("n_targets", targets), g.maybe("aggregate_function", pick(g, "AVERAGE", "MIN", "MAX")),
		g.maybe("base_values", g.data(x.Type, tensor.Shape{targets}, 1).Floats()))
}

func distances(g *generator) *value {
	x, count := g.take(singles, ranks{2, 2}), g.between(1, 9)
	vectors := g.data(x.Type, tensor.Shape{count, x.Shape[1]}, 1)
	return g.op(classical+":SVMRegressor", x, attr("kernel_type", "RBF"), attr("n_supports", count),
		attr("kernel_params", []float64{0.5 / float64(x.Shape[1]), 0, 0}), attr("support_vectors", vectors.Floats()),
		attr("coefficients", g.data(x.Type, tensor.Shape{count}, 0.5).Floats()), attr("rho", []float64{0.25}))
}

func regionPooling(g *generator) *value {
	x, count := g.take(singles, ranks{4, 4}), g.between(1, 3)
	var regions []int
	for range count {
		left, top := g.IntN(x.Shape[3]), g.IntN(x.Shape[2])
		regions = append(regions, g.IntN(x.Shape[0]), left, top, left+g.IntN(6), top+g.IntN(6))
	}
	corners := g.input(tensor.FromInts(x.Type, tensor.Shape{count, 5}, regions...))
	corners.pinned = true
	return g.op("MaxRoiPool", x, corners, attr("pooled_shape", []int{pick(g, 1, 2, 4), pick(g, 1, 2)}))
}

func noise(g *generator) *value {
	x := g.take(singles, atLeastOne)
	drawn := g.op(pick(g, "RandomUniform", "RandomNormal"), attr("shape", []int(x.Shape)), attr("seed", float64(g.IntN(1000))))
	return g.op("Add", x, disputed(drawn, true, "draws other random numbers"))
}
