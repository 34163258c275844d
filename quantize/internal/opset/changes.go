package opset

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// changes lists, oldest first, the versions of operators that do not merely accept more than the one before.
var changes = []struct {
	opset     int
	operators []string
	apply     func(*node)
}{
	{9, []string{"BatchNormalization"}, dropSpatial},
	{9, []string{"MeanVarianceNormalization"}, spellOutAxes},
	{9, []string{"Scan"}, refuse("it has a batch axis, which later versions lack")},
	{9, []string{"Upsample"}, toInputs("scales")},
	{10, []string{"Slice"}, toInputs("starts", "ends", "axes")},
	{10, []string{"TopK"}, toInputs("k")},
	{10, []string{"Upsample"}, func(n *node) { n.OpType = "Resize" }},
	{11, []string{"Clip"}, toInputs("min", "max")},
	{11, []string{"Pad"}, toInputs("pads", "value")},
	{11, []string{"Resize"}, spellOutResize},
	{11, []string{"Scatter"}, func(n *node) { n.OpType = "ScatterElements" }},
	{12, []string{"Dropout"}, func(n *node) { n.Take("ratio") }}, // It matters only in training.
	{13, []string{"Squeeze", "Unsqueeze", "ReduceSum"}, toInputs("axes")},
	{13, []string{"Split"}, toInputs("split")},
	{13, []string{"Softmax", "LogSoftmax", "Hardmax"}, flattenAround},
	{13, []string{"Resize"}, func(n *node) {
		if n.text("coordinate_transformation_mode") == "tf_half_pixel_for_nn" {
			n.refusal = "later versions lack tf_half_pixel_for_nn"
		}
	}},
	{14, []string{"BatchNormalization"}, func(n *node) {
		if len(n.Outputs) > 1 {
			n.refusal = "it is in training mode"
		}
	}},
	{16, []string{"RoiAlign"}, func(n *node) { n.setText("coordinate_transformation_mode", "output_half_pixel") }},
	{18, []string{
		"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
		"ReduceSumSquare",
	}, toInputs("axes")},
	{18, []string{"Split"}, func(n *node) {
		if len(n.Inputs) < 2 || n.Inputs[1] == "" {
			n.Set(onnx.IntAttribute("num_outputs", int64(len(n.Outputs))))
		}
	}},
	{20, []string{"DFT"}, func(n *node) {
		n.attribute("axis")
		n.setInput(2, "axis", tensor.FromInts(tensor.Int64, tensor.Shape{}, n.Int("axis", 1)))
		n.Take("axis")
	}},
	{20, []string{"GridSample"}, func(n *node) {
		if mode := n.text("mode"); mode != "" {
			n.setText("mode", strings.TrimPrefix(mode, "bi"))
		}
	}},
	{21, []string{"GroupNormalization"}, refuse("its scales are for each group, and later for each channel")},
}

func refuse(reason string) func(*node) { return func(n *node) { n.refusal = reason } }

// toInputs turns attributes into the inputs that follow the first.
func toInputs(names ...string) func(*node) {
	return func(n *node) {
		for i, name := range names {
			a := n.attribute(name)
			if a == nil {
				continue
			}
			switch n.Take(name); a.Kind {
			case onnx.AttrInts:
				n.setInput(1+i, name, tensor.FromInts(tensor.Int64, tensor.Shape{len(a.Ints)}, a.Ints...))
			case onnx.AttrInt:
				n.setInput(1+i, name, tensor.FromInts(tensor.Int64, tensor.Shape{1}, a.Int))
			case onnx.AttrFloats:
				n.setInput(1+i, name, tensor.FromFloats(tensor.Float32, tensor.Shape{len(a.Floats)}, a.Floats...))
			default:
				n.setInput(1+i, name, tensor.FromFloats(tensor.Float32, tensor.Shape{}, a.Float))
				if n.otherFloats {
					n.refusal = "the type of its " + name + " is open, since the model has floats of several widths"
				}
			}
		}
	}
}

func dropSpatial(n *node) {
	if n.attribute("spatial"); n.Int("spatial", 1) != 1 {
		n.refusal = "it has statistics for each position"
	}
	n.Take("spatial")
}

// spellOutAxes replaces the two switches of the experimental MeanVarianceNormalization.
func spellOutAxes(n *node) {
	n.attribute("across_channels")
	n.attribute("normalize_variance")
	if n.Int("across_channels", 0) != 0 {
		n.Set(&onnx.Attribute{Name: "axes", Kind: onnx.AttrInts, Ints: []int64{0, 1, 2, 3}})
	}
	if n.Int("normalize_variance", 1) == 0 {
		n.refusal = "later versions always divide by the deviation"
	}
	n.Take("across_channels")
	n.Take("normalize_variance")
}

// spellOutResize names the rules that the first Resize had built in.
func spellOutResize(n *node) {
	n.setText("coordinate_transformation_mode", "asymmetric")
	if mode := n.text("mode"); mode != "" && mode != "nearest" {
		n.setText("mode", strings.TrimPrefix(mode, "bi"))
	} else if scales := n.constant(1); scales == nil {
		n.refusal = "its rounding depends on its scales, which are not constant"
	} else {
		shrinks := slices.ContainsFunc(scales.Floats(), func(scale float64) bool { return scale < 1 })
		grows := slices.ContainsFunc(scales.Floats(), func(scale float64) bool { return scale > 1 })
		if n.setText("nearest_mode", "floor"); shrinks && grows {
			n.refusal = "it rounds up along one axis and down along another"
		} else if shrinks {
			n.setText("nearest_mode", "ceil")
		}
	}
	n.Inputs = slices.Insert(n.Inputs, min(1, len(n.Inputs)), "")
	n.setInput(1, "roi", tensor.New(tensor.Float32, tensor.Shape{0}))
}

// flattenAround keeps the old meaning of the Softmax kind, which took all axes from its own on as one.
func flattenAround(n *node) {
	n.attribute("axis")
	axis := n.Int("axis", 1)
	if n.Set(onnx.IntAttribute("axis", -1)); axis == -1 || len(n.Inputs) != 1 || len(n.Outputs) != 1 {
		return
	}
	shape, output := n.precede("Shape", "shape", []string{n.Inputs[0]}), n.Outputs[0]
	n.Inputs = []string{n.precede("Flatten", "rows", []string{n.Inputs[0]}, onnx.IntAttribute("axis", axis))}
	n.Name, n.Outputs = n.Label(), []string{n.names.Fresh(output + "_rows")}
	n.after = []*onnx.Node{{OpType: "Reshape", Inputs: []string{n.Outputs[0], shape}, Outputs: []string{output}}}
}
