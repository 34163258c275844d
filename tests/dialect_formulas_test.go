package tests

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

const rowLength = 12

// byRow applies a formula to each row.
func byRow(x integers, formula func(row []int) []int) (y []int) {
	for row := range slices.Chunk(x.at, rowLength) {
		y = append(y, formula(row)...)
	}
	return y
}

func sumOf(count int, term func(i int) int) (sum int) {
	for i := range count {
		sum += term(i)
	}
	return sum
}

func normalizedRow(row []int, mean int, weights, biases []int, shift int) []int {
	squares := sumOf(rowLength, func(i int) int { return (row[i] - mean) * (row[i] - mean) })
	deviation := int(math.Sqrt(float64(squares/rowLength + 1)))
	return each(rowLength, func(i int) int {
		return min(max(((row[i]-mean)*weights[i]/deviation+biases[i])>>shift, -128), 127)
	})
}

// rowFormulas has the operators on a type and a row length that Deeploy's vectors may not have.
func rowFormulas(element tensor.Type) *dialectModel {
	m := newDialectModel(int(element))
	x := m.input(element, 1, 8, rowLength)
	weights, biases := m.constant(-9000, 9000, rowLength), m.constant(-9000, 9000, rowLength)
	total := func(row []int) int { return sumOf(rowLength, func(i int) int { return row[i] }) }

	m.expect(m.node("iLayerNorm", attributes{"D": 64.0}, x, weights, biases), byRow(x, func(row []int) []int {
		return normalizedRow(row, total(row)/rowLength, weights.at, biases.at, 6)
	}))
	m.expect(m.node("iRMSNorm", attributes{"D": 128}, x, weights), byRow(x, func(row []int) []int {
		return normalizedRow(row, 0, weights.at, make([]int, rowLength), 7)
	}))
	m.expect(m.node("IntegerMean", attributes{"axes": 2, "keepdims": 1}, x), byRow(x, func(row []int) []int {
		return []int{int(math.Floor(float64(total(row))/rowLength + 0.5))}
	}))
	step := 30 << (element.Bits() - 8)
	softmax := attributes{"coeffA": 3.0, "coeffB": 2 * step, "coeffC": 900.0, "log2": step, "n_levels": 1000.0}
	m.expect(m.node("iSoftmax", softmax, x), byRow(x, func(row []int) []int {
		power := func(i int) int {
			distance := slices.Max(row) - row[i]
			rest := 2*step - distance%step
			return (3*rest*rest + 900) >> (distance / step)
		}
		return each(rowLength, func(i int) int { return power(i) * 999 / sumOf(rowLength, power) })
	}))
	taps := m.constant(-300, 300, 1, 8, 1)
	m.expect(m.node("Conv", nil, x, taps, m.constant(7, 7, 1)), each(rowLength, func(i int) int {
		return 7 + sumOf(8, func(c int) int { return x.at[c*rowLength+i] * taps.at[c] })
	}))
	padded := m.node("Pad", attributes{"pads": []int{0, 0, 1, 0, 0, 0}, "value": -200}, x)
	m.expect(padded, byRow(x, func(row []int) []int { return append([]int{-200}, row...) }))
	other := m.input(tensor.Int8, 1, 1, rowLength)
	m.expect(m.node("Concat", attributes{"axis": 1}, x, other), slices.Concat(x.at, other.at))
	return m
}

func TestRowFormulas(t *testing.T) {
	for _, element := range []tensor.Type{tensor.Uint8, tensor.Int8, tensor.Int16} {
		t.Run(element.String(), func(t *testing.T) {
			t.Parallel()
			rowFormulas(element).check(t, "generic")
		})
	}
}

// Each model gets one fault in one node. It may be taken or refused, but must not panic.
func TestDamagedDialectNodes(t *testing.T) {
	t.Parallel()
	spelled, fused := newAttention(2), newAttention(2)
	spelled.spellHeadByHead()
	fused.spellFused()
	for _, m := range []*dialectModel{fusedOperators(), rowFormulas(tensor.Int8), spelled.dialectModel, fused.dialectModel} {
		strangers := []integers{
			{}, m.scalar(0), m.constant(1, 3, 0), m.constant(-5, 5, 2, 0, 3), m.constant(-5, 5, 1, 1, 1, 1, 1),
			m.literal(tensor.Float32, nil, 1<<62), m.input(tensor.Int64, 3), m.input(tensor.Uint8), m.input(tensor.Int8, 1, 0, 16),
		}
		parse := func(n *onnx.Node, fault any) {
			defer func() {
				if r := recover(); r != nil {
					t.Errorf("%s with %v: %v", n.Outputs[0], fault, r)
				}
			}()
			_, _ = parser.Parse(m.file(), parser.Options{Types: m.types})
		}
		for _, n := range m.Nodes {
			for i, name := range n.Inputs {
				for _, stranger := range strangers {
					n.Inputs[i] = stranger.name
					parse(n, n.Inputs)
				}
				n.Inputs[i] = name
			}
			for i, a := range n.Attributes {
				for _, v := range []int64{0, -1, 1 << 62, math.MinInt64} {
					n.Attributes[i] = &onnx.Attribute{Name: a.Name, Kind: onnx.AttrInt, Int: v}
					parse(n, fmt.Sprint(a.Name, "=", v))
				}
				n.Attributes[i] = a
			}
		}
	}
}
