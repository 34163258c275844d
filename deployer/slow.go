package deployer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
)

// A layer is heavy if it takes so many cycles and so much of the model's. A notice needs a greater share of them all.
const (
	leastHeavyCycles            = 100_000
	heavyShare, noticeableShare = 0.02, 0.1
)

// slowLayers returns a notice of the heavy layers that get the last engine of a target that has tuned ones.
func slowLayers(g *layers.Graph, target *targets.Platform) []string {
	const mostShown = 3
	if !slices.ContainsFunc(target.Engines[:len(target.Engines)-1], func(e *targets.Engine) bool { return e.Bindings != nil }) {
		return nil
	}
	type portableLayer struct {
		text   string
		cycles float64
	}
	var portable []portableLayer
	total, iterations := 0.0, g.Iterations()
	g.Walk(func(l *layers.Layer) {
		match, err := target.Bind(l)
		if err != nil {
			return
		}
		cycles := iterations[l] * portableCycles(l)
		isCopy := l.Role() == layers.Moving && portableCycles(l) == moved(l) // which no kernel does much faster
		if isCopy || match.Engine != target.Engines[len(target.Engines)-1] {
			total += cycles / tunedSpeedup(l, target)
			return
		}
		total += cycles
		portable = append(portable, portableLayer{fmt.Sprintf("%s (%s)", l.Label(), whyNotTuned(l, match)), cycles})
	})
	slices.SortStableFunc(portable, func(a, b portableLayer) int { return cmp.Compare(b.cycles, a.cycles) })
	var names []string
	slow := 0.0
	for _, l := range portable {
		if l.cycles >= max(leastHeavyCycles, heavyShare*total) {
			names, slow = append(names, l.text), slow+l.cycles
		}
	}
	if len(names) == 0 || slow < noticeableShare*total {
		return nil
	}
	return []string{fmt.Sprintf("heavy layers with roughly %.0f%% of the time fall back to slower, portable kernels: %s",
		5*math.Round(20*slow/total), mistake.List(names, mostShown))}
}

// moved is the cycles of copying a layer's first output.
func moved(l *layers.Layer) float64 { return 3 * float64(l.Outputs[0].Shape.Size()) }

// portableCycles is roughly what a layer's portable kernel takes on a scalar core with an FPU.
func portableCycles(l *layers.Layer) float64 {
	const perTap, perMAC, perFunction, perTree = 6, 7, 45, 64
	outputs, inputs := float64(l.Outputs[0].Shape.Size()), 0.0
	if len(l.Inputs) > 0 {
		inputs = float64(l.Inputs[0].Shape.Size())
	}
	taps := func(w layers.Window) float64 { return moved(l) + perTap*outputs*float64(w.Kernel.Size()) }
	resized := func(axes []layers.Runs) float64 {
		cycles := outputs * perTap
		for _, runs := range axes {
			cycles *= float64(max(runs.Length, 1))
		}
		return moved(l) + cycles
	}
	switch op := l.Op.(type) {
	case layers.Fourier, layers.PowerSpectrum:
		x := l.Inputs[0].Shape
		return perTap * inputs * math.Log2(float64(max(x[len(x)-2], 2)))
	case layers.Interpolate:
		return resized(op.Axes)
	case layers.QInterpolate:
		return resized(op.Axes)
	case layers.MaxPool:
		return taps(op.Window)
	case layers.AveragePool:
		return taps(op.Window)
	case layers.QAveragePool:
		return taps(op.Window)
	case layers.Softmax, layers.QSoftmax:
		return perFunction * inputs
	case layers.Forest:
		return perTree * float64(l.Outputs[0].Shape[0]*len(op.Trees))
	case layers.Elementwise:
		return moved(l) + outputs*float64(op.Program.Instructions())
	case layers.ScatterElements, layers.Overwrite:
		return perTap * float64(l.Inputs[len(l.Inputs)-1].Shape.Size())
	}
	if l.Role() == layers.Moving {
		return moved(l)
	}
	return perMAC*float64(l.MACs()) + 2*perTap*max(inputs, outputs)
}

// tunedSpeedup is roughly how many times faster a tuned kernel is.
func tunedSpeedup(l *layers.Layer, target *targets.Platform) float64 {
	speedup := 1.5 * float64(max(target.Vector.Lanes, 1))
	if l.MACs() > 0 && l.Inputs[0].Type.IsInteger() {
		return 4 * speedup
	}
	return speedup
}

// whyNotTuned is the refusal of the most general tuned binding that takes the layer's types: the best engine's last.
func whyNotTuned(l *layers.Layer, match *targets.Match) string {
	var chosen *targets.Refusal
	types := ""
	for _, refusal := range match.Refusals {
		switch {
		case refusal.Engine == match.Engine, refusal.IsForTypes() && len(l.Inputs) == 0:
		case refusal.IsForTypes():
			types = " from " + l.Inputs[0].Type.String() + " to " + l.Outputs[0].Type.String()
		case chosen == nil || refusal.Engine == chosen.Engine:
			chosen = &refusal
		}
	}
	if chosen == nil {
		return "no tuned kernel computes " + match.Binding.Kind + types
	}
	firstLine, _, _ := strings.Cut(chosen.String(), "\n")
	return firstLine
}
