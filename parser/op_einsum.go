package parser

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() { register(onnxDomain, map[string]operator{"Einsum": single(parseEinsum)}) }

// labels name axes. A letter stands for itself, and the axes under an ellipsis are ..., -2, -1.
type labels []rune

func (l labels) filter(keep func(rune) bool) labels {
	return slices.DeleteFunc(slices.Clone(l), func(label rune) bool { return !keep(label) })
}

func (l labels) has(label rune) bool   { return slices.Contains(l, label) }
func (l labels) lacks(label rune) bool { return !l.has(label) }

// einsumTerm is a tensor whose axes have distinct labels. It has no axis of one position, so none is stretched.
type einsumTerm struct {
	value  *layers.Value
	labels labels
}

// einsum multiplies terms two at a time, and sums over each label as soon as nothing later has it.
type einsum struct {
	*node
	extents map[rune]int
}

func parseEinsum(n *node) *layers.Value {
	equation := strings.ReplaceAll(n.required("equation", onnx.AttrString).String, " ", "")
	left, right, explicit := strings.Cut(equation, "->")
	subscripts, operands := strings.Split(left, ","), n.all()
	if len(subscripts) != len(operands) {
		n.Failf("its equation %q has %d operands, but it has %d inputs", equation, len(subscripts), len(operands))
	}
	e := einsum{n, map[rune]int{}}
	var terms []einsumTerm
	var all labels
	for i, x := range operands {
		named := e.read(subscripts[i], x.Rank()-len(subscripts[i])+len("..."))
		if len(named) != x.Rank() {
			n.Failf("the subscripts %q do not suit %s", subscripts[i], x.Describe())
		}
		terms, all = append(terms, e.term(x, named)), append(all, named...)
	}
	output := implicitOutput(all)
	if explicit {
		output = e.read(right, len(output.filter(func(label rune) bool { return label < 0 })))
	}
	for i, label := range output {
		if all.lacks(label) || output[:i].has(label) {
			n.Failf("the result of %q has the subscript %q twice, or though no operand has it", equation, label)
		}
	}
	return e.arrange(e.contractAll(terms, output), e.each(output)...)
}

// read turns subscripts into labels. An ellipsis stands for the given number of axes.
func (e einsum) read(subscripts string, hidden int) labels {
	before, after, hasEllipsis := strings.Cut(subscripts, "...")
	if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		e.Failf("the subscripts %q must be letters, with at most one ellipsis", subscripts)
	}
	named := labels(before)
	for axis := -hidden; hasEllipsis && axis < 0; axis++ {
		named = append(named, rune(axis))
	}
	return append(named, labels(after)...)
}

// implicitOutput is the ellipsis, and then the letters that occur once, in alphabetical order.
func implicitOutput(all labels) labels {
	counts := map[rune]int{}
	for _, label := range all {
		counts[label]++
	}
	kept := all.filter(func(label rune) bool { return label < 0 || counts[label] == 1 })
	return slices.Compact(slices.Sorted(slices.Values(kept)))
}

// term records the extents of x, drops its axes of one position, and takes the diagonal of those that share a label.
func (e einsum) term(x *layers.Value, named labels) einsumTerm {
	var t einsumTerm
	for axis, label := range named {
		extent := x.Shape[axis]
		if extent == 1 {
			e.needFixed(x, axis)
			continue
		}
		if known, ok := e.extents[label]; ok && known != extent {
			e.Failf("axis %d of %s must have the extent %d, as others of its subscript do", axis, x.Describe(), known)
		}
		e.extents[label], t.labels = extent, append(t.labels, label)
	}
	t.value = e.Reshape(x, e.shape(e.each(t.labels)...)...)
	for _, label := range t.labels {
		others := t.labels.filter(func(other rune) bool { return other != label })
		repeats := len(t.labels) - len(others)
		if repeats == 1 {
			continue
		}
		step := 0
		for range repeats {
			step = step*e.extents[label] + 1
		}
		flat := e.arrange(t, append(e.each(others), slices.Repeat(labels{label}, repeats))...)
		t = einsumTerm{e.Slice(flat, len(others), 0, e.extents[label], step), append(others, label)}
	}
	return t
}

// each makes a group of each label.
func (einsum) each(named labels) []labels { return slices.Collect(slices.Chunk(named, 1)) }

// shape has an axis for each group of labels.
func (e einsum) shape(groups ...labels) tensor.Shape {
	shape := slices.Repeat(tensor.Shape{1}, len(groups))
	for axis, group := range groups {
		for _, label := range group {
			if extent, ok := e.extents[label]; ok {
				shape[axis] *= extent
			}
		}
	}
	return shape
}

// arrange gives t an axis for each group of labels. A label that t lacks takes one position.
func (e einsum) arrange(t einsumTerm, groups ...labels) *layers.Value {
	wanted, perm := slices.Concat(groups...), tensor.RowMajor(len(t.labels))
	slices.SortStableFunc(perm, func(a, b int) int {
		return slices.Index(wanted, t.labels[a]) - slices.Index(wanted, t.labels[b])
	})
	own := make([]labels, len(groups))
	for axis, group := range groups {
		own[axis] = group.filter(t.labels.has)
	}
	return e.Reshape(e.Transpose(t.value, perm...), e.shape(own...)...)
}

// sum adds t up along all axes but the needed ones.
func (e einsum) sum(t einsumTerm, needed labels) einsumTerm {
	axes := slices.DeleteFunc(axesFrom(t.value, 0), func(axis int) bool { return needed.has(t.labels[axis]) })
	if len(axes) == 0 {
		return t
	}
	return einsumTerm{e.withoutAxes(e.Reduce(layers.Add, t.value, axes...), axes...), t.labels.filter(needed.has)}
}

// contractAll takes the terms in order, but for those that share no label with the product so far, which would make
// it large.
func (e einsum) contractAll(terms []einsumTerm, output labels) einsumTerm {
	product, rest := terms[0], terms[1:]
	for len(rest) > 0 {
		related := func(t einsumTerm) bool { return slices.ContainsFunc(t.labels, product.labels.has) }
		i := max(0, slices.IndexFunc(rest, related))
		next, needed := rest[i], slices.Clone(output)
		rest = slices.Delete(rest, i, i+1)
		for _, t := range rest {
			needed = append(needed, t.labels.filter(needed.lacks)...)
		}
		product = e.contract(product, next, needed)
	}
	return e.sum(product, output)
}

func (e einsum) contract(a, b einsumTerm, needed labels) einsumTerm {
	a, b = e.sum(a, slices.Concat(needed, b.labels)), e.sum(b, slices.Concat(needed, a.labels))
	shared := a.labels.filter(b.labels.has)
	rows, columns := a.labels.filter(b.labels.lacks), b.labels.filter(a.labels.lacks)
	batch, inner := shared.filter(needed.has), shared.filter(needed.lacks)
	if len(inner) == 0 {
		result := slices.Concat(a.labels, columns)
		return einsumTerm{e.Mul(e.arrange(a, e.each(result)...), e.arrange(b, e.each(result)...)), result}
	}
	product := e.MatMul(e.arrange(a, append(e.each(batch), rows, inner)...),
		e.arrange(b, append(e.each(batch), inner, columns)...))
	result := slices.Concat(batch, rows, columns)
	return einsumTerm{e.Reshape(product, e.shape(e.each(result)...)...), result}
}
