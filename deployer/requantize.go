package deployer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// requantizeStates puts the new value of each quantised state on the grid of the old one, and gives the state its real
// zero. It changes the model. Pairs that are wrong in other ways are left for Deployment.states to refuse.
func requantizeStates(m *parser.Model, pairs map[string]string) error {
	if len(pairs) == 0 {
		return nil
	}
	g, f := m.Graph, newFlows(m.Graph)
	conversions := map[int]conversion{}
	for _, in := range slices.Sorted(maps.Keys(pairs)) {
		input, oldSlot, inputErr := findTensor(m.Inputs, "input", in)
		output, nextSlot, outputErr := findTensor(m.Outputs, "output", pairs[in])
		if inputErr != nil || outputErr != nil || !oldSlot.Shape.Equal(nextSlot.Shape) {
			continue
		}
		old, next := portNamed(m.Inputs, in), portNamed(m.Outputs, pairs[in])
		read, made := f.readAs(g.Inputs[input]), f.madeAs(g.Outputs[output], g.Inputs)
		c, err := conversionOf(read, made, oldSlot.Type, nextSlot.Type)
		if err == nil && c.to != nil {
			err = layers.Try(func() { old.Zero = c.to.zeroBytes(&layers.Builder{}, g.Inputs[input]) })
		}
		if err != nil {
			return fmt.Errorf("--state %s=%s: %w", in, next.Name, err)
		}
		if c.from != nil && c.from.scale != nil && c.to != nil && c.to.scale == nil {
			m.Notices = append(m.Notices, fmt.Sprintf("the model gives the state %q no scale, so it is taken to have "+
				"that of %q", in, next.Name))
		}
		if !c.isNeeded {
			continue
		}
		c.describe(&old.Slots[0])
		c.name, next.Slots[0], next.Requantize = next.Name, old.Slots[0], c.evaluate
		next.Slots[0].Dynamic, conversions[output] = nextSlot.Dynamic, c
		m.Notices = append(m.Notices, fmt.Sprintf("output %q is requantised to the type, scale and zero point of the "+
			"state %q that it replaces", next.Name, in))
	}
	if len(conversions) == 0 {
		return nil
	}
	return layers.Try(func() {
		var b layers.Builder
		outputs := b.Inline(g, b.InputsOf(g)...)
		for _, i := range slices.Sorted(maps.Keys(conversions)) {
			outputs[i] = conversions[i].apply(&b, outputs[i])
		}
		m.Graph = b.Finish(outputs...)
	})
}

func portNamed(among []ports.Port, name string) *ports.Port {
	return &among[slices.IndexFunc(among, func(p ports.Port) bool {
		return p.Name == name && p.Container == (ports.Container{})
	})]
}

// conversion leads from a state's new value to what is kept. A grid is nil where the elements are plain numbers.
type conversion struct {
	name             string
	from, to         *grid
	fromType, toType tensor.Type
	isNeeded         bool
}

func conversionOf(read, made gridSet, kept, given tensor.Type) (conversion, error) {
	const wayOut = "; quantise the input and the output alike, or keep them in float"
	c := conversion{fromType: given, toType: kept}
	if !read.isSimple() || !made.isSimple() {
		all := slices.Concat(read.grids, made.grids)
		if !made.isWithin(read) && len(read.grids) > 0 || len(read.grids) > len(made.grids) && len(made.grids) > 0 ||
			slices.ContainsFunc(all, func(g grid) bool { return g.zero.Size() > 1 || !g.zero.Equal(all[0].zero) }) {
			return c, errors.New("parts of the state have differing scales or zero points, which cannot be matched" + wayOut)
		}
		c.to = &grid{zero: all[0].zero}
		return c, nil
	}
	if len(read.grids) > 0 {
		c.to = &read.grids[0]
	}
	if len(made.grids) > 0 {
		c.from = &made.grids[0]
	}
	isReal := func(g *grid, t tensor.Type) bool { return g != nil && g.scale != nil || g == nil && t.IsFloat() }
	switch {
	case kept == given && c.to == nil:
		c.to = c.from
	case kept == given && (c.from == nil || c.from.agrees(*c.to)), c.from == nil && c.to == nil:
	case isReal(c.from, given) && isReal(c.to, kept):
		c.isNeeded = true
	case kept == given:
		return c, errors.New("their zero points differ, and the model does not fix both scales" + wayOut)
	}
	return c, nil
}

func (c conversion) apply(b *layers.Builder, x *layers.Value) *layers.Value {
	b.Nodes = []string{c.name}
	if c.from != nil {
		scale, zero := c.from.parameters()
		x = b.One(layers.Dequantize{Granularity: c.from.Granularity}, x, scale, zero)
	}
	if c.to == nil {
		return b.Cast(x, c.toType)
	}
	scale, zero := c.to.parameters()
	return b.One(layers.Quantize{Granularity: c.to.Granularity}, b.Cast(x, tensor.Float32), scale, zero)
}

func (c conversion) evaluate(given *tensor.Tensor) (kept *tensor.Tensor, err error) {
	var b layers.Builder
	err = layers.Try(func() { kept = b.Data(c.apply(&b, b.Cast(layers.NewLiteral(given), c.fromType))) })
	return kept, err
}

// describe gives a slot the scale and zero point of what is kept.
func (c conversion) describe(slot *ports.Slot) {
	if c.to != nil && c.to.isPerTensor() && c.toType.IsInteger() {
		slot.Scale, slot.ZeroPoint = float32(c.to.scale.Float(0)), int(c.to.zero.Int(0))
	}
}
