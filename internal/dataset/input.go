package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// ONNX's type denotations. On a uint8 and an int16 input, they say that it takes what the sensor gives.
const (
	ImageDenotation   = "IMAGE"
	AudioDenotation   = "AUDIO"
	ChannelDenotation = "DATA_CHANNEL"
)

// Input is an input of a model, with the dimensions that the user has fixed.
type Input struct {
	Name     string
	element  tensor.Type
	hasShape bool
	// shape has -1 where the data decides.
	shape tensor.Shape
	// symbols has the name for --dim of each axis that the model leaves open.
	symbols map[int]string
	// isSensor marks an input that takes pixels or audio samples as they are.
	isSensor bool
	// step and zero are those of a quantised input. step is 0 for any other.
	step float32
	zero int
}

// declaredInputs lists the inputs that a caller supplies.
func declaredInputs(m *onnx.Model) []onnx.ValueInfo {
	supplied := map[string]bool{}
	for _, port := range parser.Inputs(m) {
		supplied[port.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(m.Graph.Inputs), func(v onnx.ValueInfo) bool { return !supplied[v.Name] })
}

// Declare describes an input.
func Declare(v onnx.ValueInfo, dims map[string]int) (Input, error) {
	t := v.Type
	if t == nil || t.Element == 0 || t.Sequence || t.Optional {
		return Input{}, fmt.Errorf("input %q is no tensor of numbers, so it takes no samples; export it as one", v.Name)
	}
	isCamera := t.Element == tensor.Uint8 && t.Denotation == ImageDenotation && len(t.Dims) == 4 &&
		t.Dims[3].Denotation == ChannelDenotation
	in := Input{
		Name: v.Name, element: t.Element, hasShape: t.HasShape, symbols: symbolsOf(v),
		isSensor: isCamera || t.Element == tensor.Int16 && t.Denotation == AudioDenotation,
	}
	for axis, dim := range t.Dims {
		in.shape = append(in.shape, dim.Value)
		if extent, given := dims[in.symbols[axis]]; dim.Value < 0 && given {
			in.shape[axis] = extent
		}
	}
	return in, nil
}

func symbolsOf(v onnx.ValueInfo) map[int]string {
	symbols := map[int]string{}
	for axis := 0; v.Type != nil && axis < len(v.Type.Dims); axis++ {
		if dim := v.Type.Dims[axis]; dim.Value < 0 {
			symbols[axis] = cmp.Or(strings.TrimPrefix(dim.Param, "?"), fmt.Sprint(v.Name, ":", axis))
		}
	}
	return symbols
}

// CheckDims refuses a dimension that no input has.
func CheckDims(m *onnx.Model, dims map[string]int) error {
	var symbols []string
	for _, v := range declaredInputs(m) {
		symbols = slices.AppendSeq(symbols, maps.Values(symbolsOf(v)))
	}
	slices.Sort(symbols)
	for _, name := range slices.Sorted(maps.Keys(dims)) {
		if !slices.Contains(symbols, name) {
			return fmt.Errorf("the model's inputs have no symbolic dimension %q for --dim; they have %q",
				name, slices.Compact(symbols))
		}
	}
	return nil
}

func (in Input) String() string {
	extents := make([]string, len(in.shape))
	for axis, extent := range in.shape {
		if extents[axis] = fmt.Sprint(extent); extent < 0 {
			extents[axis] = in.symbols[axis]
		}
	}
	return fmt.Sprintf("input %q takes %v[%s]", in.Name, in.element, strings.Join(extents, ","))
}

func (in Input) is(p ports.Port) bool { return p.Name == in.Name }

func (in Input) fits(shape tensor.Shape) bool {
	return !in.hasShape || slices.EqualFunc(in.shape, shape, func(want, got int) bool { return want < 0 || want == got })
}

// Shape has -1 where the data decides.
func (in Input) Shape() tensor.Shape { return in.shape }

// Zeros is a value for a state. A dimension that is still open is 1.
func (in Input) Zeros() (*tensor.Tensor, error) {
	shape := slices.Clone(in.shape)
	for axis, extent := range shape {
		if extent < 0 {
			shape[axis] = 1
		}
	}
	if err := shape.Check(); err != nil {
		return nil, err
	}
	return tensor.New(in.element, shape), nil
}

// oneRun is the input's shape with a symbolic batch taken as 1.
func (in Input) oneRun() tensor.Shape {
	if len(in.shape) > 1 && in.shape[0] < 0 {
		return in.shape.With(0, 1)
	}
	return slices.Clone(in.shape)
}

// size counts the elements of one run, or is -1 if the data decides that.
func (in Input) size() int {
	if shape := in.oneRun(); in.hasShape && !slices.Contains(shape, -1) {
		return shape.Size()
	}
	return -1
}

// longAxes lists the axes of a shape whose extent is not 1.
func longAxes(shape tensor.Shape) (axes []int) {
	for axis, extent := range shape {
		if extent != 1 {
			axes = append(axes, axis)
		}
	}
	return axes
}

// none stands for an axis that a shape lacks.
const none = -1

// Picture tells which axes of an input hold an image's channels, rows and columns.
type Picture struct{ Channel, Row, Column int }

// Picture recognises an input for one image, by its axis of 1 or 3 channels. Channel is -1 if there is no such axis.
func (in Input) Picture() (p Picture, ok bool) {
	shape := in.oneRun()
	isChannels := func(axis int) bool { return shape[axis] == 1 || shape[axis] == 3 }
	switch rank := len(shape); {
	case rank == 2:
		return Picture{none, 0, 1}, shape[0] != 1
	case rank != 3 && (rank != 4 || shape[0] != 1):
		return p, false
	case isChannels(rank-1) && (in.isSensor || !isChannels(rank-3)):
		return Picture{rank - 1, rank - 3, rank - 2}, true
	default:
		return Picture{rank - 3, rank - 2, rank - 1}, isChannels(rank-3) && !isChannels(rank-1)
	}
}
