package simd

import (
	"slices"

	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// qoctets sums a tile two steps and two pixels at a time, where an instruction multiplies 2x8 bytes by 8x2. The
// compiler's flags decide that, so it reads the same weights as the dot products. See the template "qoctets".
type qoctets struct {
	// Pairs are the sums of the same channels in two pixels, which share their registers meanwhile.
	Pairs [][2]string
	// Each round of the Loops has all Pieces: the loop over pairs of steps, and any last step.
	Loops  vec.Nest
	Pieces []qoctetSteps
}

// qoctetSteps multiplies, on each round of its Loops, from some Inputs and Weights on.
type qoctetSteps struct {
	Loops           vec.Nest
	Inputs, Weights vec.Pointer
	Products        []qoctet
}

// qoctet adds to the Sums of one or two pixels their Inputs times the Weights of one or two steps.
type qoctet struct {
	Sums            []string
	Inputs, Weights []vec.Pointer
}

// octets returns nil for a panel that has no two pixels, or no two steps whose inputs are adjacent.
func (t qtiler) octets(p *qpanel) *qoctets {
	pixels, last := t.rows.tile*t.columns.tile, t.loops[len(t.loops)-1]
	if !p.Quads || p.ByVectors || t.exact || pixels < 2 || last.count < 2 || last.bytes != 4 || last.steps != 1 {
		return nil
	}
	o, vectors := &qoctets{}, len(p.Sums)/pixels
	for pixel := 0; pixel+1 < pixels; pixel += 2 {
		for i := pixel * vectors; i < (pixel+1)*vectors; i++ {
			o.Pairs = append(o.Pairs, [2]string{p.Sums[i].Name, p.Sums[i+vectors].Name})
		}
	}
	inputs, weights := t.walk(&o.Loops, t.loops[:len(t.loops)-1])
	whole := qoctetSteps{Products: t.octetProducts(p, vectors, 2)}
	k := whole.Loops.Count(last.counter, last.count/2).Times(2)
	whole.Inputs, whole.Weights = inputs.Add(k.Times(last.bytes)), weights.Add(k.Times(t.stepWords()))
	if o.Pieces = []qoctetSteps{whole}; last.count%2 != 0 {
		k = vec.Zero.Plus(last.count - 1)
		o.Pieces = append(o.Pieces, qoctetSteps{
			Inputs: inputs.Add(k.Times(last.bytes)), Weights: weights.Add(k.Times(t.stepWords())),
			Products: t.octetProducts(p, vectors, 1),
		})
	}
	return o
}

// octetProducts regroups the panel's products, for one step or two.
func (t qtiler) octetProducts(p *qpanel, vectors, steps int) (products []qoctet) {
	ofSum := map[string][]qmultiply{}
	for _, m := range p.Products {
		ofSum[m.Sum] = append(ofSum[m.Sum], m)
	}
	pixels := slices.Collect(slices.Chunk(p.Sums, vectors))
	for tap := range len(p.Products) / len(p.Sums) {
		first := len(products)
		for pair := range slices.Chunk(pixels, 2) {
			for v := range vectors {
				var o qoctet
				for _, sums := range pair {
					o.Sums, o.Inputs = append(o.Sums, sums[v].Name), append(o.Inputs, ofSum[sums[v].Name][tap].Input)
				}
				for step := range steps {
					at := p.Weights[ofSum[o.Sums[0]][tap].Weights]
					o.Weights = append(o.Weights, at.Add(vec.Zero.Plus(step*t.stepWords())))
				}
				products = append(products, o)
			}
		}
		// Either the inputs of all pairs stay in registers, or two vectors for each vector of channels.
		if len(pixels)/2 < 2*vectors {
			slices.SortStableFunc(products[first:], func(a, b qoctet) int {
				return a.Weights[0].Offset.High() - b.Weights[0].Offset.High()
			})
		}
	}
	return products
}

// hasMatrices reports whether the layer's bytes may go through the instruction.
func (p qproduct) hasMatrices() bool { return p.MatrixProduct && p.size == 1 }
