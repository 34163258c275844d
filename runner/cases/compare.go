package cases

import (
	"errors"
	"fmt"
	"math"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner/internal/tolerance"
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
		return fmt.Errorf("got %s, want %s", got.Describe(), want.Describe())
	}
	return t.compareValues(got, want)
}

func (t Tolerance) compareValues(got, want *tensor.Tensor) error {
	if !got.Shape.Equal(want.Shape) {
		return fmt.Errorf("got %s, want %s", got.Describe(), want.Describe())
	}
	relative, absolute := t.of(got.Type, want)
	wrong, worst, largest := 0, 0, 0.0
	for i := range got.Size() {
		if isClose(got.At(i), want.At(i), relative, absolute) {
			continue
		}
		gap := got.At(i).Distance(want.At(i))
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

func isClose(got, want tensor.Scalar, relative, absolute float64) bool {
	gap := got.Distance(want)
	return gap == 0 || !math.IsInf(gap, 0) && gap <= absolute+relative*math.Abs(want.Float())
}

func indexOf(shape tensor.Shape, position int) tensor.Shape {
	index := make(tensor.Shape, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis] = position % shape[axis]
		position /= shape[axis]
	}
	return index
}

// compareOutputs judges all outputs of a run.
func (t Tolerance) compareOutputs(got []ports.Data, want tensorfile.Values) error {
	var faults []string
	for i, output := range got {
		if err := t.compareOutput(output, want.Data[i], want.Loose[i]); err != nil {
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
	gotForm := got.Describe(len(got.Tensors))
	if wantForm := want.Describe(len(want.Tensors)); gotForm != wantForm {
		return fmt.Errorf("got %s, want %s", gotForm, wantForm)
	}
	compare := t.Compare
	if loose {
		compare = t.compareValues
	}
	for k, element := range got.Tensors {
		expected := want.Tensors[k]
		if !loose {
			expected = tensorfile.AsBFloat16(expected, element.Type)
		}
		if err := compare(element, expected); err != nil && got.Sequence {
			return fmt.Errorf("element %d: %w", k, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
