// Package templates spells things in C: types, literals, identifiers and comments, and the functions that every
// template may call.
//
// This package is no stable API.
package templates

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// StorageType is the C type of which an array of t is made. Types that C lacks are stored as unsigned bits.
func StorageType(t tensor.Type) string {
	switch {
	case t == tensor.Float32:
		return "float"
	case t == tensor.Float64:
		return "double"
	case t.IsSigned() && t.Bits() >= 8:
		return fmt.Sprintf("int%d_t", t.Bits())
	}
	return fmt.Sprintf("uint%d_t", max(t.Bits(), 8))
}

// ArithmeticType is the C type in which one element of t is held.
func ArithmeticType(t tensor.Type) string { return StorageType(t.Arithmetic()) }

// Literal spells a value in its arithmetic type, exactly.
func Literal(s tensor.Scalar) string {
	switch {
	case s.Type.IsFloat():
		return floatLiteral(s.Float(), s.Type.Arithmetic().Bits())
	case s.Type.IsSigned() && s.Type.Bits() >= 32 && s.Int() == s.Type.Min():
		return fmt.Sprintf("INT%d_MIN", s.Type.Bits())
	case s.Type.IsUnsigned() && s.Type.Bits() >= 32:
		return s.String() + "u"
	}
	return s.String()
}

func floatLiteral(v float64, bits int) string {
	switch {
	case math.IsNaN(v):
		return "NAN"
	case math.IsInf(v, 1):
		return "INFINITY"
	case math.IsInf(v, -1):
		return "-INFINITY"
	}
	text := strconv.FormatFloat(v, 'g', -1, bits)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if bits == 32 {
		text += "f"
	}
	return text
}

// Initializer spells the elements of an array of StorageType, in indented lines. An empty tensor gets one element,
// since C has no empty arrays.
func Initializer(t *tensor.Tensor) string {
	const width = 116
	if len(t.Data) == 0 {
		return "    0"
	}
	if t.Type != t.Type.Arithmetic() {
		storage := map[bool]tensor.Type{true: tensor.Uint16, false: tensor.Uint8}[t.Type.Bits() == 16]
		t = &tensor.Tensor{Type: storage, Shape: tensor.Shape{len(t.Data) / storage.Bytes(1)}, Data: t.Data}
	}
	var text strings.Builder
	text.WriteString("   ")
	lineStart := 0
	for i := range t.Size() {
		element := Literal(t.At(i))
		if text.Len()-lineStart+len(element) > width {
			lineStart = text.Len()
			text.WriteString("\n   ")
		}
		text.WriteByte(' ')
		text.WriteString(element)
		text.WriteByte(',')
	}
	return text.String()
}
