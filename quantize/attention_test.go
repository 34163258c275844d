package quantize

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestTransformerLayersBecomeIntegers(t *testing.T) {
	const heads = "q = MatMul x w:16,16; k = MatMul x w:16,16; v = MatMul x w:16,16; "
	const last = "; y = MatMul a w:16,4"
	for name, c := range map[string]struct{ text, has string }{
		"attention": {heads + "a = Attention q k v q_num_heads=2 kv_num_heads=2" + last, "QAttention"},
		"causal":    {heads + "a = Attention q k v q_num_heads=2 kv_num_heads=2 is_causal=1" + last, "QAttention"},
		"biased":    {heads + "a = Attention q k v w:9,9 q_num_heads=2 kv_num_heads=2" + last, "= Attention"},
		"LayerNorm": {"q = MatMul x w:16,16; a = LayerNormalization q p:16 w:16" + last, "QNorm"},
		"RMSNorm":   {"q = MatMul x w:16,16; a = RMSNormalization q p:16" + last, "QNorm"},
		"GroupNorm": {"q = MatMul x w:16,16; a = GroupNormalization q p:9 w:9 num_groups=3" + last, "QNorm"},
	} {
		t.Run(name, func(t *testing.T) {
			m := modelOf(23, "1,9,16", c.text)
			r := quantized(t, m, defaults(tensor.Int8))
			if graph := compiled(t, r.Model, samplesOf(m, 1, 1)[0]).String(); !strings.Contains(graph, c.has) {
				t.Errorf("the graph should have %q:\n%s", c.has, graph)
			}
			if snr := heldOutSNR(t, m, r.Model); snr < 27 {
				t.Errorf("%.1f dB", snr)
			}
		})
	}
}
