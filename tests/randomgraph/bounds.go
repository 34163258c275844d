package randomgraph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// errUnsuitable is the reason to draw a node anew: its result is too large, or depends on how its operands round.
var errUnsuitable = errors.New("the node has no well-defined result of a modest size")

// behaviour is what an operator does to floats.
type behaviour int

const (
	// mixes is for all that is not listed: each result depends on many elements, and is rounded many times.
	mixes behaviour = iota
	// scores is like mixes, for attention, whose softmax turns the relative error of a sum into an absolute one.
	scores
	// sums is like mixes, but exact on numbers with few digits.
	sums
	// keeps never rounds, and its results rise or fall with each operand.
	keeps
	// orders never rounds, and compares elements with each other.
	orders
	// rounds is element-wise, and exact on numbers with few digits.
	rounds
	// approximates is element-wise, with an error that does not vanish with the result.
	approximates
)

var behaviours = func() map[string]behaviour {
	table := map[string]behaviour{}
	for b, names := range map[behaviour]string{
		scores: `Attention MultiHeadAttention GroupQueryAttention`,
		sums:   `Conv ConvTranspose MatMul Gemm Einsum ReduceSum ReduceL1 ReduceSumSquare CumSum Col2Im FusedMatMul`,
		keeps: `Abs Neg Relu Clip Min Max Where Floor Ceil Round Sign ThresholdedRelu Equal Less Greater LessOrEqual
			GreaterOrEqual IsNaN IsInf Identity Dropout Reshape Flatten Squeeze Unsqueeze Transpose Slice Split Concat
			Expand Tile Pad Gather GatherElements GatherND DepthToSpace SpaceToDepth Trilu ReverseSequence OneHot
			CenterCropPad Shape Size Constant ConstantOfShape EyeLike Compress NonZero MaxPool GlobalMaxPool ReduceMax
			ReduceMin Range QLinearConv QLinearMatMul QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu
			QLinearAveragePool QLinearGlobalAveragePool QLinearConcat QLinearSoftmax QLinearWhere`,
		orders: `ArgMax ArgMin TopK Hardmax Unique NonMaxSuppression`,
		rounds: `Add Sub Mul Div Sum Mod Sqrt Reciprocal Cast CastLike PRelu LeakyRelu Shrink QuantizeLinear
			DequantizeLinear`,
		approximates: `Exp Log Pow Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Sigmoid Softplus
			Softsign Elu Selu Celu Gelu Mish HardSigmoid HardSwish Mean FastGelu QuickGelu BiasGelu`,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = b
		}
	}
	return table
}()

func behaviourOf(n *onnx.Node) behaviour {
	if n.OpType == "MaxPool" && len(n.Outputs) > 1 {
		return orders
	}
	return behaviours[n.OpType]
}

// roundoff is the relative error that one operator may add: eight units in the last place of a float32.
func roundoff(t tensor.Type) float64 {
	switch t {
	case tensor.Float64:
		return 0x1p-46
	case tensor.Float32:
		return 0x1p-20
	case tensor.Float16:
		return 0x1p-10
	}
	return 0 // Only casts reach the other types, and those round in one way.
}

// direction says whether an element of an operand moves up or down.
type direction func(operand int, element float64) float64

func (b behaviour) directions(moving int) []direction {
	random := rand.New(rand.NewPCG(1, 2))
	up, down := func(int, float64) float64 { return 1 }, func(int, float64) float64 { return -1 }
	either := func(int, float64) float64 { return float64(2*random.IntN(2) - 1) }
	apart := func(operand int, _ float64) float64 { return float64(1 - operand%2*2) }
	// A long sum of terms of one sign, such as a query times itself, is off by a share of the whole. Random moves cancel
	// there, and the result's own rounding does not show it where the sum is only a step on the way.
	outwards := func(_ int, element float64) float64 { return math.Copysign(1, element) }
	switch {
	case moving == 0:
		return nil
	case b == orders:
		return slices.Repeat([]direction{either}, 32)
	case b == scores:
		return []direction{up, outwards, either, either, either}
	case b == mixes || b == sums:
		return []direction{up, either, either, either}
	case moving == 1:
		return []direction{up, down}
	}
	return []direction{up, down, apart, func(operand int, _ float64) float64 { return -apart(operand, 0) }}
}

// apply evaluates a node without subgraphs, and bounds the errors of its results. Omitted operands are nil.
func (g *Graph) apply(n *onnx.Node, in []*value) ([]*value, error) {
	out, err := g.evaluate(n, in)
	if err != nil {
		return nil, err
	}
	b := behaviourOf(n)
	inexact := func(v *value) bool { return v != nil && (v.bounds != nil || !isShort(v.Tensor)) }
	if (b == sums || b == rounds) && !slices.ContainsFunc(slices.Concat(in, out), inexact) {
		return out, nil
	}
	reaches, moving := make([][]float64, len(in)), 0
	for i, v := range in {
		// Constants after the first operand may be parameters, such as an exponent.
		if reaches[i] = v.reach(b != keeps && b != orders && v != nil && (i == 0 || !v.constant)); reaches[i] != nil {
			moving++
		}
	}
	for _, towards := range b.directions(moving) {
		moved := slices.Clone(in)
		for i, reach := range reaches {
			if reach != nil {
				moved[i] = &value{name: in[i].name, Tensor: tensor.New(in[i].Type, in[i].Shape)}
				for k := range reach {
					moved[i].SetFloat(k, in[i].Float(k)+towards(i, in[i].Float(k))*reach[k])
				}
			}
		}
		others, err := g.evaluate(n, moved)
		if err != nil {
			return nil, errUnsuitable
		}
		for i, v := range out {
			if !v.widenTo(others[i].Tensor) {
				return nil, errUnsuitable
			}
		}
	}
	for _, v := range out {
		if v.addRounding(b, in); !v.isSharp() {
			return nil, errUnsuitable
		}
	}
	return out, nil
}

// evaluate runs one node by Smelt's parser and its evaluation in Go.
func (g *Graph) evaluate(n *onnx.Node, in []*value) ([]*value, error) {
	alone := *n
	alone.Inputs = make([]string, len(in))
	graph := &onnx.Graph{Nodes: []*onnx.Node{&alone}}
	var past history
	for i, v := range in {
		if v != nil {
			alone.Inputs[i], past = fmt.Sprint("operand", i), past.with(v.history)
			graph.Initializers = append(graph.Initializers, onnx.Initializer{Name: alone.Inputs[i], Tensor: v.Tensor})
		}
	}
	for _, name := range n.Outputs {
		graph.Outputs = append(graph.Outputs, onnx.ValueInfo{Name: name})
	}
	parsed, err := parser.Parse(newModel(g.Opset, graph, g.functions), parser.Options{})
	if err != nil {
		return nil, err
	}
	for _, v := range parsed.Graph.Outputs {
		if v.Shape.Size() > g.most.elements {
			return nil, errUnsuitable
		}
	}
	results, err := parsed.Graph.Evaluate()
	out := make([]*value, len(results))
	for i, data := range results {
		out[i] = &value{name: n.Outputs[i], Tensor: data, history: past.with(history{
			halved: data.Type.IsFloat() && data.Type.Bits() <= 16, dequantized: n.OpType == "DequantizeLinear",
		})}
	}
	return out, err
}

func (h history) with(other history) history {
	return history{
		h.halved || other.halved, h.coarse || other.coarse, h.dequantized || other.dequantized, h.dynamic || other.dynamic,
		cmp.Or(h.dispute, other.dispute),
	}
}

// isShort reports whether all elements lie on a grid so coarse that their sums and products are exact in any order.
func isShort(t *tensor.Tensor) bool {
	if !t.Type.IsFloat() {
		return true
	}
	digits := 17
	if t.Type.Bits() < 32 {
		return false
	} else if t.Size() < 4 { // or rounded results would often pass by chance
		digits = 10
	}
	_, exponent := math.Frexp(largest(t))
	return !slices.ContainsFunc(t.Floats(), func(x float64) bool {
		steps := math.Ldexp(x, digits-exponent)
		return steps != math.Trunc(steps)
	})
}

// largest is the greatest finite magnitude.
func largest(t *tensor.Tensor) float64 {
	most := 0.0
	for i := range t.Size() {
		if x := t.Float(i); isFinite(x) {
			most = max(most, math.Abs(x))
		}
	}
	return most
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// reach is how far each element may lie from its value, or nil if none can move. An operator's own rounding counts as
// an error of its operands, which is what shows a sum that cancels.
func (v *value) reach(rounded bool) []float64 {
	if v == nil || !v.Type.IsFloat() || v.pinned {
		return nil
	} else if !rounded {
		return v.bounds
	}
	reach := make([]float64, v.Size())
	for i := range reach {
		if x := v.Float(i); isFinite(x) {
			reach[i] = v.bound(i) + roundoff(v.Type)*math.Abs(x)
		}
	}
	return reach
}

func (v *value) bound(i int) float64 {
	if v.bounds == nil {
		return 0
	}
	return v.bounds[i]
}

func (v *value) widen(i int, bound float64) {
	if bound > v.bound(i) {
		if v.bounds == nil {
			v.bounds = make([]float64, v.Size())
		}
		v.bounds[i] = bound
	}
}

// widenTo makes the bounds cover another result. It is false if no bound can.
func (v *value) widenTo(other *tensor.Tensor) bool {
	if !v.Type.IsFloat() || !v.Shape.Equal(other.Shape) {
		return v.Equal(other)
	}
	for i := range v.Size() {
		gap := distance(v.Float(i), other.Float(i))
		if !isFinite(gap) {
			return false
		}
		v.widen(i, gap)
	}
	return true
}

// distance is 0 between two NaNs, and between equal infinities.
func distance(x, y float64) float64 {
	if x == y || math.IsNaN(x) && math.IsNaN(y) {
		return 0
	}
	return math.Abs(x - y)
}

// addRounding adds the error with which an operator gives its result.
func (v *value) addRounding(b behaviour, in []*value) {
	if !v.Type.IsFloat() || b == keeps || b == orders {
		return
	}
	// A few random moves can happen to cancel, so where many operands meet no bound is below the mean.
	unit, least := roundoff(v.Type), 0.0
	if b == mixes || b == scores || b == sums {
		for i := range v.Size() {
			if x := v.Float(i); isFinite(x) {
				least += (v.bound(i) + unit*math.Abs(x)) / float64(v.Size())
			}
		}
	}
	floor := 0.0
	if b == approximates { // A gate such as GELU's multiplies the error of its sigmoid by the operand.
		floor = 0.25 * max(largest(in[0].Tensor)/2, 1)
	} else if b == mixes || b == scores {
		floor = 0.25
	} else if v.Type == tensor.Float16 {
		floor = 0x1p-14 // the least normal number
	}
	for i := range v.Size() {
		if x := v.Float(i); isFinite(x) {
			v.widen(i, max(v.bound(i), least)+unit*(math.Abs(x)+floor))
		}
	}
}

// isSharp reports whether the bounds are small beside the values, so that a wrong result cannot hide in them.
func (v *value) isSharp() bool {
	share := 0x1p-12
	if v.coarse {
		share = 0x1p-4
	} else if v.halved {
		share = 0x1p-6
	}
	return v.bounds == nil || slices.Max(v.bounds) <= share*max(largest(v.Tensor), 0.125)
}

// Compare checks the outputs of each run against those of another runtime. Floats may differ by twice their bounds, since
// both round.
func (g *Graph) Compare(got, want [][]*tensor.Tensor) error {
	for i, run := range g.Runs() {
		if len(got[i]) != len(g.outputs) || len(want[i]) != len(g.outputs) {
			return fmt.Errorf("got %d outputs, want %d, and the graph has %d", len(got[i]), len(want[i]), len(g.outputs))
		}
		for k, name := range g.outputs {
			if err := run.values[name].compare(got[i][k], want[i][k]); err != nil {
				return fmt.Errorf("run %d, output %s: %w", i, name, err)
			}
		}
	}
	return nil
}

func (v *value) compare(got, want *tensor.Tensor) error {
	if got.Type != want.Type || !got.Shape.Equal(want.Shape) || !got.Shape.Equal(v.Shape) {
		return fmt.Errorf("got %v, want %v, and the node alone gives %v", got, want, v.Tensor)
	}
	var first string
	wrong := 0
	for i := range got.Size() {
		allowed := 2 * v.bound(i)
		right := got.At(i) == want.At(i) ||
			(v.Type.IsFloat() || allowed > 0) && distance(got.Float(i), want.Float(i)) <= allowed
		if right {
			continue
		} else if wrong++; wrong == 1 {
			first = fmt.Sprintf("element %d is %v, want %v within %.2g", i, got.At(i), want.At(i), allowed)
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d elements differ; %s", wrong, got.Size(), first)
	}
	return nil
}

// Tolerances gives, for each output of float32, the mean difference that Compare allows over its largest element.
func (g *Graph) Tolerances() []float64 {
	var shares []float64
	for _, name := range g.outputs {
		if v := g.values[name]; v.Type == tensor.Float32 && largest(v.Tensor) > 0 {
			total := 0.0
			for _, bound := range v.bounds {
				total += 2 * bound
			}
			shares = append(shares, total/float64(v.Size())/largest(v.Tensor))
		}
	}
	return shares
}
