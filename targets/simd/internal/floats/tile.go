package floats

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// packing is the part of a register tile that decides how the weights lie.
type packing struct {
	// vectors is the width of a panel.
	vectors int
	// fold is how many neighbouring lanes sum one column, each over other channels. It fills vectors where a layer
	// has few columns.
	fold int
	// slides keeps the taps along the width in registers together, so that one broadcast serves several pixels.
	slides bool
}

// depthAxis is a loop of the sum, with its strides in the rows and in the weights.
type depthAxis struct{ count, rows, weights int }

// tileSpec says what a tile multiplies.
type tileSpec struct {
	height, width int
	// down and across are the strides between the rows of the tile's pixels.
	down, across  int
	vectors, fold int
	// widest, if set, is the vectors of the layer's other tiles. All sum in one order, so that equal columns stay equal.
	widest int
	depth  []depthAxis
	// slides unrolls the last of depth.
	slides bool
	// lastLanes, if set, is all that may be read of the last vector of weights.
	lastLanes  int
	weightType tensor.Type
	// biases, if there are any, are what the sums of each pixel start from.
	biases []vec.Access
}

// tile sums products in registers; see the template "float tile".
type tile struct {
	Fold       int
	WeightType tensor.Type
	Pairs      bool
	Biases     []vec.Access
	Sums       []sum
	Depth      vec.Nest
	// Rows and Weights are where one round of the loops reads, in which each step runs.
	Rows, Weights vec.Pointer
	Steps         []step
	Stream        vec.Stream
	Merges        []merge
	// results has the vectors of each pixel.
	results []string
}

// sum starts from a vector of the bias, or from zero if that is negative.
type sum struct {
	Name string
	Bias int
}

// step loads vectors of weights, and multiplies them by elements of the rows.
type step struct {
	Weights []vec.Access
	Reads   []read
}

type read struct {
	From     vec.Access
	Products []multiply
}

type multiply struct {
	Sum    string
	Weight int
}

// merge replaces To by its sum with From or, for Pairs, by the sums of the neighbouring lanes of both.
type merge struct {
	To, From string
	Pairs    bool
}

// busySums is how many independent sums keep the multipliers busy: two units, of four cycles each.
const busySums = 8

// chainCount is how many sets of sums take turns in an unrolled loop.
func chainCount(turns, sums int) int { return min(turns, symbolic.CeilDiv(busySums, sums)) }

func (m Machine) newTile(s tileSpec) tile {
	t := tile{
		Fold: s.fold, WeightType: s.weightType, Pairs: s.weightType == pairType, Biases: s.biases,
		Rows: vec.Pointer{Name: "rows"}, Weights: vec.Pointer{Name: "panel"},
	}
	depth, taps := s.depth, depthAxis{count: 1}
	if s.slides && len(depth) > 0 {
		depth, taps = depth[:len(depth)-1], depth[len(depth)-1]
	}
	pixels, chains := s.height*s.width, 1
	if len(depth) > 0 {
		depth = joinDepth(depth)
		inner := &depth[len(depth)-1]
		sums := pixels * max(s.vectors, s.widest)
		turns := m.unrolling(inner.count, sums*taps.count)
		chains = chainCount(turns, sums)
		for turn := range turns {
			t.Steps = append(t.Steps, m.newStep(s, taps, turn*inner.rows, turn*inner.weights, turn%chains))
		}
		*inner = depthAxis{inner.count / turns, inner.rows * turns, inner.weights * turns}
	}
	for i, axis := range depth {
		k := t.Depth.Count(fmt.Sprint("k", i), axis.count)
		t.Rows, t.Weights = t.Rows.Add(k.Times(axis.rows)), t.Weights.Add(k.Times(axis.weights))
	}
	for pixel := range pixels {
		t.addPixel(pixel, s.vectors, chains)
	}
	return t
}

// joinDepth makes one loop of those that follow on from each other, and leaves at least one.
func joinDepth(depth []depthAxis) []depthAxis {
	joined := []depthAxis{{count: 1}}
	for _, axis := range depth {
		switch last := &joined[len(joined)-1]; {
		case axis.count == 1:
		case last.count == 1 || last.rows == axis.rows*axis.count && last.weights == axis.weights*axis.count:
			*last = depthAxis{last.count * axis.count, axis.rows, axis.weights}
		default:
			joined = append(joined, axis)
		}
	}
	return joined
}

// unrolling is how many turns of the innermost loop are spelled out, so that its counting costs little.
func (m Machine) unrolling(count, multiplies int) int {
	const wanted, most, fewRegisters = 16, 8, 16
	if m.Registers <= fewRegisters && multiplies > busySums {
		return 1 // GCC spills the sums of two turns.
	}
	turns := min(symbolic.CeilDiv(wanted, multiplies), most)
	for count%turns != 0 {
		turns--
	}
	return turns
}

func sumName(pixel, vector, chain int) string {
	if chain == 0 {
		return fmt.Sprintf("s%d_%d", pixel, vector)
	}
	return fmt.Sprintf("s%d_%d_%d", pixel, vector, chain)
}

func (m Machine) newStep(s tileSpec, taps depthAxis, rows, weights, chain int) step {
	var st step
	for tap := range taps.count {
		for v := range s.vectors {
			at := vec.Fixed("b", weights+tap*taps.weights+v*m.Lanes)
			st.Weights = append(st.Weights, vec.Access{At: at, Type: s.weightType, Stride: 1})
		}
		if s.lastLanes > 0 {
			st.Weights[len(st.Weights)-1].Count = new(symbolic.Const(s.lastLanes))
		}
	}
	for pixel := range s.height * s.width {
		for tap := range taps.count {
			offset := rows + pixel/s.width*s.down + pixel%s.width*s.across + tap*taps.rows
			for v := range s.vectors {
				st.multiply(vec.Access{Type: tensor.Float32}, offset, sumName(pixel, v, chain), tap*s.vectors+v)
			}
		}
	}
	return st
}

// multiply adds a product to the read at an offset, which it adds if need be, in the likeness of another.
func (st *step) multiply(like vec.Access, offset int, sum string, weight int) {
	i := slices.IndexFunc(st.Reads, func(r read) bool { return r.From.At.Offset.Is(offset) })
	if like.At = vec.Fixed("a", offset); i < 0 {
		i, st.Reads = len(st.Reads), append(st.Reads, read{From: like})
	}
	st.Reads[i].Products = append(st.Reads[i].Products, multiply{sum, weight})
}

// addPixel declares the sums of a pixel, and merges them into vectors of its columns.
func (t *tile) addPixel(pixel, vectors, chains int) {
	var names []string
	for v := range vectors {
		first := sum{sumName(pixel, v, 0), -1}
		if t.Biases != nil {
			first.Bias = v
		}
		t.Sums, names = append(t.Sums, first), append(names, first.Name)
		for chain := 1; chain < chains; chain++ {
			t.Sums = append(t.Sums, sum{sumName(pixel, v, chain), -1})
			t.Merges = append(t.Merges, merge{To: first.Name, From: sumName(pixel, v, chain)})
		}
	}
	for fold := t.Fold; fold > 1; fold /= 2 {
		var halved []string
		for pair := range slices.Chunk(names, 2) {
			t.Merges, halved = append(t.Merges, merge{pair[0], pair[len(pair)-1], true}), append(halved, pair[0])
		}
		names = halved
	}
	t.results = append(t.results, names...)
}

// prefetch fetches bytes from `ahead` on, spread evenly over the turns of a number of tiles.
func (t *tile) prefetch(bytes, tiles int) { t.Stream = vec.NewStream(bytes, tiles*t.Depth.Rounds()) }
