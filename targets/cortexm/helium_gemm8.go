package cortexm

import (
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// inputOrigin is how far a pixel's pointer lies past its start, so that the loads' offsets reach fifteen chunks.
const inputOrigin = 7 * vectorBytes

// heliumGemm8 is the plan of helium_gemm8.S.tmpl: the product of int8 pixels and symmetric weights. A pass sums four
// channels of two pixels, or eight channels of a Single one. The multiplier is then busy all the time only if the sums
// of each pass are requantised during the head of the next. The other chunks are its tail: a loop, and the rest.
type heliumGemm8 struct {
	heliumGemm
	scheduler
	head int
	Tail unrolling
	// kept is how many of the pixels' first vectors stay in registers for all passes.
	kept int
	// filters is how many of a panel's are multiplied.
	filters int
}

// gemm8Layout is the panel of one pass.
func gemm8Layout(s scaling, single bool) gemm.Layout {
	l := gemm.Layout{NR: 4, KR: vectorBytes, Bits: 8, Tail: []gemm.Field{gemm.Bias, s.multiplier}}
	if single {
		l.NR = 8
	}
	if s.Raw {
		l.Tail = l.Tail[:1]
	}
	return l
}

func newHeliumGemm8(general heliumGemm) heliumGemm8 {
	g, chunks := heliumGemm8{heliumGemm: general}, general.chunks()
	if g.filters = g.Lanes(); !g.Single {
		g.filters = min(g.filters, g.Channels)
	}
	// Two pixels leave two cycles of each chunk for other instructions. One pixel leaves none.
	switch {
	case g.Single:
		g.head, g.kept = min(chunks, 3), min(chunks, 3)
	case chunks <= 2:
		g.head, g.kept = chunks, 2*chunks
	case chunks <= 7:
		g.head, g.kept = chunks, 2
	default:
		g.head, g.kept = 6, 1
	}
	if g.TiesToEven || g.OffsetBits > 0 { // these take two more vectors
		g.kept = min(g.kept, 2)
	}
	if g.Tail, g.scheduler = gemm8Tail(chunks-g.head), schedulerFrom(g.kept); g.HasTail() {
		g.scheduler = schedulerFrom(g.kept + 1) // one more has the first weights of the tail
	}
	return g
}

// gemm8Tail weighs the code of the chunks against the branches of their loop. The rest is not empty.
func gemm8Tail(chunks int) unrolling {
	const longest = 8
	best := unrolling{Rest: chunks}
	cost := func(u unrolling) int { return (u.Body+u.Rest)*chunks + 32*u.Loops }
	for body := longest; body >= longest/2 && chunks > longest; body-- {
		loops := (chunks - 1) / body
		if u := (unrolling{loops, body, chunks - loops*body}); loops > 1 && (best.Loops == 0 || cost(u) < cost(best)) {
			best = u
		}
	}
	return best
}

func (g heliumGemm8) layout() gemm.Layout { return gemm8Layout(g.scaling, g.Single) }
func (g heliumGemm8) passes() int         { return symbolic.CeilDiv(g.Channels, g.Lanes()) }
func (g heliumGemm8) constantBytes() int  { return g.layout().Bytes(0) }

func (g heliumGemm8) Lanes() int     { return g.layout().NR }
func (g heliumGemm8) LaneBits() int  { return 8 * vectorBytes / g.Lanes() }
func (g heliumGemm8) HasTail() bool  { return g.Tail.Rest > 0 }
func (g heliumGemm8) HasFrame() bool { return !g.Single || g.Tail.Loops > 0 }
func (heliumGemm8) Origin() int      { return inputOrigin }

// LastLanes is the channels of the last pass.
func (g heliumGemm8) LastLanes() int { return g.Channels - (g.passes()-1)*g.Lanes() }

// FilterBytes is the size of all panels, and LastWeights the offset of their last vector of weights.
func (g heliumGemm8) FilterBytes() int { return g.passes() * g.layout().Bytes(g.Depth) }
func (g heliumGemm8) LastWeights() int { return g.FilterBytes() - g.constantBytes() - vectorBytes }

// OutStep leads from the last results of two pixels to the first of the next two.
func (g heliumGemm8) OutStep() int { return 2*g.OutPitch - g.Result().Bytes((g.passes()-1)*g.Lanes()) }

// Walked is how far the loop of the tail moves the pixels' pointers.
func (g heliumGemm8) Walked() int { return g.Tail.Loops * g.Tail.Body * vectorBytes }

// Round is how far each round moves them.
func (g heliumGemm8) Round() int { return g.Tail.Body * vectorBytes }

// Later cuts the passes after the first into some that follow it at once, the Rest, and a loop.
func (g heliumGemm8) Later() unrolling {
	later := g.passes() - 1
	if g.Ragged() != nil {
		later--
	}
	switch {
	case g.HasTail():
		return unrolling{Loops: later, Body: 1}
	case g.head <= 2:
		return unroll(later, 3, 2)
	}
	return unroll(later, 1, 1)
}

// Ragged is the plan of a last pass that leaves out its spare filters, where that is worth code of its own.
func (g heliumGemm8) Ragged() *heliumGemm8 {
	const mostPerSpare = 24
	if g.filters = g.LastLanes(); g.Single || g.passes() == 1 || g.Channels >= mostPerSpare*(g.Lanes()-g.filters) {
		return nil
	}
	return &g
}

// Skipped is the weights of the filters that a chunk leaves out.
func (g heliumGemm8) Skipped() int { return (g.Lanes() - g.filters) * vectorBytes }

// PassCount starts the counter of that loop, which ends when it borrows. With a tail, the first pass counts too.
func (g heliumGemm8) PassCount() int {
	if g.HasTail() {
		return g.Later().Loops
	}
	return g.Later().Loops - 1
}

// gemm8Finish requantises and stores the sums of a pass.
type gemm8Finish struct {
	heliumGemm8
	Fours []gemm8Four
	// Last says that the pass is the last of its pixels, and MayBeAlone that those may be only one.
	Last, MayBeAlone bool
}

// gemm8Four is four sums, with the addresses of their constants unless they share those of the other four.
type gemm8Four struct {
	Sums              registers
	Bias, Multipliers string
	Scale             narrowing
}

// FinishPass is for a pass that another of the same pixels follows, FinishPixels for one that the next pixels follow,
// and FinishAll for the last of a call.
func (g heliumGemm8) FinishPass() gemm8Finish   { return g.finish("r5", false, false) }
func (g heliumGemm8) FinishPixels() gemm8Finish { return g.finish("r3", true, false) }
func (g heliumGemm8) FinishAll() gemm8Finish    { return g.finish("r5", true, g.Odd()) }

func (g heliumGemm8) finish(pointer string, last, mayBeAlone bool) gemm8Finish {
	f := gemm8Finish{heliumGemm8: g, Last: last, MayBeAlone: mayBeAlone}
	for i, half := range halves {
		four := gemm8Four{Sums: heliumSums[4*i:][:4]}
		four.Scale = g.Narrow(register("%sums", i), "%results", half, "").By("%multipliers", "%low", "%spare")
		if at := vectorBytes * (1 + i); i == 0 || g.Single {
			four.Bias, four.Multipliers = address(pointer, at), address(pointer, at+4*g.Lanes())
		}
		f.Fours = append(f.Fours, four)
	}
	return f
}

// gemm8Step has a load, if there is an Address, and then the products of that Vector.
type gemm8Step struct {
	Load, Vector, Address string
	Products              []gemm8Product
}

type gemm8Product struct{ Mnemonic, Sum, Input string }

// input names the register of a pixel's chunk, and says whether it is kept.
func (g heliumGemm8) input(chunk, pixel int) (string, bool) {
	if index := chunk*(heliumChannels/g.Lanes()) + pixel; index < g.kept {
		return register("q", index), true
	}
	return register("%input", pixel), false
}

// inputLoads fetches the vectors of a chunk that are kept, or the others.
func (g heliumGemm8) inputLoads(chunk int, kept bool) (loads []gemm8Step) {
	for pixel := range heliumChannels / g.Lanes() {
		if vector, isKept := g.input(chunk, pixel); isKept == kept {
			at := address(registers{"r1", "r9"}[pixel], chunk*vectorBytes-inputOrigin)
			loads = append(loads, gemm8Step{Load: "vldrb.8", Vector: vector, Address: at})
		}
	}
	return loads
}

func (g heliumGemm8) Kept() []gemm8Step {
	var loads []gemm8Step
	for chunk := range g.kept {
		loads = append(loads, g.inputLoads(chunk, true)...)
	}
	return loads
}

// steps multiplies some chunks. Where more follow it also loads their first weights, so that no branch or label delays
// those. r5 is left at the last weights that were loaded.
func (g heliumGemm8) steps(first, count int, continues bool) []gemm8Step {
	var steps []gemm8Step
	early, offset := register("q", g.kept), g.constantBytes()-g.Skipped()
	weights := func(vector string, lane int, last bool) gemm8Step {
		distance := vectorBytes
		if lane == 0 {
			distance += g.Skipped()
		}
		step := gemm8Step{Load: "vldrw.32", Vector: vector, Address: address("r5", distance) + "!"}
		if offset += distance; first == 0 { // r5 stays, since the constants of the pass before are read meanwhile
			if step.Address = address("r5", offset); last {
				step.Address += "!"
			}
		}
		return step
	}
	for chunk := first; chunk < first+count; chunk++ {
		steps = append(steps, g.inputLoads(chunk, false)...)
		for lane := range g.filters {
			step := gemm8Step{Vector: early}
			if first == 0 || chunk > first || lane > 0 {
				step = weights("%weights", lane, !continues && chunk == first+count-1 && lane == g.filters-1)
			}
			for pixel := range heliumChannels / g.Lanes() {
				p := gemm8Product{Mnemonic: "vmladava.s8", Sum: heliumSums[4*pixel+lane]}
				if p.Input, _ = g.input(chunk, pixel); chunk == 0 {
					p.Mnemonic = "vmladav.s8"
				}
				step.Products = append(step.Products, p)
			}
			steps = append(steps, step)
		}
	}
	if continues {
		steps = append(steps, weights(early, 0, true))
	}
	return steps
}

func (g heliumGemm8) Head() []gemm8Step { return g.steps(0, g.head, g.HasTail()) }
func (g heliumGemm8) Body() []gemm8Step { return g.steps(g.head, g.Tail.Body, true) }
func (g heliumGemm8) Rest() []gemm8Step { return g.steps(g.head, g.Tail.Rest, false) }
