// Package rounding rounds weights so that their layer's output changes least, as GPTQ does: the error of each weight is
// made up for by those that are yet to be rounded, as far as their inputs are correlated.
package rounding

import (
	"cmp"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

const (
	// Errors are carried only within a block of inputs, so that the work grows no faster than the weights.
	block, wholeRow = 128, 272
	// damping keeps the errors of single weights small where the samples say that they would cancel.
	damping = 0.01
)

// Carrier rounds the rows of weights that multiply the same inputs. A nil one rounds each weight to the nearest.
type Carrier struct{ blocks []factor }

// factor is the Cholesky factor of the second moments of some inputs, each column divided by its diagonal.
type factor struct {
	// order lists the inputs from the weakest to the strongest, which is rounded first.
	order []int
	// columns[k] has the entries below the diagonal.
	columns  [][]float64
	diagonal []float64
}

// New takes examples of the depth inputs that a row meets. Each example starts a stride after the one before.
func New(examples []float32, depth, stride int) *Carrier {
	if len(examples) < depth {
		return nil
	}
	count, size, c := (len(examples)-depth)/stride+1, block, &Carrier{}
	if depth <= wholeRow {
		size = depth
	}
	for order := range slices.Chunk(tensor.RowMajor(depth), size) {
		series, energy := make([][]float64, len(order)), map[int]float64{}
		for i, input := range order {
			series[i] = make([]float64, count)
			for k := range count {
				series[i][k] = float64(examples[k*stride+input])
			}
			energy[input] = dot(series[i], series[i])
		}
		first := order[0]
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(energy[a], energy[b]) })
		sorted := make([][]float64, len(order))
		for i, input := range order {
			sorted[i] = series[input-first]
		}
		c.blocks = append(c.blocks, factorize(order, moments(sorted)))
	}
	return c
}

// moments returns the lower triangle. The fewer the examples, the more its diagonal weighs, which leaves the chance
// correlations of a small sample without effect.
func moments(series [][]float64) [][]float64 {
	rows, mean := make([][]float64, len(series)), 0.0
	for i, x := range series {
		rows[i] = make([]float64, i+1)
		for j := range rows[i] {
			rows[i][j] = dot(x, series[j])
		}
		mean += rows[i][i] / float64(len(series))
	}
	doubt := float64(len(series)) / float64(len(series[0]))
	for i, row := range rows {
		row[i] += damping*mean + doubt*(row[i]+mean)/4 + math.SmallestNonzeroFloat32
	}
	return rows
}

// factorize overwrites the rows.
func factorize(order []int, rows [][]float64) factor {
	for i, row := range rows {
		for j := range i {
			row[j] = (row[j] - dot(row[:j], rows[j])) / rows[j][j]
		}
		row[i] = math.Sqrt(row[i] - dot(row[:i], row))
	}
	f := factor{order: order, columns: make([][]float64, len(rows))}
	for k := range rows {
		for _, row := range rows[k+1:] {
			f.columns[k] = append(f.columns[k], row[k]/rows[k][k])
		}
		f.diagonal = append(f.diagonal, rows[k][k])
	}
	return f
}

func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	b = b[:len(a)]
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, v := range a {
		s0 += v * b[i]
	}
	return s0 + s1 + s2 + s3
}

// Round calls snap once for each weight of a row, with the value that it should have. Snap returns the nearest that it
// can have. The result is in proportion to the squared error of the row's output.
func (c *Carrier) Round(row []float64, snap func(input int, wanted float64) float64) (loss float64) {
	if c == nil {
		for i, w := range row {
			e := w - snap(i, w)
			loss += e * e
		}
		return loss
	}
	for _, f := range c.blocks {
		errors := make([]float64, len(f.order))
		for k, input := range slices.Backward(f.order) {
			wanted := row[input] + dot(f.columns[k], errors[k+1:])
			got := snap(input, wanted)
			e := f.diagonal[k] * (wanted - got)
			errors[k], loss = row[input]-got, loss+e*e
		}
	}
	return loss
}
