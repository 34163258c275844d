package quantize

import (
	"math/rand/v2"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/quantize/internal/rounding"
	"github.com/smelt/smelt/tensor"
)

// wantedExamples is about how many patches of its input tell how a product's inputs are correlated.
const wantedExamples = 1024

// patchSize counts the inputs that one position of the result depends on, in all groups.
func (l *product) patchSize() int { return l.depth() * int(l.Int("group", 1)) }

// wantsExamples bounds what a loop, or a long calibration, adds.
func (l *product) wantsExamples(examples []float32) bool {
	return len(examples) < 2*wantedExamples*l.patchSize()
}

// addExamples appends up to quota patches of an input, each in the order of a row of weights.
func (l *product) addExamples(examples []float32, x *tensor.Tensor, quota int, random *rand.Rand) []float32 {
	if l.spatialAxes() > 0 && l.window == nil || x.Size() == 0 || !l.wantsExamples(examples) {
		return examples
	}
	pick := func(count int, add func(position int)) {
		for i := range min(count, quota) {
			first, end := i*count/min(count, quota), (i+1)*count/min(count, quota)
			add(first + random.IntN(end-first))
		}
	}
	if l.window == nil {
		x = l.rowsOf(x)
		pick(x.Size()/l.depth(), func(row int) {
			for k := range l.depth() {
				examples = append(examples, float32(x.Float(row*l.depth()+k)))
			}
		})
		return examples
	}
	space, taps := x.Shape[2:].Size(), l.window.Kernel.Size()
	places, tapsAt := tensor.Shape{x.Shape[0]}, l.window.Taps
	for axis, extent := range x.Shape[2:] {
		overhang, stride := l.window.Span(axis)-l.window.Before[axis]-l.window.After[axis], l.window.Strides[axis]
		count := (extent-overhang)/stride + 1
		if l.OpType == "ConvTranspose" {
			count, tapsAt = (extent-1)*stride+overhang, layers.ConvTranspose{Filter: layers.Filter{Window: *l.window}}.Taps
		}
		places = append(places, max(count, 1))
	}
	at := make([]int, len(places))
	pick(places.Size(), func(position int) {
		for axis := len(places) - 1; axis >= 0; axis-- {
			at[axis], position = position%places[axis], position/places[axis]
		}
		patch := make([]float32, l.patchSize())
		for tap, place := range tapsAt(x.Shape[2:], at[1:]) {
			for channel := range x.Shape[1] {
				patch[channel*taps+tap] = float32(x.Float((at[0]*x.Shape[1]+channel)*space + place))
			}
		}
		examples = append(examples, patch...)
	})
	return examples
}

// carriers returns, for each row of a product's weights, what rounds it for the least error on some examples.
func (l *product) carriers(examples []float32) []*rounding.Carrier {
	rows, groups := make([]*rounding.Carrier, len(l.biases)), int(l.Int("group", 1))
	for row := range rows {
		if size := len(rows) / groups; row%size > 0 {
			rows[row] = rows[row-1]
		} else if len(examples) > 0 {
			rows[row] = rounding.New(examples[row/size*l.depth():], l.depth(), l.patchSize())
		}
	}
	return rows
}
