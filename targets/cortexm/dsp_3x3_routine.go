package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// routine3x3 is the plan of dsp_3x3.S.tmpl. Its distances are in bytes.
type routine3x3 struct {
	thumb
	scaling
	plane gemm.Plane
	// Mask has a bit for each row of the window that lies inside the input. The others have the zero point.
	Mask, zero int
	// The results of neighbouring Channels lie Spread apart, which is the depth multiplier.
	Channels, Spread int
}

// Repeats says that the routine takes any number of rows, and not just one.
func (r routine3x3) Repeats() bool { return r.Mask == allRows && r.plane.Rows.Out.High() > 1 }

func (r routine3x3) RowPitch() int      { return r.plane.Rows.OutPitch }
func (r routine3x3) FilterStep() int    { return 4 * panelWords3x3 * r.Spread }
func (r routine3x3) FilterBytes() int   { return r.Channels * r.FilterStep() }
func (r routine3x3) StoresAddend() bool { return !r.hasShortAddend() }

// stretch3x3 is some columns with no branch, after which the pointers move. If Length is set, they repeat until the
// output has moved so far.
type stretch3x3 struct {
	Columns               []column3x3
	InputStep, OutputStep int
	Length                int
}

// column3x3 puts the first two rows of a column into r2 and the third into r3, and adds them to some accumulators.
type column3x3 struct {
	// Padding, if set, is the zero point in both halfwords, which serves for all three rows from r2.
	Padding string
	Loads   []load3x3
	// Fills get the Zero point instead of a load. Middle has the second row until it joins the first.
	Fills  registers
	Zero   int
	Middle string
	Taps   []tap3x3
	// Result, if set, is complete, and goes to the Store.
	Result *dspRequantize
	Store  reach
}

type load3x3 struct {
	thumb
	reach
	To string
}

// tap3x3 multiplies by the weights of the first two rows in Pair, and by the Half of Single that has the third's.
type tap3x3 struct{ To, From, Pair, Third, Single, Half string }

// cursor is how far a pointer has moved along a row.
type cursor int

// reach moves it to an offset that a load or a store cannot reach.
func (c *cursor) reach(offset int) reach {
	if ahead := offset - int(*c); ahead >= 0 && ahead <= 4095 {
		return reach{Offset: ahead}
	}
	return reach{Advance: c.moveTo(offset)}
}

func (c *cursor) moveTo(offset int) int {
	step := offset - int(*c)
	*c = cursor(offset)
	return step
}

// walk3x3 goes along the outputs of one phase of a row, whose first window starts in the column `left`.
type walk3x3 struct {
	routine3x3
	lattice
	phase, outputs, left int
	input, output        *cursor
}

func (w walk3x3) position(column int) int { return w.left + column*w.spacing }
func (w walk3x3) inputAt(column int) int  { return w.position(column) * w.plane.Columns.InPitch }

func (w walk3x3) outputAt(output int) int {
	return (w.phase + output*w.phases) * w.plane.Columns.OutPitch
}

func (w walk3x3) isInside(column int) bool {
	return w.position(column) >= 0 && w.position(column) < w.plane.Columns.In.High()
}

func (w walk3x3) columns(first, end int) (list []column3x3) {
	sums := registers{"r11", "r12", "lr"}
	for j := first; j < end; j++ {
		// The accumulator of the next output to start is still free.
		c, third := column3x3{Zero: w.zero, Middle: sums[symbolic.CeilDiv(j, w.step)%3]}, "r3"
		if !w.isInside(j) || w.Mask == 0 {
			c.Padding, third = fmt.Sprintf("0x%04x%04[1]x", uint16(w.zero)), "r2"
		}
		for tap := range 3 {
			output := (j - tap) / w.step
			if j < tap || (j-tap)%w.step != 0 || output >= w.outputs {
				continue
			}
			sum := sums[output%3]
			from, single, half := []string{"r10", sum, sum}[tap], []string{"r7", "r7", "r8"}[tap], "btb"[tap:tap+1]
			if c.Taps = append(c.Taps, tap3x3{sum, from, register("r", 4+tap), third, single, half}); tap == 2 {
				c.Result, c.Store = new(w.onDSP(sum, "r9", "r2", "r3")), w.output.reach(w.outputAt(output))
			}
		}
		if c.Taps == nil {
			continue
		}
		for row, to := range []string{"r2", c.Middle, "r3"} {
			if c.Padding == "" && w.Mask>>row&1 == 0 {
				c.Fills = append(c.Fills, to)
			} else if c.Padding == "" {
				offset := w.inputAt(j) + len(c.Loads)*w.plane.Rows.TapPitch()
				c.Loads = append(c.Loads, load3x3{reach: w.input.reach(offset), To: to})
			}
		}
		list = append(list, c)
	}
	return list
}

// stretches unrolls as many outputs as fit some bytes of code. A loop takes them by threes, as the accumulators rotate.
func (w walk3x3) stretches(bytes int) []stretch3x3 {
	span, first := w.span(w.outputs), symbolic.RoundUp(2, w.step)
	for first < span && !w.isInside(first) {
		first += w.step
	}
	end := (w.outputs-1)*w.step + 1
	for end > first && !w.isInside(end-1) {
		end--
	}
	steady, most := max(end-first, 0)/w.step, bytes/(16*min(w.step, 3)+32+4*w.resultInstructions())
	body := 0
	for outputs := 3; w.outputs > most && outputs <= min(steady/2, max(most, 3)); outputs += 3 {
		if body == 0 || w.outputs-steady/outputs*outputs+outputs <= most {
			body = outputs
		}
	}
	if body == 0 {
		return []stretch3x3{{Columns: w.columns(0, span)}}
	}
	// The loop's pointers start at its first column, and at the first result that it stores.
	rounds, stored := steady/body, symbolic.CeilDiv(first-2, w.step)
	pointTo := func(s stretch3x3, outputs int) stretch3x3 {
		s.InputStep = w.input.moveTo(w.inputAt(first + outputs*w.step))
		s.OutputStep = w.output.moveTo(w.outputAt(stored + outputs))
		return s
	}
	head := pointTo(stretch3x3{Columns: w.columns(0, first)}, 0)
	loop := pointTo(stretch3x3{Columns: w.columns(first, first+body*w.step)}, body)
	loop.Length = w.outputAt(rounds*body) - w.outputAt(0)
	pointTo(stretch3x3{}, rounds*body)
	return []stretch3x3{head, loop, {Columns: w.columns(first+rounds*body*w.step, span)}}
}

// Row has the code for one row of the output, which leaves the pointers at the next if the routine Repeats.
func (r routine3x3) Row() (row []stretch3x3) {
	const rowCode = codeCacheBytes - 200 // the rest is for the ends of the row, and the loops around it
	a, l := r.plane.Columns, latticeOf(r.plane.Columns, true)
	w := walk3x3{routine3x3: r, lattice: l, input: new(cursor), output: new(cursor)}
	for w.phase = 0; w.phase < min(l.phases, a.Out.High()); w.phase++ {
		w.outputs, w.left = symbolic.CeilDiv(a.Out.High()-w.phase, l.phases), w.phase*a.Stride-a.Before.High()
		row = append(row, w.stretches(rowCode/l.phases)...)
	}
	if last := &row[len(row)-1]; r.Repeats() {
		last.InputStep, last.OutputStep = w.input.moveTo(r.plane.Rows.Step()), w.output.moveTo(r.RowPitch())
	}
	return row
}
