package tensorfile

import (
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// Files hold a cache that grows as the model has it: only its filled positions, and no counter.

// toCapacity fills the data of a port that grows up with zeros. Data that does not fit is returned as it is.
func toCapacity(t *tensor.Tensor, port ports.Port) *tensor.Tensor {
	if port.Role == 0 {
		return t
	}
	shape := port.Slots[0].Shape
	if len(t.Shape) != len(shape) || t.Shape[port.Axis] > shape[port.Axis] ||
		!t.Shape.With(port.Axis, shape[port.Axis]).Equal(shape) {
		return t
	}
	whole := tensor.New(t.Type, shape)
	for position, index := range t.Shape.Indices() {
		whole.Set(shape.Position(index), t.At(position))
	}
	return whole
}

// filledPositions is the counter's value for the data.
func (v Values) filledPositions(inputs []ports.Port) *tensor.Tensor {
	i := slices.IndexFunc(inputs, func(p ports.Port) bool { return p.Role == ports.Cache })
	return tensor.FromInts(tensor.Int64, tensor.Shape{}, v.Data[i].Tensors[0].Shape[inputs[i].Axis])
}

// filledParts cuts the caches among the outputs to the counter's value, and drops that.
func filledParts(outputs []ports.Port, values []ports.Data) []ports.Data {
	last := len(outputs) - 1
	if last < 0 || outputs[last].Role != ports.Counter {
		return values
	}
	filled := int(values[last].Tensors[0].Int(0))
	for i, port := range outputs {
		if port.Role == ports.Cache {
			whole := values[i].Tensors[0]
			view := tensor.Contiguous(whole.Shape)
			view.Shape = whole.Shape.With(port.Axis, min(filled, whole.Shape[port.Axis]))
			values[i].Tensors = []*tensor.Tensor{whole.Select(view)}
		}
	}
	return values[:last]
}
