package simd

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// attentionTile is how attention uses the registers and its scratch. Offsets and pitches are in floats.
type attentionTile struct {
	// Rows of queries are taken at a time. They meet KeyVectors vectors of keys, and then each of the Spans of values.
	Lanes, Rows, KeyVectors int
	Spans                   [][]vectorAt
	// Packs tells that the keys are first transposed into scratch. Otherwise each score is a dot product.
	Packs bool
	// Depth and Pitch are the room for a query and for a row of scores.
	Depth, Pitch int
	// Scores and Keys follow the queries in scratch, which ends at end.
	Scores, Keys, end int
}

// vectorAt is where a vector begins in a row, and how many of its lanes lie in the row, or "" for all.
type vectorAt struct{ Start, Count string }

// evenPart returns the least tile that covers n in as few steps as the greatest.
func evenPart(n, most int) int {
	steps := max((n+most-1)/most, 1)
	return max((n+steps-1)/steps, 1)
}

// cheapestSpan returns how many of some vectors a tile of rows had best sum at once, and its cycles for all of them.
func (m machine) cheapestSpan(rows, vectors int) (span int, least float64) {
	const mostVectors, latency, loadCycles = 8, 4.4, 0.6
	least = math.Inf(1)
	for v := min(vectors, mostVectors, (m.Registers-1)/(rows+1)); v > 0; v-- {
		cycles := max(float64(rows*v)/2, float64(rows+v)*loadCycles, latency) + float64(rows+v)/16
		if cycles *= float64((vectors + v - 1) / v); cycles < least {
			span, least = v, cycles
		}
	}
	return span, least
}

func (m machine) tileAttention(rows, columns, depth, width int) attentionTile {
	const mostRows, leastPacked = 14, 4
	vectors := func(n int) int { return (n + m.Lanes - 1) / m.Lanes }
	t := attentionTile{Packs: rows >= leastPacked, Lanes: m.Lanes, Depth: vectors(depth) * m.Lanes}
	valueVectors, least := 0, math.Inf(1)
	for r := 1; r <= min(max(rows, 1), mostRows); r++ {
		keys, keyCycles := m.cheapestSpan(r, vectors(columns))
		values, valueCycles := m.cheapestSpan(r, vectors(width))
		cycles := (keyCycles*float64(depth) + valueCycles*float64(columns)) * float64((rows+r-1)/r)
		if cycles < least {
			t.Rows, t.KeyVectors, valueVectors, least = r, keys, values, cycles
		}
	}
	row := make([]vectorAt, vectors(width))
	for i := range row {
		if row[i].Start = strconv.Itoa(i * m.Lanes); (i+1)*m.Lanes > width {
			row[i].Count = strconv.Itoa(width % m.Lanes)
		}
	}
	t.Spans = slices.Collect(slices.Chunk(row, evenPart(len(row), valueVectors)))
	t.Pitch = (vectors(columns) + t.KeyVectors - 1) / t.KeyVectors * t.KeyVectors * m.Lanes
	t.Scores = t.Rows * t.Depth
	t.Keys = t.Scores + t.Rows*t.Pitch
	if t.end = t.Keys; t.Packs {
		t.end += t.Pitch * t.Depth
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
	plan.Params = func(*targets.Call) any { return t }
	return nil
}
