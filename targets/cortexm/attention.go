package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/rowwise"
)

// The names of the helpers in dsp_transformer.h and helium_transformer.h.
const (
	dspSet    rowwise.Set = "dsp"
	heliumSet rowwise.Set = "mve"
)

// dots is the plan of a routine that takes the dot products of up to three Rows with each of some pairs of columns.
// Both lie in the scratch, a Pitch of bytes apart.
type dots struct {
	thumb
	scheduler
	Rows, Pitch, ResultPitch int
	// A round is so many Steps of a word or a vector, and takes Length elements. Unless it is Looped, there is one.
	Steps, Length int
	Looped        bool
	// Bytes says that the elements are int8, and that each column has a bias. Otherwise they are int16.
	Bytes bool
	// Holds says that the rows stay in vector registers.
	Holds bool
}

// dotsOf cuts a length into the rounds that waste the least. A loop's round costs half a step.
func dotsOf(length, perStep, stepBytes, mostSteps int) dots {
	steps := symbolic.CeilDiv(length, perStep)
	d := dots{Steps: min(steps, mostSteps), Looped: steps > mostSteps}
	cost := func(each int) int { return symbolic.CeilDiv(steps, each) * (2*each + 1) }
	for each := d.Steps; d.Looped && each > 0; each-- {
		if cost(each) < cost(d.Steps) {
			d.Steps = each
		}
	}
	d.Length, d.Pitch = d.Steps*perStep, symbolic.CeilDiv(steps, d.Steps)*d.Steps*stepBytes
	return d
}

// Rounds spells how many rounds take a length.
func (d dots) Rounds(length any) string {
	return "(" + sum(length, d.Length-1) + ") / " + sum(d.Length)
}

// dotsProduct is one multiplication of a step: of a Row by a Column, into a Sum.
type dotsProduct struct {
	Row, Column int
	Sum         string
}

// Products lists those of a step, given the number of the first sum's register and the distance to the next.
func (d dots) Products(first, apart int) []dotsProduct {
	var list []dotsProduct
	for i := range 2 * d.Rows {
		list = append(list, dotsProduct{i / 2, i % 2, register("r", first+i*apart)})
	}
	return list
}

// attentionDots are the two products of a QAttention.
type attentionDots struct{ Score, Mix dots }

// plan stages each key, and each column of the values, as one row. Keys of bytes are followed by their biases.
func (a attentionDots) plan(set rowwise.Set, l *layers.Layer, plan *targets.Plan) error {
	const mostRows, deepest, farthestStore = 3, 256, 4088
	if max(l.Inputs[0].Shape[3], l.Inputs[2].Shape[3]) > deepest {
		return errors.New("its queries or values are too long")
	}
	s := rowwise.Staging{
		Set: set, Tile: min(l.Inputs[0].Shape[2], mostRows), QueryBytes: a.Score.Pitch,
		Keys: a.Mix.Pitch / 2, Width: symbolic.CeilDiv(l.Inputs[2].Shape[3], 2) * 2,
	}
	if set == dspSet {
		s.Tile = min(s.Tile, 1+farthestStore/(4*s.Keys))
	}
	if s.KeyBytes, s.ValueBytes = s.Keys*a.Score.Pitch, s.Width*a.Mix.Pitch; a.Score.Bytes {
		s.KeyBytes += 4 * s.Keys
		if held := s.Tile * a.Score.Steps; held <= vectorRegisters-2 {
			a.Score.Holds, a.Score.scheduler = true, schedulerFrom(held)
		}
	}
	a.Score.Rows, a.Score.ResultPitch, a.Mix.Rows, a.Mix.ResultPitch = s.Tile, 4*s.Keys, s.Tile, 4*s.Width
	s.Own = a
	return s.Plan(l, plan)
}

// mixSteps is the most steps in a round over the keys. Short rounds let a causal layer skip more.
func mixSteps(l *layers.Layer, most int) int {
	if l.Op.(layers.QAttention).Causal || l.Inputs[1].IsDynamic() {
		return most / 2
	}
	return most
}

func parseDSPAttention(l *layers.Layer, plan *targets.Plan) error {
	const mostSteps = 16 // which stay in a small instruction cache
	k := l.Inputs[1].Shape
	return attentionDots{
		Score: dotsOf(symbolic.CeilDiv(k[3], 4)*4, 2, 4, mostSteps), Mix: dotsOf(k[2], 2, 4, mixSteps(l, mostSteps)),
	}.plan(dspSet, l, plan)
}

func parseHeliumAttention(l *layers.Layer, plan *targets.Plan) error {
	k := l.Inputs[1].Shape
	a := attentionDots{dotsOf(k[3], vectorBytes, vectorBytes, 16), dotsOf(k[2], vectorBytes/2, vectorBytes, mixSteps(l, 8))}
	a.Score.Bytes, a.Score.scheduler, a.Mix.scheduler = true, schedulerFrom(0), schedulerFrom(0)
	return a.plan(heliumSet, l, plan)
}

// heliumNorm is the plan of helium_qnorm.S.tmpl. Its Rounds take 16 elements each, and then the Rest follows.
type heliumNorm struct {
	rowwise.Norm
	scheduler
	Op           layers.QNorm
	Rounds, Rest int
}

func parseHeliumQNorm(l *layers.Layer, plan *targets.Plan) error {
	if err := heliumSet.ParseNorm(l, plan); err != nil {
		return err
	}
	shared := plan.Params
	plan.Params = func(c *targets.Call) any {
		p := shared(c).(rowwise.Norm)
		return heliumNorm{p, schedulerFrom(4), l.Op.(layers.QNorm), p.Length / vectorBytes, p.Length % vectorBytes}
	}
	return nil
}
