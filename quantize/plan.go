package quantize

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/onnx"
)

// plan says which steps run on integers, and which tensors are quantised for them.
type plan struct {
	*graph
	Options
	// kept has the nodes that the user keeps in float, and unreached those that no sample reaches.
	kept, unreached map[*onnx.Node]bool
	// wide has the tensors that are raised to int16, and released the inputs and outputs that are left float.
	wide, released map[string]bool
	steps          []*step
	// producers has the step of each result, and stepOf that of each node which begins one.
	producers map[string]*step
	stepOf    map[*onnx.Node]*step
	// quantized lists the tensors that get a grid, each once, in the order in which they are computed.
	quantized, integerPorts []string
	// isRounded has the tensors that follow any rounding.
	isQuantized, isRounded map[string]bool
	// isRecurrent has the results of the recurrences.
	isRecurrent map[string]bool
}

var errNoProducts = errors.New("there is nothing to quantise: the samples reach no float32 Conv, ConvTranspose, Gemm, " +
	"MatMul or recurrent layer that is not kept in float; export the model in float32, or use --weights")

func newPlan(g *graph, o Options) (*plan, error) {
	kept, err := onnx.SelectNodes(g.model.Graph, o.KeepFloat)
	if err != nil {
		return nil, fmt.Errorf("--keep-float: %w", err)
	}
	p := &plan{graph: g, Options: o, kept: kept, unreached: map[*onnx.Node]bool{}, isRecurrent: map[string]bool{}}
	p.findSteps()
	if p = p.with(nil); !p.hasIntegerProducts() {
		return nil, errNoProducts
	}
	return p, p.checkPorts()
}

func (p *plan) hasIntegerProducts() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.role == multiplying && s.isInteger })
}

// with returns the plan that has the same steps, and only the given raises.
func (p plan) with(raises []raise) *plan {
	var all raise
	for _, r := range raises {
		all = raise{append(all.wide, r.wide...), append(all.released, r.released...), append(all.float, r.float...)}
	}
	floated := setOf(all.float)
	p.wide, p.released, p.quantized, p.integerPorts = setOf(all.wide), setOf(all.released), nil, nil
	p.steps, p.producers, p.stepOf = slices.Clone(p.steps), map[string]*step{}, map[*onnx.Node]*step{}
	for i, original := range p.steps {
		s := *original
		s.isInteger, s.isRaised = false, floated[s.Node] || p.unreached[s.Node]
		p.steps[i], p.stepOf[s.Node] = &s, &s
		for _, y := range s.results {
			p.producers[y] = &s
		}
	}
	p.findTail()
	p.followIntegers()
	p.dropUnwanted()
	p.keepMovesOfIntegers()
	p.findIntegerPorts()
	p.listQuantized()
	return &p
}

// readingSteps returns the steps that need the elements of a tensor. One is nil where a step reads it as no operand.
func (p *plan) readingSteps(name string) []*step {
	var steps []*step
	for _, n := range p.readers[name] {
		if operator := p.operator(n); operator == "Shape" || operator == "Size" {
			continue
		}
		s := p.stepOf[n]
		if s != nil && !slices.Contains(s.operands, name) {
			s = nil
		}
		steps = append(steps, s)
	}
	return steps
}

func isInteger(s *step) bool { return s != nil && s.isInteger }

func (p *plan) findTail() {
	feedsProduct, feedsPort := map[string]bool{}, map[string]bool{}
	for _, s := range slices.Backward(p.steps) {
		s.isTail = !slices.ContainsFunc(s.results, func(y string) bool { return feedsProduct[y] })
		s.feedsPort = slices.ContainsFunc(s.results, func(y string) bool { return feedsPort[y] || p.wantsPort(y) })
		read, bodies := slices.Clone(s.Inputs), s.Subgraphs()
		for _, body := range bodies {
			for _, v := range body.Outputs {
				read = append(read, v.Name)
			}
		}
		for _, x := range read {
			isLoop := bodies != nil && s.OpType != "If"
			feedsProduct[x] = feedsProduct[x] || s.role == multiplying || !s.isTail || isLoop
			feedsPort[x] = feedsPort[x] || s.feedsPort
		}
	}
}

// availability is how near a tensor is to being integers.
type availability int

const (
	computedInFloat availability = iota
	// convertible is an input or a constant, which loses nothing more by being quantised.
	convertible
	onGrid
)

// followIntegers marks the products, and each step whose operands are integers anyway.
func (p *plan) followIntegers() {
	available := map[string]availability{}
	for name := range p.tensors {
		if p.isInput[name] && p.wantsPort(name) {
			available[name] = onGrid
		} else if p.isInput[name] || p.fixed[name] {
			available[name] = convertible
		}
	}
	for _, s := range p.steps {
		for _, x := range s.operands {
			if s.role == multiplying && !s.isRaised && !p.fixed[x] {
				available[x] = onGrid
			}
		}
	}
	for _, s := range p.steps {
		if s.role == floating || s.role == embedding || s.isRaised {
			continue
		}
		least, most := onGrid, computedInFloat
		for _, x := range s.operands {
			least, most = min(least, available[x]), max(most, available[x])
		}
		isView := s.role == moving && len(s.operands) == 1
		s.isInteger = s.role == multiplying || isView || most == onGrid && least > computedInFloat && !p.decodes(s)
		for _, y := range s.results {
			if isView {
				available[y] = max(available[y], most)
			} else if s.isInteger {
				available[y] = onGrid
			}
		}
	}
}

// decodes reports whether a step after the last product mixes unlike things, as a detector's does with its boxes and
// scores. One grid would spoil them, and floats cost little there.
func (p *plan) decodes(s *step) bool {
	return s.isTail && !s.feedsPort && (s.OpType == "Concat" || s.role == combining && isArithmetic(s.OpType) &&
		slices.ContainsFunc(s.Inputs, func(x string) bool { return !p.varies(x) }))
}

// dropUnwanted leaves in float the steps whose results only float steps read, such as the start of a normalisation that
// is spelled out. It also keeps moves from rounding floats that are needed as they are.
func (p *plan) dropUnwanted() {
	for _, s := range slices.Backward(p.steps) {
		if !s.isInteger || s.role == multiplying {
			continue
		}
		wanted, needsFloats := false, false
		for _, y := range s.results {
			readers := p.readingSteps(y)
			wanted = wanted || p.isOutput[y] || slices.ContainsFunc(readers, isInteger)
			needsFloats = needsFloats || p.isOutput[y] ||
				slices.ContainsFunc(readers, func(r *step) bool { return !isInteger(r) })
		}
		s.isInteger = wanted && (!needsFloats || !p.movesFloats(s)) && !p.movesSteps(s)
	}
}

// keepMovesOfIntegers spells out the grid after each move of integers, even where only floats read it. That loses
// nothing. ONNX Runtime would add those nodes itself, in a way that from opset 21 on makes it refuse the model.
func (p *plan) keepMovesOfIntegers() {
	for _, s := range p.steps {
		if s.role == moving && len(s.operands) == 1 && !s.isRaised && isInteger(p.producers[s.operands[0]]) {
			s.isInteger = true
		}
	}
}

// movesFloats reports whether a step only moves what no integer step has computed.
func (p *plan) movesFloats(s *step) bool {
	if s.role != moving || len(s.operands) > 1 {
		return false
	}
	x := s.operands[0]
	if producer := p.producers[x]; producer != nil {
		return !producer.isInteger || p.movesFloats(producer)
	}
	return !p.wantsPort(x)
}

func (p *plan) listQuantized() {
	p.isQuantized, p.isRounded = map[string]bool{}, map[string]bool{}
	list := func(name string) {
		if !p.isQuantized[name] {
			p.isQuantized[name], p.isRounded[name], p.quantized = true, true, append(p.quantized, name)
		}
	}
	for _, s := range p.steps {
		for _, name := range slices.Concat(s.operands, s.results) {
			if s.isInteger && !p.isInsideTable(name) {
				list(name)
			}
		}
		follows := s.Subgraphs() != nil || slices.ContainsFunc(s.Inputs, func(x string) bool {
			return p.isRounded[x] || p.isIntegerPort(x) || p.isInput[x] && !p.isPort[x]
		})
		for _, y := range s.results {
			p.isRounded[y] = p.isRounded[y] || follows
		}
	}
	for _, name := range p.integerPorts {
		list(name)
	}
}

func (p *plan) isMoved(name string) bool {
	s := p.producers[name]
	return isInteger(s) && s.role == moving
}

// isInsideTable reports whether a tensor is only a part of a function's formula.
func (p *plan) isInsideTable(name string) bool {
	s := p.producers[name]
	return isInteger(s) && s.role == mapping && !p.isOutput[name] && !p.leavesTable(name, s.source)
}

// leavesTable reports whether a tensor is read by anything but the functions of a source.
func (p *plan) leavesTable(name, source string) bool {
	return slices.ContainsFunc(p.readingSteps(name), func(r *step) bool {
		return !isInteger(r) || r.role != mapping || r.source != source
	})
}

// floatNodes lists the nodes that compute on floats.
func (p *plan) floatNodes() []string {
	var names []string
	for _, s := range p.steps {
		if !s.isInteger && (len(s.results) > 0 || s.recurrence != nil) && s.role != moving && s.role != embedding && s.Subgraphs() == nil {
			names = append(names, s.Label())
		}
	}
	return names
}

// mostListed bounds a list in a notice.
const mostListed = 5

func (p *plan) notices() []string {
	var heavy, unreached []string
	for _, s := range p.steps {
		switch {
		case s.isInteger || p.kept[s.Node] || len(s.results) == 0 || !p.sumsProducts(s.Node) || p.isFrontEnd(s):
		case p.unreached[s.Node]:
			unreached = append(unreached, label(s.Node))
		case !s.isRaised:
			heavy = append(heavy, label(s.Node))
		}
	}
	return slices.Concat(notice("these nodes have no integer form, and stay in float", heavy),
		notice("no sample reaches these nodes, so they stay in float", unreached), p.portNotices())
}

func notice(text string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	return []string{text + ": " + mistake.List(items, mostListed)}
}

// sumsProducts reports whether a node is one that users expect to be quantised, or may hide such.
func (p *plan) sumsProducts(n *onnx.Node) bool {
	return p.roles[n] == multiplying ||
		slices.Contains([]string{"", "Attention", "Einsum", "GRU", "LSTM", "RNN"}, p.operator(n))
}
