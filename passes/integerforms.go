package passes

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// mostFormSteps bounds the search behind one Quantize.
const mostFormSteps = 1024

// former finds the integer form of what one Quantize reads.
type former struct {
	*layers.Builder
	budget int
}

// try is form, where a layer that the builder refuses only means that there is none.
func (f *former) try(x *layers.Value, to affine) (y *layers.Value, err error) {
	if refusal := layers.Try(func() { y, err = f.form(x, to) }); refusal != nil {
		return nil, refusal
	}
	return y, err
}

// form computes the float value x, quantised as `to` says, from integers alone.
func (f *former) form(x *layers.Value, to affine) (*layers.Value, error) {
	l := x.Producer
	if f.budget--; l == nil || f.budget < 0 || !x.Type.IsFloat() {
		return nil, errNoPattern
	}
	if y := f.tabulate(x, to); y != nil {
		return y, nil
	}
	if count := movedInputs(l.Op, l.Inputs); count > 0 {
		moved, err := f.formAll(l.Inputs[:count], to)
		if err != nil {
			return nil, err
		}
		f.Nodes = l.Nodes
		return f.One(l.Op, slices.Concat(moved, l.Inputs[count:])...), nil
	}
	f.Absorb(l)
	switch op := l.Op.(type) {
	case layers.Conv, layers.ConvTranspose, layers.MatMul:
		y, err := integerProduct(f.Builder, x, to)
		if errors.Is(err, errTooCoarse) {
			return f.linear(x, to)
		}
		return y, err
	case layers.AveragePool:
		return f.averagePool(op.Averaging, l.Inputs[0], to)
	case layers.Reduce:
		if y, err := f.sum(op, l.Inputs[0], to); err == nil {
			return y, nil
		}
		return f.linear(x, to)
	case layers.Interpolate:
		return f.interpolate(op, l.Inputs[0], to)
	case layers.Softmax:
		return f.softmax(op, l.Inputs[0], to)
	case layers.Attention:
		return f.attention(l, to)
	case layers.LayerNorm:
		return f.normalize(op.Normalization, l.Inputs, to)
	case layers.RMSNorm:
		return f.normalize(op.Normalization, l.Inputs, to)
	case layers.Elementwise:
		return f.elementwise(op, x, to)
	case layers.Dequantize: // of too many values for a table
		return f.rescale(x, to)
	}
	return nil, errNoPattern
}

// formAll quantises the parts of a whole. If one of them has an integer form, the others may start from floats.
func (f *former) formAll(parts []*layers.Value, to affine) ([]*layers.Value, error) {
	formed, nodes := make([]*layers.Value, len(parts)), f.Nodes
	found, reason := false, errNoPattern
	for i, x := range parts {
		if !x.IsConstant() {
			f.Nodes = nodes
			formed[i], reason = f.form(x, to)
			found = found || reason == nil
		}
	}
	if !found {
		return nil, reason
	}
	for i, x := range parts {
		if formed[i] == nil {
			formed[i] = f.One(layers.Quantize{}, x, layers.Scalar(tensor.Float32, to.scale), to.zeroPoint())
			if !to.IsFull() {
				formed[i] = f.Clamp(formed[i], float64(to.Min), float64(to.Max))
			}
		}
	}
	return formed, nil
}

func (f *former) elementwise(op layers.Elementwise, x *layers.Value, to affine) (*layers.Value, error) {
	if low, high, ok := op.Program.Clamp(); ok {
		to.Min, to.Max = to.quantize(low), to.quantize(high)
		return f.form(x.Producer.Inputs[0], to)
	}
	if inner, factor := unscaled(f.Builder, x); inner != x && factor > 1e-12 && factor < 1e12 {
		return f.form(inner, affine{to.scale / factor, to.Range})
	}
	step, in := stepOf(x)
	switch step {
	case layers.Cast:
		if keepsValue(in[0].Type, x.Type) {
			return f.form(in[0], to)
		}
	case layers.Select:
		if y, err := f.linear(x, to); err == nil {
			return y, nil
		} else if y, err := f.choose(in, to); err == nil {
			return y, nil
		}
	case layers.Min, layers.Max:
		if _, _, ok := bothDequantized(f.Builder, in); ok {
			return f.extreme(step, in, to)
		}
	case layers.Add, layers.Sub, layers.Mul:
		if y, err := f.binary(step, in, to); err == nil {
			return y, nil
		}
	}
	if y, err := f.linear(x, to); err == nil {
		return y, nil
	}
	if y, err := f.curve(x, to); !errors.Is(err, errNoPattern) {
		return y, err
	}
	return f.activation(x, to)
}

func (f *former) extreme(step layers.ScalarOp, in []*layers.Value, to affine) (*layers.Value, error) {
	formed, err := f.formAll(in, to)
	if err != nil {
		return nil, err
	}
	return f.Apply(step, formed...), nil
}

// choose is a Select between quantised values. A test of the sign, as in PRelu, is made on integers too.
func (f *former) choose(in []*layers.Value, to affine) (*layers.Value, error) {
	condition, nodes := in[0], f.Nodes
	if test := operandsOf(condition, layers.Less); test != nil && isNumber(f.Builder, test[1], 0) {
		if x, ok := dequantized(f.Builder, test[0]); ok {
			condition = f.Apply(layers.Less, x.Value, x.zeroPoint())
		}
	}
	if _, tested := stepOf(condition); slices.Contains(tested, in[1]) || slices.Contains(tested, in[2]) {
		return nil, errNoPattern // the floats are needed anyway
	}
	formed, err := f.formAll(in[1:], to)
	if err != nil {
		return nil, err
	}
	f.Nodes = nodes
	return f.Apply(layers.Select, condition, formed[0], formed[1]), nil
}

func (f *former) binary(step layers.ScalarOp, in []*layers.Value, to affine) (*layers.Value, error) {
	x, y, ok := bothDequantized(f.Builder, in)
	if !ok {
		return nil, errNoPattern
	}
	zeros := [2]int{x.Zero, y.Zero}
	if step == layers.Mul {
		if x.reach()*y.reach() > math.MaxInt32 {
			return nil, errOverflow
		}
		requant, err := layers.NewRequant([]float64{x.scale * y.scale / to.scale}, to.Range)
		if err != nil {
			return nil, err
		}
		return f.One(layers.QMul{Zeros: zeros, Requant: requant}, x.Value, y.Value), nil
	}
	if x.isByte() != to.isByte() || y.isByte() != to.isByte() {
		return nil, errNoPattern
	}
	if step == layers.Sub {
		y.scale = -y.scale
	}
	add, err := layers.NewQAdd([2]float64{x.scale / to.scale, y.scale / to.scale}, zeros, to.Range)
	if err != nil {
		return nil, err
	}
	return f.One(add, x.Value, y.Value), nil
}

func (f *former) softmax(op layers.Softmax, input *layers.Value, to affine) (*layers.Value, error) {
	input, factor := unscaled(f.Builder, input)
	x, ok := dequantized(f.Builder, input)
	if !ok {
		return nil, errNoPattern
	}
	softmax, err := layers.NewQSoftmax(op.Axis, x.scale*factor, to.scale, to.Range)
	if err != nil {
		return nil, err
	}
	return f.One(softmax, x.Value), nil
}
