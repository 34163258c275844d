package report

import (
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
)

type explained struct {
	Target string        `json:"target"`
	Node   string        `json:"node"`
	Layers []explanation `json:"layers"`
}

type explanation struct {
	Number     *int      `json:"layer,omitempty"`
	Inner      *int      `json:"region_layer,omitempty"`
	Kind       string    `json:"kind"`
	Nodes      []string  `json:"nodes"`
	Inputs     []string  `json:"inputs"`
	Outputs    []string  `json:"outputs"`
	Decomposed bool      `json:"decomposed"`
	Bindings   []verdict `json:"bindings"`
}

type verdict struct {
	Engine  string `json:"engine"`
	Kernel  string `json:"kernel"`
	Chosen  bool   `json:"chosen"`
	Refusal string `json:"refusal,omitempty"`
}

// Explained reports the bindings that were tried for the layers of a node.
func Explained(target, node string, explanations []deployer.Explanation) Report {
	describe := func(values []*layers.Value) []string {
		texts := []string{}
		for _, v := range values {
			texts = append(texts, v.Describe())
		}
		return texts
	}
	r := explained{Target: target, Node: node}
	for _, e := range explanations {
		l := e.Layer
		one := explanation{
			Kind: l.Op.Kind(), Nodes: list(l.Nodes), Inputs: describe(l.Inputs), Outputs: describe(l.Outputs),
			Decomposed: e.Decomposed, Bindings: []verdict{},
		}
		if e.Inner >= 0 {
			one.Inner = &e.Inner
		}
		if e.Step >= 0 {
			one.Number = &e.Step
		}
		for _, v := range e.Verdicts {
			described := verdict{Engine: v.Engine, Kernel: v.Kernel, Chosen: v.Chosen}
			if v.Refusal != nil {
				described.Refusal = v.Refusal.Error()
			}
			one.Bindings = append(one.Bindings, described)
		}
		r.Layers = append(r.Layers, one)
	}
	return r
}

func (r explained) text(p *page) {
	for i, e := range r.Layers {
		if i > 0 {
			p.linef("")
		}
		fate := "runs no kernel of its own"
		if e.Number != nil {
			fate = "is layer " + numbered(*e.Number, e.Inner)
		} else if e.Decomposed && len(e.Bindings) == 0 {
			fate = "is decomposed, since " + plain(r.Target) + " has no binding of that kind"
		} else if e.Decomposed {
			fate = "is decomposed, since every binding refuses it"
		}
		p.linef("%s (%s) -> %s %s", plain(e.Kind), strings.Join(e.Inputs, ", "), strings.Join(e.Outputs, ", "), fate)
		var rows [][]string
		for _, v := range e.Bindings {
			outcome := "would fit"
			if v.Chosen {
				outcome = "chosen"
			} else if v.Refusal != "" {
				outcome = "refused: " + strings.ReplaceAll(v.Refusal, "\n", "; ")
			}
			rows = append(rows, []string{"  " + v.Engine + "/" + v.Kernel, outcome})
		}
		p.table(rows...)
	}
}
