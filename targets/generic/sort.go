package generic

import (
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// heap is a heap of row numbers, as the template "sift" sees it.
type heap struct {
	Order order
	// LastOnTop puts on top the row that comes last in the order.
	LastOnTop bool
	// element spells the heap's element @.
	element string
}

// order compares rows of so many Columns. Key spells column k of row @.
type order struct {
	Type       tensor.Type
	Descending bool
	Columns    symbolic.Int
	Key        string
}

// comparison is what the template "precedes" sees.
type comparison struct {
	Order order
	A, B  string
}

// At spells an element of the heap.
func (h heap) At(position string) string { return strings.ReplaceAll(h.element, "@", position) }

// Compare asks whether row a comes before row b.
func (h heap) Compare(a, b string) comparison { return comparison{h.Order, a, b} }

// parseSort keeps the heap in the output.
func parseSort(l *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(c *targets.Call) any {
		x, row, column := c.X(), c.Y().Loops("i").With(-1, "@"), "k"
		if x.Extent(-1).Is(1) {
			column = "0"
		}
		key, _ := x.Load(row, column)
		element, _ := c.Y().Load(row)
		return heap{order{x.Type, l.Op.(layers.Sort).Descending, x.Extent(-1), key}, true, element}
	}
	return nil
}

// parseSuppression keeps a heap of boxes in the scratch, with the best score on top.
func parseSuppression(l *layers.Layer, plan *targets.Plan) error {
	plan.Scratch = func(tensor.Shape) int { return tensor.Int32.Bytes(max(l.Inputs[0].Shape[1], 1)) }
	plan.Params = func(c *targets.Call) any {
		score, _ := c.In(1).Load("n", "c", "@")
		return suppression{heap{order{c.In(1).Type, true, symbolic.Const(1), score}, false, "heap[@]"}, c}
	}
	return nil
}

// suppression is what non_max_suppression.c.tmpl sees.
type suppression struct {
	Heap heap
	call *targets.Call
}

// Box returns what the template "box" sees.
func (s suppression) Box(number string) any {
	return struct {
		Call   *targets.Call
		Number string
	}{s.call, number}
}
