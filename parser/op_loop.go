package parser

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() { register(onnxDomain, map[string]operator{"Loop": parseLoop}) }

// mostUnrolled bounds the iterations of a loop whose shapes change from one to the next.
const mostUnrolled = 1024

// loop is a Loop node. Its body maps the iteration's number, the condition and the carried values to the condition,
// the carried values and the rows to stack.
type loop struct {
	*node
	body             *onnx.Graph
	trips, condition *layers.Value
	initial          []*value
	stacks           int
}

func parseLoop(n *node) (outputs []*value) {
	l := &loop{node: n, body: n.subgraph("body")}
	l.trips = n.scalarOf(n.inOr(0, integer(math.MaxInt)), tensor.Int64, "trip count")
	l.condition = n.scalarOf(n.inOr(1, layers.Scalar(tensor.Bool, 1)), tensor.Bool, "condition")
	for i := 2; i < len(n.inputs); i++ {
		l.initial = append(l.initial, n.value(i))
	}
	if l.stacks = len(l.body.Outputs) - 1 - len(l.initial); l.stacks < 0 || len(l.body.Inputs) < 2 {
		n.Failf("its body has too few inputs or outputs for the condition and %d carried values", len(l.initial))
	}
	if l.stacks > 0 {
		l.bound("its trip count is the length of its scan outputs")
	}
	rolledErr := layers.Try(func() { outputs = l.rolled() })
	if needed, ok := errors.AsType[*valuesNeeded](rolledErr); rolledErr == nil || ok && len(needed.inputs) > 0 {
		n.Check(rolledErr)
		return outputs
	}
	if errors.Is(rolledErr, errTooManyNodes) {
		n.Check(rolledErr)
	}
	if layers.Try(func() { outputs = l.appending() }) == nil && outputs != nil {
		return outputs
	}
	return l.unrolled(fmt.Sprintf("it cannot stay a loop (%v), so it must be unrolled", rolledErr))
}

// bound returns the most iterations that there can be, and fixes the trip count if nothing else bounds it.
func (l *loop) bound(why string) (most int) {
	if err := layers.Try(func() { most = max(l.extent(l.trips, math.Inf(1)).Bound, 0) }); err != nil {
		l.Failf("%s: %w", why, err)
	}
	return most
}

// iterate adds the layers of one iteration, and returns the condition, the carried values and the rows.
func (l *loop) iterate(s *scope, number *layers.Value, carried []*value) (*layers.Value, []*value, []*layers.Value) {
	out := s.inline(l.body, slices.Concat(tensorValues([]*layers.Value{number, layers.Scalar(tensor.Bool, 1)}),
		carried)...)
	condition := s.scalarOf(s.plain(out[:1], "its condition")[0], tensor.Bool, "condition")
	return condition, out[1:][:len(carried)], s.plain(out[1+len(carried):], "a scan output")
}

func (s *scope) isTrue(v *layers.Value) bool { return v.IsConstant() && s.Data(v).Int(0) != 0 }

// count is the bound on the iterations, or Endless if none is needed or a C int cannot hold it.
func (l *loop) count() int {
	if !l.trips.IsConstant() && l.stacks == 0 || l.bound("") >= math.MaxInt32 {
		return layers.Endless
	}
	return l.bound("")
}

// rolled parses the body once, into a loop that runs in C.
func (l *loop) rolled() []*value {
	body, op := l.Body(), layers.Loop{Count: l.count()}
	carried := mapAll(l.initial, body.Carry)
	var number, proceed *layers.Value
	counter := func() *layers.Value {
		if number == nil {
			number = body.Carry(integer(0))
		}
		return number
	}
	var next []*value
	var rows []*layers.Value
	l.within(body, func(s *scope) {
		given := integer(0)
		if slices.Contains(captures(&onnx.Graph{Nodes: l.body.Nodes, Outputs: l.body.Outputs}), l.body.Inputs[0].Name) {
			given = counter()
		}
		proceed, next, rows = l.iterate(s, given, carried)
		rows = mapValues(rows, s.fixedIfCropped)
	})
	if !sameForms(carried, next, sameShape) {
		l.Failf("a carried value changes its shape or length")
	}

	results := flatten(next)
	op.While = op.Count == layers.Endless || !l.trips.IsConstant() || !l.isTrue(l.condition) || !l.isTrue(proceed)
	if op.While || number != nil {
		results = append(results, body.Add(counter(), integer(1)))
	}
	counted := len(results) - 1
	if op.While && l.stacks == 0 {
		op.Count = layers.Endless
	} else if op.Count == layers.Endless {
		l.Failf("its scan outputs have no bound; export it with a constant trip count, which may be generous")
	}
	if op.While {
		body.Carry(goesOn(l.Builder, l.condition, integer(0), l.trips))
		results = append(results, goesOn(body.Builder, proceed, results[counted], body.Capture(l.trips)))
	}
	out := body.Loop(op, slices.Concat(results, rows)...)
	stacked := out[len(results):]
	if op.While {
		stacked = mapValues(stacked, func(v *layers.Value) *layers.Value { return l.Limit(v, 0, out[counted]) })
	}
	return append(unflatten(next, out), tensorValues(stacked)...)
}

// goesOn tells whether there is another iteration after some that are done.
func goesOn(b *layers.Builder, condition, done, trips *layers.Value) *layers.Value {
	return b.Apply(layers.And, condition, b.Apply(layers.Less, done, trips))
}

// unrolled parses the body for each iteration. One that the data may skip becomes a branch.
func (l *loop) unrolled(why string) []*value {
	trips := l.bound(why)
	condition, carried, done := l.condition, l.initial, integer(0)
	columns := make([][]*layers.Value, l.stacks)
	for i := range trips {
		condition = goesOn(l.Builder, condition, integer(i), l.trips)
		if trips > mostUnrolled && l.isSwitch(condition) {
			l.decides(condition, why)
		}
		if condition.IsConstant() && !l.isTrue(condition) {
			break
		}
		if i == mostUnrolled || trips > mostUnrolled && !condition.IsConstant() {
			l.Failf("%s, but may have more than %d iterations", why, mostUnrolled)
		}
		var rows []*layers.Value
		out := l.branch(condition, func(s *scope, capture func(*layers.Value) *layers.Value) []*value {
			proceed, next, made := l.iterate(s, integer(i), mapAll(carried, capture))
			rows = made
			return slices.Concat(tensorValues([]*layers.Value{proceed, integer(i + 1)}), next, tensorValues(rows))
		}, func(s *scope, capture func(*layers.Value) *layers.Value) []*value {
			blank := mapValues(rows, func(v *layers.Value) *layers.Value {
				l.needFixed(v, axesFrom(v, 0)...)
				return s.Broadcast(layers.Like(v, 0), v.Shape...)
			})
			return slices.Concat(tensorValues([]*layers.Value{layers.Scalar(tensor.Bool, 0), capture(done)}),
				mapAll(carried, capture), tensorValues(blank))
		})
		condition, done, carried = out[0].tensors[0], out[1].tensors[0], out[2:][:len(carried)]
		for k, row := range flatten(out[2+len(carried):]) {
			columns[k] = append(columns[k], row)
		}
	}
	if l.stacks > 0 && len(columns[0]) == 0 {
		// Only the body knows the shape of the rows, also where there are none.
		_, _, rows := l.iterate(l.scope, done, carried)
		columns = slices.Collect(slices.Chunk(rows, 1))
	}
	outputs := slices.Clone(carried)
	for _, rows := range columns {
		outputs = append(outputs, tensorValue(l.Limit(l.stack(0, rows), 0, done)))
	}
	return outputs
}

// stack joins tensors of one shape along a new axis.
func (s *scope) stack(axis int, parts []*layers.Value) *layers.Value {
	return s.Concat(axis, mapValues(parts, func(v *layers.Value) *layers.Value {
		if !sameShape(v, parts[0]) {
			s.Failf("%s and %s cannot be stacked", parts[0].Describe(), v.Describe())
		}
		return s.Reshape(v, slices.Insert(slices.Clone(v.Shape), axis, 1)...)
	})...)
}
