package cortexm

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// mostSummedInHalfwords is how many bytes add up in 16 bits.
const mostSummedInHalfwords = 256

// pool is the plan of the pools' C on both instruction sets.
type pool struct {
	Channels int
	Type     tensor.Type
	// Average is set for a mean. A QAveragePool also has the Divisors that its Multipliers belong to.
	Average     bool
	scaling     scaling
	Divisors    []int
	Multipliers []int32
	// Large says that only a row of the window, and not all of it, adds up in 16 bits.
	Large bool

	// Window, X, Y and Index are for the generic template "window bounds".
	Window layers.Window
	X, Y   targets.Operand
	Index  []string
	Pixels targets.Loops
}

// parsePool serves MaxPool, AveragePool and QAveragePool.
func parsePool(l *layers.Layer, plan *targets.Plan) error {
	p := pool{Type: l.Inputs[0].Type}
	switch op := l.Op.(type) {
	case layers.MaxPool:
		p.Window = op.Window
	case layers.AveragePool:
		p.Window, p.Average = op.Window, true
	case layers.QAveragePool:
		var err error
		if p.scaling, err = scalingOf(op.Requant); err != nil {
			return err
		}
		p.Window, p.Average = op.Window, true
		p.Divisors, p.Multipliers = op.Divisors(l.Inputs[0].Shape, l.Outputs[0].Shape), op.Requant.Multipliers
	}
	if err := gemm.RequirePlane(p.Window); err != nil {
		return err
	}
	if l.Inputs[0].Shape.Size() == 0 {
		return errors.New("its input is empty")
	}
	p.Large = p.Window.Kernel.Size() > mostSummedInHalfwords
	plan.Splits[1].Static = true
	plan.Overread = vectorBytes - 1
	plan.Params = func(call *targets.Call) any {
		p := p
		p.X, p.Y, p.Channels, p.Pixels = call.X(), call.Y(), call.Y().Extent(1).High(), call.Y().Loops("i").Except(1)
		p.Index = p.Pixels.Index
		return p
	}
	return nil
}

// LastAxis is the one along which the taps of a row lie. A window of one axis has one row.
func (p pool) LastAxis() int { return p.X.Rank() - 1 }

// rowPitch and colPitch are the elements from one tap to the next.
func (p pool) rowPitch() int { return p.Window.Dilations[0] * p.X.Stride(2) }
func (p pool) colPitch() int { return p.Window.Dilations[p.LastAxis()-2] * p.X.Stride(-1) }

// Corner is the offset of the first tap that lies inside the input.
func (p pool) Corner() (string, error) {
	index := []string{p.Index[0], "0"}
	for i, dilation := range p.Window.Dilations {
		index = append(index, sum(fmt.Sprint("start", i+2), scaled(fmt.Sprint("first", i+2), dilation)))
	}
	return p.X.At(index)
}

func (p pool) Output() string { return pointer(p.Y, p.Index) }

// Quad takes four channels at a time. At is the channel that lies so many after its first.
func (p pool) Quad() loop            { return loop{counter: "c", step: 4, end: symbolic.Const(p.Channels)} }
func (p pool) At(lane string) string { return sum(p.Quad(), lane) }

// Tap points to such a channel of the tap i, j.
func (p pool) Tap(lane string) string {
	return sum("corner", p.At(lane), scaled("i", p.rowPitch()), scaled("j", p.colPitch()))
}

// Ragged says that the last Quad has fewer channels.
func (p pool) Ragged() bool { return p.Channels%4 != 0 }

// Mean is the requantisation of a lane's sum.
func (p pool) Mean() rounded { return p.scaling.Round("(int64_t)sums[lane] * multiplier") }
