package simd

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// hasQuads reports whether the instruction set multiplies four bytes in each lane, and not only two int16.
func (m machine) hasQuads() bool { return m.DotProduct == "int8" }

// checkRequant refuses what integer.h cannot requantise.
func checkRequant(r *layers.Requant) error {
	const leastShift = 6
	switch {
	case r == nil:
	case r.Type != tensor.Int8 && r.Type != tensor.Int16:
		return errors.New("it requantises neither to int8 nor to int16")
	case r.Shift < leastShift:
		return errors.New("its scale is too large")
	}
	return nil
}

// qfilter is what the kernels of QConv share.
type qfilter struct {
	qgrid
	Lanes int
	// Size is the bytes of a staged element: 1 in quads and 2 in pairs.
	Size int
	// Head is the words before the weights of a vector of channels: its biases, multipliers, and offsets or carries.
	Head int
	// flip is what staging adds to each input.
	flip int
}

func (m machine) newQFilter(l *layers.Layer, plan *targets.Plan) (qfilter, error) {
	op, x, w := l.Op.(layers.QConv), l.Inputs[0], l.Inputs[1]
	if x.Shape.Size() == 0 || w.Shape.Size() == 0 {
		return qfilter{}, errors.New("it has an empty operand")
	}
	grid, err := newQGrid(l, op.Window, plan)
	if err := errors.Join(err, checkRequant(op.Requant), targets.RequireConstants(l.Inputs[1:]...)); err != nil {
		return qfilter{}, err
	}
	f := qfilter{qgrid: grid, Lanes: m.Lanes, Size: 2, Head: m.Lanes}
	if m.hasQuads() && hasByteWeights(l) && x.Type == tensor.Int8 {
		f.Size, f.flip = 1, m.InputFlip
	}
	if op.Requant != nil {
		f.Head += m.Lanes
	}
	if op.HasOffsets() {
		f.Head += m.Lanes
	}
	if op.Exact {
		f.Head += m.Lanes
	}
	return f, nil
}

// hasByteWeights reports whether a QConv's weights, less their zero points, are sure to be int8.
func hasByteWeights(l *layers.Layer) bool {
	middle := int(l.Inputs[1].Type.Min()) + 128
	return !slices.ContainsFunc(l.Op.(layers.QConv).WeightZeros, func(zero int) bool { return zero != middle })
}

// perWord is how many elements a word has.
func (f qfilter) perWord() int { return 4 / f.Size }

// qpacking says how weights become the constant "panels", which has a row of words for each vector of channels: the
// head, and then a vector for each step.
type qpacking struct {
	vectors, steps int
	// size is the bytes of a weight.
	size int
	// channel gives the output channel of a lane, or -1.
	channel func(vector, lane int) int
	// weight gives the index, among a channel's own, of the weight that meets an element of a step's word, or -1.
	weight func(vector, lane, step, element int) int
}

// stepWords is the words that the weights of a step take.
func (f qfilter) stepWords(p qpacking) int { return f.Lanes * p.size / f.Size }

func (f qfilter) pack(l *layers.Layer, p qpacking, reach layers.Reach) ([]targets.Packed, error) {
	op := l.Op.(layers.QConv)
	constants, err := targets.Constants(l.Inputs[1:]...)
	if err != nil {
		return nil, err
	}
	weights, depth, words := op.CenteredWeights(constants[0]), constants[0].Shape[1:].Size(), f.Head+p.steps*f.stepWords(p)
	panels := tensor.New(tensor.Int32, tensor.Shape{p.vectors, words})
	for i := range p.vectors * f.Lanes {
		vector, lane := i/f.Lanes, i%f.Lanes
		channel := p.channel(vector, lane)
		if channel < 0 {
			continue
		}
		own, bias := weights[channel*depth:][:depth], constants[1].Int(channel)
		for _, weight := range own {
			bias -= int64((op.InputZero + f.flip) * weight)
		}
		if op.Exact { // a sum is kept as its lowest 24 bits and a carry
			panels.SetInt(vector*words+f.Head-f.Lanes+lane, bias>>24)
			bias &= 1<<24 - 1
		}
		panels.SetInt(vector*words+lane, int64(int32(bias)))
		if op.Requant != nil {
			panels.SetInt(vector*words+f.Lanes+lane, int64(op.Requant.Multipliers[channel]))
		}
		if op.HasOffsets() {
			panels.SetInt(vector*words+2*f.Lanes+lane, int64(op.Requant.Offsets[channel]))
		}
		for k := range p.steps * f.perWord() {
			step, element := k/f.perWord(), k%f.perWord()
			if at := p.weight(vector, lane, step, element); at >= 0 {
				bytes := panels.Data[4*(vector*words+f.Head+step*f.stepWords(p))+(lane*f.perWord()+element)*p.size:]
				for b := range p.size {
					bytes[b] = byte(own[at] >> (8 * b))
				}
			}
		}
	}
	return []targets.Packed{{Name: "panels", Data: panels, Reach: reach}}, nil
}
