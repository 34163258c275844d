package passes

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

var (
	errTooCoarse = errors.New("its scales or its bias are too coarse in fixed point")
	errOverflow  = errors.New("its sums could overflow 32 bits")
)

// weightedSum is a product of a quantised tensor with constant weights of int8.
type weightedSum struct {
	product
	x quantized
	w *tensor.Tensor
	// For each output channel: the weights' zero point, the real value of one unit of the sum, and the greatest
	// magnitude that the sum can have.
	zeros           []int
	units, greatest []float64
	// exact is set once the sums are known to need more than 32 bits.
	exact bool
}

func weightedSumOf(b *layers.Builder, p product) (*weightedSum, error) {
	x, ok := dequantized(b, p.Inputs[0])
	if !ok {
		return nil, errNoPattern
	}
	if y, ok := dequantized(b, p.Inputs[1]); ok && !y.IsConstant() && (!x.isByte() || !y.isByte()) {
		return nil, errNoPattern
	}
	source := p.Inputs[1].Root()
	if _, ok := layers.ProducedBy[layers.Dequantize](source); !ok ||
		!source.Producer.Inputs[0].Type.IsInteger() || source.Producer.Inputs[0].Type.Bits() > 8 {
		return nil, errors.New("its weights are not integers of at most 8 bits")
	}
	if !p.Inputs[1].IsConstant() {
		return nil, errors.New("its weights or their scales are not constant")
	}
	w, ok := weightsOf(b, p.Inputs[1], p.WeightAxis)
	if !ok || w.Block > 0 || !p.IsConvolution() && w.Rank() != 2 {
		return nil, errors.New("its weights' scales vary within an output channel")
	}
	s := &weightedSum{product: p, x: x, zeros: b.Data(w.zero).Ints(), units: b.Data(w.scale).Floats()}
	s.centerWeights(b.Data(w.Value))
	for c := range s.units {
		s.units[c] *= x.scale
	}
	if x.isByte() && s.overflows() {
		return nil, errOverflow
	}
	return s, nil
}

func (s *weightedSum) overflows() bool { return slices.Max(s.greatest) > math.MaxInt32 }

// centerWeights stores the weights as int8, with no negative scale: a BatchNorm that was folded in may have left some.
func (s *weightedSum) centerWeights(w *tensor.Tensor) {
	center := 0
	if w.Type == tensor.Uint8 {
		center = 128
	}
	s.w, s.greatest = tensor.New(tensor.Int8, w.Shape), make([]float64, len(s.zeros))
	stride := w.Shape[s.WeightAxis+1:].Size()
	// A channel is mirrored about 0, which keeps it symmetric, unless it has -128. Then it is mirrored about -1/2.
	mirrors := make([]int, len(s.zeros))
	for i := range s.w.Data {
		c, weight := i/stride%len(s.zeros), int(w.Int(i))
		distance := weight - s.zeros[c]
		s.greatest[c] += float64(max(distance, -distance) * s.x.reach())
		if s.w.Data[i] = byte(weight - center); min(weight, s.zeros[c])-center == math.MinInt8 {
			mirrors[c] = -1
		}
	}
	for i, bits := range s.w.Data {
		if c := i / stride % len(s.zeros); s.units[c] < 0 {
			s.w.Data[i] = byte(mirrors[c] - int(int8(bits)))
		}
	}
	for c := range s.zeros {
		if s.zeros[c] -= center; s.units[c] < 0 {
			s.zeros[c], s.units[c] = mirrors[c]-s.zeros[c], -s.units[c]
		}
	}
}

// requantized is the layer with its bias, rounded as `to` says. It refuses where that could stray by more than a step.
func (s *weightedSum) requantized(b *layers.Builder, to affine) (*layers.Value, error) {
	bias := s.Inputs[s.Bias]
	if !bias.IsConstant() {
		return nil, errors.New("its bias is not constant")
	}
	if !s.IsConvolution() {
		bias = s.perChannel(b, bias)
	}
	scales := make([]float64, len(s.units))
	for c, unit := range s.units {
		scales[c] = unit / to.scale
	}
	requant, err := layers.NewRequant(scales, to.Range)
	if err != nil || bias == nil {
		return nil, errTooCoarse
	}
	biases := b.Data(bias).Floats()
	for c, real := range biases {
		exact := 0.0
		if real != 0 {
			exact = real / s.units[c]
		}
		biases[c] = math.Round(exact)
		greatest := math.Abs(biases[c]) + s.greatest[c]
		// Sums that saturate the output cannot stray.
		scaleError := math.Abs(math.Ldexp(float64(requant.Multipliers[c]), -requant.Shift) - scales[c])
		stray := scaleError*min(greatest, math.Ldexp(1/scales[c], to.Type.Bits())) + math.Abs(exact-biases[c])*scales[c]
		fits := greatest <= math.MaxInt32
		if !fits && !s.x.isByte() && math.Abs(biases[c]) <= math.MaxInt32 {
			if (scales[c]-scaleError)*layers.SaturatingSum < float64(to.reach()) {
				return nil, errOverflow
			}
			s.exact, fits = true, true
		}
		if !(fits && stray <= 0.5) {
			return nil, errTooCoarse
		}
	}
	return s.layer(b, &requant, biases), nil
}

// layer adds the integer layer. With no requantisation it gives the sums.
func (s *weightedSum) layer(b *layers.Builder, requant *layers.Requant, biases []float64) *layers.Value {
	products := layers.Products{InputZero: s.x.Zero, WeightZeros: s.zeros, Requant: requant, Exact: s.exact}
	w, bias, y := layers.NewLiteral(s.w), vector(tensor.Int32, biases), s.Outputs[0]
	w.Name = s.Inputs[1].Root().Name
	switch op := s.Op.(type) {
	case layers.Conv:
		return b.One(layers.QConv{Filter: op.Filter, Products: products}, s.x.Value, w, bias)
	case layers.ConvTranspose:
		return convolveByPhases(b, layers.QConv{Filter: op.Filter, Products: products}, s.x.Value, s.w, biases, y.Shape)
	}
	rows := b.Reshape(s.x.Value, y.Shape[:s.ChannelAxis].Size(), s.w.Shape[0])
	return b.Reshape(b.One(layers.QDense{Products: products}, rows, w, bias), y.Shape...)
}

// activations returns the operands of a matrix product of two quantised tensors that is no dense layer.
func activations(b *layers.Builder, p product) (x, y quantized, ok bool) {
	if _, isMatMul := p.Op.(layers.MatMul); !isMatMul || p.Inputs[1].IsConstant() && p.Inputs[1].Rank() == 2 {
		return x, y, false
	}
	x, y, ok = bothDequantized(b, p.Inputs)
	return x, y, ok && x.isByte() && y.isByte() &&
		x.Shape[x.Rank()-1]*x.reach()*y.reach() <= math.MaxInt32
}

// integerProduct computes a product, quantised as `to` says, in one integer layer.
func integerProduct(b *layers.Builder, v *layers.Value, to affine) (*layers.Value, error) {
	p, ok := productOf(v)
	if !ok {
		return nil, errNoPattern
	}
	if x, y, ok := activations(b, p); ok {
		scale := x.scale * y.scale / to.scale
		requant, err := layers.NewRequant([]float64{scale}, to.Range)
		if err != nil || !isZero(b, p.Inputs[p.Bias]) {
			return nil, errTooCoarse
		}
		return b.One(layers.QMatMul{Requant: &requant}, x.Value, y.Value, x.zeroPoint(), y.zeroPoint()), nil
	}
	s, err := weightedSumOf(b, p)
	if err != nil {
		return nil, err
	}
	return s.requantized(b, to)
}

// integerSums computes a product as one term of 32-bit sums, with the bias as the offset.
func integerSums(b *layers.Builder, v *layers.Value) (linear, error) {
	p, _ := productOf(v)
	if _, isPacked := p.Op.(layers.PackedMatMul); isPacked || !p.Inputs[p.Bias].IsConstant() {
		return linear{}, errNoPattern
	}
	offset := b.Cast(p.Inputs[p.Bias], tensor.Float64)
	if x, y, ok := activations(b, p); ok {
		sums := b.One(layers.QMatMul{}, x.Value, y.Value, x.zeroPoint(), y.zeroPoint())
		most := float64(x.Shape[x.Rank()-1] * x.reach() * y.reach())
		return linear{[]term{{x: sums, scale: layers.Like(offset, x.scale*y.scale), most: most}}, offset}, nil
	}
	s, err := weightedSumOf(b, p)
	if err != nil {
		return linear{}, err
	} else if s.overflows() {
		return linear{}, errOverflow
	}
	if p.IsConvolution() {
		offset = along(b, offset, p.ChannelAxis, v.Rank())
	}
	units := along(b, vector(tensor.Float64, s.units), p.ChannelAxis, v.Rank())
	if slices.Min(s.units) == slices.Max(s.units) {
		units = layers.Like(units, s.units[0])
	}
	sums := s.layer(b, nil, make([]float64, len(s.units)))
	return linear{[]term{{x: sums, scale: units, most: slices.Max(s.greatest)}}, offset}, nil
}
