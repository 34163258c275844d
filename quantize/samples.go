package quantize

import (
	"cmp"
	"errors"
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
	// Continues says that it is the frame after the sample before, and so gets the state that that one left.
	Continues bool
}

// Given is what the user says of the inputs. Those that are constants or states need no data.
type Given struct {
	Dims   map[string]int
	Consts map[string]*tensor.Tensor
	States map[string]string
}

// ReadSamples reads calibration data, and cuts its arrays into samples: along an extra first axis, or else along the
// batch axis. A symbolic batch is 1 unless the dims say otherwise. States are zeros. Given may be nil.
func ReadSamples(path string, m *onnx.Model, given *Given) (samples []Sample, notices []string, err error) {
	given = cmp.Or(given, &Given{})
	inputs, err := declaredInputs(m, given.Dims)
	if err != nil {
		return nil, nil, err
	}
	fixed, err := given.fixed(inputs)
	if err != nil {
		return nil, nil, err
	}
	free := slices.IndexFunc(inputs, func(in input) bool { return fixed[in.Name] == nil })
	batches, notices, err := tensorfile.ReadBatches(path, parser.Inputs(m), fixed)
	if err != nil {
		return nil, nil, err
	}
	rounded := map[string]bool{}
	for _, batch := range batches {
		pieces := make([][]*tensor.Tensor, len(inputs))
		for i, input := range inputs {
			data := batch.Data[i].Tensors[0]
			if fixed[input.Name] != nil {
				continue
			}
			parts, err := input.cut(data, batch.IsOneRun)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", batch.Origin, err)
			}
			if pieces[i] = parts; len(parts) != len(pieces[free]) {
				return nil, nil, fmt.Errorf("%s has %d samples of input %q, but %d of %q; give each input the same "+
					"number, along a first axis", batch.Origin, len(pieces[free]), inputs[free].Name, len(parts), input.Name)
			}
			if data.Type.IsFloat() && data.Type.Bits() > input.Type.Element.Bits() && !rounded[input.Name] {
				rounded[input.Name], notices = true, append(notices, fmt.Sprintf("%s: input %q is rounded from %v to %v",
					batch.Origin, input.Name, data.Type, input.Type.Element))
			}
		}
		for i, input := range inputs {
			if data := fixed[input.Name]; data != nil {
				pieces[i] = slices.Repeat([]*tensor.Tensor{data}, len(pieces[free]))
			}
		}
		samples, notices = append(samples, zip(batch.Origin, inputs, pieces)...), append(notices, batch.Notices...)
	}
	return samples, notices[:min(len(notices), mostListed)], nil
}

// fixed returns the constants, and zeros for the states. At least one input is left.
func (g *Given) fixed(inputs []input) (map[string]*tensor.Tensor, error) {
	fixed := map[string]*tensor.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(g.States)) {
		i := slices.IndexFunc(inputs, func(in input) bool { return in.Name == name })
		if i < 0 || !inputs[i].Type.HasShape || g.Consts[name] != nil {
			return nil, fmt.Errorf("--state %s=%s: the model has no input %q with a shape and no --const; smelt inspect "+
				"lists its inputs", name, g.States[name], name)
		}
		var shape tensor.Shape
		for _, dim := range inputs[i].Type.Dims {
			if shape = append(shape, dim.Value); dim.Value < 0 {
				shape[len(shape)-1] = 1
			}
		}
		if err := shape.Check(); err != nil {
			return nil, fmt.Errorf("--state %s=%s: %w", name, g.States[name], err)
		}
		fixed[name] = tensor.New(inputs[i].Type.Element, shape)
	}
	maps.Copy(fixed, g.Consts)
	if !slices.ContainsFunc(inputs, func(in input) bool { return fixed[in.Name] == nil }) {
		return nil, errors.New("every input is a constant or a state, so there is none to calibrate; use --weights")
	}
	return fixed, nil
}

// zip makes samples of the pieces of each input.
func zip(origin string, inputs []input, pieces [][]*tensor.Tensor) []Sample {
	samples := make([]Sample, len(pieces[0]))
	for k := range samples {
		if samples[k].Origin = origin; len(samples) > 1 {
			samples[k].Origin = fmt.Sprintf("sample %d of %s", k, origin)
		}
		samples[k].Continues = k > 0 || len(samples) == 1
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
