package tiling

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// Cut says which box of a layer's output to compute, and in tiles of what shape.
type Cut struct {
	Box  tensor.Box
	Tile tensor.Shape
}

// tiles returns the calls that compute the layer, inside their loops.
func (j *job) tiles() ([]schedule.Step, error) {
	y := j.layer.Outputs[0]
	whole := box{make([]symbolic.Int, y.Rank()), j.extents(y)}
	if _, local := j.layer.Op.(layers.Local); !local || j.Cut == nil || y.IsDynamic() {
		return j.loops(whole, y.Shape, nil)
	}
	cut := j.Cut(j.layer, j.match.Plan)
	for axis, split := range j.match.Plan.Splits {
		granule, end := max(split.Granule, 1), cut.Box.Origin[axis]+cut.Box.Shape[axis]
		if cut.Box.Origin[axis]%granule != 0 || end%granule != 0 && end != y.Shape[axis] ||
			cut.Tile[axis]%granule != 0 && cut.Tile[axis] < cut.Box.Shape[axis] {
			return nil, fmt.Errorf("axis %d can be cut only at multiples of %d", axis, granule)
		}
	}
	return j.loops(box{symbolic.Consts(cut.Box.Origin), symbolic.Consts(cut.Box.Shape)}, cut.Tile, y.Place.Order())
}

// loops cuts a box into tiles along the given axes, the first one outermost.
func (j *job) loops(b box, tile tensor.Shape, axes []int) ([]schedule.Step, error) {
	if len(axes) == 0 {
		call, err := j.call(b)
		return []schedule.Step{call}, err
	}
	axis := axes[0]
	origin, extent, step := b.origin[axis], b.shape[axis].High(), tile[axis]
	if step >= extent {
		return j.loops(b, tile, axes[1:])
	}
	count, peeled := (extent+step-1)/step, 0
	if j.match.Plan.Splits[axis].Static {
		count, peeled = extent/step, extent%step
	}
	loop := &schedule.For{Var: j.variable("tile"), Count: symbolic.Const(count)}
	done := symbolic.Var(loop.Var, 0, count-1).Times(step)
	size := symbolic.Min(symbolic.Const(step), symbolic.Const(extent).Sub(done))
	var err error
	if loop.Body, err = j.loops(b.with(axis, origin.Add(done), size), tile, axes[1:]); err != nil || peeled == 0 {
		return []schedule.Step{loop}, err
	}
	rest, err := j.loops(b.with(axis, origin.Plus(extent-peeled), symbolic.Const(peeled)), tile, axes[1:])
	return append([]schedule.Step{loop}, rest...), err
}
