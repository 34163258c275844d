package simd

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// qpanel is a few vectors of channels on each round of its Loops; see the template "qtiles". Their weights are At a row
// of the panels. Each of the Tiles reads staged inputs from In on, and writes from Out on.
type qpanel struct {
	Loops, Tiles vec.Nest
	At, In, Out  vec.Pointer
	Result       tensor.Type
	// Quads has bytes multiplied, and not int16. ByVectors has each lane read an input of its own.
	// Widens says that pairs of weights are stored as int8.
	Quads, ByVectors, Widens bool
	Sums                     []qsum
	// On each round of the Steps, the Products use some vectors of Weights. They count from StepInputs and StepWeights.
	Steps                   vec.Nest
	StepInputs, StepWeights vec.Pointer
	Weights                 []vec.Pointer
	Products                []qmultiply
	// The Stream prefetches the next panel, which lies so many bytes Ahead.
	Stream vec.Stream
	Ahead  int
	// Rereads keeps the compiler from passing inputs from step to step, in scalar registers.
	Rereads bool
	// Small quads may have Extras.
	Small  bool
	Extras []qextras
	// Orders, if set, is where the panel's are. A step's lies as far from there as its weights from the panel's first.
	Orders *vec.Pointer
	// Octets, if set, replace the Steps where the compiler's flags allow.
	Octets *qoctets
	// CarryEvery, if set, is after how many rounds exact sums must move their upper bits to their carries.
	CarryEvery int
	// Factors are the vectors that the Stores requantise with.
	Factors []qvector
	Stores  []qstore

	channels int
}

// Dot names the operation that multiplies.
func (p qpanel) Dot() string {
	switch {
	case p.Small:
		return "smelt_vi_small_quads"
	case p.Quads:
		return "smelt_vi_quads"
	}
	return "smelt_vi_pairs"
}

// qvector is a variable that is loaded from an address.
type qvector struct {
	Name string
	At   vec.Pointer
}

// qsum is a vector of sums. It starts as a Copy of another or, if that is empty, from its Bias.
type qsum struct {
	Name, Copy  string
	Bias, Carry vec.Pointer
}

// qmultiply adds to a sum some inputs times one of the step's vectors of weights.
type qmultiply struct {
	Sum     string
	Input   vec.Pointer
	Weights int
}

// qstore is up to four sums that are stored together, in Runs that are adjacent both there and in the output.
type qstore struct {
	qresults
	Runs []qrun
}

// qrun is so many Bytes from the First on.
type qrun struct {
	To           vec.Pointer
	First, Bytes int
}

// qresults is vectors of words that become one of results; see the template "qresults".
type qresults struct {
	Name string
	// Scaled is empty if the words are requantised already.
	Words  []string
	Scaled []qscaling
	// Range is nil if the one vector of words is the result.
	Range *layers.Range
}

// Four is the words, repeated to fill a vector of bytes.
func (r qresults) Four() []string { return slices.Repeat(r.Words, 4)[:4] }

// qscaling requantises the variable Sums in place, with other variables. Offsets may be empty.
type qscaling struct {
	*layers.Requant
	Sums, Multipliers, Offsets string
}

// IsUsual reports whether the upper word of the product decides the result.
func (s qscaling) IsUsual() bool { return !s.TiesToEven && s.Offsets == "" && s.Shift > 32 }

// qloop is one of the loops in which a tile is summed. It moves on by bytes of staged inputs and steps of weights.
type qloop struct {
	counter             string
	count, bytes, steps int
}

// qtiler arranges the sums of a tile.
type qtiler struct {
	qgrid
	// A row of the panels has the layout, and so many steps. The box has so many channels of a group.
	layout                     gemm.Layout
	steps, channels            int
	requant                    *layers.Requant
	exact, byVectors, matrices bool
	// extras is the room for extra steps, which are the last.
	extras int
	// window, if set, is how many rounds of the last loop pick from the same inputs.
	window int
	// place gives the byte of the inputs and the step of the weights at which a sum starts.
	place func(row, column, vector int) (input, step int)
	loops []qloop
	// inner, if it has a count, is a loop that each round spells out.
	inner qloop
}

// words is the length of a row of the panels, and stepWords that of a step in it.
func (t qtiler) words() int     { return t.layout.Bytes(t.steps*t.layout.KR) / 4 }
func (t qtiler) stepWords() int { return t.layout.NR * t.layout.KR * t.layout.Bits / 32 }

// head is a vector in the head of one of a panel's rows.
func (t qtiler) head(vector, field int) vec.Pointer {
	return vec.Fixed("panel", vector*t.words()+field*t.layout.NR)
}

// panels cuts the channels into panels of so many vectors, and a last one with the rest. locate adds the loops over the
// tiles of each, and moves its pointers there.
func (t qtiler) panels(vectors int, locate func(p *qpanel, channel symbolic.Int)) (panels []qpanel) {
	width := vectors * t.layout.NR
	for _, piece := range vec.Cover("m", symbolic.Const(t.channels), width, width) {
		p := qpanel{
			Loops: piece.Loops, In: vec.Pointer{Name: "staged"}, channels: piece.Count.High(),
			At:    vec.Pointer{Name: "panels", Offset: piece.Start.Div(t.layout.NR).Times(t.words())},
			Quads: t.layout.KR == 4, ByVectors: t.byVectors, Widens: t.layout.KR*t.layout.Bits < 32,
		}
		if p.Result = tensor.Int32; t.requant != nil {
			p.Result = t.requant.Type
		}
		t.addSums(&p)
		if t.addSteps(&p); t.matrices {
			p.Octets = t.octets(&p)
		}
		locate(&p, piece.Start)
		panels = append(panels, p)
	}
	return panels
}

func (t qtiler) addSums(p *qpanel) {
	lanes, head := t.layout.NR, len(t.layout.Head)
	vectors := symbolic.CeilDiv(p.channels, lanes)
	for pixel := range t.rows.tile * t.columns.tile {
		row, column := pixel/t.columns.tile, pixel%t.columns.tile
		for v := range vectors {
			sum := qsum{Name: fmt.Sprintf("s%d_%d", pixel, v), Bias: t.head(v, 0), Carry: t.head(v, head-1)}
			if pixel > 0 {
				sum.Copy = p.Sums[v].Name
			}
			input, step := t.place(row, column, v)
			for i := range max(t.inner.count, 1) {
				weights := v*t.words() + head*lanes + (step+i*t.inner.steps)*t.stepWords()
				p.multiply(sum.Name, input+i*t.inner.bytes, vec.Fixed("w", weights))
			}
			p.Sums = append(p.Sums, sum)
			t.store(p, v, row*t.rows.OutPitch+column*t.columns.OutPitch+v*lanes)
		}
	}
	// In this order, each input is loaded once.
	slices.SortStableFunc(p.Products, func(a, b qmultiply) int { return a.Input.Offset.High() - b.Input.Offset.High() })
	for v := 0; v < vectors && t.requant != nil; v++ {
		s := t.scaling("", v)
		if p.Factors = append(p.Factors, qvector{s.Multipliers, t.head(v, 1)}); s.Offsets != "" {
			p.Factors = append(p.Factors, qvector{s.Offsets, t.head(v, 2)})
		}
	}
}

func (p *qpanel) multiply(sum string, input int, weights vec.Pointer) {
	i := slices.IndexFunc(p.Weights, func(other vec.Pointer) bool { return other.Offset.Is(weights.Offset.High()) })
	if i < 0 {
		i, p.Weights = len(p.Weights), append(p.Weights, weights)
	}
	p.Products = append(p.Products, qmultiply{sum, vec.Fixed("a", input), i})
}

func (t qtiler) scaling(sums string, vector int) qscaling {
	s := qscaling{Requant: t.requant, Sums: sums, Multipliers: fmt.Sprint("m", vector)}
	if t.requant.Offsets != nil {
		s.Offsets = fmt.Sprint("o", vector)
	}
	return s
}

// store has the panel's last sum, which is of one of its vectors, written at an offset.
func (t qtiler) store(p *qpanel, vector, at int) {
	sum, result, together := p.Sums[len(p.Sums)-1].Name, p.Result, 1
	if result == tensor.Int8 {
		together = 4
	}
	if (len(p.Sums)-1)%together == 0 {
		p.Stores = append(p.Stores, qstore{qresults: qresults{Name: fmt.Sprint("results", len(p.Stores))}})
	}
	s, used := &p.Stores[len(p.Stores)-1], min(t.layout.NR, p.channels-vector*t.layout.NR)
	for f := range t.fold {
		to, first := at+f*t.columns.OutPitch/t.fold, result.Bytes(len(s.Words)*t.layout.NR+f*used)
		if n := len(s.Runs) - 1; n >= 0 && s.Runs[n].First+s.Runs[n].Bytes == first &&
			s.Runs[n].To.Offset.Is(to-s.Runs[n].Bytes/result.Bytes(1)) {
			s.Runs[n].Bytes += result.Bytes(used)
		} else {
			s.Runs = append(s.Runs, qrun{vec.Fixed("out", to), first, result.Bytes(used)})
		}
	}
	if s.Words = append(s.Words, sum); t.requant != nil {
		s.Scaled, s.Range = append(s.Scaled, t.scaling(sum, vector)), &t.requant.Range
	}
}

// walk adds some of the tile's loops to a nest, and returns where their round reads.
func (t qtiler) walk(nest *vec.Nest, loops []qloop) (inputs, weights vec.Pointer) {
	inputs.Name, weights.Name = "in", "panel"
	for depth, l := range loops {
		i := nest.Count(l.counter, l.count)
		weights = weights.Add(i.Times(l.steps * t.stepWords()))
		if t.window > 0 && depth == len(loops)-1 {
			i = i.Div(t.window).Times(t.window)
		}
		inputs = inputs.Add(i.Times(l.bytes))
	}
	return inputs, weights
}

func (t qtiler) addSteps(p *qpanel) {
	// A sum of 24 bits has room for so many words of products.
	const mostUnrolled, wordsBeforeCarry = 72, 126
	p.StepInputs, p.StepWeights = t.walk(&p.Steps, t.loops)
	products := len(p.Products)
	for i, loop := range slices.Backward(p.Steps) {
		if products *= loop.To.High(); products <= mostUnrolled {
			p.Steps[i].Unroll = vec.Short
		}
	}
	if t.exact {
		p.CarryEvery = wordsBeforeCarry * len(p.Sums) / len(p.Products)
	}
}
