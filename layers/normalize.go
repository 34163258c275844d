package layers

import (
	"cmp"
	"fmt"
	"slices"
)

// Normalization is what LayerNorm and RMSNorm share. Their inputs are floats of one type: x, then parameters that
// broadcast to it.
type Normalization struct {
	// Axes are those over which the statistics are taken, in rising order.
	Axes    []int
	Epsilon float64
}

func (n Normalization) String() string { return fmt.Sprintf("axes=%v epsilon=%.7g", n.Axes, n.Epsilon) }

// HonoursLengths implements Bounded.
func (Normalization) HonoursLengths() {}

// Footprint implements Local.
func (n Normalization) Footprint(l *Layer) [][]Reach {
	footprint := pointwiseFootprint(l)
	footprint[0] = wholeAlong(l.Inputs[0].Rank(), n.Axes...)
	return footprint
}

func (n Normalization) infer(in []*Value, count int) ([]Info, error) {
	if err := checkCount(in, count); err != nil {
		return nil, err
	}
	x := in[0]
	if !x.Type.IsFloat() {
		return nil, fmt.Errorf("only floats can be normalised, not %v", x.Type)
	}
	return []Info{x.Info}, cmp.Or(n.checkShapes(in), checkSameType(in...))
}

func (n Normalization) checkShapes(in []*Value) error {
	x := in[0]
	if _, err := (Reduce{Add, n.Axes}).Infer(in); err != nil {
		return err
	}
	for _, parameter := range in[1:] {
		if out, err := broadcastInfo(x.Type, x.Info, parameter.Info); err != nil || out.Describe() != x.Describe() {
			return fmt.Errorf("the scale or bias %s does not broadcast to %s", parameter.Describe(), x.Describe())
		}
	}
	return nil
}

// rescale divides x, which is of an arithmetic type, by its root mean square, and multiplies it by scale.
func (n Normalization) rescale(b *Builder, x, scale *Value) *Value {
	root := b.Apply(Sqrt, b.Add(b.Mean(b.Mul(x, x), n.Axes...), Like(x, n.Epsilon)))
	return b.Mul(b.Mul(x, b.Div(Like(x, 1), root)), b.Cast(scale, x.Type))
}

// LayerNorm computes (x - mean) / sqrt(variance + Epsilon) * scale + bias. Instance and group normalisation are this
// layer too, with parameters that vary along the other axes.
type LayerNorm struct{ Normalization }

func (LayerNorm) Kind() string { return "LayerNorm" }

func (op LayerNorm) Infer(in []*Value) ([]Info, error) { return op.infer(in, 3) }

func (op LayerNorm) Decompose(b *Builder, in []*Value) []*Value {
	x := b.Cast(in[0], in[0].Type.Arithmetic())
	y := op.rescale(b, b.Sub(x, b.Mean(x, op.Axes...)), in[1])
	return []*Value{b.Cast(b.Add(y, b.Cast(in[2], x.Type)), in[0].Type)}
}

// RMSNorm computes x / sqrt(mean(x * x) + Epsilon) * scale.
type RMSNorm struct{ Normalization }

func (RMSNorm) Kind() string { return "RMSNorm" }

func (op RMSNorm) Infer(in []*Value) ([]Info, error) { return op.infer(in, 2) }

func (op RMSNorm) Decompose(b *Builder, in []*Value) []*Value {
	return []*Value{b.Cast(op.rescale(b, b.Cast(in[0], in[0].Type.Arithmetic()), in[1]), in[0].Type)}
}

// LayerNorm normalises x over some axes. A nil scale is 1, and a nil bias is 0.
func (b *Builder) LayerNorm(x, scale, bias *Value, epsilon float64, axes ...int) *Value {
	op := LayerNorm{Normalization{slices.Sorted(slices.Values(axes)), epsilon}}
	return b.One(op, x, cmp.Or(scale, Like(x, 1)), cmp.Or(bias, Like(x, 0)))
}

// RMSNorm divides x by its root mean square over some axes. A nil scale is 1.
func (b *Builder) RMSNorm(x, scale *Value, epsilon float64, axes ...int) *Value {
	return b.One(RMSNorm{Normalization{slices.Sorted(slices.Values(axes)), epsilon}}, x, cmp.Or(scale, Like(x, 1)))
}
