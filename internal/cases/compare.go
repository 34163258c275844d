package cases

import (
	"errors"
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tolerance"
	"github.com/smelt/smelt/tensor"
)

const (
	defaultRelative = 1e-3
	defaultAbsolute = 1e-7
)

// Tolerance lets a result differ from the expected value by Absolute + Relative * |expected|. Where a field is nil,
// floats get 1e-3 and 1e-7, and integers 0. An output all of which is tiny gets less than 1e-7, or zeros would pass.
type Tolerance struct {
	Relative, Absolute *float64
}

func (t Tolerance) of(elements tensor.Type, want *tensor.Tensor) (relative, absolute float64) {
	if elements.IsFloat() {
		relative, absolute = defaultRelative, defaultAbsolute
		if largest := tolerance.Largest(want); largest > 0 {
			absolute = min(absolute, defaultRelative*largest)
		}
	}
	if t.Relative != nil {
		relative = *t.Relative
	}
	if t.Absolute != nil {
		absolute = *t.Absolute
	}
	if elements == tensor.Bool {
		return 0, 0
	}
	return relative, absolute
}

// Compare returns an error unless got has the type and shape of want, and its values within the tolerance.
// NaN equals NaN, and an infinity only itself.
func (t Tolerance) Compare(got, want *tensor.Tensor) error {
	if got.Type != want.Type {
		return fmt.Errorf("got %s, want %s", describe(got), describe(want))
	}
	return t.compareValues(got, want)
}

func (t Tolerance) compareValues(got, want *tensor.Tensor) error {
	if !got.Shape.Equal(want.Shape) {
		return fmt.Errorf("got %s, want %s", describe(got), describe(want))
	}
	relative, absolute := t.of(got.Type, want)
	wrong, worst, largest := 0, 0, 0.0
	for i := range got.Size() {
		gap := distance(got.At(i), want.At(i))
		if gap == 0 || !math.IsInf(gap, 0) && gap <= absolute+relative*math.Abs(want.Float(i)) {
			continue
		}
		if wrong++; gap > largest {
			worst, largest = i, gap
		}
	}
	if wrong == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d elements differ; the worst is at %v: got %v, want %v (rtol %g, atol %g)",
		wrong, got.Size(), indexOf(got.Shape, worst), got.At(worst), want.At(worst), relative, absolute)
}

// distance is |a - b|. It is 0 only for equal values, also past 53 bits, and infinite where just one is NaN.
func distance(a, b tensor.Scalar) float64 {
	x, y := a.Float(), b.Float()
	switch {
	case a.Type.IsFloat() || b.Type.IsFloat() || (x < 0) != (y < 0):
		if x == y || math.IsNaN(x) && math.IsNaN(y) {
			return 0
		} else if math.IsNaN(x - y) {
			return math.Inf(1)
		}
		return math.Abs(x - y)
	default:
		// Integers of one sign keep their order and their difference as uint64.
		m, n := uint64(a.Int()), uint64(b.Int())
		return float64(max(m, n) - min(m, n))
	}
}

func indexOf(shape tensor.Shape, position int) tensor.Shape {
	index := make(tensor.Shape, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis] = position % shape[axis]
		position /= shape[axis]
	}
	return index
}

func describe(t *tensor.Tensor) string {
	return t.Type.String() + t.Shape.String()
}

// describeContainer words the form of a value. Two values have the same form if the words are the same.
func describeContainer(c ports.Container, tensors int) string {
	switch {
	case c.Absent:
		return "an empty optional"
	case c.Sequence:
		return fmt.Sprintf("a sequence of %d", tensors)
	}
	return "a tensor"
}

// compareOutputs judges all outputs of a run.
func (t Tolerance) compareOutputs(got []ports.Data, want Values) error {
	var faults []string
	for i, output := range got {
		if err := t.compareOutput(output, want.Data[i], want.loose[i]); err != nil {
			faults = append(faults, fmt.Sprintf("output %q: %v", output.Name, err))
		}
	}
	if len(faults) > 1 {
		return fmt.Errorf("%s; %d of %d outputs differ", faults[0], len(faults), len(got))
	} else if len(faults) == 1 {
		return errors.New(faults[0])
	}
	return nil
}

func (t Tolerance) compareOutput(got, want ports.Data, loose bool) error {
	gotForm := describeContainer(got.Container, len(got.Tensors))
	if wantForm := describeContainer(want.Container, len(want.Tensors)); gotForm != wantForm {
		return fmt.Errorf("got %s, want %s", gotForm, wantForm)
	}
	compare := t.Compare
	if loose {
		compare = t.compareValues
	}
	for k, element := range got.Tensors {
		expected := want.Tensors[k]
		if !loose {
			expected = asBFloat16(expected, element.Type)
		}
		if err := compare(element, expected); err != nil && got.Sequence {
			return fmt.Errorf("element %d: %w", k, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
