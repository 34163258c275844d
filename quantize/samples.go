package quantize

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// Sample is the inputs of one run.
type Sample struct {
	// Origin names it in errors.
	Origin string
	Inputs []ports.Data
}

// ReadSamples reads calibration data, and cuts its arrays into samples: along an extra first axis, or else along the
// batch axis. A symbolic batch is 1 unless dims says otherwise.
func ReadSamples(path string, m *onnx.Model, dims map[string]int) (samples []Sample, notices []string, err error) {
	inputs, err := declaredInputs(m, dims)
	if err != nil {
		return nil, nil, err
	}
	batches, notices, err := tensorfile.ReadBatches(path, parser.Inputs(m))
	if err != nil {
		return nil, nil, err
	}
	rounded := map[string]bool{}
	for _, batch := range batches {
		var pieces [][]*tensor.Tensor
		for i, input := range inputs {
			data := batch.Data[i].Tensors[0]
			parts, err := input.cut(data, batch.IsOneRun)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", batch.Origin, err)
			}
			if pieces = append(pieces, parts); len(parts) != len(pieces[0]) {
				return nil, nil, fmt.Errorf("%s has %d samples of input %q, but %d of %q; give each input the same "+
					"number, along a first axis", batch.Origin, len(pieces[0]), inputs[0].Name, len(parts), input.Name)
			}
			if data.Type.IsFloat() && data.Type.Bits() > input.Type.Element.Bits() && !rounded[input.Name] {
				rounded[input.Name], notices = true, append(notices, fmt.Sprintf("%s: input %q is rounded from %v to %v",
					batch.Origin, input.Name, data.Type, input.Type.Element))
			}
		}
		samples, notices = append(samples, zip(batch.Origin, inputs, pieces)...), append(notices, batch.Notices...)
	}
	return samples, notices[:min(len(notices), mostListed)], nil
}

// zip makes samples of the pieces of each input.
func zip(origin string, inputs []input, pieces [][]*tensor.Tensor) []Sample {
	samples := make([]Sample, len(pieces[0]))
	for k := range samples {
		if samples[k].Origin = origin; len(samples) > 1 {
			samples[k].Origin = fmt.Sprintf("sample %d of %s", k, origin)
		}
		for i, in := range inputs {
			samples[k].Inputs = append(samples[k].Inputs, ports.Data{Name: in.Name, Tensors: pieces[i][k : k+1]})
		}
	}
	return samples
}

// input is a declared input, with the dimensions that the user has fixed.
type input onnx.ValueInfo

func declaredInputs(m *onnx.Model, dims map[string]int) ([]input, error) {
	var inputs []input
	symbols := map[string]bool{}
	for _, port := range parser.Inputs(m) {
		v := m.Graph.Inputs[slices.IndexFunc(m.Graph.Inputs, func(v onnx.ValueInfo) bool { return v.Name == port.Name })]
		if v.Type == nil || v.Type.Element == 0 || port.Container != (ports.Container{}) {
			return nil, fmt.Errorf("input %q is no tensor of numbers, so it cannot be calibrated; export it as one", v.Name)
		}
		fixed := *v.Type
		fixed.Dims = slices.Clone(fixed.Dims)
		for axis, dim := range fixed.Dims {
			name := cmp.Or(strings.TrimPrefix(dim.Param, "?"), fmt.Sprint(v.Name, ":", axis))
			if extent, given := dims[name]; dim.Value < 0 && given {
				fixed.Dims[axis].Value = extent
			}
			if dim.Value < 0 {
				symbols[name] = true
			}
		}
		inputs = append(inputs, input{Name: v.Name, Type: &fixed})
	}
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		if !symbols[name] {
			return nil, fmt.Errorf("the model's inputs have no symbolic dimension %q for --dim; they have %q",
				name, slices.Sorted(maps.Keys(symbols)))
		}
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("the model has no inputs to calibrate; use --weights")
	}
	return inputs, nil
}

func (in input) String() string {
	extents := make([]string, len(in.Type.Dims))
	for axis, dim := range in.Type.Dims {
		if extents[axis] = fmt.Sprint(dim.Value); dim.Value < 0 {
			extents[axis] = cmp.Or(dim.Param, "?")
		}
	}
	return fmt.Sprintf("input %q takes %v[%s]", in.Name, in.Type.Element, strings.Join(extents, ","))
}

func (in input) fits(shape tensor.Shape) bool {
	return !in.Type.HasShape || slices.EqualFunc(in.Type.Dims, shape,
		func(dim onnx.Dim, extent int) bool { return dim.Value < 0 || dim.Value == extent })
}

// sampleShape finds the shape of the samples in an array, or nil.
func (in input) sampleShape(shape tensor.Shape, isOneRun bool) tensor.Shape {
	dims := in.Type.Dims
	switch extra := len(shape) - len(dims); {
	case !in.Type.HasShape, extra == 0 && (isOneRun || len(dims) == 0) && in.fits(shape):
		return append(tensor.Shape{}, shape...)
	case extra == 1 && in.fits(shape[1:]):
		return shape[1:]
	case extra == -1 && in.fits(slices.Concat([]int{1}, shape)):
		return slices.Concat([]int{1}, shape)
	case extra == 0:
		if batch := max(dims[0].Value, 1); shape[0]%batch == 0 && in.fits(shape.With(0, batch)) {
			return shape.With(0, batch)
		}
	}
	return nil
}

// cut checks an array, and returns its samples in the input's type.
func (in input) cut(data *tensor.Tensor, isOneRun bool) ([]*tensor.Tensor, error) {
	element, shape := in.Type.Element, in.sampleShape(data.Shape, isOneRun)
	switch {
	case data.Type.IsFloat() != element.IsFloat():
		return nil, fmt.Errorf("it has the wrong type: it holds %v, but %v; convert it as the model's input is", data, in)
	case data.Size() == 0 && (shape == nil || shape.Size() > 0 || !isOneRun):
		return nil, fmt.Errorf("it is empty: it holds %v, and %v; give at least one sample", data, in)
	case shape == nil:
		return nil, fmt.Errorf("it has the wrong shape: it holds %v, but %v; put the samples along the first axis", data, in)
	}
	samples := make([]*tensor.Tensor, max(data.Size()/max(shape.Size(), 1), 1))
	for k := range samples {
		sample := tensor.New(element, shape)
		for i := range shape.Size() {
			given := data.At(k*shape.Size() + i)
			sample.Set(i, given)
			// A mask may hold -Inf. Calibration refuses it only where it would need a range.
			if v := sample.Float(i); math.IsNaN(v) || math.IsInf(v, 1) || !element.IsFloat() && v != given.Float() {
				return nil, fmt.Errorf("sample %d of input %q holds %v, which is no finite %v; remove or repair it",
					k, in.Name, given, element)
			}
		}
		samples[k] = sample
	}
	return samples, nil
}
