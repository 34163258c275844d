package layers

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/smelt/smelt/tensor"
)

// MostIntegerKeys bounds the columns of a QAttention, so that its weighted sums fit 32 bits.
const MostIntegerKeys = 512

// QAttention is Attention on int8, in integers alone, with a mask of bools if any. For each row, over the keys that it
// sees:
//
//	score  = sum of (q - QueryZero) * k
//	weight = FixedPower((((score - greatest score) << Spread) - 1) * Sharpness >> 32)
//	y      = Round((sum of weight * (v - ValueZero)) * ((Multiplier << 8) / sum of weight))
//
// The keys' zero point adds the same to all scores of a row, and so does not matter. Only the products before a shift
// need over 32 bits. A row that sees no key is Zero.
type QAttention struct {
	QueryZero, ValueZero int
	Spread               int
	// Sharpness is even, for instruction sets that double a product.
	Sharpness, Multiplier int32
	Rounding
	// Causal hides from row i the keys past column i + Past.
	Causal bool
	Past   int
}

// NewQAttention returns the integer form of an attention whose queries have a depth. The unit is the real value of 1 in
// a dot product, and the ratio that of the values' scale to the result's.
func NewQAttention(op Attention, depth int, unit, ratio float64, queryZero, valueZero int, to Range) (QAttention, error) {
	// Two scores differ by less than 2^16 for each product.
	spread := 15 - bits.Len(uint(max(depth, 1)-1))
	sharpness := 2 * math.Round(math.Ldexp(unit*op.Scale*math.Log2E, 47-spread))
	fraction, exponent := math.Frexp(ratio)
	shift := 39 - exponent
	if op.Softcap != 0 || spread < 0 || !(sharpness >= 1<<12 && sharpness <= math.MaxInt32) ||
		!(ratio > 0) || shift < 24 || shift > 54 {
		return QAttention{}, errors.New("its scores or scales have no fixed-point form")
	}
	return QAttention{
		QueryZero: queryZero, ValueZero: valueZero, Spread: spread, Sharpness: int32(sharpness),
		Multiplier: int32(math.Ldexp(fraction, 31)), Rounding: Rounding{Range: to, Shift: shift},
		Causal: op.Causal, Past: op.Past,
	}, nil
}

// PowerTerms are those of FixedPower's polynomial, from the highest.
func (QAttention) PowerTerms() [4]int32 { return [4]int32{1278, 3703, 11401, 1 << 14} }

// FixedPower is 2^(14 + u / 65536) for a negative u, within 2e-4 of its value before it is rounded.
func (op QAttention) FixedPower(u int32) int32 {
	power := int32(0)
	for _, term := range op.PowerTerms() {
		power = term + power*(u&0xffff)>>16
	}
	return (power<<max(u>>16+16, 0) + 1<<15) >> 16
}

func (QAttention) Kind() string { return "QAttention" }

func (op QAttention) String() string {
	return attributes(fmt.Sprintf("query-zero=%d value-zero=%d", op.QueryZero, op.ValueZero),
		when(op.Causal, "causal past=%d", op.Past), op.Rounding.String())
}

func (op QAttention) Infer(in []*Value) ([]Info, error) {
	shape, err := attentionShape(in)
	switch {
	case err != nil:
	case in[0].Type != tensor.Int8 || len(in) == 4 && in[3].Type != tensor.Bool:
		err = errors.New("integer attention takes int8, and a mask of bools")
	case in[1].Shape[2] > MostIntegerKeys || in[1].Shape.Size() == 0:
		err = fmt.Errorf("integer attention takes 1 to %d keys", MostIntegerKeys)
	}
	return single(op.Type, shape), err
}

// Footprint implements Local.
func (QAttention) Footprint(l *Layer) [][]Reach { return Attention{}.Footprint(l) }

func (QAttention) summedAxes(in []*Value) []axisOf { return Attention{}.summedAxes(in) }

func (QAttention) reductionLength(in []*Value) int { return Attention{}.reductionLength(in) }

func (op QAttention) Eval(in, out []*tensor.Tensor) error {
	y, q, k, v := out[0], in[0].Ints(), in[1].Ints(), in[2].Ints()
	groups, columns, depth, width := in[1].Shape[1], in[1].Shape[2], in[1].Shape[3], y.Shape[3]
	var mask []float64
	if len(in) == 4 {
		mask = stretched(in[3], y.Shape.With(3, columns))
	}
	for row, index := range y.Shape[:3].Indices() {
		first := (index[0]*groups + index[1]/(y.Shape[1]/groups)) * columns
		var seen, scores []int
		greatest := math.MinInt
		for c := range columns {
			if op.Causal && c > index[2]+op.Past || mask != nil && mask[row*columns+c] == 0 {
				continue
			}
			score := 0
			for d, key := range k[(first+c)*depth:][:depth] {
				score += (q[row*depth+d] - op.QueryZero) * key
			}
			seen, scores, greatest = append(seen, first+c), append(scores, score), max(greatest, score)
		}
		sums, total := make([]int, width), 0
		for i, c := range seen {
			weight := int(op.FixedPower(int32(((scores[i]-greatest)<<op.Spread - 1) * int(op.Sharpness) >> 32)))
			for n, value := range v[c*width:][:width] {
				sums[n] += weight * (value - op.ValueZero)
			}
			total += weight
		}
		for n, sum := range sums {
			y.SetInt(row*width+n, op.Round(int64(sum*(int(op.Multiplier)<<8/max(total, 1)))))
		}
	}
	return nil
}
