package simd

import (
	"errors"
	"fmt"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// attentionTile is how attention uses the registers and its scratch. Offsets and pitches are in floats.
type attentionTile struct {
	// Rows of queries are taken at a time. They meet KeyVectors vectors of keys, and then valueVectors of values.
	Rows, KeyVectors, valueVectors, lanes int
	// Packs tells that the keys are first transposed into scratch. Otherwise each score is a dot product.
	Packs bool
	// packsValues tells that the values are copied there too, in panels. Rows that lie far apart would compete for the
	// same sets of the caches.
	packsValues bool
	// Pairs has all operands of the products rounded to bfloat16, two in the place of a float.
	Pairs bool
	// Depth and Pitch are the room for a query and for a row of scores.
	Depth, Pitch int
	// Scores, Keys and Values follow the queries in scratch, which ends at end.
	Scores, Keys, Values, end int
}

// Panel is the keys that a tile meets at once.
func (t attentionTile) Panel() int { return t.KeyVectors * t.lanes }

// perFloat is how many elements of a product's operands take the place of a float.
func (t attentionTile) perFloat() int {
	if t.Pairs {
		return 2
	}
	return 1
}

// cheapestSpan returns how many of some vectors a tile of rows had best sum at once, and its cycles for all of them.
func (m machine) cheapestSpan(rows, vectors int) (span int, least float64) {
	const mostVectors, latency, loadCycles = 8, 4.4, 0.6
	least = math.Inf(1)
	for v := min(vectors, mostVectors, (m.Registers-1)/(rows+1)); v > 0; v-- {
		cycles := max(float64(rows*v)/2, float64(rows+v)*loadCycles, latency) + float64(rows+v)/16
		if cycles *= float64(symbolic.CeilDiv(vectors, v)); cycles < least {
			span, least = v, cycles
		}
	}
	return span, least
}

func (m machine) tileAttention(rows, columns, depth, width int) attentionTile {
	const mostRows, leastPacked, manyRows, manyValues = 14, 4, 24, 2048
	vectors := func(n int) int { return symbolic.CeilDiv(n, m.Lanes) }
	t := attentionTile{Packs: rows >= leastPacked, Pairs: rows >= manyRows && m.Bfloat16, lanes: m.Lanes}
	t.packsValues = t.Pairs || rows >= manyRows && columns*width >= manyValues && !m.OwnProducts
	t.Depth = symbolic.RoundUp(symbolic.CeilDiv(depth, t.perFloat()), m.Lanes)
	valueVectors, least := 0, math.Inf(1)
	for r := 1; r <= min(max(rows, 1), mostRows); r++ {
		keys, keyCycles := m.cheapestSpan(r, vectors(columns))
		values, valueCycles := m.cheapestSpan(r, vectors(width))
		cycles := (keyCycles*float64(depth) + valueCycles*float64(columns)) * float64(symbolic.CeilDiv(rows, r))
		if cycles < least {
			t.Rows, t.KeyVectors, valueVectors, least = r, keys, values, cycles
		}
	}
	t.valueVectors = vec.EvenPart(vectors(width), valueVectors)
	t.Pitch = symbolic.RoundUp(columns, t.Panel())
	t.Scores = t.Rows * t.Depth
	t.Keys = t.Scores + t.Rows*t.Pitch
	if t.end = t.Keys; t.Packs {
		t.end += t.Pitch * t.Depth
	}
	if t.Values = t.end; t.packsValues {
		t.end += t.Pitch / t.perFloat() * symbolic.RoundUp(vectors(width), t.valueVectors) * m.Lanes
	}
	return t
}

func (m machine) parseAttention(l *layers.Layer, plan *targets.Plan) error {
	keys, y := l.Inputs[1].Shape, l.Outputs[0].Shape
	if keys.Size() == 0 {
		return errors.New("it has no keys")
	}
	const widest = 1024 // The code for the values is unrolled.
	if y[3] > widest || y[3] == 0 {
		return fmt.Errorf("its values have %d elements, and not from 1 to %d", y[3], widest)
	}
	for i := range 3 {
		plan.In[i] = targets.Layout{Order: tensor.RowMajor(4)}
	}
	plan.Splits[3].Granule = y[3]
	t := m.tileAttention(y[2], keys[2], keys[3], y[3])
	plan.Scratch = func(tensor.Shape) int { return tensor.Float32.Bytes(t.end) }
	plan.Cycles = func(box tensor.Shape) float64 { // Each call transposes the keys anew.
		const perProduct, perScore, perKey = 3, 40, 12
		eachKey := symbolic.RoundUp(box[2], t.Rows)*(keys[3]+y[3])*perProduct + box[2]*perScore + keys[3]*perKey
		return float64(box[0]*box[1]*keys[2]) * float64(eachKey) / float64(m.Lanes)
	}
	plan.Params = func(c *targets.Call) any { return m.attentionParams(c, t) }
	return nil
}
