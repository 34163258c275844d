package trials

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Networks generates CNNs of int8 with branches and residual connections, of at most so many layers that a test accepts.
// Their scales keep the values spread, so that a fault in any layer reaches the outputs.
func Networks(length int, accepts func(*layers.Layer) bool) Generator {
	const triesPerLayer = 50
	return func(g *Gen) []*layers.Value {
		shape := tensor.Shape{1, Pick(g, 3, 4, 8, 16), g.Between(6, 14), g.Between(6, 14)}
		values := []*layers.Value{g.FeedDense(g.Random(tensor.Int8, shape), tensor.ChannelsLast(len(shape)))}
		read := map[*layers.Value]bool{values[0]: true}
		for try := 0; try < triesPerLayer*length && len(values) <= length; try++ {
			x := values[len(values)-1]
			if g.OneIn(4) {
				x = Pick(g, values...)
			}
			_ = layers.Try(func() { // A window may be larger than what is left of the image.
				if y := g.layerOn(x, values); accepts(y.Producer) {
					values, read[x] = append(values, y), true
				}
			})
		}
		if len(values) == 1 {
			return values
		}
		return slices.DeleteFunc(values, func(v *layers.Value) bool { return read[v] })
	}
}

// layerOn adds a layer that reads x, and perhaps one of the earlier values.
func (g *Gen) layerOn(x *layers.Value, earlier []*layers.Value) *layers.Value {
	taps := Pick(g, 1, 3, 3)
	w, channels := layers.NewWindow(taps, taps), x.Shape[1]
	for axis := range w.Kernel {
		w.Before[axis], w.After[axis] = taps/2, taps/2
	}
	to := layers.FullRange(tensor.Int8, g.Between(-20, 20))
	switch g.IntN(7) {
	case 0, 1:
		alike := slices.DeleteFunc(slices.Clone(earlier), func(v *layers.Value) bool { return !v.Shape.Equal(x.Shape) })
		op, err := layers.NewQAdd([2]float64{0.4 + g.Float64()/3, 0.4 + g.Float64()/3}, [2]int{3, -5}, to)
		g.Check(err)
		return g.One(op, x, Pick(g, alike...))
	case 2:
		w = layers.NewWindow(2, 2)
		w.Strides = []int{2, 2}
		if g.OneIn(2) {
			return g.One(layers.MaxPool{Pooling: layers.Pooling{Window: w}}, x)
		}
		requant, err := layers.NewRequant([]float64{0.25}, to)
		g.Check(err)
		averaging := layers.Averaging{Pooling: layers.Pooling{Window: w}}
		return g.One(layers.QAveragePool{Averaging: averaging, InputZero: to.Zero, Requant: requant}, x)
	case 3, 4:
		return g.filtered(x, layers.Filter{Window: w, Groups: channels}, channels, to)
	}
	return g.filtered(x, layers.Filter{Window: w, Groups: 1}, Pick(g, channels, channels, 8, g.Between(2, 20)), to)
}

func (g *Gen) filtered(x *layers.Value, f layers.Filter, outputs int, to layers.Range) *layers.Value {
	weights := g.Random(tensor.Int8, slices.Concat([]int{outputs, x.Shape[1] / f.Groups}, f.Kernel))
	scales, bias := make([]float64, outputs), tensor.New(tensor.Int32, tensor.Shape{outputs})
	for c := range scales {
		scales[c] = (0.5 + g.Float64()/2) / (74 * math.Sqrt(float64(weights.Shape[1:].Size())))
		bias.SetFloat(c, 10*g.NormFloat64()/scales[c])
	}
	requant, err := layers.NewRequant(scales, to)
	g.Check(err)
	products := layers.Products{InputZero: g.Between(-20, 20), WeightZeros: make([]int, outputs), Requant: &requant}
	return g.One(layers.QConv{Filter: f, Products: products}, x, layers.NewLiteral(weights), layers.NewLiteral(bias))
}

// QDenses generates dense layers, for an engine that takes them as they are.
func QDenses(g *Gen) []*layers.Value {
	depth, outputs := Pick(g, g.Channels(), g.Between(140, 600)), g.Channels()
	conv := g.QConv(layers.NewWindow(1), tensor.Shape{1}, 1, depth, outputs)[0].Producer
	x := g.Operand(tensor.Int8, Pick(g, 1, 1, g.Between(2, 9)), depth)
	weights := g.Data(g.Transpose(g.Reshape(conv.Inputs[1], outputs, depth), 1, 0))
	return g.Layer(layers.QDense{Products: conv.Op.(layers.QConv).Products}, x, layers.NewLiteral(weights), conv.Inputs[2])
}
