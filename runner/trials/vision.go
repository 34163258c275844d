package trials

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// spread returns random floats around a centre, with now and then one that is far away.
func spread(g *Gen, t tensor.Type, centre, far float64, shape ...int) *tensor.Tensor {
	data := g.Random(t, shape)
	for i := range data.Size() {
		if data.SetFloat(i, centre+centre*data.Float(i)); g.OneIn(20) {
			data.SetFloat(i, Pick(g, far, -far))
		}
	}
	return data
}

func ConvTransposes(g *Gen) []*layers.Value {
	element := Pick(g, floatTypes...)
	w, _ := g.Window(g.Between(1, 3), 4)
	space := g.Shape(len(w.Kernel), 4)
	for axis := range space {
		w.Before[axis] = g.Between(-1, w.Span(axis)-1)
		w.After[axis] = g.Between(-2, w.Span(axis)-1-w.Before[axis])
	}
	groups, inputs, outputs := Pick(g, 1, 1, 2), g.Between(1, 3), g.Between(1, 11)
	if g.OneIn(4) {
		groups, inputs, outputs = g.Between(2, 11), 1, 1
	}
	weights := Pick(g, g.Constant, g.Constant, g.Operand)
	op := layers.ConvTranspose{Filter: layers.Filter{Window: w, Groups: groups}, Epilogue: epilogue(g, element)}
	return g.Layer(op, g.Operand(element, slices.Concat([]int{g.Between(1, 2), groups * inputs}, space)...),
		weights(element, slices.Concat([]int{groups * outputs, inputs}, w.Kernel)...),
		weights(element, groups*outputs))
}

func Resizes(g *Gen) []*layers.Value {
	shape := g.Shape(g.Between(1, 4), 6)
	sources, axes := make([][]int, len(shape)), make([]layers.Runs, len(shape))
	for axis, extent := range shape {
		if g.OneIn(3) {
			continue
		}
		count, length := g.Between(1, 9), g.Between(1, extent)
		for at := range count {
			sources[axis] = append(sources[axis], min(at*extent/count+g.IntN(5)/4, extent-length))
		}
		weights := g.Random(tensor.Float32, tensor.Shape{count, length}).Floats()
		for i := range weights {
			weights[i] /= float64(length)
		}
		axes[axis] = layers.Runs{Starts: sources[axis], Length: length, Weights: weights}
	}
	if g.OneIn(2) {
		element := Pick(g, tensor.Float32, tensor.Int8, tensor.Int64, tensor.Bool)
		return g.Layer(layers.ResizeNearest{Sources: sources}, g.Operand(element, shape...))
	}
	return g.Layer(layers.Interpolate{Axes: axes}, g.Operand(Pick(g, floatTypes...), shape...))
}

func Attentions(g *Gen) []*layers.Value {
	return attention(g, Pick(g, floatTypes...), g.Between(1, 5), g.Between(1, 7), Pick(g, 1, 3, 4, 12, 16), g.Between(1, 19))
}

// LongAttentions fill several tiles of the widest vectors.
func LongAttentions(g *Gen) []*layers.Value {
	return attention(g, Pick(g, tensor.Float32, tensor.Float32, tensor.Float16), Pick(g, 1, 2, g.Between(4, 15)),
		g.Between(1, 90), Pick(g, 1, 12, 32, 35), Pick(g, 16, 32, g.Between(1, 80)))
}

func attention(g *Gen, element tensor.Type, rows, columns, depth, width int) []*layers.Value {
	in := attentionInputs(g, element, element, rows, columns, depth, width)
	op := layers.Attention{
		Scale: 0.25, Softcap: Pick(g, 0, 1.5), Causal: g.OneIn(2), Past: g.Between(-1, 3),
	}
	return g.Layer(op, in...)
}

// attentionInputs may have a mask, of bools or of another type.
func attentionInputs(g *Gen, element, masks tensor.Type, rows, columns, depth, width int) []*layers.Value {
	batch, groups := g.Between(1, 2), g.Between(1, 3)
	heads := groups * g.Between(1, 3)
	in := []*layers.Value{
		g.Operand(element, batch, heads, rows, depth), g.Operand(element, batch, groups, columns, depth),
		g.Operand(element, batch, groups, columns, width),
	}
	if !g.OneIn(3) {
		mask := g.Random(Pick(g, masks, tensor.Bool),
			g.Stretchable(tensor.Shape{batch, heads, rows, columns}))
		for i := range mask.Size() {
			if mask.Type.IsFloat() && g.OneIn(3) {
				mask.SetFloat(i, math.Inf(-1))
			}
		}
		in = append(in, g.Feed(mask))
	}
	if columns > 1 && g.OneIn(3) { // a cache that is partly filled
		length := g.Feed(tensor.FromScalar(tensor.IntScalar(tensor.Int64, int64(g.Between(1, columns)))))
		in[1], in[2] = g.Limit(in[1], 2, length), g.Limit(in[2], 2, length)
		if mask := in[len(in)-1]; len(in) == 4 && mask.Rank() > 0 && mask.Shape[mask.Rank()-1] == columns {
			in[3] = g.Limit(mask, mask.Rank()-1, length)
		}
	}
	return in
}

func ArgMaxPools(g *Gen) []*layers.Value {
	averaging, x := g.Pooling(Pick(g, tensor.Float32, tensor.Int8), g.Between(1, 3))
	return g.Layer(layers.ArgMaxPool{Pooling: averaging.Pooling, Steps: tensor.Contiguous(x.Shape[2:]).Strides}, x)
}

func Samples(g *Gen) []*layers.Value {
	element, axes := Pick(g, floatTypes...), g.Between(1, 3)
	x := g.Operand(element, g.Shape(axes+2, 4)...)
	points := spread(g, element.Arithmetic(), 2, math.Inf(1),
		slices.Concat(x.Shape[:1], g.Shape(g.Between(0, 2), 4), []int{axes})...)
	outside := Pick(g, layers.OutsideZeros, layers.OutsideEdge, layers.OutsideReflect,
		layers.OutsideSymmetric)
	return g.Layer(layers.Sample{Taps: Pick(g, 1, 2, 4), Outside: outside}, x, g.Feed(points))
}

func Regions(g *Gen) []*layers.Value {
	element, count := Pick(g, floatTypes...), g.Between(1, 5)
	x := g.Operand(element, g.Between(1, 3), g.Between(1, 3), g.Between(1, 8), g.Between(1, 8))
	boxes, images := spread(g, element.Arithmetic(), 3, 20, count, 4), tensor.New(tensor.Int64, tensor.Shape{count})
	for i := range count {
		images.SetInt(i, int64(g.IntN(x.Shape[0])))
	}
	regions := layers.Regions{Rows: g.Between(1, 3), Columns: g.Between(1, 3)}
	var op layers.Op = layers.RoiAlign{
		Regions: regions, Samples: g.IntN(3), AtLeastOne: g.OneIn(2), Max: g.OneIn(3),
	}
	if g.OneIn(3) {
		op = layers.RoiMaxPool{Regions: regions}
		for i, v := range boxes.Floats() {
			boxes.SetFloat(i, math.Round(v))
		}
	}
	return g.Layer(op, x, g.Feed(boxes), g.Feed(images))
}

func Fouriers(g *Gen) []*layers.Value {
	element := Pick(g, floatTypes...).Arithmetic()
	length := Pick(g, g.Between(1, 8), g.Between(1, 50), 32, 60)
	x := g.Operand(element, append(g.Shape(g.Between(0, 2), 3), length, g.Between(1, 2))...)
	return g.Layer(layers.Fourier{Bins: g.Between(1, length), Inverse: g.OneIn(2)}, x, g.Operand(element, length))
}

func ExpertMatMuls(g *Gen) []*layers.Value {
	element, tokens, picks := Pick(g, floatTypes...), g.Between(1, 4), g.Between(1, 3)
	experts, width, blocks := g.Between(1, 4), g.Between(1, 9), g.Between(1, 3)
	depth := blocks * Pick(g, 1, 3, 4, 16)
	chosen := tensor.New(tensor.Int64, tensor.Shape{tokens, picks})
	for i := range chosen.Size() {
		chosen.SetInt(i, int64(g.IntN(experts)))
	}
	in := []*layers.Value{g.Operand(element, tokens, picks, depth), g.Feed(chosen)}
	if g.OneIn(2) {
		return g.Layer(layers.ExpertMatMul{}, append(in, g.Operand(element, experts, width, depth))...)
	}
	return g.Layer(layers.ExpertMatMul{}, append(in, g.Constant(tensor.Uint4, experts, width, depth),
		g.Operand(element, experts, width, blocks), g.Constant(tensor.Uint4, experts, width, blocks))...)
}

// FFTs are transforms and power spectra whose lengths have the factors 2, 3 and 5.
func FFTs(g *Gen) []*layers.Value {
	length, parts := Pick(g, 4, 6, 15, 16, 30, 32, 40, 48, 64, 72, 120, 128, 200), Pick(g, 1, 1, 2)
	op := layers.Fourier{Bins: length/2 + 1, Inverse: g.OneIn(3)}
	if parts == 2 || length%2 == 1 {
		op.Bins = Pick(g, length, g.Between(1, length))
	}
	x := g.Operand(tensor.Float32, append(g.Shape(g.Between(0, 2), 3), length, parts)...)
	return g.Layer(Pick[layers.Op](g, op, layers.PowerSpectrum{Fourier: op}), x, g.Operand(tensor.Float32, length))
}
