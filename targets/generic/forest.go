package generic

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// forestFormat says which tables a forest has. It is the Format of the table "targets".
type forestFormat struct {
	// Linked decisions name their children. Otherwise they lie in preorder, and count the decisions on their low side.
	Linked bool
	// Missing says that the lowest bit of a feature's number sends a NaN to the low side.
	Missing bool
	Targets bool
	// Each of these says that a table holds codes, which number the distinct values in another.
	CodedThresholds, CodedLeaves, CodedWeights bool
}

// forestTables is a forest in one of its forms.
type forestTables struct {
	forestFormat
	tables []targets.Packed
}

// parseForest packs a forest in the form that takes the fewest bytes.
func parseForest(l *layers.Layer, plan *targets.Plan) error {
	op := l.Op.(layers.Forest)
	plan.Pack = func() ([]targets.Packed, error) {
		best := linkedForest(op)
		if other := preorderForest(op); other != nil && other.bytes() <= best.bytes() {
			best = other
		}
		var firsts []int
		for _, tree := range op.Trees {
			firsts, best.Targets = append(firsts, tree.Target), best.Targets || tree.Target != 0
		}
		return append(best.tables,
			targets.Packed{Name: "targets", Data: leastIntegers(firsts), Format: best.forestFormat}), nil
	}
	return nil
}

// linkedForest suits decisions with several parents, as tests for equality make.
func linkedForest(op layers.Forest) *forestTables {
	f := &forestTables{forestFormat: forestFormat{Linked: true}}
	var roots, children []int
	for _, tree := range op.Trees {
		roots = append(roots, tree.Root)
	}
	for _, d := range op.Decisions {
		children = append(children, d.High, d.Low)
	}
	f.add("roots", leastIntegers(roots))
	f.add("children", leastIntegers(children))
	f.addTests(op.Decisions, op.Leaves.Type)
	f.CodedWeights = f.addFloats("weights", op.Leaves.Type, op.Leaves.Floats())
	return f
}

// preorderForest needs no links: a subtree's size tells where its sibling begins, and how many leaves it has.
// It is nil if shared decisions, which it repeats, would make it far larger.
func preorderForest(op layers.Forest) *forestTables {
	most := 2 * len(op.Decisions)
	var decisions []layers.Decision
	var sizes, lows, rows []int
	var visit func(at int)
	visit = func(at int) {
		if at < 0 {
			rows = append(rows, ^at)
		} else if own := len(decisions); own <= most {
			decisions, lows = append(decisions, op.Decisions[at]), append(lows, 0)
			visit(op.Decisions[at].Low)
			lows[own] = len(decisions) - own - 1
			visit(op.Decisions[at].High)
		}
	}
	for _, tree := range op.Trees {
		before := len(decisions)
		visit(tree.Root)
		sizes = append(sizes, len(decisions)-before)
	}
	if len(decisions) > most {
		return nil
	}
	f := &forestTables{}
	f.add("sizes", leastIntegers(sizes))
	f.add("lows", leastIntegers(lows))
	f.addTests(decisions, op.Leaves.Type)
	f.addLeaves(op.Leaves, rows)
	return f
}

func (f *forestTables) add(name string, data *tensor.Tensor) {
	f.tables = append(f.tables, targets.Packed{Name: name, Data: data})
}

func (f *forestTables) bytes() (total int) {
	for _, table := range f.tables {
		total += len(table.Data.Data)
	}
	return total
}

func (f *forestTables) addTests(decisions []layers.Decision, t tensor.Type) {
	f.Missing = slices.ContainsFunc(decisions, func(d layers.Decision) bool { return d.MissingLow })
	features, thresholds := make([]int, len(decisions)), make([]float64, len(decisions))
	for i, d := range decisions {
		if features[i], thresholds[i] = d.Feature, d.Threshold; f.Missing {
			features[i] *= 2
		}
		if d.MissingLow {
			features[i]++
		}
	}
	f.add("features", leastIntegers(features))
	f.CodedThresholds = f.addFloats("thresholds", t, thresholds)
}

// addLeaves gives each leaf in turn its own weights, or else the number of its row of them.
func (f *forestTables) addLeaves(leaves *tensor.Tensor, rows []int) {
	weights, width, codes := leaves.Floats(), leaves.Shape[1], leastIntegers(rows)
	if f.CodedLeaves = len(codes.Data)+len(leaves.Data) < leaves.Type.Bytes(len(rows)*width); f.CodedLeaves {
		f.add("leaf_codes", codes)
	} else {
		var repeated []float64
		for _, row := range rows {
			repeated = append(repeated, weights[row*width:][:width]...)
		}
		weights = repeated
	}
	f.CodedWeights = f.addFloats("weights", leaves.Type, weights)
}

// addFloats adds a table, and reports whether it has only the distinct values, with their codes in NAME_codes.
func (f *forestTables) addFloats(name string, t tensor.Type, values []float64) (coded bool) {
	const worthALoad = 64 // bytes
	var distinct []float64
	numbers, known := make([]int, len(values)), map[uint64]int{}
	for i, v := range values {
		bits := tensor.FloatScalar(t, v).Bits
		if _, ok := known[bits]; !ok {
			known[bits], distinct = len(distinct), append(distinct, v)
		}
		numbers[i] = known[bits]
	}
	codes := leastIntegers(numbers)
	if coded = len(codes.Data)+t.Bytes(len(distinct))+worthALoad < t.Bytes(len(values)); coded {
		f.add(name+"_codes", codes)
		values = distinct
	}
	f.add(name, tensor.FromFloats(t, tensor.Shape{len(values)}, values...))
	return coded
}

// leastIntegers returns integers in the least type that holds them all.
func leastIntegers(values []int) *tensor.Tensor {
	shape := tensor.Shape{len(values)}
	for _, t := range []tensor.Type{tensor.Uint8, tensor.Int8, tensor.Uint16, tensor.Int16} {
		if !slices.ContainsFunc(values, func(v int) bool { return v < int(t.Min()) || v > int(t.Max()) }) {
			return tensor.FromInts(t, shape, values...)
		}
	}
	return tensor.FromInts(tensor.Int32, shape, values...)
}
