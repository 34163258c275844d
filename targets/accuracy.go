package targets

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
)

// Accuracy is how a binding's results may differ from the definition of its layers. The zero Accuracy allows nothing.
type Accuracy struct {
	Rounding  layers.RoundingMode `yaml:"rounding"`
	Tolerance Tolerance           `yaml:"tolerance"`
}

// Tolerance lets an element be off by Absolute + Relative * |its right value|. For integers, Absolute counts steps.
type Tolerance struct {
	Relative float64 `yaml:"relative"`
	Absolute float64 `yaml:"absolute"`
}

// IsDeclared reports whether the results may differ from those of other targets.
func (a Accuracy) IsDeclared() bool { return a != Accuracy{} }

// String is what was declared, as in "tflite rounding and a tolerance of 1".
func (a Accuracy) String() string {
	var parts, amounts []string
	if a.Rounding != "" {
		parts = append(parts, string(a.Rounding)+" rounding")
	}
	if a.Tolerance.Absolute > 0 {
		amounts = append(amounts, fmt.Sprint(a.Tolerance.Absolute))
	}
	if a.Tolerance.Relative > 0 {
		amounts = append(amounts, fmt.Sprintf("%.6g%%", 100*a.Tolerance.Relative))
	}
	if amounts != nil {
		parts = append(parts, "a tolerance of "+strings.Join(amounts, " + "))
	}
	return strings.Join(parts, " and ")
}

func (b *Binding) checkAccuracy(at yamlfile.Node) error {
	switch a := b.Accuracy; {
	case !(a.Tolerance.Absolute >= 0) || math.IsInf(a.Tolerance.Absolute, 0):
		return at.At("tolerance", "absolute").Errorf("absolute must be 0 or more; for integers it counts steps")
	case !(a.Tolerance.Relative >= 0 && a.Tolerance.Relative < 1):
		return at.At("tolerance", "relative").Errorf("relative must be at least 0 and below 1; write 0.01 for 1%%")
	case a.Rounding == "":
		return nil
	case !slices.Contains(layers.RoundingModes, a.Rounding):
		return at.At("rounding").Errorf("rounding is %q; use tflite, truncate, half-up, half-away or half-even", a.Rounding)
	case !slices.Contains(layers.RoundedKinds, b.Kind):
		return at.At("rounding").Errorf("rounding is for %s, not %s; declare a tolerance instead",
			strings.Join(layers.RoundedKinds, ", "), b.Kind)
	case a.Rounding == layers.TFLite && b.Offsets:
		return at.At("rounding").Errorf("tflite rounding has no place for offsets; leave out one of the two keys")
	}
	return nil
}
