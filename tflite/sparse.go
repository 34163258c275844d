package tflite

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/smelt/smelt/tensor"
)

const (
	sparsityOrder field = iota
	sparsityBlockMap
	sparsityLevels
)

const (
	levelIsCompressed field = iota
	levelExtent
	levelSegmentsType
	levelSegments
	levelIndicesType
	levelIndices
)

// level is one axis of a sparse tensor, or of its blocks: dense, or in compressed rows.
type level struct {
	isCompressed      bool
	extent, stride    int
	segments, indices []int
}

func decodeLevel(t table) level {
	list := func(kind, vector field) []int {
		const uint16s, uint8s = 2, 3
		switch t.byte(kind) {
		case uint16s:
			return numbers[int](t.table(vector), 0, 2, flatbuffers.GetUint16)
		case uint8s:
			return numbers[int](t.table(vector), 0, 1, flatbuffers.GetUint8)
		}
		return t.table(vector).ints(0)
	}
	return level{
		isCompressed: t.bool(levelIsCompressed), extent: t.int(levelExtent),
		segments: list(levelSegmentsType, levelSegments), indices: list(levelIndicesType, levelIndices),
	}
}

// levelsOf lists the levels in the order of storage. Those numbered past the tensor's axes are the axes of a block.
func levelsOf(d *declaration) []level {
	order, blocked := d.sparsity.ints(sparsityOrder), d.sparsity.ints(sparsityBlockMap)
	levels, rank := tables(d.sparsity, sparsityLevels, decodeLevel), len(d.shape)
	if len(levels) != len(order) || len(blocked) > rank ||
		!slices.Equal(slices.Sorted(slices.Values(order)), tensor.RowMajor(rank+len(blocked))) {
		damaged("sparse tensor %q has the order %v for %d axes", d.name, order, rank)
	}
	of := func(axis int) *level { return &levels[slices.Index(order, axis)] }
	for axis, stride := range tensor.Contiguous(d.shape).Strides {
		of(axis).extent, of(axis).stride = d.shape[axis], stride
	}
	for i, axis := range blocked {
		inner := of(rank + i)
		if inner.extent < 1 || at(d.shape, axis, "axis") < inner.extent {
			damaged("sparse tensor %q has blocks of %d", d.name, inner.extent)
		}
		outer := of(axis)
		inner.stride, outer.stride, outer.extent = outer.stride, outer.stride*inner.extent, outer.extent/inner.extent
	}
	return levels
}

func densify(d *declaration, element tensor.Type) *tensor.Tensor {
	d.sparsity.spend(element.Bytes(d.shape.Size()))
	dense := tensor.New(element, d.shape)
	given := &tensor.Tensor{Type: element, Shape: tensor.Shape{len(d.data) * 8 / element.Bits()}, Data: d.data}
	var visit func(levels []level, number, position int)
	visit = func(levels []level, number, position int) {
		if d.sparsity.spend(1); len(levels) == 0 {
			if number >= given.Size() {
				damaged("sparse tensor %q has too few values", d.name)
			}
			dense.Set(position, given.At(number))
			return
		}
		l := levels[0]
		first, end := number*l.extent, (number+1)*l.extent
		if l.isCompressed {
			first, end = at(l.segments, number, "segment"), at(l.segments, number+1, "segment")
		}
		for i := first; i < end; i++ {
			index := i - first
			if l.isCompressed {
				index = at(l.indices, i, "sparse index")
			}
			if index < 0 || index >= l.extent {
				damaged("sparse tensor %q has an index outside its shape", d.name)
			}
			visit(levels[1:], i, position+index*l.stride)
		}
	}
	visit(levelsOf(d), 0, 0)
	return dense
}
