package quantize

import (
	"math"
	"slices"

	"github.com/smelt/smelt/onnx"
)

// step is a node, with those after it that become part of the same integer layer.
type step struct {
	*onnx.Node
	role role
	// operands are the inputs that are quantised if the step is. They include some constants, but no weights.
	operands []string
	// results are the floats that the last of its nodes gives.
	results []string
	// product is set if the step has weights, and clamp if a Relu or a Clip ends it.
	product *product
	clamp   *onnx.Node
	// recurrence is set for a recurrent layer, which has no results on a grid.
	recurrence *recurrence
	// source, for a mapping, is the tensor of which its result is a function.
	source string
	// isTail says that no product comes after it, and feedsPort that an output which is to be integers does.
	isTail, feedsPort bool
	// isInteger says that it is quantised, and isRaised that it must not be.
	isInteger, isRaised bool
}

func (s *step) roundsWeights() bool {
	return s.isInteger && (s.product != nil || s.recurrence != nil) || s.role == embedding && !s.isRaised
}

// needsOneType reports whether the step's kernels take operands only of the type of their result.
func (s *step) needsOneType() bool {
	return s.product != nil || s.role == combining && s.OpType != "Softmax"
}

func (s *step) touches(is func(tensor string) bool) bool {
	return slices.ContainsFunc(s.operands, is) || slices.ContainsFunc(s.results, is) || s.role == mapping && is(s.source)
}

// findSteps gives each node that is not part of an earlier one's step its own.
func (p *plan) findSteps() {
	absorbed, sources := map[*onnx.Node]bool{}, map[string]string{}
	for _, n := range p.nodes {
		if absorbed[n] {
			continue
		}
		s := &step{Node: n, results: slices.DeleteFunc(slices.Clone(n.Outputs), func(y string) bool { return !p.varies(y) })}
		if p.steps = append(p.steps, s); p.kept[n] || len(s.results) == 0 || p.classifyRecurrence(s) || p.classifyAttention(s) {
			continue
		}
		p.classify(s, sources)
		if s.product != nil {
			for _, folded := range s.product.folded {
				absorbed[folded], s.results = true, folded.Outputs
			}
		}
		if next := p.onlyReader(s.results[0]); (s.role == multiplying || s.role == combining) && p.isClamp(next) {
			absorbed[next], s.clamp, s.results = true, next, next.Outputs
		}
		if s.role == mapping {
			sources[s.results[0]] = s.source
		}
	}
}

func (p *plan) isClamp(n *onnx.Node) bool {
	operator := p.operator(n)
	return (operator == "Relu" || operator == "Clip") && !p.kept[n] && !slices.ContainsFunc(n.Inputs[1:], p.varies)
}

// classify finds a step's role and operands. Sources has the source of each earlier mapping's result.
func (p *plan) classify(s *step, sources map[string]string) {
	operator := p.operator(s.Node)
	s.role, s.operands = p.roles[s.Node], slices.DeleteFunc(slices.Clone(s.Inputs), func(x string) bool { return !p.varies(x) })
	if isArithmetic(operator) {
		s.role = combining
	}
	switch {
	case s.role == multiplying:
		p.classifyProduct(s)
	case operator == "Gather" && len(s.operands) == 0:
		if s.role = floating; isEmbeddingTable(p.constant(s.Inputs[0])) {
			s.role = embedding
		}
	case len(s.operands) == 0, s.role != moving && len(s.results) > 1:
		s.role = floating
	case s.role == moving:
		p.classifyMove(s)
	case s.role != floating && p.mapsOneTensor(s, sources):
		s.role = mapping
	case s.role == mapping:
		s.role = floating
	case s.role == combining:
		p.classifyCombination(s)
	}
}

func (p *plan) classifyProduct(s *step) {
	switch s.product = p.productOf(s.Node); {
	case p.isFrontEnd(s):
		s.role, s.product, p.macs[s.Node] = floating, nil, 0
	case s.product != nil:
		s.operands = s.Inputs[:1]
	case s.OpType == "MatMul" && p.isQuantizable(s.Inputs[0]) && p.isQuantizable(s.Inputs[1]):
		s.operands = s.Inputs
	default:
		s.role = floating
	}
}

// isQuantizable is false for what follows from shapes, since the samples need not show its range.
func (p *plan) isQuantizable(name string) bool {
	data := p.constant(name)
	return p.varies(name) || data != nil && !slices.ContainsFunc(data.Floats(), isMask)
}

// isMask reports whether a constant is there to rule something out, and would leave no precision for the rest.
func isMask(v float64) bool { return !(v > -1e3 && v < math.MaxFloat32) }

func (p *plan) classifyMove(s *step) {
	mode := s.Attribute("mode")
	switch {
	case s.OpType == "Concat":
		if s.operands = s.Inputs; slices.ContainsFunc(s.Inputs, func(x string) bool { return !p.isQuantizable(x) }) {
			s.operands = slices.DeleteFunc(slices.Clone(s.Inputs), func(x string) bool { return !p.varies(x) })
			s.role = combining
		}
	case len(s.operands) > 1 || s.operands[0] != s.Inputs[0], s.OpType == "Dropout" && inputOf(s.Node, 2) != "":
		s.role = floating
	case s.OpType == "Resize" && (mode != nil && mode.String != "nearest" || s.Attribute("extrapolation_value") != nil):
		s.role = combining
	case s.OpType == "Pad" && inputOf(s.Node, 2) != "":
		if filler := p.constant(s.Inputs[2]); filler == nil || filler.Size() != 1 || filler.Float(0) != 0 {
			s.role = floating
		}
	}
}

// mapsOneTensor reports whether a step is a function of one tensor and of numbers, and sets its source.
func (p *plan) mapsOneTensor(s *step, sources map[string]string) bool {
	if s.role != mapping && !isArithmetic(s.OpType) || dividesByOperand(s) {
		return false
	}
	for _, x := range s.Inputs {
		source := x
		if earlier, isMapped := sources[x]; isMapped && p.homes[p.writers[x]] == p.homes[s.Node] {
			source = earlier
		}
		switch v := p.tensors[x]; {
		case x == "", v != nil && v.IsConstant() && v.Shape.Size() == 1:
		case !p.varies(x), s.source != "" && s.source != source, !v.Shape.Equal(p.tensors[s.results[0]].Shape):
			return false
		default:
			s.source = source
		}
	}
	return true
}

func isArithmetic(operator string) bool {
	return slices.Contains([]string{"Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum"}, operator)
}

func dividesByOperand(s *step) bool {
	return s.OpType == "Div" && slices.Contains(s.operands, s.Inputs[1])
}

func (p *plan) classifyCombination(s *step) {
	isSum := s.OpType == "Add" || s.OpType == "Sub"
	switch {
	case dividesByOperand(s), !isArithmetic(s.OpType) && (len(s.operands) > 1 || s.operands[0] != s.Inputs[0]):
		s.role = floating
	case !isSum:
	case !p.isQuantizable(s.Inputs[0]) || !p.isQuantizable(s.Inputs[1]),
		// The samples need not show how far an attention mask can go.
		len(s.operands) > 1 && p.operator(p.onlyReader(s.results[0])) == "Softmax":
		s.role = floating
	default:
		s.operands = s.Inputs
	}
}
