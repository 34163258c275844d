package weights

import (
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// markSensitive finds the weights whose rounding to four bits costs a language model the most for the bytes that it
// saves: a tied embedding table, and the projections that make attention's values, unless those are many.
func (f *finder) markSensitive(all []*weight) {
	const mostShare = 6
	var values []*weight
	total, valueSize := 0, 0
	for _, w := range all {
		for _, other := range all {
			if w.isTable && other.products != nil && w.hasRowsOf(other) {
				w.sensitive, other.sensitive = true, true
			}
		}
	}
	for _, w := range all {
		if w.sensitive || w.isTable {
			continue
		}
		total += w.data.Size()
		if slices.ContainsFunc(w.products, func(name string) bool { return f.becomesValues(name, map[string]bool{}) }) {
			values, valueSize = append(values, w), valueSize+w.data.Size()
		}
	}
	for _, w := range values {
		w.sensitive = mostShare*valueSize <= total
	}
}

// hasRowsOf reports whether two matrices are the same, as exporters leave a table and its transpose.
func (w *weight) hasRowsOf(other *weight) bool {
	if w == other {
		return true
	}
	view, rows := tensor.Contiguous(other.data.Shape), w.data.Shape[0]
	if len(view.Shape) != 2 || !w.data.Shape.Equal(tensor.Permute(view.Shape, []int{other.rows, other.depth})) {
		return false
	}
	for row := range rows {
		for k := range w.data.Shape[1] {
			if w.data.At(row*w.data.Shape[1]+k) != other.data.At(row*view.Strides[other.rows]+k*view.Strides[other.depth]) {
				return false
			}
		}
	}
	return true
}

// becomesValues reports whether a tensor, or a part of it, is only moved about before attention takes it as values.
func (f *finder) becomesValues(name string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	return slices.ContainsFunc(f.readers[name], func(n *onnx.Node) bool {
		is := func(input int) bool { return input < len(n.Inputs) && n.Inputs[input] == name }
		passes := false
		switch n.OpType {
		case "GroupQueryAttention":
			return is(2) || is(0) && len(n.Inputs) > 2 && n.Inputs[2] == ""
		case "Attention", "MultiHeadAttention":
			return is(2)
		case "MatMul":
			return is(1) && f.isSoftmax(n.Inputs[0], mostViews)
		case "Add", "Concat":
			passes = true
		case "ScatterND", "ScatterElements": // into a cache of fixed size
			passes = is(2)
		case "TensorScatter":
			passes = is(1)
		case "Reshape", "Transpose", "Unsqueeze", "Squeeze", "Expand", "Tile", "Split", "Slice", "Cast", "Identity":
			passes = is(0)
		}
		return passes && slices.ContainsFunc(n.Outputs, func(next string) bool { return f.becomesValues(next, seen) })
	})
}

func (f *finder) isSoftmax(name string, budget int) bool {
	n := f.producers[name]
	if n == nil || budget == 0 {
		return false
	}
	return n.OpType == "Softmax" || slices.Contains([]string{"Cast", "Identity", "Dropout", "Where"}, n.OpType) &&
		slices.ContainsFunc(n.Inputs, func(input string) bool { return f.isSoftmax(input, budget-1) })
}
