package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// conv is a convolution with constant filters over one or two axes, of integers or floats.
type conv struct{ gemm.Product }

func parseConv(l *layers.Layer) (conv, error) {
	c := conv{gemm.Of(l)}
	return c, errors.Join(gemm.RequirePlane(c.Filter.Window), c.RequireFilters())
}

// integerConv is a QConv that the tuned kernels can take.
type integerConv struct {
	conv
	scaling scaling
}

func parseIntegerConv(l *layers.Layer) (integerConv, error) {
	c, err := parseConv(l)
	if err != nil {
		return integerConv{}, err
	}
	if c.Exact && c.IsAsymmetric() {
		return integerConv{}, errors.New("its weights are asymmetric, and its sums could overflow 32 bits")
	}
	if c.Requant == nil {
		inputs := layers.Rounding{Range: layers.FullRange(l.Inputs[0].Type, 0)}
		return integerConv{c, scaling{Rounding: inputs, After: 1, Raw: true}}, nil
	}
	s, err := scalingOf(*c.Requant)
	integer := integerConv{c, s}
	if integer.widens() && (!integer.isDense() || s.Zero != 0 || c.Groups > 1) {
		return integer, errors.New("it widens bytes to int16, but is no plain dense layer with a zero point of 0")
	}
	return integer, err
}

// inputSize is the bytes of an input. Only a dense layer that widens has results of another size.
func (c integerConv) inputSize() int { return c.Layer.Inputs[0].Type.Bytes(1) }
func (c integerConv) widens() bool   { return c.inputSize() < c.scaling.Size() }

// isDense says that the layer is one plain product of a vector and a symmetric matrix.
func (c integerConv) isDense() bool {
	return c.IsOnePixel() && c.Taps == 1 && !c.Filter.HasPadding() && !c.Exact && !c.IsAsymmetric()
}

// splitPanels lets boxes start at a panel or a group, and gives each a constant number of channels.
func splitPanels(p gemm.Product, width int, plan *targets.Plan) gemm.Panels {
	panels := p.Panels(width)
	panels.Split(plan)
	plan.Splits[panels.Axis].Static = true
	return panels
}

// packedPanels makes the kernel's operand "weights" of panels that are equally long.
func packedPanels(w gemm.Writer, count int, reach layers.Reach, format any) []targets.Packed {
	return []targets.Packed{{Name: "weights", Data: w.Rows(tensor.Uint32, count), Reach: reach, Format: format}}
}

// columnAxis is the spatial axis along which the kernels' inner loops run.
func (c conv) columnAxis() int { return gemm.ColumnAxis(c.Filter.Window, c.Layer.Inputs[0].Shape) }

// axes returns the window along the rows and the columns.
func (c conv) axes() (rows, columns gemm.Axis) {
	p := gemm.AnyPlane(c.Filter.Window, c.columnAxis())
	return p.Rows, p.Columns
}

// extents returns the rows and the columns of a box.
func (c conv) extents(box tensor.Shape) (rows, columns int) {
	return gemm.PlaneExtents(box, c.columnAxis())
}

func (c conv) plane(call *targets.Call) gemm.Plane {
	return gemm.PlaneAlong(c.Filter.Window, call.X(), call.Y(), c.columnAxis()).Tight().JoinRows()
}

// borderShare is about the share of pixels whose windows overlap the padding.
func (c conv) borderShare() float64 {
	inside := 1.0
	for axis := range c.Filter.Kernel {
		inside *= 1 - c.borderShareAlong(axis)
	}
	return 1 - inside
}

func (c conv) borderShareAlong(axis int) float64 {
	extent := c.Layer.Outputs[0].Shape[axis+2]
	border := symbolic.CeilDiv(c.Filter.Before[axis]+c.Filter.After[axis], c.Filter.Strides[axis])
	return float64(min(border, extent)) / float64(extent)
}

// convCall is the plan of the templates in conv.tmpl, which walk a box. Its distances count elements.
type convCall struct {
	// The window is that of the C variables `row` and `col`.
	window
	Patch patch
	// Type is that of the input, and Result that of the output.
	Type, Result tensor.Type
	// Each group has Inputs and Outputs channels. Input, Output and Filters point to those of the Batch and the Group.
	Batch                  targets.Loops
	Group                  loop
	Inputs, Outputs        int
	Input, Output, Filters string
	// Each Run of pixels is taken a Tile at a time.
	Run  loop
	Tile tileLoop
	// Padding fills a patch with the zero point.
	Padding fill
}

func (c conv) describe(call *targets.Call, panelWidth, tilePixels int) convCall {
	x, y, plane := call.X(), call.Y(), c.plane(call)
	d := convCall{
		window: window{plane, "row", "col"}, Patch: c.patchOver(plane), Type: x.Type, Result: y.Type,
		Batch: y.Loops("n").Only(0), Group: loopTo("group", 1), Inputs: c.Inputs, Outputs: y.Extent(1).High(),
		Run: loopOver("run", plane.Runs()), Tile: inTiles("done", plane.RunLength(), tilePixels),
		Padding: fill{x.Type.Arithmetic(), "patch", c.InputZero, c.Depth()},
	}
	if c.Filter.Groups > 1 {
		d.Group, d.Outputs = loopTo("group", d.Outputs/c.Outputs), c.Outputs
	}
	groupWords := symbolic.CeilDiv(d.Outputs, panelWidth) * call.Packed["weights"].Stride(0)
	d.Input = sum("x", scaled(d.Batch.Index[0], x.Stride(0)), scaled(d.Group, d.Inputs))
	d.Output = sum("y", scaled(d.Batch.Index[0], y.Stride(0)), scaled(d.Group, d.Outputs))
	d.Filters = sum("weights", scaled(d.Group, groupWords))
	return d
}

// TileOutput points to the results of the tile.
func (d convCall) TileOutput() string {
	return sum("output", scaled(d.Run, d.Rows.OutPitch), scaled(d.Tile, d.Columns.OutPitch))
}

// CornerInput points to the window's first tap, if it lies inside the input.
func (d convCall) CornerInput() string {
	if corner := d.Corner(); corner != "0" {
		return "input + (" + corner + ")"
	}
	return "input"
}

// Line points to the input's row under the tap i of a window at the border, and Source to a tap of that row.
// Place is where that tap goes in the patch.
func (d convCall) Line() string {
	return sum("input", scaled(sum("top", scaled("i", d.Rows.Dilation)), d.Rows.InPitch))
}

func (d convCall) Source(tap string) string {
	return sum("line", scaled(sum("left", scaled(tap, d.Columns.Dilation)), d.Columns.InPitch))
}

func (d convCall) Place(tap string) string {
	return sum("patch", scaled(sum(scaled("i", d.Columns.Taps), tap), d.Inputs))
}

// Copy names the helper that copies elements into a patch, where floats of 16 bits have 32.
func (d convCall) Copy() string {
	return "smelt_copy_" + map[tensor.Type]string{
		tensor.Int8: "bytes", tensor.Int16: "halfwords", tensor.Float16: "halves", tensor.Float32: "floats",
	}[d.Type]
}

// liesInPlace reports whether every patch is contiguous in the input, and so needs no copy.
func (d convCall) liesInPlace() bool { return !d.Padded() && d.Patch.Rows*d.Patch.Cols == 1 }

// rowWalk takes the rows of a box whose patches are multiplied where they lie.
type rowWalk struct {
	loop
	Input, Output string
}

func (d convCall) EachRow() rowWalk {
	row := loopOver("row", d.Rows.Out)
	return rowWalk{row, sum("input", scaled(row, d.Rows.Step())), sum("output", scaled(row, d.Rows.OutPitch))}
}

// fill is the plan of the template "fill elements". For floats the Value is 0.
type fill struct {
	Type         tensor.Type
	To           string
	Value, Count int
}
