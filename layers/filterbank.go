package layers

import (
	"fmt"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// FilterBank multiplies the last axis of float32 by a constant matrix whose columns are zero outside their Bands.
type FilterBank struct{ Bands []Band }

// Band gives one output: the Bias, plus the Weights times the elements from Start on.
type Band struct {
	Start   int
	Bias    float64
	Weights []float64
}

func (FilterBank) Kind() string      { return "FilterBank" }
func (op FilterBank) String() string { return fmt.Sprint("weights=", op.Weights()) }

// Weights counts those of all bands.
func (op FilterBank) Weights() (count int) {
	for _, band := range op.Bands {
		count += len(band.Weights)
	}
	return count
}

func (op FilterBank) Infer(in []*Value) ([]Info, error) {
	if err := checkCount(in, 1); err != nil {
		return nil, err
	}
	x, last := in[0], in[0].Rank()-1
	if x.Type != tensor.Float32 || last < 1 || len(op.Bands) == 0 {
		return nil, fmt.Errorf("a filter bank takes rows of float32 and has a band, not %s and %d", x.Describe(), len(op.Bands))
	}
	for _, band := range op.Bands {
		if band.Start < 0 || band.Start+len(band.Weights) > x.Shape[last] {
			return nil, fmt.Errorf("a band lies outside the rows of %s", x.Describe())
		}
	}
	return single(x.Type, x.Shape.With(last, len(op.Bands))), nil
}

// Footprint implements Local.
func (FilterBank) Footprint(l *Layer) [][]Reach {
	return [][]Reach{wholeAlong(l.Inputs[0].Rank(), l.Inputs[0].Rank()-1)}
}

func (op FilterBank) reductionLength([]*Value) int { return op.Weights() / len(op.Bands) }

func (op FilterBank) Decompose(b *Builder, in []*Value) []*Value {
	width := len(op.Bands)
	matrix := tensor.New(tensor.Float32, tensor.Shape{in[0].Shape[in[0].Rank()-1], width})
	biases := tensor.New(tensor.Float32, tensor.Shape{width})
	for column, band := range op.Bands {
		biases.SetFloat(column, band.Bias)
		for i, weight := range band.Weights {
			matrix.SetFloat((band.Start+i)*width+column, weight)
		}
	}
	return []*Value{b.One(MatMul{}, in[0], NewLiteral(matrix), NewLiteral(biases))}
}

// BandsOf trims the zeros off each column of a matrix, but leaves it a multiple of some rows. It returns nil unless that
// keeps at most a third of the matrix.
func BandsOf(matrix *tensor.Tensor, multiple int) (bands []Band) {
	rows, columns, kept := matrix.Shape[0], matrix.Shape[1], 0
	for column := range columns {
		start, end := 0, rows
		for start < end-1 && matrix.Float(start*columns+column) == 0 {
			start++
		}
		for start < end-1 && matrix.Float((end-1)*columns+column) == 0 {
			end--
		}
		length := symbolic.RoundUp(end-start, multiple)
		if kept += length; length > rows || 3*kept > rows*columns {
			return nil
		}
		band := Band{Start: min(start, rows-length)}
		for i := range length {
			band.Weights = append(band.Weights, matrix.Float((band.Start+i)*columns+column))
		}
		bands = append(bands, band)
	}
	return bands
}
