package simd

import (
	"math/bits"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// With per-channel scales, too many neighbouring weights are large for small quads. Then each lane picks its inputs in
// an order of its own, from a window of 16, so that a large weight gets a small partner or one of the other sign. Two
// vectors of channels share the picked inputs, and the constant "orders" has a row for each such two.
const (
	pickWindow     = 16
	vectorsPerPick = 2
)

// pairUp puts the weights of each lane in an order that suits small quads, and returns the constant "orders". A weight
// that finds no partner goes to an extra step. It gives up if those are too many.
func (c qconv) pairUp(q *quadWeights, mostExtras int) (targets.Packed, bool) {
	run, depth := 4*c.runWords, 4*c.steps()
	orders := tensor.New(tensor.Uint8, tensor.Shape{symbolic.CeilDiv(len(q.vectors), vectorsPerPick), depth * c.Lanes})
	for first := 0; first < len(q.vectors); first += vectorsPerPick {
		vectors := q.vectors[first:min(first+vectorsPerPick, len(q.vectors))]
		row := orders.Data[first/vectorsPerPick*depth*c.Lanes:]
		for lane := range c.Lanes {
			for start := 0; start < depth; {
				length := min(pickWindow, run-start%run)
				order := pairWindow(vectors, lane, start, length)
				for i, from := range order[:length] {
					row[((start+i)/4*c.Lanes+lane)*4+i%4] = from
				}
				start += length
			}
		}
		// Its first vectors tell whether a layer is hopeless.
		if count := q.extraCount(); count > mostExtras || count > 2*mostExtras*(first+len(vectors))/len(q.vectors) {
			return targets.Packed{}, false
		}
	}
	pairs := c.Panels(vectorsPerPick * c.Lanes)
	return targets.Packed{Name: "orders", Data: orders, Reach: pairs.Reach()}, true
}

// pairWindow reorders a window of one lane of some vectors alike, and returns the order.
func pairWindow(vectors []quadVector, lane, start, length int) [pickWindow]uint8 {
	var filters [][]int
	for _, v := range vectors {
		filters = append(filters, v.lanes[lane][start:start+length])
	}
	p := pairing{}
	for !p.find(filters) {
		v, k := p.hardest(filters)
		vectors[v].postpone(lane, start+k)
	}
	for _, weights := range filters {
		var before [pickWindow]int
		copy(before[:], weights)
		for i := range weights {
			weights[i] = before[p.order[i]]
		}
	}
	return p.order
}

// pairing searches for a perfect matching of inputs, among those whose weights may be neighbours.
type pairing struct {
	// partners has a bit for each input that suits an input.
	partners [pickWindow]uint16
	order    [pickWindow]uint8
	tries    int
}

func (p *pairing) find(filters [][]int) bool {
	const mostTries = 64
	length := len(filters[0])
	*p = pairing{tries: mostTries}
	all := uint16(1<<length - 1)
	for i := range length {
		var clashes uint16 = 1 << i
		for _, weights := range filters {
			for j, w := range weights {
				if saturates(weights[i], w) {
					clashes |= 1 << j
				}
			}
		}
		p.partners[i] = all &^ clashes
	}
	return p.match(all, 0)
}

// hardest finds the largest weight of the input that has the fewest partners.
func (p *pairing) hardest(filters [][]int) (filter, input int) {
	input = p.choosiest(uint16(1<<len(filters[0]) - 1))
	for f, weights := range filters {
		if w, best := weights[input], filters[filter][input]; w*w > best*best {
			filter = f
		}
	}
	return filter, input
}

// choosiest is the free input that has the fewest free partners.
func (p *pairing) choosiest(free uint16) (input int) {
	fewest := pickWindow
	for rest := free; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros16(rest)
		if count := bits.OnesCount16(p.partners[i] & free); count < fewest {
			input, fewest = i, count
		}
	}
	return input
}

// match pairs the free inputs, beginning with the one that has the fewest partners left.
func (p *pairing) match(free uint16, placed int) bool {
	if p.tries--; free == 0 || p.tries < 0 {
		return free == 0
	}
	choosiest := p.choosiest(free)
	for rest := p.partners[choosiest] & free; rest != 0; rest &= rest - 1 {
		partner := bits.TrailingZeros16(rest)
		p.order[placed], p.order[placed+1] = uint8(choosiest), uint8(partner)
		if p.match(free&^(1<<choosiest|1<<partner), placed+2) {
			return true
		}
	}
	return false
}
