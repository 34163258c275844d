package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// fuseSpectra finds the front end of an audio model: its transform, its power spectrum and its filter bank.
func fuseSpectra(c *context, g *layers.Graph) (*layers.Graph, error) {
	if convolved := findConvolvedFouriers(g); len(convolved.framings) > 0 {
		var err error
		if g, err = rewrite(g, convolved.transform, sliceConcat); err != nil {
			return nil, err
		}
	}
	if c.launchesProducts() {
		return rewrite(g, c.fusePower)
	}
	return rewrite(g, c.fusePower, c.skipZeroBands)
}

// launchesProducts is true for a device, where a launch costs more than the zeros of a small matrix.
func (c *context) launchesProducts() bool {
	b := &layers.Builder{}
	square := b.Input("", tensor.Float32, tensor.Shape{64, 64})
	match, err := c.target.Bind(b.One(layers.MatMul{}, square, square, layers.Like(square, 0)).Producer)
	return err == nil && match.Plan.Launch != nil
}

// fusePower takes the squares of a transform's parts and their sum into the transform.
func (c *context) fusePower(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	var parts *layers.Value
	readers := 1
	if op, ok := old.Op.(layers.Reduce); ok && op.Op == layers.Add && len(op.Axes) == 1 {
		if parts = rootOfSquare(in[0]); parts == nil || partsAxis(parts) != op.Axes[0] {
			return nil
		}
	} else if step, terms := singleStep(old.Op, in); step == layers.Add {
		for re, im := range eitherOrder([]*layers.Value{rootOfSquare(terms[0]), rootOfSquare(terms[1])}) {
			if re != nil && im != nil && areParts(re, im) {
				parts, readers = re, 2
			}
		}
	}
	if parts == nil || y.IsConstant() || y.IsDynamic() || parts.Root().Uses > readers {
		return nil
	}
	transform := parts.Root().Producer
	return attempt(y, func() *layers.Value {
		power := b.One(layers.PowerSpectrum{Fourier: transform.Op.(layers.Fourier)}, transform.Inputs...)
		// Fusing must not cost the transform its kernel.
		before, _ := c.target.Bind(transform)
		if after, err := c.target.Bind(power.Producer); err != nil || before != nil && after.Engine != before.Engine {
			return nil
		}
		b.Absorb(transform)
		power.Producer.Nodes = b.Nodes
		return viewLike(b, parts, power)
	})
}

// rootOfSquare returns the value of which v is the square, or nil.
func rootOfSquare(v *layers.Value) *layers.Value {
	if factors := operandsOf(v, layers.Mul); factors != nil && factors[0] == factors[1] && v.Uses <= 1 {
		return factors[0]
	}
	return nil
}

// partsAxis is the axis of the real and imaginary parts in a transform that may be transposed, and otherwise -1.
func partsAxis(v *layers.Value) int {
	if op, ok := layers.ProducedBy[layers.Transpose](v); ok {
		return slices.Index(op.Perm, partsAxis(v.Producer.Inputs[0]))
	}
	if _, ok := layers.ProducedBy[layers.Fourier](v); ok {
		return v.Rank() - 1
	}
	return -1
}

// areParts reports whether two values are the same view of the real and of the imaginary parts of a transform.
func areParts(re, im *layers.Value) bool {
	if re.Producer == nil || im.Producer == nil || !re.Shape.Equal(im.Shape) {
		return false
	}
	switch op := re.Producer.Op.(type) {
	case layers.Reshape:
		_, ok := im.Producer.Op.(layers.Reshape)
		return ok && areParts(re.Producer.Inputs[0], im.Producer.Inputs[0])
	case layers.Slice:
		other, ok := im.Producer.Op.(layers.Slice)
		whole := re.Producer.Inputs[0]
		axis := partsAxis(whole)
		return ok && im.Producer.Inputs[0] == whole && axis >= 0 && op.Starts[axis] == 0 && op.Shape[axis] == 1 &&
			slices.Equal(other.Starts, tensor.Shape(op.Starts).With(axis, 1)) && slices.Equal(other.Steps, op.Steps)
	}
	return false
}
