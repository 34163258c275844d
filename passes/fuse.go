package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Limits on one fused loop, past which compilers spill registers and fusing takes quadratic time.
const (
	mostFusedSteps  = 64
	mostFusedInputs = 8
)

// fuse runs chains of element-wise layers as one loop, and then moves what it can into the epilogues of products.
func fuse(c *context, g *layers.Graph) (*layers.Graph, error) {
	// A round may leave a value that several links read with the one reader that they have become.
	const mostRounds = 8
	for range mostRounds {
		count := len(g.Layers)
		var err error
		if g, err = layers.Rewrite(g, c.fuseChain); err != nil {
			return nil, err
		}
		if len(g.Layers) == count {
			break
		}
	}
	epilogueSteps := map[*layers.Layer]int{}
	return rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		return one(c.fuseEpilogue(b, old, in, epilogueSteps))
	})
}

// fuseChain takes into an element-wise layer those element-wise producers that nothing else reads. One whose result is
// stretched stays apart, since it would be computed many times over.
func (c *context) fuseChain(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, ok := old.Op.(layers.Elementwise)
	if !ok {
		return nil
	}
	var inputs []*layers.Value
	read := func(v *layers.Value) layers.Program {
		if !slices.Contains(inputs, v) {
			inputs = append(inputs, v)
		}
		return layers.ArgProgram(slices.Index(inputs, v), v.Type)
	}
	steps, width := len(op.Program), len(in)
	parts := make([]layers.Program, len(in))
	for i, v := range in {
		producer, ok := layers.ProducedBy[layers.Elementwise](v)
		if !ok || old.Inputs[i].Uses > 1 || v.Shape.Size() != old.Outputs[0].Shape.Size() ||
			steps+len(producer.Program) > mostFusedSteps || width+len(v.Producer.Inputs)-1 > mostFusedInputs {
			parts[i] = read(v)
			continue
		}
		steps, width = steps+len(producer.Program), width+len(v.Producer.Inputs)-1
		var sources []layers.Program
		for _, source := range v.Producer.Inputs {
			sources = append(sources, read(source))
		}
		parts[i] = producer.Program.Substitute(sources...)
		b.Absorb(v.Producer)
	}
	fused := b.Map(op.Program.Substitute(parts...), inputs...)
	if c.slowsDivision(old, fused.Producer) {
		return nil
	}
	return c.ifBound(fused)
}

// slowsDivision reports whether fusing takes a division from a target's own kernel to the vector layer. A target has one
// where its vectors cannot divide.
func (c *context) slowsDivision(old, fused *layers.Layer) bool {
	if !slices.ContainsFunc(old.Op.(layers.Elementwise).Program, func(s layers.Step) bool { return s.Op == layers.Div }) {
		return false
	}
	before, _ := c.target.Bind(old)
	after, _ := c.target.Bind(fused)
	return before != nil && after != nil && after.Plan.Vector != before.Plan.Vector && after.Plan.Vector.Lanes > 0
}

// fuseEpilogue moves an element-wise layer into the product that gives one of its inputs, also across a change of
// shape. It counts the steps that each product has taken in.
func (c *context) fuseEpilogue(b *layers.Builder, old *layers.Layer, in []*layers.Value, steps map[*layers.Layer]int,
) *layers.Value {
	op, ok := old.Op.(layers.Elementwise)
	if !ok || !readsAll(op.Program, len(in)) {
		return nil
	}
	for i, v := range in {
		y := v
		for y.Uses <= 1 && y.Producer != nil && keepsElements(y.Producer.Op) {
			y = y.Producer.Inputs[0]
		}
		product, ok := layers.ProducedBy[layers.Fusible](y)
		if !ok || y.Uses > 1 || steps[y.Producer] > mostFusedSteps {
			continue
		}
		others := slices.Delete(slices.Clone(in), i, i+1)
		if len(others) > 0 && !mayJoin(y, v, old.Outputs[0], others) {
			continue
		}
		for k, other := range others {
			others[k] = viewedBack(b, other, v, y)
		}
		fused := b.One(product.Then(withFirst(op.Program, in, i)), slices.Concat(y.Producer.Inputs, others)...)
		// An epilogue must not cost a layer its tuned kernel.
		before, _ := c.target.Bind(y.Producer)
		if after, err := c.target.Bind(fused.Producer); err != nil || before != nil && after.Engine != before.Engine {
			continue
		}
		b.Absorb(y.Producer)
		fused.Producer.Nodes = b.Nodes
		steps[fused.Producer] = steps[y.Producer] + len(op.Program)
		return viewLike(b, v, fused)
	}
	return nil
}

func readsAll(p layers.Program, inputs int) bool {
	for i := range inputs {
		if !slices.ContainsFunc(p, func(s layers.Step) bool { return s.Op == layers.Arg && s.Input == i }) {
			return false
		}
	}
	return true
}

// mayJoin reports whether the product that gives y, of which v is a view, can read the other inputs of a layer too.
func mayJoin(y, v, result *layers.Value, others []*layers.Value) bool {
	_, ok := layers.ProducedBy[layers.Joining](y)
	return ok && v.Shape.Equal(result.Shape) && !result.IsDynamic() && !y.IsDynamic() &&
		len(y.Producer.Inputs)+len(others) <= mostFusedInputs &&
		!slices.ContainsFunc(others, func(other *layers.Value) bool {
			return other.Root() == y || v != y && !other.Shape.Equal(v.Shape)
		})
}

// viewedBack undoes on x the reshapes and transposes that make v of y.
func viewedBack(b *layers.Builder, x, v, y *layers.Value) *layers.Value {
	for ; v != y; v = v.Producer.Inputs[0] {
		if op, ok := v.Producer.Op.(layers.Transpose); ok {
			x = b.Transpose(x, tensor.Inverse(op.Perm)...)
		} else {
			x = b.Reshape(x, v.Producer.Inputs[0].Shape...)
		}
	}
	return x
}

// withFirst returns a program with one of its inputs moved to the front.
func withFirst(p layers.Program, in []*layers.Value, first int) layers.Program {
	if first == 0 {
		return p
	}
	parts := make([]layers.Program, len(in))
	for i, v := range in {
		to := i
		if i == first {
			to = 0
		} else if i < first {
			to++
		}
		parts[i] = layers.ArgProgram(to, v.Type)
	}
	return p.Substitute(parts...)
}

func keepsElements(op layers.Op) bool {
	switch op.(type) {
	case layers.Reshape, layers.Transpose:
		return true
	}
	return false
}

// ifBound is a rule's result if the target has a kernel for v's producer.
func (c *context) ifBound(v *layers.Value) []*layers.Value {
	if _, err := c.target.Bind(v.Producer); err != nil {
		return nil
	}
	return one(v)
}
