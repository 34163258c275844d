package trials

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
)

// Trial is one random layer.
type Trial struct {
	Layer *layers.Layer
	// Exact allows floats no error, though any NaN serves.
	Exact bool
	// Accuracy is what the kernel that has computed it declares.
	Accuracy targets.Accuracy

	// box is the part of the outputs that is computed, and orders how the graph's outputs permute their axes.
	box    *tensor.Box
	tile   tensor.Shape
	orders [][]int
	random *rand.Rand
	// inputs are those of the batch that are for this trial.
	inputs []*tensor.Tensor
	aimed  bool
}

// Batch is trials that run in one image.
type Batch struct {
	Trials []*Trial

	gen     *Gen
	byNode  map[string]*Trial
	outputs []*layers.Value
	runs    int
}

// NewBatch returns a batch of no trials.
func NewBatch() *Batch {
	return &Batch{gen: &Gen{Builder: &layers.Builder{}}, byNode: map[string]*Trial{}}
}

// Add generates a trial. Like a builder's method, it unwinds if it fails.
func (b *Batch) Add(generate Generator, random *rand.Rand) *Trial {
	g := b.gen
	g.Rand, g.Nodes = random, []string{fmt.Sprint("case ", len(b.Trials))}
	earlier := len(g.inputs)
	results := generate(g)
	t := &Trial{Layer: results[0].Producer, random: random, inputs: g.inputs[earlier:]}
	b.Trials, b.byNode[g.Nodes[0]] = append(b.Trials, t), t
	for _, y := range results {
		order := Pick(g, tensor.RowMajor(y.Rank()), tensor.ChannelsLast(y.Rank()))
		if y.IsDynamic() {
			order = tensor.RowMajor(y.Rank())
		}
		t.orders, b.outputs = append(t.orders, order), append(b.outputs, g.Transpose(y, order...))
	}
	return t
}

// Model returns the graph of all trials.
func (b *Batch) Model() *parser.Model {
	b.aimBiases()
	graph := b.gen.Finish(b.outputs...)
	return &parser.Model{Graph: graph, Inputs: portsOf(graph.Inputs), Outputs: portsOf(graph.Outputs)}
}

// Inputs is the data on which the model is to run.
func (b *Batch) Inputs() []*tensor.Tensor { return b.gen.inputs }

// Named returns the trial that a node belongs to.
func (b *Batch) Named(node string) *Trial { return b.byNode[node] }

// Cut is a tiling.Options.Cut that has most trials compute a random box in random tiles.
func (b *Batch) Cut(l *layers.Layer, plan *targets.Plan) tiling.Cut {
	if len(l.Nodes) == 0 || !b.byNode[l.Nodes[0]].is(l) {
		return Uncut(l, plan)
	}
	t := b.byNode[l.Nodes[0]]
	g := &Gen{Rand: t.random}
	if g.OneIn(3) {
		t.box = nil
		return Uncut(l, plan)
	}
	c := g.cut(l.Outputs[0].Shape, plan.Splits)
	t.box, t.tile = &c.Box, c.Tile
	return c
}

// Uncut is the tiling.Options.Cut that computes all of a layer at once.
func Uncut(l *layers.Layer, _ *targets.Plan) tiling.Cut {
	return tiling.Cut{Box: tensor.Whole(l.Outputs[0].Shape), Tile: l.Outputs[0].Shape}
}

// Check runs the model, on as many sets of inputs as its trials call for, and has the first differences that it finds.
func (b *Batch) Check(run func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error)) ([]error, error) {
	for {
		got, err := run(b.Inputs())
		if err != nil {
			return nil, err
		}
		if differences := b.Compare(got); errors.Join(differences...) != nil || !b.redraw() {
			return differences, nil
		}
	}
}

// Compare has, for each trial, nil or how the model's outputs differ from the Go evaluation. A kernel must match it
// inside its box, and write nothing outside.
func (b *Batch) Compare(got []*tensor.Tensor) []error {
	want, err := b.declared(b.gen.Finish(b.outputs...)).Evaluate(b.gen.inputs...)
	b.gen.Check(err)
	differences := make([]error, len(b.Trials))
	first := 0
	for i, t := range b.Trials {
		nudged := sync.OnceValue(func() tolerance.Nudged {
			return tolerance.Nudge(b.gen.inputs, b.gen.Finish(b.outputs[first:][:len(t.orders)]...).Evaluate)
		})
		for k, order := range t.orders {
			x, y := got[first+k], want[first+k]
			explained := func(a tolerance.Allowance, position int) bool {
				return nudged().Explains(a, k, position, x.At(position), y.At(position))
			}
			if differences[i] == nil {
				differences[i] = t.compare(x, y, order, explained)
			}
		}
		first += len(t.orders)
	}
	return differences
}

// declared returns a graph of the same values, in which each trial's layer rounds as its kernel declares.
func (b *Batch) declared(g *layers.Graph) *layers.Graph {
	for _, t := range b.Trials {
		if i := slices.Index(g.Layers, t.Layer); i >= 0 {
			g.Layers[i] = new(*t.Layer)
			g.Layers[i].Op = t.Accuracy.Rounding.Of(t.Layer.Op)
		}
	}
	return g
}

// is reports whether a layer of the compiled graph is the trial's, and no copy or part of it.
func (t *Trial) is(l *layers.Layer) bool {
	return l.Op.Kind() == t.Layer.Op.Kind() && fmt.Sprint(l.Op) == fmt.Sprint(t.Layer.Op) && fmt.Sprint(l.Op) != "a" &&
		l.Outputs[0].Shape.Equal(t.Layer.Outputs[0].Shape)
}

// String gives the layer, its operands and the part that was computed.
func (t *Trial) String() string {
	text := t.Layer.Op.Kind()
	if attributes := fmt.Sprint(t.Layer.Op); attributes != "" && attributes != "{}" {
		text += "{" + attributes + "}"
	}
	for _, v := range t.Layer.Inputs {
		text += " " + v.Describe()
	}
	y := t.Layer.Outputs[0]
	if text += " -> " + y.Describe(); t.box != nil && !t.box.Shape.Equal(y.Shape) {
		text += fmt.Sprintf(", the box %v at %v", t.box.Shape, tensor.Shape(t.box.Origin))
	}
	if t.box != nil && !t.tile.Equal(y.Shape) {
		text += fmt.Sprint(", in tiles of ", t.tile)
	}
	return text
}

func portsOf(values []*layers.Value) []ports.Port {
	described := make([]ports.Port, len(values))
	for i, v := range values {
		described[i].Slots = []ports.Slot{{Type: v.Type, Shape: v.Shape, Dynamic: v.IsDynamic()}}
	}
	return described
}
