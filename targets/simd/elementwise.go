package simd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

type elementwiseParams struct {
	Flat   *targets.Call
	Pieces []piece
	// Reads tells which inputs the program uses.
	Reads []bool
}

func (m machine) parseElementwise(l *layers.Layer, plan *targets.Plan) error {
	program := l.Op.(layers.Elementwise).Program
	switch {
	case len(program) == 1:
		return errors.New("it only copies")
	case l.Outputs[0].Shape.Size() < m.Lanes:
		return errors.New("it has less than a vector")
	case slices.ContainsFunc(program, callsLibrary):
		return errors.New("it calls the C library for each element")
	}
	reads := make([]bool, len(l.Inputs))
	for _, step := range program {
		if step.Op == layers.Arg {
			reads[step.Input] = true
		}
	}
	plan.Params = func(c *targets.Call) any {
		flat := c.Flat()
		rows, last := flat.Y().Loops("i").Except(-1), flat.Y().Rank()-1
		return elementwiseParams{flat, within(rows, m.pieces(rows, last, flat.Y().Extent(last))), reads}
	}
	return inLanes(program)
}

func callsLibrary(step layers.Step) bool {
	return slices.Contains([]layers.ScalarOp{
		layers.Tan, layers.Asin, layers.Acos, layers.Atan, layers.Sinh, layers.Cosh, layers.Asinh, layers.Acosh, layers.Atanh,
		layers.Rem, layers.Pow,
	}, step.Op)
}

// isLaneFloat reports whether a type is a float that vectors load and store.
func isLaneFloat(t tensor.Type) bool {
	return t == tensor.Float32 || t == tensor.Float16 || t == tensor.BFloat16
}

// inLanes refuses a program that the template "vector program" cannot compute exactly in lanes of floats.
func inLanes(p layers.Program) error {
	if len(p) > 0 && p.Type() == tensor.Int32 {
		return errors.New("its result is int32")
	}
	for _, step := range p {
		from := step.Type
		if len(step.Args) > 0 {
			from = p[step.Args[0]].Type
		}
		isByte := step.Type == tensor.Int8 || step.Type == tensor.Uint8
		fits := isLaneFloat(step.Type) || step.Type == tensor.Bool
		switch {
		case from == tensor.Int32: // as in the sums of an integer product, which are corrected and then scaled
			fits = step.Op == layers.Cast && step.Type == tensor.Float32 ||
				slices.Contains([]layers.ScalarOp{layers.Arg, layers.Const, layers.Add, layers.Sub, layers.Mul}, step.Op)
		case step.Op == layers.Bitcast:
			fits = false
		case isByte && step.Op == layers.Cast:
			fits = from.IsFloat() || from == tensor.Bool
		case isByte:
			fits = slices.Contains([]layers.ScalarOp{layers.Arg, layers.Const, layers.Select, layers.Min, layers.Max}, step.Op)
		}
		if !fits {
			return fmt.Errorf("it has a step %s of %v to %v", step.Op, from, step.Type)
		}
	}
	return nil
}
