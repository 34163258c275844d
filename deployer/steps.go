package deployer

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tiling/schedule"
)

// describeSteps lists each layer that runs as a kernel, once however many tiles it has.
func describeSteps(g *layers.Graph, program *schedule.Program, output *emit.Output) []Step {
	var steps []Step
	seen, macs := map[*layers.Layer]bool{}, g.TotalMACs()
	schedule.Walk(program.Body, func(step schedule.Step) {
		call, ok := step.(*schedule.Call)
		if !ok || seen[call.Layer] {
			return
		}
		l := call.Layer
		seen[l] = true
		s := describeLayer(l, call.Match.Engine, call.Match.Binding)
		s.MACs, s.Function, s.Tiling = max(macs[l], l.MACs()), output.Functions[call], program.Tilings[l]
		s.Inner = innerSteps(s)
		if s.Tiling != nil {
			s.ConstantBytes = s.Tiling.ConstantBytes
		}
		for _, p := range call.Pointers {
			if p.Scratch {
				s.ScratchBytes += p.Buffer.Bytes
			} else if p.Buffer.Data != nil || p.Buffer.Source != nil {
				s.ConstantBytes += p.Buffer.Bytes
			}
		}
		steps = append(steps, s)
	})
	return steps
}

func describeLayer(l *layers.Layer, engine *targets.Engine, binding *targets.Binding) Step {
	return Step{
		Layer: l, Kind: l.Op.Kind(), Nodes: l.Nodes, Inputs: describe(l.Inputs), Outputs: describe(l.Outputs),
		Engine: engine.Name, Kernel: binding.Name, Accuracy: binding.Accuracy,
	}
}

func describe(values []*layers.Value) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Describe()
	}
	return texts
}
