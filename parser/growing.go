package parser

import (
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
)

// This file has the sequences whose length depends on the data, as where a loop that may end early appends to a list.
// Their elements have one fixed shape, and are the rows of one tensor.

func stackedSequence(rows *layers.Value) *value {
	return &value{Container: ports.Container{Sequence: true}, tensors: []*layers.Value{rows}, element: rows.Type, isStacked: true}
}

// rowsOf returns the tensor of an input that is such a sequence, or nil.
func (n *node) rowsOf(i int) *layers.Value {
	if v := n.value(i); v.isStacked {
		return v.tensors[0]
	}
	return nil
}

func (s *scope) refuseStacked(v *value, name string) {
	if v.isStacked {
		s.Failf("the length of sequence %q depends on the data, so it can only be appended to, indexed, counted and "+
			"concatenated; pass it through ConcatFromSequence", name)
	}
}

// rowInfos describes the elements of a sequence.
func rowInfos(v *value) (infos []layers.Info) {
	for _, t := range v.tensors {
		if info := t.Info; v.isStacked {
			infos = append(infos, layers.Info{Type: info.Type, Shape: info.Shape[1:]})
		} else {
			infos = append(infos, info)
		}
	}
	return infos
}

// sharedRow returns what all elements of two sequences are like, if they must be stacked to stand for each other.
func sharedRow(a, b *value) (row layers.Info, ok bool) {
	if !a.Sequence || !b.Sequence || a.Optional || b.Optional ||
		!a.isStacked && !b.isStacked && len(a.tensors) == len(b.tensors) {
		return row, false
	}
	all := slices.Concat(rowInfos(a), rowInfos(b))
	return all[0], !slices.ContainsFunc(all, func(i layers.Info) bool {
		return i.IsDynamic() || i.Type != all[0].Type || !i.Shape.Equal(all[0].Shape)
	})
}

func (s *scope) stacked(v *value, row layers.Info) *value {
	switch {
	case v.isStacked:
		return v
	case len(v.tensors) == 0:
		return stackedSequence(s.Broadcast(layers.Scalar(row.Type, 0), append([]int{0}, row.Shape...)...))
	}
	return stackedSequence(s.stack(0, v.tensors))
}

func (n *node) appendRow(rows, x *layers.Value) *value {
	if n.has(2) || x.IsDynamic() || !x.Shape.Equal(rows.Shape[1:]) {
		n.Failf("the length of its sequence depends on the data, so it can only append tensors of the shape %v", rows.Shape[1:])
	}
	return stackedSequence(n.Concat(0, rows, n.unsqueeze(x, 0)))
}

func (n *node) concatRows(rows *layers.Value, axis int, isNewAxis bool) *layers.Value {
	axes := rows.Rank()
	if !isNewAxis {
		axes--
	}
	axis = n.axis(axis, axes)
	y := n.Transpose(rows, slices.Insert(axesFrom(rows, 1), axis, 0)...)
	if isNewAxis {
		return y
	}
	e := y.Extents()
	return n.ReshapeTo(y, slices.Replace(slices.Clone(e), axis, axis+2, n.Product(e[axis], e[axis+1]))...)
}
