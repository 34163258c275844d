package deployer

import (
	"github.com/smelt/smelt/layers"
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
		s := Step{
			Kind: l.Op.Kind(), Nodes: l.Nodes, MACs: max(macs[l], l.MACs()), Inputs: describe(l.Inputs), Outputs: describe(l.Outputs),
			Engine: call.Match.Engine.Name, Kernel: call.Match.Binding.Name, Function: output.Functions[call],
			Layer: l, Tiling: program.Tilings[l],
		}
		if s.Tiling != nil {
			s.ConstantBytes = s.Tiling.ConstantBytes
		}
		for _, p := range call.Pointers {
			if p.Scratch {
				s.ScratchBytes += p.Buffer.Bytes
			} else if p.Buffer.Data != nil {
				s.ConstantBytes += p.Buffer.Bytes
			}
		}
		steps = append(steps, s)
	})
	return steps
}

func describe(values []*layers.Value) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Describe()
	}
	return texts
}
