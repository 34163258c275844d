package quantize

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
)

// classifyAttention reports whether a step is a fused attention of its first three inputs that has an integer
// definition, and makes it a product of those.
func (p *plan) classifyAttention(s *step) bool {
	if len(s.results) != 1 || len(s.Inputs) < 3 || p.Activations != tensor.Int8 {
		return false
	}
	y := p.tensors[s.results[0]].Root()
	if _, ok := layers.ProducedBy[layers.Attention](y); !ok || passes.IntegerAttentionRefusal(y.Producer) != nil {
		return false
	}
	for i, x := range s.Inputs[:3] {
		if !p.varies(x) || p.tensors[x].Root() != y.Producer.Inputs[i].Root() {
			return false
		}
	}
	s.role, s.operands = multiplying, s.Inputs[:3]
	return true
}
