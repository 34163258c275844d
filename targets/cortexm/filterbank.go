package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// bankTaps is the weights of a round of the routines' loops, and bankRows the most rows that they take.
const bankTaps, bankRows = 4, 4

// filterBank is the plan of filter_bank.c.tmpl. Each round of the Loops is a matrix, whose rows the Passes take.
type filterBank struct {
	Loops  targets.Loops
	Passes []bankPass
}

// bankPass takes the rows from First to End, so many Rows at a time. It is the plan of its Routine.
type bankPass struct {
	thumb
	scheduler
	Routine       string
	First, End    symbolic.Int
	Rows, Bands   int
	Input, Output string
	// The pitches are in bytes.
	InPitch, OutPitch, BandPitch int
}

// bankRoutine is the template of a routine, and its cycles for each weight with one row and with bankRows.
type bankRoutine struct {
	template   string
	one, whole float64
}

var (
	fpuBank    = bankRoutine{"fpu_filter_bank.S.tmpl", 8.5, 21}
	heliumBank = bankRoutine{"helium_filter_bank.S.tmpl", 1.9, 5.7}
)

// parse packs each band as the offset of its start, its rounds and its bias, and then its weights.
func (routine bankRoutine) parse(l *layers.Layer, plan *targets.Plan) error {
	op, rank := l.Op.(layers.FilterBank), l.Outputs[0].Rank()
	if slices.ContainsFunc(op.Bands, func(b layers.Band) bool { return len(b.Weights) == 0 || len(b.Weights)%bankTaps != 0 }) {
		return errors.New("a band is no multiple of 4 long")
	}
	plan.In[0] = targets.Layout{Order: tensor.RowMajor(rank), Need: targets.Innermost}
	plan.Splits[rank-1].Granule = len(op.Bands)
	plan.Cycles = func(tile tensor.Shape) float64 {
		rows := tile[:rank-1].Size()
		return float64(op.Weights()) * (float64(rows/bankRows)*routine.whole + float64(rows%bankRows)*routine.one)
	}
	plan.Pack = func() ([]targets.Packed, error) {
		var w gemm.Writer
		for _, band := range op.Bands {
			w.Words(4*band.Start, len(band.Weights)/bankTaps)
			w.Floats(tensor.Float32, slices.Insert(slices.Clone(band.Weights), 0, band.Bias)...)
		}
		return []targets.Packed{{Name: "bank", Data: w.Rows(tensor.Uint32, 1)}}, nil
	}
	plan.Params = func(call *targets.Call) any { return routine.describe(call, len(op.Bands)) }
	return nil
}

func (routine bankRoutine) describe(call *targets.Call, bands int) filterBank {
	x, y := call.X(), call.Y()
	axis := slices.Index(y.Full, slices.Max(y.Full[:y.Rank()-1]))
	p := filterBank{Loops: y.Loops("i").Except(axis, -1)}
	at, rows := p.Loops.With(axis, "row"), y.Extent(axis)
	p.Passes = routine.passes(rows, bankPass{
		Bands: bands, Input: pointer(x, at), Output: pointer(y, at),
		InPitch: 4 * x.Stride(axis), OutPitch: 4 * y.Stride(axis), BandPitch: 4 * y.Stride(-1),
	})
	return p
}

func (routine bankRoutine) passes(rows symbolic.Int, pass bankPass) (passes []bankPass) {
	pass.scheduler, pass.Routine = scheduler{vectors(4, 2)}, routine.template
	for _, pass.Rows = range []int{bankRows, 1} {
		pass.First, pass.End = pass.End, rows.Div(pass.Rows).Times(pass.Rows)
		if !pass.End.IsConst() || !pass.First.Is(pass.End.High()) {
			passes = append(passes, pass)
		}
	}
	return passes
}

// parseExperts serves experts.c.tmpl.
func (routine bankRoutine) parseExperts(l *layers.Layer, plan *targets.Plan) error {
	const headerWords = 3
	depth := l.Inputs[0].Shape[2]
	if depth == 0 || depth%bankTaps != 0 {
		return errors.New("its depth is no multiple of 4")
	}
	plan.In[2] = targets.Layout{Order: tensor.RowMajor(3), Need: targets.Innermost}
	plan.Scratch = func(tensor.Shape) int { return 4 * (headerWords + depth) }
	plan.Params = func(call *targets.Call) any {
		w, y := call.In(2), call.Y()
		p := filterBank{Loops: y.Loops("i").Except(2)}
		p.Passes = routine.passes(y.Extent(2), bankPass{
			Bands: 1, Input: pointer(w, []string{"(int)chosen", "row", "0"}), Output: pointer(y, p.Loops.With(2, "row")),
			InPitch: 4 * w.Stride(1), OutPitch: 4 * y.Stride(2),
		})
		return p
	}
	return nil
}
