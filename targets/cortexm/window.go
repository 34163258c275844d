package cortexm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/smelt/smelt/targets/internal/gemm"
)

// window spells where the window of one output pixel lies. Its row and column are C expressions.
type window struct {
	gemm.Plane
	row, column string
}

// Top and Left are the position of the first tap in the input, and Corner is its offset.
func (w window) Top() string  { return firstTap(w.Rows, w.row) }
func (w window) Left() string { return firstTap(w.Columns, w.column) }

func (w window) Corner() string {
	return sum(scaled(w.Top(), w.Rows.InPitch), scaled(w.Left(), w.Columns.InPitch))
}

func firstTap(a gemm.Axis, output string) string {
	if a.Before.IsConst() {
		return sum(scaled(output, a.Stride), -a.Before.High())
	}
	if output == "0" {
		return "-" + a.Before.Factor()
	}
	return scaled(output, a.Stride) + " - " + a.Before.Factor()
}

// Inside is the condition that no tap is padding.
func (w window) Inside() string {
	var tests []string
	for i, a := range []gemm.Axis{w.Rows, w.Columns} {
		if a.AllBorder() {
			return "0"
		} else if output := []string{w.row, w.column}[i]; a.Padded {
			tests = append(tests, fmt.Sprintf("%s >= %v && %[1]s < %[3]v", output, a.First(), a.End()))
		}
	}
	return cmp.Or(strings.Join(tests, " && "), "1")
}
