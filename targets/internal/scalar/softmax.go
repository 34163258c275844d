package scalar

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// ParsePowers packs the table of a QSoftmax as "powers".
func ParsePowers(l *layers.Layer, plan *targets.Plan) error {
	plan.Pack = func() ([]targets.Packed, error) {
		op := l.Op.(layers.QSoftmax)
		if l.Inputs[0].Type == tensor.Int16 {
			return []targets.Packed{{Name: "powers", Data: op.WidePowers()}}, nil
		}
		return []targets.Packed{{Name: "powers", Data: op.Powers()}}, nil
	}
	return nil
}
