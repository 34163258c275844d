package targets

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
)

// decomposedKinds are the layers that an engine may bind, though the generic one does not.
var decomposedKinds = []string{
	"Dequantize", "DynamicLSTM", "FilterBank", "Frames", "GRU", "LSTM", "MHSA", "PackedGather", "QDense",
	"Quantize", "RNN", "Recenter", "RotaryEmbedding", "SoftArgMax",
}

// layerKinds lists the kinds that a binding may name, given what its platform extends.
func layerKinds(engines []*Engine, operators []*Operator) []string {
	kinds := slices.Clone(decomposedKinds)
	for _, engine := range engines {
		for _, binding := range engine.Bindings {
			kinds = append(kinds, binding.Kind)
		}
	}
	for _, operator := range operators {
		kinds = append(kinds, operator.Name)
	}
	return kinds
}

func unknownKind(at yamlfile.Node, kind string, kinds []string) error {
	if i := slices.IndexFunc(kinds, func(known string) bool { return strings.EqualFold(known, kind) }); i >= 0 {
		return at.Errorf("no layer is of kind %q; write %s", kind, kinds[i])
	}
	slices.Sort(kinds)
	return at.Errorf("no layer is of kind %q; declare it under operators, or use one of %s",
		kind, strings.Join(slices.Compact(kinds), ", "))
}
