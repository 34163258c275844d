package deployer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/partition"
)

// generateInRegions takes the largest regions with which the arena fits. Each keeps its inputs and outputs whole while
// it runs, so shorter ones may need less.
func (d *Deployment) generateInRegions(graph *layers.Graph, o Options) (*Deployment, error) {
	for mostLayers := 0; ; {
		partitioned, err := partition.Graph(graph, o.Target, mostLayers)
		if err != nil {
			return nil, err
		}
		done, err := d.generate(partitioned, o)
		if mostLayers = partition.Longest(partitioned) / 2; errors.Is(err, errArena) && mostLayers > 0 {
			continue
		} else if err == nil && mostLayers > 0 {
			done.apart = func() (*Deployment, error) {
				single, err := partition.Graph(graph, o.Target, 1)
				if err != nil {
					return nil, err
				}
				return d.generate(single, o)
			}
		}
		return done, err
	}
}

// Apart returns the deployment in which each layer of a region is a region of its own, so that it can be watched. Their
// inner steps have the same layers. It is nil if no region has several.
func (d *Deployment) Apart() (*Deployment, error) {
	if d.apart == nil {
		return nil, nil
	}
	return d.apart()
}

// innerSteps describes the layers of a region, and is nil for any other layer. The step's MACs count each turn of a loop.
func innerSteps(step Step) (inner []Step) {
	r, ok := step.Layer.Op.(*targets.Region)
	if !ok {
		return nil
	}
	for _, m := range r.Layers {
		s := describeLayer(m.Layer, r.Engine, m.Binding)
		s.MACs, s.Function = m.Layer.MACs()*(step.MACs/max(r.MACs(), 1)), step.Function
		for _, t := range m.Packed {
			s.ConstantBytes += t.Type.Bytes(t.Shape.Size())
		}
		for i, v := range m.Layer.Inputs {
			if m.Inputs[i].Base == targets.WeightsBase {
				s.ConstantBytes += len(v.Root().Literal().Data)
			}
		}
		inner = append(inner, s)
	}
	return inner
}

// Leaves lists the steps, with the layers of each region in its place.
func (d *Deployment) Leaves() (leaves []Step) {
	for _, step := range d.Steps {
		if leaves = append(leaves, step.Inner...); step.Inner == nil {
			leaves = append(leaves, step)
		}
	}
	return leaves
}

// Find numbers the step that computes a layer, and the layer within it if that is a region. Each is otherwise -1.
func (d *Deployment) Find(l *layers.Layer) (step, inner int) {
	isThis := func(s Step) bool { return s.Layer == l }
	for i, s := range d.Steps {
		if inner = slices.IndexFunc(s.Inner, isThis); inner >= 0 || isThis(s) {
			return i, inner
		}
	}
	return -1, -1
}

// inexactLayers returns a notice of the kernels that declare a rounding or a tolerance.
func (d *Deployment) inexactLayers() []string {
	var declared []targets.Accuracy
	kernels := map[targets.Accuracy][]string{}
	for _, s := range d.Leaves() {
		if name := s.Engine + "/" + s.Kernel; s.Accuracy.IsDeclared() && !slices.Contains(kernels[s.Accuracy], name) {
			if kernels[s.Accuracy] = append(kernels[s.Accuracy], name); len(kernels[s.Accuracy]) == 1 {
				declared = append(declared, s.Accuracy)
			}
		}
	}
	var parts []string
	for _, a := range declared {
		parts = append(parts, fmt.Sprintf("%v in %s", a, strings.Join(kernels[a], ", ")))
	}
	if parts == nil {
		return nil
	}
	return []string{"the results' bits may differ from other targets': " + strings.Join(parts, "; ")}
}
