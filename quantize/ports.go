package quantize

import (
	"fmt"
	"slices"
)

func (p *plan) checkPorts() error {
	for _, name := range p.IntegerPorts {
		if !p.isPort[name] || !p.varies(name) || p.isInput[name] && p.isOutput[name] {
			return fmt.Errorf("--integer-io: the model has no float32 input or output %q; smelt inspect lists them", name)
		}
	}
	return nil
}

// partner returns the other end of a state, or else the name itself.
func (p *plan) partner(name string) string {
	for in, out := range p.States {
		switch name {
		case in:
			return out
		case out:
			return in
		}
	}
	return name
}

func (p *plan) mustBePort(name string) bool {
	return slices.Contains(p.IntegerPorts, name) || slices.Contains(p.IntegerPorts, p.partner(name))
}

// wantsPort reports whether an input or output is to be integers if it can.
func (p *plan) wantsPort(name string) bool {
	return p.isPort[name] && (p.mustBePort(name) || p.IntegerIO && !p.released[name] && !p.released[p.partner(name)])
}

// findIntegerPorts takes those that are named, and those that need no conversion in the model. Both ends of a state
// are alike.
func (p *plan) findIntegerPorts() {
	isFree := func(name string) bool {
		if p.isInput[name] {
			return !p.isOutput[name] && slices.ContainsFunc(p.readingSteps(name), isInteger)
		}
		return isInteger(p.producers[name])
	}
	for _, v := range slices.Concat(p.model.Graph.Inputs, p.model.Graph.Outputs) {
		if p.wantsPort(v.Name) && (p.mustBePort(v.Name) || isFree(v.Name) && isFree(p.partner(v.Name))) {
			p.integerPorts = append(p.integerPorts, v.Name)
		}
	}
}

func (p *plan) isIntegerPort(name string) bool { return slices.Contains(p.integerPorts, name) }

func (p *plan) portNotices() []string {
	var unfit, ruined []string
	for _, v := range slices.Concat(p.model.Graph.Inputs, p.model.Graph.Outputs) {
		switch quoted := fmt.Sprintf("%q", v.Name); {
		case !p.IntegerIO || !p.varies(v.Name) || p.isIntegerPort(v.Name):
		case p.wantsPort(v.Name):
			unfit = append(unfit, quoted)
		default:
			ruined = append(ruined, quoted)
		}
	}
	return slices.Concat(notice("these inputs and outputs stay float32, since float nodes read or compute them", unfit),
		notice("these inputs and outputs stay float32, since one scale would cost too much of --min-snr", ruined))
}
