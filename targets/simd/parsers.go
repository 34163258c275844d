package simd

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd/internal/floats"
)

// machine is what parsers know of an instruction set.
type machine struct{ targets.Vector }

// parsers lists those of all engines. A number in a name is the vectors in a panel; without one, the parser chooses.
func parsers() map[string]targets.Parser {
	all := floats.Parsers()
	add := func(name string, parse func(machine, *layers.Layer, *targets.Plan) error) {
		all[name] = func(l *layers.Layer, plan *targets.Plan) error { return parse(machine{plan.Vector}, l, plan) }
	}
	for vectors, suffix := range map[int]string{0: "", 1: "_1", 2: "_2", 4: "_4"} {
		add(fmt.Sprint("qconv", suffix), func(m machine, l *layers.Layer, plan *targets.Plan) error {
			return m.parseQConv(vectors)(l, plan)
		})
		add(fmt.Sprint("qdepthwise", suffix), func(m machine, l *layers.Layer, plan *targets.Plan) error {
			return m.parseQDepthwise(vectors)(l, plan)
		})
	}
	add("qwinograd", machine.parseQWinograd)
	add("qmatmul", machine.parseQMatMul)
	add("qadd", machine.parseQAdd)
	add("qmul", machine.parseQMul)
	add("lookup", machine.parseLookup)
	add("byte_copy", machine.parseByteCopy)
	add("qmax_pool", machine.parseQMaxPool)
	add("qaverage_pool", machine.parseQAveragePool)
	add("qattention", machine.parseQAttention)
	all["qnorm"] = integerVectors.ParseNorm
	add("wide_softmax", machine.parseWideSoftmax)
	add("qsoftmax", machine.parseQSoftmax)
	add("packed_product", machine.parsePackedProduct)
	add("packed_bytes", machine.parsePackedBytes)
	add("packed_gather", machine.parsePackedGather)
	add("packed_depthwise", machine.parsePackedDepthwise)
	add("forest", machine.parseForest)
	add("forest_sweeps", machine.parseForestSweeps)
	add("elementwise", machine.parseElementwise)
	add("copy", machine.parseCopy)
	add("fold", machine.parseFold)
	add("layer_norm", machine.parseLayerNorm)
	add("fft", machine.parseFFT)
	add("fourier", machine.parseFourier)
	add("gates", machine.parseGates)
	add("attention", machine.parseAttention)
	return all
}
