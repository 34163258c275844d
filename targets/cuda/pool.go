package cuda

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// pooling gives a team the windows of a run of channels. Its members share the taps.
type pooling struct {
	teams
	// Names has the variable of each axis of the output, and Index its value in terms of `row`.
	Names, Index []string
	Taps         []poolTap
	// Y is at the Names, and X at the first two and p2, p3...
	X, Y    *access
	Total   tensor.Type
	Combine layers.ScalarOp
	// Shift takes the zero point off an integer input.
	Shift    int
	Divisors []int
	Unrolled int
}

// poolTap is where the C variable `tap` lies on one axis of the window.
type poolTap struct {
	Axis, Dilation int
	Index          string
}

func parsePool(l *layers.Layer, plan *targets.Plan) error {
	var window layers.Window
	p := pooling{Combine: layers.Add}
	switch op := l.Op.(type) {
	case layers.MaxPool:
		window, p.Combine = op.Window, layers.Max
	case layers.AveragePool:
		window = op.Window
	case layers.QAveragePool:
		window, p.Shift, p.Divisors = op.Window, -op.InputZero, op.Divisors(l.Inputs[0].Shape, l.Outputs[0].Shape)
	}
	cooperate(plan, func(c *targets.Call) pooling { return p.over(c, window, plan.Multiprocessors) })
	return requireAllPlain(l)
}

func (p pooling) over(c *targets.Call, window layers.Window, multiprocessors int) pooling {
	// tapsEach is the least that makes a member worth its share of the final sum.
	const tapsEach, mostUnrolled = 8, 9
	taps, bounds := window.Kernel.Size(), slices.Clone(c.Y().Full)
	p.X, p.Y = channelsInnermost(c.X(), "p"), channelsInnermost(c.Y(), "i")
	work, abreast := max(taps/tapsEach, 1), 1
	if p.X.Step() == 1 {
		most := widestLoad
		if work > 1 {
			most = 4
		}
		bounds[1] /= inRuns(most, p.X, p.Y)
		abreast = bounds[1]
	}
	p.teams = formTeams(bounds.Size(), work, abreast, multiprocessors)
	p.Index = indexOf("row", bounds, c.X().Order())
	p.Index[1] = templates.Scaled(p.Index[1], p.Y.Width)
	for axis := range bounds {
		p.Names = append(p.Names, fmt.Sprint("i", axis))
	}
	for i, index := range indexOf("tap", window.Kernel, tensor.RowMajor(len(window.Kernel))) {
		p.Taps = append(p.Taps, poolTap{i + 2, window.Dilations[i], index})
	}
	if p.Unrolled = mostUnrolled; taps > mostUnrolled {
		p.Unrolled = 4
	}
	if p.Total = totalType(c.X().Type, p.Combine, taps/p.Team); p.Divisors != nil {
		p.Total = tensor.Int32
	}
	return p
}

// channelsInnermost reaches an image at the counters i0 and i1, and those with a prefix for its other axes.
func channelsInnermost(o targets.Operand, prefix string) *access {
	axes := axesOf(o, o.Full)
	a := reach(o)
	for _, axis := range tensor.ChannelsLast(o.Rank()) {
		name := fmt.Sprint(prefix, axis)
		if axis < 2 {
			name = fmt.Sprint("i", axis)
		}
		a.counters = append(a.counters, count(name, axes[axis]))
	}
	return a
}
