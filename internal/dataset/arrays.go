package dataset

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/tensor"
)

func (s *Set) addBatches(batches []tensorfile.Batch) error {
	for _, batch := range batches {
		src, err := s.openBatch(batch)
		if err != nil {
			return err
		}
		for _, notice := range batch.Notices {
			s.notef("%s", notice)
		}
		s.sources = append(s.sources, src)
	}
	return nil
}

func (s *Set) openBatch(batch tensorfile.Batch) (src source, err error) {
	var stacks []stack
	for _, in := range s.inputs {
		data := batch.Data[slices.IndexFunc(s.ports, in.is)].Tensors[0]
		st, err := s.stackOf(data, in, batch.IsOneRun)
		if err != nil {
			return src, fmt.Errorf("%s: %w", batch.Origin, err)
		}
		if stacks = append(stacks, st); st.count() != stacks[0].count() {
			return src, fmt.Errorf("%s has %d samples of input %q, but %d of %q; give each input the same number, "+
				"along a first axis", batch.Origin, stacks[0].count(), s.inputs[0].Name, st.count(), in.Name)
		}
		if data.Type.IsFloat() && in.element.IsFloat() && data.Type.Bits() > in.element.Bits() && len(s.sources) == 0 {
			s.notef("%s: input %q is rounded from %v to %v", batch.Origin, in.Name, data.Type, in.element)
		}
	}
	count := stacks[0].count()
	src = source{path: batch.Origin, count: count, isFrame: count == 1}
	src.origin = func(k int) string {
		if count == 1 {
			return batch.Origin
		}
		return fmt.Sprintf("sample %d of %s", k, batch.Origin)
	}
	src.read = func(k int) (pieces []piece, _ error) {
		for _, st := range stacks {
			pieces = append(pieces, st.at(k))
		}
		return pieces, nil
	}
	if batch.Labels != nil {
		src.labels, err = labelsOf(batch.Labels, count)
	}
	return src, tensorfile.FileError(batch.Origin, err)
}

// stack is an array of samples, one after the other.
type stack struct {
	piece
	// view selects the first.
	view tensor.View
}

func (st stack) count() int { return max(st.Size()/max(st.view.Shape.Size(), 1), 1) }

func (st stack) at(k int) piece {
	view := st.view
	view.Offset = k * view.Shape.Size()
	return piece{st.Select(view), st.unit, st.channelAxis}
}

// stackOf finds the samples in an array. Raw images, and those for a sensor's input, may have either layout.
func (s *Set) stackOf(data *tensor.Tensor, in Input, isOneRun bool) (stack, error) {
	st := stack{piece: piece{Tensor: data, channelAxis: len(in.shape) - 1}}
	isMeasured := in.element.IsFloat() || in.element.Bits() <= 16 // and no index
	if data.Type.IsInteger() && data.Type != in.element && isMeasured && s.options.Scaling.IsStated() {
		st.unit = levels
	}
	shape := in.sampleShape(data.Shape, isOneRun)
	st.view = tensor.Contiguous(shape)
	if p, ok := in.Picture(); ok && len(in.shape) == 4 {
		st.channelAxis = p.Channel
		if shape == nil && (st.unit == levels || in.isSensor) {
			st.view = in.inOtherLayout(p, data.Shape)
			shape = st.view.Shape
		}
	}
	switch {
	case data.Size() == 0 && (shape == nil || shape.Size() > 0 || !isOneRun):
		return st, fmt.Errorf("it is empty: it holds %v, and %v; give at least one sample", data, in)
	case shape == nil:
		return st, fmt.Errorf("it has the wrong shape: it holds %v, but %v; put the samples along the first axis", data, in)
	}
	return st, nil
}

// inOtherLayout views an image whose channels are at the other end, or have no axis. Its shape is nil if none fits.
func (in Input) inOtherLayout(p Picture, shape tensor.Shape) tensor.View {
	there, back := []int{0, 2, 3, 1}, []int{0, 3, 1, 2}
	if p.Channel == 3 {
		there, back = back, there
	}
	other := in
	other.shape = tensor.Permute(in.shape, there)
	found := other.sampleShape(shape, false)
	if found == nil && len(shape) == 3 {
		found = other.sampleShape(slices.Insert(slices.Clone(shape), back[p.Channel], 1), false)
	}
	if found == nil {
		return tensor.View{}
	}
	return tensor.Contiguous(found).Transpose(back)
}

// Count is how many samples an array of a shape holds, or 0 if it does not suit the input.
func (in Input) Count(shape tensor.Shape) int {
	if one := in.sampleShape(shape, false); one != nil {
		return shape.Size() / max(one.Size(), 1)
	}
	return 0
}

// sampleShape finds the shape of the samples in an array, along an extra first axis or else the batch axis, or nil.
func (in Input) sampleShape(shape tensor.Shape, isOneRun bool) tensor.Shape {
	switch extra := len(shape) - len(in.shape); {
	case !in.hasShape, extra == 0 && (isOneRun || len(in.shape) == 0) && in.fits(shape):
		return append(tensor.Shape{}, shape...)
	case extra == 1 && in.fits(shape[1:]):
		return shape[1:]
	case extra == -1 && in.fits(slices.Concat([]int{1}, shape)):
		return slices.Concat([]int{1}, shape)
	case extra == 0:
		if batch := max(in.shape[0], 1); shape[0]%batch == 0 && in.fits(shape.With(0, batch)) {
			return shape.With(0, batch)
		}
	}
	return nil
}
