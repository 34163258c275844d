package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// heliumGather is the plan of helium_gather.S.tmpl. Its patch is in bytes, as are the step from one to the next and
// the Gap that aligns each copy.
type heliumGather struct {
	thumb
	patch
	step, Gap int
}

// segmentCopy copies whole Vectors and then the Last bytes, with which the input moves by Advance.
type segmentCopy struct {
	thumb
	Vectors       unrolling
	Last, Advance int
}

// Near says that the load can move its pointer.
func (c segmentCopy) Near() bool { return max(c.Advance, -c.Advance) <= 127 }

// Copy takes a segment, and then skips some of the input.
func (g heliumGather) Copy(skip int) segmentCopy {
	whole := (g.Segment - 1) / vectorBytes
	last := g.Segment - whole*vectorBytes
	return segmentCopy{Vectors: unroll(whole, 19, 4), Last: last, Advance: last + skip}
}

// PixelSkip is what remains to the next patch after the last RowSkip.
func (g heliumGather) PixelSkip() int { return g.step - g.Rows*g.RowPitch }

// Unrolled has all segments of a patch, unless they take too much code.
func (g heliumGather) Unrolled() []segmentCopy {
	const mostVectors = 20
	segments := g.Rows * g.Cols
	if segments*symbolic.CeilDiv(g.Segment, vectorBytes) > mostVectors {
		return nil
	}
	var copies []segmentCopy
	for done := 1; done <= segments; done++ {
		skip := g.ColSkip()
		if done%g.Cols == 0 {
			skip += g.RowSkip()
		}
		if done == segments {
			skip += g.PixelSkip()
		}
		copies = append(copies, g.Copy(skip))
	}
	copies[segments-1].Last += g.Gap
	return copies
}

// heliumBorder is the plan of helium_border.S.tmpl. Its distances are in bytes.
type heliumBorder struct {
	thumb
	patch
	// Bits is the width of an element, and Zero stands for the padding.
	Bits, Zero int
	Plane      gemm.Plane
	// RowBytes and ColumnBytes lead from one position of the input to the next.
	RowBytes, ColumnBytes int
}

// Fills has the vectors of a patch.
func (b heliumBorder) Fills() unrolling {
	return unroll(symbolic.CeilDiv(b.Length(), vectorBytes), 8, 4)
}

// IsShort says that a segment is one vector.
func (b heliumBorder) IsShort() bool { return b.Segment <= vectorBytes }

// TapBytes is the size of one tap in the patch.
func (b heliumBorder) TapBytes() int { return b.Cols * b.Segment / b.Plane.Columns.Taps }
