package cortexm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
)

// sum spells a sum of C expressions, with those that are constants added up at its end.
func sum(terms ...any) string {
	var varying []string
	constant := 0
	for _, term := range terms {
		if n, err := strconv.Atoi(fmt.Sprint(term)); err == nil {
			constant += n
		} else {
			varying = append(varying, fmt.Sprint(term))
		}
	}
	switch text := strings.Join(varying, " + "); {
	case text == "":
		return strconv.Itoa(constant)
	case constant > 0:
		return fmt.Sprint(text, " + ", constant)
	case constant < 0:
		return fmt.Sprint(text, " - ", -constant)
	default:
		return text
	}
}

// scaled spells a C expression times a constant.
func scaled(expression any, factor int) string {
	if n, err := strconv.Atoi(fmt.Sprint(expression)); err == nil {
		return strconv.Itoa(n * factor)
	}
	return templates.Scaled(expression, factor)
}

// pointer spells the address of an operand's element. The index is one of the output, and so has enough axes.
func pointer(o targets.Operand, index []string) string {
	offset, _ := o.At(index)
	return sum(o.Name, offset)
}
