// Package floats plans the kernels of float products, convolutions and pools on vector units. Their templates are in
// kernels/float.
//
// A tile keeps the sums of a few pixels by a few vectors of columns in registers. Every stride is a constant, so its
// innermost loop has only loads and multiplications. A model of the core, in cost.go, chooses its shape for each layer.
package floats

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// Machine is what the kernels know of an instruction set.
type Machine struct{ targets.Vector }

// Parsers are those of the engine "float". A number in a name is the vectors in a panel, or the side of a patch.
func Parsers() map[string]targets.Parser {
	all := map[string]targets.Parser{}
	add := func(name string, parser func(Machine) targets.Parser) {
		all[name] = func(l *layers.Layer, plan *targets.Plan) error { return parser(Machine{plan.Vector})(l, plan) }
	}
	add("float_dots", func(m Machine) targets.Parser { return m.parseDots })
	add("float_depthwise", func(m Machine) targets.Parser { return m.parseDepthwise })
	add("float_pool", func(m Machine) targets.Parser { return m.parsePool })
	add("float_interpolate", func(m Machine) targets.Parser { return m.parseInterpolate })
	add("float_conv_transpose", func(m Machine) targets.Parser { return m.parseConvTranspose(0) })
	add("float_winograd", func(m Machine) targets.Parser { return m.parseWinograd(true) })
	add("float_winograd_2", func(m Machine) targets.Parser { return m.parseWinograd(false) })
	for vectors, suffix := range map[int]string{0: "", 2: "_2", 3: "_3", 4: "_4"} {
		add(fmt.Sprint("float_matmul", suffix), func(m Machine) targets.Parser { return m.parseMatMul(vectors) })
		add(fmt.Sprint("float_conv", suffix), func(m Machine) targets.Parser { return m.parseConv(vectors) })
	}
	return all
}
