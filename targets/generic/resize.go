package generic

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/resample"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// resize is what the templates of resizing see.
type resize struct {
	Outputs targets.Loops
	// Source is the element that an output reads. On each of the Axes that is interpolated, it adds the counter k0, k1...
	Source []string
	Axes   []interpolation
}

// interpolation sums Taps elements along an Axis, each times its Weight, into the variable Into.
type interpolation struct {
	Axis, Taps   int
	Into, Weight string
}

// Innermost names the variable that takes an element.
func (r resize) Innermost() string {
	if len(r.Axes) == 0 {
		return "sum"
	}
	return fmt.Sprint("part", r.Axes[len(r.Axes)-1].Axis)
}

func planResize(c *targets.Call) any {
	r := resize{Outputs: c.Y().Loops("i")}
	for axis, at := range r.Outputs.Index {
		source, tap := at, fmt.Sprint("k", axis)
		if starts, ok := c.Packed[fmt.Sprint("starts", axis)]; ok {
			start, _ := starts.Load(at)
			source = templates.Plus(start, c.X().Origin[axis].Times(-1))
		}
		if weights, ok := c.Packed[fmt.Sprint("weights", axis)]; ok {
			weight, _ := weights.Load(at, tap)
			source = templates.Plus(source, tap)
			r.Axes = append(r.Axes, interpolation{axis, weights.Full[1], r.Innermost(), weight})
		}
		r.Source = append(r.Source, source)
	}
	return r
}

// parseResizeNearest packs the table of each resized axis as starts0, starts1...
func parseResizeNearest(l *layers.Layer, plan *targets.Plan) error {
	plan.Params = planResize
	plan.Pack = func() (packed []targets.Packed, _ error) {
		for axis, sources := range l.Op.(layers.ResizeNearest).Sources {
			if sources != nil {
				packed = append(packed, resample.Starts(axis, sources))
			}
		}
		return packed, nil
	}
	return nil
}

// parseInterpolate packs the runs of each resized axis as starts0, weights0, starts1...
func parseInterpolate(l *layers.Layer, plan *targets.Plan) error {
	var axes []layers.Runs
	weightType := l.Inputs[0].Type.Arithmetic()
	switch op := l.Op.(type) {
	case layers.Interpolate:
		axes = op.Axes
	case layers.QInterpolate:
		axes, weightType = op.Axes, tensor.Int32
	}
	plan.Params = planResize
	plan.Pack = func() ([]targets.Packed, error) { return resample.Tables(axes, weightType), nil }
	return nil
}
