package weights

import (
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// weight is a constant of a model, and how its nodes use it.
type weight struct {
	name  string
	data  *tensor.Tensor
	graph *onnx.Graph
	// node is the Constant that holds the data, or nil for an initializer.
	node *onnx.Node
	axes
	used, kept bool
	// isTable says that rows are looked up in it, and products names the results of multiplying by it.
	isTable  bool
	products []string
	// sensitive weights do not bear four bits well.
	sensitive bool
}

// axes says which axis of a weight counts the rows, each of which gives one output, and along which they are summed.
type axes struct{ rows, depth int }

// view is a weight with its axes permuted.
type view struct {
	*weight
	perm []int
}

// find lists the weights of a model's products and embeddings, but those that a kept node reads.
func find(m *onnx.Model, kept map[*onnx.Node]bool) []*weight {
	f := finder{
		kept: kept, readers: map[string][]*onnx.Node{}, producers: map[string]*onnx.Node{}, constants: map[string]bool{},
	}
	m.Graph.Walk(func(g *onnx.Graph) {
		for _, initializer := range g.Initializers {
			f.constants[initializer.Name] = true
		}
		for _, n := range g.Nodes {
			for _, name := range n.Outputs {
				f.constants[name], f.producers[name] = n.OpType == "Constant", n
			}
			for _, name := range n.Inputs {
				f.readers[name] = append(f.readers[name], n)
			}
		}
	})
	f.search(m.Graph, map[string]view{})
	all := slices.DeleteFunc(f.all, func(w *weight) bool {
		return !w.used || w.kept || !slices.Contains([]tensor.Type{tensor.Float32, tensor.Float16}, w.data.Type)
	})
	f.markSensitive(all)
	return all
}

type finder struct {
	kept      map[*onnx.Node]bool
	readers   map[string][]*onnx.Node
	producers map[string]*onnx.Node
	constants map[string]bool
	all       []*weight
}

// search follows the constants of a graph, and those of the graphs around it, to the nodes that use them.
func (f *finder) search(g *onnx.Graph, known map[string]view) {
	define := func(name string, data *tensor.Tensor, n *onnx.Node) {
		if data != nil {
			f.all = append(f.all, &weight{name: name, data: data, graph: g, node: n})
			known[name] = view{f.all[len(f.all)-1], tensor.RowMajor(len(data.Shape))}
		}
	}
	for _, initializer := range g.Initializers {
		define(initializer.Name, initializer.Tensor, nil)
	}
	for _, n := range g.Nodes {
		if a := n.Attribute("value"); n.OpType == "Constant" && a != nil && len(n.Outputs) == 1 {
			define(n.Outputs[0], a.Tensor, n)
		}
		for i, name := range n.Inputs {
			if v, ok := known[name]; ok && len(n.Outputs) > 0 {
				f.use(n, i, v, known)
			}
		}
		for _, body := range n.Subgraphs() {
			f.search(body, maps.Clone(known))
		}
	}
}

func (f *finder) use(n *onnx.Node, input int, v view, known map[string]view) {
	v.kept = v.kept || f.kept[n]
	if perm := permutation(n, len(v.perm)); perm != nil {
		known[n.Outputs[0]] = view{v.weight, tensor.Permute(v.perm, perm)}
		return
	}
	seen, ok := weightAxes(n, input, tensor.Permute(v.data.Shape, v.perm))
	if ok && n.OpType == "Gather" {
		ok = !f.onlyMultiplies(n.Outputs[0], mostViews)
	}
	if ok && n.OpType == "Gather" {
		v.isTable = v.perm[0] == 0
	} else if ok {
		v.products = append(v.products, n.Outputs[0])
	}
	if ok && !v.used {
		v.used, v.axes = true, axes{v.perm[seen.rows], v.perm[seen.depth]}
	}
}

// permutation returns what an Identity or a Transpose does to the axes, and nil for any other node.
func permutation(n *onnx.Node, rank int) []int {
	perm := tensor.RowMajor(rank)
	switch a := n.Attribute("perm"); {
	case n.Domain != "" || n.OpType != "Identity" && n.OpType != "Transpose":
		return nil
	case a != nil:
		perm = tensor.FromInts(tensor.Int64, tensor.Shape{len(a.Ints)}, a.Ints...).Ints()
	case n.OpType == "Transpose":
		slices.Reverse(perm)
	}
	if !slices.Equal(slices.Sorted(slices.Values(perm)), tensor.RowMajor(rank)) {
		return nil
	}
	return perm
}

// weightAxes reports whether an input of a node is weights, and gives their axes.
func weightAxes(n *onnx.Node, input int, shape tensor.Shape) (axes, bool) {
	rank, isSecond := len(shape), input == 1 && shape.Size() > 0
	switch n.Domain + "." + n.OpType {
	case ".MatMul", "com.microsoft.Attention":
		return axes{1, 0}, isSecond && rank == 2
	case ".Gemm":
		if n.Int("transB", 0) != 0 {
			return axes{0, 1}, isSecond && rank == 2
		}
		return axes{1, 0}, isSecond && rank == 2
	case ".Conv":
		return axes{0, 1}, isSecond && rank > 2
	case ".ConvTranspose":
		if rank > 2 && shape[1] == 1 && n.Int("group", 1) > 1 { // depthwise
			return axes{0, 1}, isSecond
		}
		return axes{1, 0}, isSecond && rank > 2
	case ".LSTM", ".GRU", ".RNN":
		return axes{1, 2}, (input == 1 || input == 2) && rank == 3 && shape.Size() > 0
	case ".Gather":
		return axes{0, 1}, input == 0 && rank == 2 && n.Int("axis", 0) == 0 && shape.Size() > 0
	}
	return axes{}, false
}

// mostViews bounds the nodes between a table and what it multiplies.
const mostViews = 6

// onlyMultiplies reports whether a tensor serves only as a factor of activations. Rows that are looked up for that are
// no embedding, but sines, cosines or masks, which do not bear rounding.
func (f *finder) onlyMultiplies(name string, budget int) bool {
	readers := f.readers[name]
	return budget > 0 && len(readers) > 0 && !slices.ContainsFunc(readers, func(n *onnx.Node) bool {
		switch n.OpType {
		case "RotaryEmbedding":
			return n.Inputs[0] == name
		case "Mul":
			return slices.ContainsFunc(n.Inputs, func(input string) bool { return f.constants[input] })
		case "Unsqueeze", "Squeeze", "Reshape", "Expand", "Transpose", "Slice", "Tile", "Cast", "Identity", "Concat":
			return len(n.Outputs) == 0 || !f.onlyMultiplies(n.Outputs[0], budget-1)
		}
		return true
	})
}
