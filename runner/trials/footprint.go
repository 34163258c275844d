package trials

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// CheckFootprint evaluates the layer twice, with other data outside the footprint of the trial's box.
func (t *Trial) CheckFootprint() error {
	g := &Gen{Rand: t.random}
	op, ok := t.Layer.Op.(layers.Local)
	if !ok || t.box == nil {
		return nil
	}
	var first, second []*layers.Value
	for i, reaches := range op.Footprint(t.Layer) {
		x := t.Layer.Inputs[i]
		read := tensor.Whole(append(tensor.Shape{}, x.Shape...))
		for axis, reach := range reaches {
			if !reach.IsWhole() {
				start, end := reach.Span(symbolic.Const(t.box.Origin[reach.Axis]), symbolic.Const(t.box.Shape[reach.Axis]))
				read.Origin[axis], read.Shape[axis] = start.High(), end.Sub(start).High()
			}
		}
		data, changed := g.Random(x.Type, x.Shape), g.Random(x.Type, x.Shape)
		if x.Type == tensor.Int64 { // probably indices, of which only 0 is surely valid
			data = tensor.New(x.Type, x.Shape)
			changed = data
		}
		for position, index := range x.Shape.Indices() {
			if read.Contains(index) {
				changed.Set(position, data.At(position))
			}
		}
		first, second = append(first, layers.NewLiteral(data)), append(second, layers.NewLiteral(changed))
	}
	var b layers.Builder
	y, changedY := b.Data(b.One(op, first...)), b.Data(b.One(op, second...))
	allowance := tolerance.Allowance{Relative: tolerance.Relative(y.Type)}
	for position, index := range y.Shape.Indices() {
		if t.box.Contains(index) && !allowance.Admits(changedY.At(position), y.At(position)) {
			return fmt.Errorf("%v depends on data outside the footprint", index)
		}
	}
	return nil
}
