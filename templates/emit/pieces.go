package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
)

const (
	// leastPieceBytes is the text of kernels that outweighs starting another compiler.
	leastPieceBytes = 24 << 10
	// quickLiteralBytes is the constant data that a compiler reads in about the time that it takes to start.
	quickLiteralBytes = 64 << 10
)

// Pieces are sources that give the same program as some of an Output's files, and are quicker to build.
type Pieces struct {
	// Files hold sources and what they include. The longest to compile come first in Sources.
	Files   map[string][]byte
	Sources []string
	// Replaced names the sources that they stand for.
	Replaced []string
}

// pieces deals the kernels out to files for so many compilers, and moves the constants to a binary file. A firmware has
// none: there the order of code and constants changes the costs that a run reports.
func (e *emitter) pieces(compilers int) (Pieces, error) {
	p := Pieces{Files: map[string][]byte{}}
	if e.Device != nil || e.Target.BareMetal() {
		return p, nil
	}
	add := func(name, source string, of *emitter) error {
		text, err := templates.Execute(sources, source, of)
		p.Files[name], p.Sources = []byte(text), append(p.Sources, name)
		return err
	}
	rest := *e
	if hands := e.deal(compilers); len(hands) > 1 {
		for i, hand := range hands {
			piece := emitter{Model: e.Model, Kernels: hand, Routines: e.Routines, Piece: true, needs: e.needs}
			piece.ExternalWeights = false
			if _, err := piece.findHelpers(); err != nil {
				return p, err
			}
			if err := add(fmt.Sprintf("%s.kernels%d.c", e.Name, i), "net.c.tmpl", &piece); err != nil {
				return p, err
			}
		}
		rest.Elsewhere = slices.Concat(hands...)
		rest.Kernels = slices.DeleteFunc(slices.Clone(e.Kernels), func(k *kernel) bool { return k.builtIn })
		if _, err := rest.findHelpers(); err != nil {
			return p, err
		}
		if err := add(e.Name+".steps.c", "net.c.tmpl", &rest); err != nil {
			return p, err
		}
		p.Replaced = append(p.Replaced, e.Name+".c")
	}
	if e.Blob || e.ExternalWeights {
		return p, nil
	}
	if blob := e.packBlob(quickLiteralBytes); blob != nil {
		p.Files[e.Name+"_weights.bin"], p.Replaced = blob, append(p.Replaced, e.Name+"_weights.c")
		return p, add(e.Name+"_weights.S", "weights.S.tmpl", e)
	}
	return p, nil
}

// deal gives each kernel, the longest first, to the hand that has the least text. A user's kernels stay where they are,
// since their helpers may share a static variable.
func (e *emitter) deal(most int) [][]*kernel {
	kernels := slices.DeleteFunc(slices.Clone(e.Kernels), func(k *kernel) bool { return !k.builtIn })
	slices.SortStableFunc(kernels, func(a, b *kernel) int { return cmp.Compare(b.compileCost(), a.compileCost()) })
	total := 0
	for _, k := range kernels {
		total += len(k.Body)
	}
	count := max(min(most, total/leastPieceBytes, len(kernels)), 1)
	hands, costs := make([][]*kernel, count), make([]int, count)
	for _, k := range kernels {
		least := slices.Index(costs, slices.Min(costs))
		hands[least], costs[least] = append(hands[least], k), costs[least]+k.compileCost()
	}
	return hands
}

// compileCost estimates a compiler's work on the kernel, in bytes of plain text.
func (k *kernel) compileCost() int {
	const unrolledLoop = 600
	return len(k.Body) + unrolledLoop*strings.Count(k.Body, "SMELT_UNROLL")
}
