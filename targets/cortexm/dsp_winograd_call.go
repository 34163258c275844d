package cortexm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/targets"
)

// winogradCall is the plan of dsp_winograd.c.tmpl.
type winogradCall struct {
	slideRows
	Points, ProductsOffset, WeightsOffset int
	Passes                                []winogradPass
	// Finishes has a routine for each number of lines that a block can have.
	Finishes []winogradFinish
}

// winogradPass multiplies by some panels. Each Channel of one then has its Products, its Constants and its Results.
type winogradPass struct {
	slidePass
	Channel                      loop
	Products, Constants, Results string
	Packed                       string
	// Transform is nil if the Packed weights are transformed already.
	Transform *winogradTransform
}

func (w *winograd) describe(call *targets.Call) winogradCall {
	box, b := w.blockOf(call, w.tile)
	p := winogradCall{slideRows: w.widening(w.walker(call, b), w.listWords()), Points: w.points}
	p.ProductsOffset, p.Fills = p.WideOffset+w.wideWords(b), true
	p.WeightsOffset = p.ProductsOffset + w.productWords(b)
	p.Inside = fmt.Sprintf("i < %s && %s", p.WideRows, p.Inside)
	for panel, r := range w.routine(w.tile, b).panelLoops(box.channels) {
		pass := winogradPass{slidePass: p.pass(r, "products", "wide"), Channel: loopTo("c", r.Channels)}
		filter := sum("filters", scaled(panel, call.Packed["weights"].Stride(0)))
		pass.Panel, pass.Filter, pass.Packed = panel, "transformed", sum(filter, 2*r.Channels)
		if w.isStored {
			pass.Filter = pass.Packed
		} else {
			pass.Transform = &winogradTransform{Points: w.points, Rows: w.rows.taps, Pairs: w.pairs(r.Channels)}
		}
		pass.Products = sum("products", scaled(pass.Channel, r.channelPitch))
		pass.Constants = sum(filter, scaled(pass.Channel, 2))
		pass.Results = sum("target", scaled(panel, w.tile.Channels), pass.Channel)
		p.Passes = append(p.Passes, pass)
	}
	for lines := 1; lines <= min(b.lines, box.rows); lines++ {
		if !p.Rows.Out.IsConst() || w.rows.phases > 1 || lines == b.lines || lines == box.rows%b.lines {
			p.Finishes = append(p.Finishes, winogradFinish{
				scaling: w.scaling, Points: w.points, Lines: lines, height: b.lines,
				linePitch: p.LinePitch, pixelPitch: p.Columns.OutPitch,
			})
		}
	}
	return p
}

// winogradTransform is the plan of dsp_winograd_weights.S.tmpl. Each of the Points has so many Pairs of weights.
type winogradTransform struct {
	thumb
	Points, Rows, Pairs int
}

// Words has a register for each row. The odd bytes are widened in place, and the even ones into the Spares.
func (t winogradTransform) Words() registers  { return consecutive("r", 2, t.Rows) }
func (t winogradTransform) Spares() registers { return consecutive("r", 2+t.Rows, t.Rows) }

// Evaluate spells the stores of the values that a polynomial with the coefficients g has at the points. It overwrites g.
func (t winogradTransform) Evaluate(g registers, offset int) string {
	var lines []string
	do := func(mnemonic, to, a, b string) string {
		lines = append(lines, fmt.Sprintf("%s16 %s, %s, %s", mnemonic, to, a, b))
		return to
	}
	store := func(value string, point int) {
		const reach = 4096
		at := 4*point*t.Pairs + offset
		lines = append(lines, t.Add("r0", "r0", at-at%reach), fmt.Sprintf("str %s, [r0, #%d]", value, at%reach),
			t.Subtract("r0", "r0", at-at%reach))
	}
	store(g[0], 0)
	store(g.Last(), t.Points-1)
	even, odd := everyNth(g, 0, 2), everyNth(g, 1, 2)
	evenSum := g[0]
	for _, term := range even[1:] {
		evenSum = do("sadd", "r12", evenSum, term)
	}
	for point, mnemonic := range []string{"sadd", "ssub"} {
		value := evenSum
		for _, term := range odd {
			value = do(mnemonic, "lr", value, term)
		}
		store(value, 1+point)
	}
	if t.Points == 6 {
		for _, part := range []registers{even, odd} {
			for i := len(part) - 1; i > 0; i-- {
				do("sadd", part[i], part[i], part[i])
				do("sadd", part[i], part[i], part[i])
				do("sadd", part[i-1], part[i-1], part[i])
			}
		}
		do("sadd", g[1], g[1], g[1])
		store(do("sadd", "lr", g[0], g[1]), 3)
		store(do("ssub", "lr", g[0], g[1]), 4)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// winogradFinish is the plan of dsp_winograd.S.tmpl, which stores the first Lines of a block's height.
type winogradFinish struct {
	thumb
	scaling
	Points, Lines, height int
	linePitch, pixelPitch int
}

// Products has a register for each point. Those of 1 and -1, and of 2 and -2, then get their sum and their difference.
func (f winogradFinish) Products() registers { return consecutive("r", 2, f.Points) }

// Inverse undoes a multiplication by 3 in 32 bits.
func (winogradFinish) Inverse() int { return -0x55555555 }

func (f winogradFinish) Result() dspRequantize { return f.onDSP("r2", "r9", "r10", "lr") }

// winogradLine is row N of a block. It is made of the sums or the differences at Ones and at Twos. The last row also has
// the product at infinity.
type winogradLine struct {
	N          int
	Ones, Twos string
	IsLast     bool
	Store      reach
}

// winogradColumn is the Lines of a pixel, after which the output moves by Step.
type winogradColumn struct {
	Lines []winogradLine
	Step  int
}

func (f winogradFinish) Column() (c winogradColumn) {
	var output cursor
	for i := range f.Lines {
		ones, twos := register("r", 3+i%2), register("r", 5+i%2)
		c.Lines = append(c.Lines, winogradLine{i, ones, twos, i == f.height-1, output.reach(i * f.linePitch)})
	}
	c.Step = output.moveTo(f.pixelPitch)
	return c
}
