package cortexm

import "github.com/smelt/smelt/targets/internal/gemm"

// patch is the input under one window of a convolution: Rows times Cols segments of contiguous elements.
type patch struct {
	Rows, Cols, Segment int
	// RowPitch and ColPitch lead from the start of one segment to the start of the next.
	RowPitch, ColPitch int
}

// Length is the size of the patch.
func (p patch) Length() int { return p.Rows * p.Cols * p.Segment }

// inBytes is the patch of elements of a size.
func (p patch) inBytes(size int) patch {
	p.Segment, p.RowPitch, p.ColPitch = size*p.Segment, size*p.RowPitch, size*p.ColPitch
	return p
}

// gathered is the same patch once it has been copied together.
func (p patch) gathered() patch {
	p.RowPitch, p.ColPitch = p.Cols*p.Segment, p.Segment
	return p
}

// ColSkip leads from the end of a segment to the next in its row. RowSkip is what remains to the next row after the
// last ColSkip.
func (p patch) ColSkip() int { return p.ColPitch - p.Segment }
func (p patch) RowSkip() int { return p.RowPitch - p.Cols*p.ColPitch }

// patchShape is the patch without its pitches. It may be asked for once the graph is laid out.
func (c conv) patchShape() patch {
	axis := c.columnAxis()
	taps := c.Filter.Kernel[axis]
	if taps == 1 || c.Filter.Dilations[axis]*c.Layer.Inputs[0].Place.Strides[axis+2] == c.Inputs {
		return patch{Rows: c.Taps / taps, Cols: 1, Segment: taps * c.Inputs}
	}
	return patch{Rows: c.Taps / taps, Cols: taps, Segment: c.Inputs}
}

func (c conv) patchOver(plane gemm.Plane) patch {
	p := c.patchShape()
	if p.RowPitch, p.ColPitch = plane.Rows.TapPitch(), plane.Columns.TapPitch(); p.Cols == 1 {
		p.ColPitch = p.Segment
	}
	return p
}
