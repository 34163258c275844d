package targets

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// packing asks a named packer for one constant of a kernel.
type packing struct {
	Name string `yaml:"name"`
	With string `yaml:"with"`
	// Input is by default 1, the weights. Axes is the order in which its axes are to lie.
	Input *int  `yaml:"input"`
	Axes  []int `yaml:"axes"`
	Lanes int   `yaml:"lanes"`
}

// packer refuses a layer, or returns the function that makes the constant.
type packer func(p packing, l *layers.Layer, plan *Plan) (func() (Packed, error), error)

var packers = map[string]packer{
	"reorder": reorder, "panels": reorder, "folded_bias": foldedBias,
	"multipliers":        perChannel(func(r *layers.Requant, c int) int32 { return r.Multipliers[c] }),
	"tflite_multipliers": perChannel(func(r *layers.Requant, c int) int32 { return r.Scale(c).Multiplier }),
	"tflite_shifts":      perChannel(func(r *layers.Requant, c int) int32 { return int32(r.Scale(c).Shift) }),
}

// takenName matches the parameters that any kernel may have.
var takenName = regexp.MustCompile(`^([xy]\d*|scratch|\d.*|)$`)

func isPackedName(name string) bool {
	return templates.Word(name) == name && !takenName.MatchString(name)
}

func (p packing) check(at yamlfile.Node, earlier []packing) error {
	const mostLanes = 1 << 12
	rearranges := p.With == "reorder" || p.With == "panels"
	switch {
	case !isPackedName(p.Name) || slices.ContainsFunc(earlier, func(e packing) bool { return e.Name == p.Name }):
		return at.At("name").Errorf("a packed constant needs a name of its own in lower case, such as weights")
	case packers[p.With] == nil:
		return at.At("with").Errorf("there is no packer %q; use reorder, panels, folded_bias, multipliers, "+
			"tflite_multipliers or tflite_shifts", p.With)
	case !rearranges && (p.Input != nil || p.Axes != nil):
		return at.Errorf("%s takes neither input nor axes", p.With)
	case p.Input != nil && *p.Input < 0:
		return at.At("input").Errorf("inputs count from 0")
	case !slices.Equal(slices.Sorted(slices.Values(p.Axes)), []int(tensor.RowMajor(len(p.Axes)))):
		return at.At("axes").Errorf("axes must name each axis once, counting from 0")
	case (p.With == "panels") != (p.Lanes != 0) || p.Lanes < 0 || p.Lanes > mostLanes:
		return at.At("lanes").Errorf("panels, and no other packer, needs lanes from 1 to %d", mostLanes)
	}
	return nil
}

func (p packing) addTo(plan *Plan, l *layers.Layer) error {
	pack, err := packers[p.With](p, l, plan)
	if err != nil {
		return err
	}
	plan.addPacked(p.Name, pack)
	return nil
}

// addPacked has Pack return one more constant.
func (p *Plan) addPacked(name string, pack func() (Packed, error)) {
	earlier := p.Pack
	p.Pack = func() (all []Packed, err error) {
		if earlier != nil {
			if all, err = earlier(); err != nil {
				return nil, err
			}
		}
		packed, err := pack()
		packed.Name = name
		return append(all, packed), err
	}
}

func byteTensor(data []byte) *tensor.Tensor {
	return &tensor.Tensor{Type: tensor.Uint8, Shape: tensor.Shape{len(data)}, Data: data}
}

// reorder transposes a constant input and, if there are lanes, cuts its first axis into panels.
func reorder(p packing, l *layers.Layer, plan *Plan) (func() (Packed, error), error) {
	input := 1
	if p.Input != nil {
		input = *p.Input
	}
	if input >= len(l.Inputs) {
		return nil, fmt.Errorf("it has no input %d to pack", input)
	}
	v, axes := l.Inputs[input], p.Axes
	plan.packed = append(plan.packed, input)
	if axes == nil {
		axes = tensor.RowMajor(v.Rank())
	}
	if len(axes) != v.Rank() || v.Rank() == 0 {
		return nil, fmt.Errorf("it packs %d axes, but gets %s", max(len(axes), 1), v.Describe())
	}
	var reach layers.Reach
	if op, ok := l.Op.(layers.Local); ok {
		reach = op.Footprint(l)[input][axes[0]]
	}
	if p.Lanes > 0 && !reach.IsWhole() {
		if reach != layers.Follow(reach.Axis) {
			return nil, fmt.Errorf("axis %d of %s cannot be cut into panels", axes[0], v.Describe())
		}
		reach = layers.Grouped(reach.Axis, p.Lanes, 1)
		plan.Splits[reach.Axis].require(p.Lanes)
	}
	return func() (Packed, error) {
		data, err := v.Evaluate()
		if err != nil {
			return Packed{}, err
		}
		view := tensor.Contiguous(data.Shape)
		view.Shape, view.Strides = tensor.Permute(view.Shape, axes), tensor.Permute(view.Strides, axes)
		if data = data.Select(view); p.Lanes > 0 {
			data = panels(data, p.Lanes)
		}
		return Packed{Data: data, Reach: reach}, nil
	}, RequireConstants(v)
}

// panels turns [n, ...] into [n / lanes, ..., lanes], with zeros in the lanes that the last panel lacks.
func panels(data *tensor.Tensor, lanes int) *tensor.Tensor {
	depth := data.Shape[1:].Size()
	count := (data.Shape[0] + lanes - 1) / lanes
	packed := tensor.New(data.Type, slices.Concat([]int{count}, data.Shape[1:], []int{lanes}))
	for i := range data.Size() {
		row := i / depth
		packed.Set((row/lanes*depth+i%depth)*lanes+row%lanes, data.At(i))
	}
	return packed
}

// foldedBias is a QConv's bias with the input's zero point in it, for a kernel that multiplies the bytes as they are.
func foldedBias(_ packing, l *layers.Layer, plan *Plan) (func() (Packed, error), error) {
	op, ok := l.Op.(layers.QConv)
	if !ok {
		return nil, errors.New("only a QConv has a folded bias")
	}
	plan.packed = append(plan.packed, 2)
	return func() (Packed, error) {
		data, err := Constants(l.Inputs[1:]...)
		if err != nil {
			return Packed{}, err
		}
		bias := op.FoldedBias(data[0], data[1], 0)
		return Packed{Data: tensor.FromInts(tensor.Int32, data[1].Shape, bias...), Reach: layers.Follow(1)}, nil
	}, RequireConstants(l.Inputs[1:]...)
}

// perChannel is the packer of a number for each output channel of a QConv or a QDense.
func perChannel(number func(r *layers.Requant, channel int) int32) packer {
	return func(_ packing, l *layers.Layer, _ *Plan) (func() (Packed, error), error) {
		var requant *layers.Requant
		switch op := l.Op.(type) {
		case layers.QConv:
			requant = op.Requant
		case layers.QDense:
			requant = op.Requant
		}
		if requant == nil {
			return nil, errors.New("only a QConv or a QDense that requantises has multipliers")
		}
		return func() (Packed, error) {
			data := tensor.New(tensor.Int32, tensor.Shape{len(requant.Multipliers)})
			for c := range data.Size() {
				data.SetInt(c, int64(number(requant, c)))
			}
			return Packed{Data: data, Reach: layers.Follow(1)}, nil
		}, nil
	}
}
