package cortexm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// wordSteps spells the steps that a vector of words can take. They are those of per-channel affine maps and PReLU.
var wordSteps = map[layers.ScalarOp]string{
	layers.Add: "(smelt_vi)((smelt_vu)t%d + (smelt_vu)t%d)",
	layers.Mul: "(smelt_vi)((smelt_vu)t%d * (smelt_vu)t%d)",
	layers.And: "t%d & t%d",
	layers.Min: "smelt_vi_min(t%d, t%d)",
	layers.Max: "smelt_vi_max(t%d, t%d)",
}

// checkWordProgram refuses a program unless words can hold each of its values as they are, up to its last cast.
func checkWordProgram(p layers.Program) error {
	for i, step := range p {
		isWord := step.Type == tensor.Int32
		switch step.Op {
		case layers.Arg, layers.Const, layers.Min, layers.Max:
			isWord = isWord || step.Type == tensor.Int8
		case layers.Cast: // the last keeps the lowest byte, as a store does
			isWord = isWord || i == len(p)-1
		case layers.ShiftRight:
			count := p[step.Args[1]]
			isWord = isWord && count.Op == layers.Const && uint64(count.Value.Int()) < 32
		default:
			isWord = isWord && wordSteps[step.Op] != ""
		}
		if !isWord {
			return fmt.Errorf("it has a step %s of %v", step.Op, step.Type)
		}
	}
	if !slices.ContainsFunc(p, func(s layers.Step) bool { return s.Op == layers.Mul }) {
		return errors.New("it scales nothing")
	}
	return nil
}

// heliumIntegerMap is the plan of helium_integer_map.c.tmpl.
type heliumIntegerMap struct {
	rows
	// Steps spells each of the program's for four elements from k on.
	Steps    []string
	OutPitch int
}

func parseHeliumIntegerMap(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	plan.Params = func(call *targets.Call) any {
		p := heliumIntegerMap{rows: vectorRows(call.Flat())}
		p.OutPitch = p.Flat.Y().Stride(p.axis)
		for _, step := range program {
			p.Steps = append(p.Steps, p.spell(program, step))
		}
		return p
	}
	return checkWordProgram(program)
}

func (p heliumIntegerMap) spell(program layers.Program, step layers.Step) string {
	switch step.Op {
	case layers.Arg:
		pitch := p.strides()[step.Input]
		return fmt.Sprintf("smelt_mve_load_%v(%s, %d)", step.Type, sum(register("in", step.Input), scaled("k", pitch)), pitch)
	case layers.Const:
		return fmt.Sprintf("smelt_vi_set((int32_t)%d)", step.Value.Int())
	case layers.Cast:
		return register("t", step.Args[0])
	case layers.ShiftRight:
		return fmt.Sprintf("t%d >> %d", step.Args[0], program[step.Args[1]].Value.Int())
	}
	return fmt.Sprintf(wordSteps[step.Op], step.Args[0], step.Args[1])
}
