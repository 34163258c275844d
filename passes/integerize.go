package passes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// integerize replaces each Dequantize, float layer, Quantize pattern by the layer's integer definition.
// Integer layers work on int8 or int16; a uint8 tensor is recentred where it enters or leaves them.
// A product that no Quantize follows is still summed in integers, and the weights of a float one stay packed.
func integerize(c *context, g *layers.Graph) (*layers.Graph, error) {
	n := floatNotes{reasons: map[string]error{}, summed: map[string]bool{}}
	g, err := rewrite(g, recognizeQuantizedAttention)
	if err != nil {
		return nil, err
	}
	g, err = rewrite(g, sinkConversions, recognizeNorm, n.quantize, interpolateBytes, n.recurInIntegers, openRecurrence)
	if err != nil {
		return nil, err
	}
	if g, err = rewrite(g, n.sumInIntegers, packWeights); err != nil {
		return nil, err
	}
	if g, err = rewrite(g, tieTables(g), gatherWeights, gatherNarrow); err != nil {
		return nil, err
	}
	if nodes := n.floatNodes(g); nodes != "" {
		c.notices = append(c.notices, "these nodes of the quantised model run in float: "+nodes)
	}
	return g, nil
}

// errNoPattern is the reason for a float layer that needs no more words.
var errNoPattern = errors.New("no integer definition")

// floatNotes is what the notice of float layers needs to know, by node.
type floatNotes struct {
	reasons map[string]error
	// summed has the products of which only the last scaling is in float, as the model asks.
	summed map[string]bool
}

func (n floatNotes) note(b *layers.Builder, err error) {
	if !errors.Is(err, errNoPattern) && len(b.Nodes) > 0 {
		n.reasons[b.Nodes[0]] = err
	}
}

func (n floatNotes) quantize(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	if _, ok := old.Op.(layers.Quantize); !ok || in[0].IsConstant() {
		return nil
	}
	to, ok := affineOf(b, in[1], in[2])
	if !ok {
		return nil
	}
	b.Nodes = nil
	y, err := (&former{b, mostFormSteps}).try(in[0], to)
	if err != nil {
		n.note(b, err)
		b.Nodes = old.Nodes
		y = b.One(old.Op, in[0], in[1], to.zeroPoint())
	}
	if b.Nodes = old.Nodes; in[2].Type == tensor.Uint8 {
		y = b.Recenter(y)
	}
	return one(y)
}

// sumInIntegers computes a product of quantised operands as 32-bit sums, and scales those to floats.
func (n floatNotes) sumInIntegers(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	if _, ok := productOf(y); !ok || y.IsConstant() {
		return nil
	}
	return attempt(y, func() *layers.Value {
		sums, err := integerSums(b, b.One(old.Op, in...))
		if err != nil {
			n.note(b, err)
			return nil
		}
		if len(old.Nodes) > 0 {
			n.summed[old.Nodes[0]] = n.reasons[old.Nodes[0]] == nil
		}
		wide := y.Type.Arithmetic()
		floats := b.Mul(b.Cast(sums.terms[0].x, wide), b.Cast(sums.terms[0].scale, wide))
		if !isZero(b, sums.offset) {
			floats = b.Add(floats, b.Cast(sums.offset, wide))
		}
		return b.Cast(floats, y.Type)
	})
}

// floatNodes lists the nodes of a quantised model that run in float: those between a Dequantize and a Quantize, and
// those that read quantised weights. A model of which only the weights are quantised has none.
func (n floatNotes) floatNodes(g *layers.Graph) string {
	fromIntegers, listed := map[*layers.Value]bool{}, map[string]bool{}
	var names []string
	hasActivations := false
	g.Walk(func(l *layers.Layer) {
		if len(l.Nodes) == 0 || !l.Outputs[0].Type.IsFloat() {
			return
		}
		node := l.Nodes[0]
		if _, isDequantize := l.Op.(layers.Dequantize); isDequantize || n.summed[node] {
			fromIntegers[l.Outputs[0]] = true
			hasActivations = hasActivations || !isDequantize || !isStored(l.Inputs[0])
			return
		}
		fromIntegers[l.Outputs[0]] = slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool { return fromIntegers[v] })
		if !fromIntegers[l.Outputs[0]] || !needsKernel(l) || listed[node] {
			return
		}
		name := fmt.Sprintf("%q", node)
		if reason := n.reasons[node]; reason != nil {
			name += fmt.Sprintf(" (%v)", reason)
		}
		names, listed[node] = append(names, name), true
	})
	if !hasActivations {
		return ""
	}
	const mostShown = 5
	return mistake.List(names, mostShown)
}

// isStored reports whether v is a constant, or rows that are looked up in one.
func isStored(v *layers.Value) bool {
	_, isRows := layers.ProducedBy[layers.Gather](v)
	return v.IsConstant() || isRows && v.Producer.Inputs[0].IsConstant()
}
