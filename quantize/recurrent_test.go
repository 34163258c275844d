package quantize

import (
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestRecurrencesBecomeIntegers(t *testing.T) {
	const state = "s = Slice x i:0 i:1 i:0; m = Mul s f:"
	for name, c := range map[string]struct{ text, has, lacks string }{
		"RNN":             {text: "y = RNN x w:1,6,6 w:1,6,6 w:1,12", has: "QGates{rnn"},
		"GRU":             {text: "y = GRU x w:1,18,6 w:1,18,6 w:1,36 direction=reverse", has: "QGates{reset"},
		"PyTorch's GRU":   {text: "y = GRU x w:1,18,6 w:1,18,6 w:1,36 linear_before_reset=1", has: "linear-before-reset"},
		"both directions": {text: "y = LSTM x w:2,24,6 w:2,24,6 w:2,48 direction=bidirectional", has: "QGates{cell"},
		"cell state":      {text: "a h y = LSTM x w:1,24,6 w:1,24,6", has: "QGates{lstm"},
		"small state":     {text: state + "0.1; y = GRU x w:1,18,6 w:1,18,6 w:1,36 - m", has: "QGates", lacks: "headroom"},
		"large state":     {text: state + "1.5; y = GRU x w:1,18,6 w:1,18,6 w:1,36 - m", has: "headroom=3"},
		"last step": {
			text: "a = LSTM x w:1,24,6 w:1,24,6; b = Squeeze a i:1; l = Slice b i:8 i:9 i:0; y = MatMul l w:6,4",
			has:  "QGates", lacks: "int16[9,2,6] = Loop",
		},
		"clipped gates": {text: "a = LSTM x w:1,24,6 w:1,24,6 clip=0.5; y = MatMul a w:6,4", has: "tanh(", lacks: "QGates"},
	} {
		t.Run(name, func(t *testing.T) {
			m := modelOf(17, "9,2,6", c.text)
			for _, n := range m.Graph.Nodes {
				if len(n.Inputs) > 4 && n.Inputs[4] == "-" {
					n.Inputs[4] = ""
				}
			}
			r := quantized(t, m, defaults(tensor.Int8))
			graph := compiled(t, r.Model, samplesOf(m, 1, 1)[0]).String()
			if !strings.Contains(graph, c.has) || c.lacks != "" && strings.Contains(graph, c.lacks) {
				t.Errorf("the graph should have %q and lack %q:\n%s", c.has, c.lacks, graph)
			}
			if snr := heldOutSNR(t, m, r.Model); snr < 33 {
				t.Errorf("%.1f dB", snr)
			}
		})
	}
}
