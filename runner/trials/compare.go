package trials

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/internal/tolerance"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
)

// poison is the byte with which the boards fill the arena.
const poison = 0xA5

// cut returns a random box and tile that the splits allow.
func (g *Gen) cut(shape tensor.Shape, splits []targets.Split) tiling.Cut {
	c := tiling.Cut{Box: tensor.Whole(slices.Clone(shape)), Tile: slices.Clone(shape)}
	for axis, extent := range shape {
		granule := max(splits[axis].Granule, 1)
		granules := (extent + granule - 1) / granule
		if granules > 1 && g.OneIn(2) {
			first := g.IntN(granules)
			c.Box.Origin[axis] = first * granule
			c.Box.Shape[axis] = min(g.Between(first+1, granules)*granule, extent) - first*granule
		}
		if granules > 1 && g.OneIn(3) {
			c.Tile[axis] = g.Between(1, granules) * granule
		}
	}
	return c
}

// compare judges one output of a trial. An element that is further off than its allowance may yet be explained.
func (t *Trial) compare(got, want *tensor.Tensor, order []int, explained func(tolerance.Allowance, int) bool) error {
	if !got.Shape.Equal(want.Shape) {
		return fmt.Errorf("the result is %v, but should be %v", got, want)
	}
	untouched := &tensor.Tensor{Type: got.Type, Shape: got.Shape, Data: bytes.Repeat([]byte{poison}, len(got.Data))}
	back := tensor.Inverse(order)
	var op layers.Op
	if t.Layer != nil {
		op = t.Layer.Op
	}
	allowance := tolerance.For(op, want, 0)
	isRight := func(position int) bool {
		a, b := got.At(position), want.At(position)
		if declared := tolerance.Allowance(t.Accuracy.Tolerance); declared != (tolerance.Allowance{}) && declared.Admits(a, b) {
			return true
		} else if t.Exact || !a.Type.IsFloat() {
			return a == b || math.IsNaN(a.Float()) && math.IsNaN(b.Float())
		}
		return isNear(a, b) && (allowance.Admits(a, b) || explained(allowance, position))
	}
	for position, permuted := range got.Shape.Indices() {
		switch index, element := tensor.Permute(permuted, back), got.At(position); {
		case t.box != nil && !t.box.Contains(index):
			if element != untouched.At(position) {
				return fmt.Errorf("it wrote to %v, outside its box", index)
			}
		case !isRight(position):
			return fmt.Errorf("%v is %v, but should be %v", index, element, want.At(position))
		}
	}
	if t.Exact && t.box == nil && got.Type.Bits() < 8 && !bytes.Equal(got.Data, want.Data) {
		return errors.New("the bits after the last element are not zero")
	}
	return nil
}

// isNear is the limit to what is put down to rounding, for trials have inputs of about 1.
func isNear(got, want tensor.Scalar) bool {
	limit := tolerance.Relative(want.Type) * max(math.Abs(want.Float()), 1)
	return tolerance.Allowance{Absolute: limit}.Admits(got, want)
}
