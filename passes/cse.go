package passes

import (
	"fmt"
	"strings"

	"github.com/smelt/smelt/layers"
)

// eliminateCommonSubexpressions computes each of them once.
func eliminateCommonSubexpressions(_ *context, g *layers.Graph) (*layers.Graph, error) {
	// Exporters repeat scales, shapes and the like. Weights count as equal only if they are one tensor.
	const largestCompared = 256
	type expression struct {
		// The builder keeps the layers of each subgraph apart.
		builder *layers.Builder
		text    string
	}
	known := map[expression][]*layers.Value{}
	return rewrite(g, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		if _, nested := old.Op.(layers.Nested); nested || layers.IsRandom(old.Op) {
			return nil
		}
		var text strings.Builder
		fmt.Fprintf(&text, "%#v", old.Op)
		for _, v := range in {
			if data := v.Literal(); data != nil && len(data.Data) <= largestCompared {
				fmt.Fprintf(&text, " %v %x", data, data.Data)
			} else {
				fmt.Fprintf(&text, " %p", v)
			}
		}
		key := expression{b, text.String()}
		if known[key] == nil {
			known[key] = b.Layer(old.Op, in...)
		}
		return known[key]
	})
}
