package probe

import (
	"context"
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Reference is an evaluation of the whole model.
type Reference string

const (
	// AsParsed is the graph before any pass, so it shows a pass that changes the model's meaning.
	AsParsed Reference = "parsed"
	// FixedLengths is the model parsed for the shapes of one run, so it shows a bound that was taken for a length.
	FixedLengths Reference = "fixed_lengths"
)

// Comparison is that of a run's outputs with a reference.
type Comparison struct {
	Reference Reference
	// Skipped says why some or all outputs could not be compared, or is nil.
	Skipped error
}

// compareWithModel stops at the first difference.
func compareWithModel(ctx context.Context, m *parser.Model, inputs, got []*tensor.Tensor, rounding targets.Vector,
) ([]Comparison, *Difference) {
	draws, hasLengths := false, false
	m.Graph.Walk(func(l *layers.Layer) {
		_, limits := l.Op.(layers.Limit)
		draws, hasLengths = draws || layers.IsRandom(l.Op), hasLengths || limits
	})
	if draws {
		return []Comparison{{AsParsed, errors.New("the model draws random numbers")}}, nil
	}
	want, err := m.Graph.Evaluate(inputs...)
	if err != nil {
		return []Comparison{{AsParsed, err}}, nil
	}
	want = want[:len(want)-len(m.Variables)]
	j := &judge{ctx: ctx, model: m, inputs: inputs, parsed: filledParts(m.Outputs, want), rounding: rounding}
	got = filledParts(m.Outputs, got)
	difference, skipped := j.compare(got, j.parsed)
	comparisons := []Comparison{{AsParsed, skipped}}
	if difference != nil || !hasLengths {
		return comparisons, difference
	}
	if want, skipped = m.EvaluateWithFixedLengths(inputs); skipped == nil {
		difference, skipped = j.compare(got, want)
	}
	return append(comparisons, Comparison{FixedLengths, skipped}), difference
}

// filledParts cuts the caches among the outputs to their counter, past which they may hold anything.
func filledParts(described []ports.Port, outputs []*tensor.Tensor) []*tensor.Tensor {
	outputs = slices.Clone(outputs)
	at := 0
	for _, port := range described {
		if port.Role == ports.Cache {
			outputs[at] = port.Filled(outputs[at], int(outputs[len(outputs)-1].Int(0)))
		}
		at += len(port.Slots)
	}
	return outputs
}

// judge compares the outputs of whole models, in which rounding adds up.
type judge struct {
	ctx   context.Context
	model *parser.Model
	// parsed are the results of the model's graph for the inputs.
	inputs, parsed []*tensor.Tensor
	// spreads is nil until an output is further off than one rounding explains.
	spreads []float64
	// rounding tells how products may round their operands.
	rounding targets.Vector
}

const (
	// spreadFactor covers the chance that a few noisy evaluations all stay closer than the target does.
	spreadFactor = 3
	// leastScale covers what cancels inside a layer, as in the tail of a GELU, which no noise reaches.
	leastScale = 0.01
)

// compare checks as many outputs as are wanted. The error tells of one that it could not judge.
func (j *judge) compare(got, want []*tensor.Tensor) (*Difference, error) {
	var names []string
	for _, port := range j.model.Outputs {
		names = append(names, slices.Repeat([]string{port.Name}, len(port.Slots))...)
	}
	var skipped error
	for i := range want {
		difference := compareOutput(names[i], got[i], want[i])
		if difference == nil {
			continue
		}
		if j.spreads == nil {
			j.spreads = spreadsOf(j.ctx, j.model, j.inputs, j.parsed, j.rounding)
		}
		if spread := j.spreads[i]; spread == unstable {
			skipped = errors.New("rounding alone can change the shape of an output, or make it infinite")
			continue
		} else if difference.Wrong > 0 {
			a := allowanceFor(nil, want[i], 0)
			a.Absolute += spreadFactor*spread + leastScale*a.Relative
			difference = firstDifference(names[i], got[i], want[i], func(k int) bool {
				return a.Admits(got[i].At(k), want[i].At(k))
			})
		}
		if difference != nil {
			return difference, nil
		}
	}
	return nil, skipped
}
