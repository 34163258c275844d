package cuda

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// depthwiseKernel gives a thread a run of channels of one position.
type depthwiseKernel struct {
	places
	Lanes loop
	// Names has the variable of each axis of the output, and Input spells the first of the input's channels.
	Names []string
	Input string
	// Loops go through the Taps, which meet the input at the Positions if Inside holds. Declarations has what those use.
	Loops                         []loop
	Taps, Positions, Declarations []string
	Inside                        string
	// Shift takes the zero point off an integer input. Zero has those of the weights, if any is not 0.
	Shift   int
	Zero    *access
	Results results
}

func parseDepthwise(l *layers.Layer, plan *targets.Plan) error {
	p, err := productOf(l, plan)
	if err != nil {
		return err
	}
	if p.Groups == 1 || p.Inputs != 1 {
		return errors.New("it is not depthwise")
	}
	plan.In[1].Order, plan.Pack = append(tensor.RowMajor(l.Inputs[1].Rank())[1:], 0), p.pack
	cooperate(plan, p.depthwise)
	return nil
}

func (p *product) depthwise(c *targets.Call) *depthwiseKernel {
	const mostChannels = 4
	y := c.Y().Full
	k := &depthwiseKernel{Names: []string{"n", "first"}, Input: "first", Shift: -p.InputZero}
	k.slide(p, c.X())
	width := min(mostChannels, widestOn(c.X(), 1), widestOn(c.In(1), 0), widestOn(c.Y(), 1))
	if p.Outputs > 1 {
		width, k.Input = 1, fmt.Sprint("first / ", p.Outputs)
	}
	k.places, k.Lanes = number(y.With(1, y[1]/width), c.Y().Order()), unrolled("j", width)
	k.Index[1] = templates.Scaled(k.Index[1], width)
	find := func(o targets.Operand) *access {
		var counters []counter
		for i, a := range axesOf(o, y) {
			counters = append(counters, count(k.Names[i], a))
		}
		counters[1].name = "channel"
		return reach(o, counters...)
	}
	k.Results = p.results(c, find)
	k.Results.Y.Width = width
	k.Results.Y = k.Results.Y.lane("results")
	k.Zero = p.list(c, "weight_zeros", find)
	return k
}

// slide moves the window over each spatial axis of the input.
func (k *depthwiseKernel) slide(p *product, x targets.Operand) {
	const mostUnrolled = 49
	var tests []string
	for i, taps := range p.Filter.Kernel {
		name, tap := fmt.Sprint("i", i+2), unrolled(fmt.Sprint("k", i+2), taps)
		if p.Depth() > mostUnrolled {
			tap = rolled(tap.name, tap.End)
		}
		s := p.slide(i, count(name, axis{p.Layer.Outputs[0].Shape[i+2], 1}), count(tap.name, axis{taps, 1}))
		k.Names, k.Taps = append(k.Names, name), append(k.Taps, tap.Index().String())
		k.Positions, tests = append(k.Positions, s.Index), append(tests, s.tests...)
		if !tap.isSingle() {
			k.Loops = append(k.Loops, tap)
		}
		if len(s.tests) > 0 || axesOf(x, x.Full)[i+2].stride != 0 {
			k.Declarations = append(k.Declarations, s.Declaration)
		}
	}
	k.Inside = strings.Join(tests, " && ")
}

// widestOn is the longest run on an axis that one instruction can move.
func widestOn(o targets.Operand, along int) int {
	axes := axesOf(o, o.Full)
	return reach(o, count("", axes[along]), count("", slices.Delete(slices.Clone(axes), along, along+1)...)).widest(0)
}
