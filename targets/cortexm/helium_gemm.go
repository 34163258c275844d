package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/symbolic"
)

// The Helium convolution sums into the eight even registers. A panel of eight channels takes two passes of four
// channels by two pixels, the even channels and then the odd ones, or one pass in a matrix-vector product.
// A chunk is one VMLADAVA for each sum: sixteen products of int8, or eight of int16.
const (
	heliumChannels = 8
	// heliumMostUnrolled is in chunks, of which each takes about 60 bytes of code for a pass.
	heliumMostUnrolled = 10
)

var heliumSums = registers{"r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"}

// heliumGemm is the plan of helium_gemm.S.tmpl.
type heliumGemm struct {
	thumb
	heliumScaling
	// inputSize is the bytes of an input.
	inputSize         int
	Depth, Channels   int
	InPitch, OutPitch int
	// Single is a matrix-vector product.
	Single, Asymmetric, Exact bool
	// pixels is the length of the runs that the routine gets, whole or in even parts.
	pixels symbolic.Int
}

// heliumFrame has offsets from the stack pointer. The first filters lie at 0.
type heliumFrame struct {
	PixelsLeft int
	// SecondOutput holds the distance to the second pixel's y, and Totals the sums of the two pixels' elements.
	SecondOutput, Totals int
	Bytes                int
}

func (heliumGemm) Frame() heliumFrame { return heliumFrame{4, 8, 12, 20} }
func (heliumGemm) Sums() registers    { return heliumSums }

// Odd says that the last pair of pixels may be only one.
func (g heliumGemm) Odd() bool { return !g.Single && (!g.pixels.IsConst() || g.pixels.High()%2 != 0) }

func (g heliumGemm) chunks() int { return symbolic.CeilDiv(g.Depth*g.inputSize, vectorBytes) }

// Unrolling cuts the chunks into a loop and a rest, with as little code as a long enough loop allows.
func (g heliumGemm) Unrolling() unrolling {
	best := unroll(g.chunks(), heliumMostUnrolled, heliumMostUnrolled)
	for body := heliumMostUnrolled - 1; body >= heliumMostUnrolled/2; body-- {
		if u := unroll(g.chunks(), heliumMostUnrolled, body); u.Rest < best.Rest {
			best = u
		}
	}
	return best
}

// Stationary says that the pixels stay in vector registers for all channels.
func (g heliumGemm) Stationary() bool {
	return !g.Single && !g.Exact &&
		(g.chunks() == 1 || g.chunks() == 2 && !g.Asymmetric && !g.TiesToEven && g.OffsetBits == 0)
}

// Walked is how far the pixels' pointers move in a pass. They do where the pixels are too long for a load's offset.
func (g heliumGemm) Walked() int {
	if g.chunks() <= 8 {
		return 0
	}
	return g.chunks() * vectorBytes
}

// heliumChunk has the vectors of the two pixels, and the addresses from which they are loaded.
type heliumChunk struct {
	First, Second, FirstAddress, SecondAddress string
	Filters                                    []chunkFilter
}

// chunkFilter has the vector of a filter's weights, and its sums for the two pixels.
type chunkFilter struct{ Weights, First, Second string }

// heliumChunks is the plan of the template "helium chunks".
type heliumChunks struct {
	heliumGemm
	List []heliumChunk
}

func (g heliumGemm) Chunks(count int) heliumChunks {
	var filters []chunkFilter
	for i, sum := range heliumSums {
		if weights := register("q", 4+i%2); g.Single {
			filters = append(filters, chunkFilter{Weights: weights, First: sum})
		} else if i < 4 {
			filters = append(filters, chunkFilter{weights, sum, heliumSums[4+i]})
		}
	}
	chunks := make([]heliumChunk, count)
	for i := range chunks {
		at := fmt.Sprintf(", #%d]", i*vectorBytes)
		if g.Walked() > 0 {
			at = "], #16"
		}
		if chunks[i] = (heliumChunk{"q0", "q1", "[r1" + at, "[r3" + at, filters}); g.Stationary() {
			chunks[i].First, chunks[i].Second = register("q", 2*i), register("q", 2*i+1)
		}
	}
	return heliumChunks{g, chunks}
}

// heliumFour is four sums of one pixel, which are finished together.
type heliumFour struct {
	heliumGemm
	Sums registers
	// Carries is the vector with their upper bits, if they are exact. Total is where the pixel's sum lies on the stack.
	Carries string
	Total   int
	// Loads says that their constants come next in the filters. If not, they came last.
	Loads bool
	Scale narrowing
	// Raw sums are those of the first or the second Pixel, from the channel First of their panel on.
	Pixel, First int
}

// Fours has the sums of a pass, whose results go to one half of the lanes: 0 or 1.
func (g heliumGemm) Fours(half int) []heliumFour {
	low, spare := "q2", "q3"
	if g.Exact {
		low, spare = "q0", "q1"
	}
	fours := make([]heliumFour, 2)
	for i := range fours {
		pixel := i
		if g.Single {
			pixel, half = 0, i
		}
		fours[i] = heliumFour{
			g, heliumSums[4*i:][:4], register("q", 2+i), g.Frame().Totals + 4*pixel, pixel == 0,
			g.Narrow("q5", register("q", 6+pixel), halves[half], "r0").By("q4", low, spare), pixel, 4 * half,
		}
	}
	return fours
}

// heliumPanels is a number of like panels, each of so many Passes and Lanes, for some Channels.
type heliumPanels struct {
	heliumGemm
	Count, Passes, Lanes, Channels int
}

// half is the channels of a last panel that has only up to four, which take one pass, or else 0.
func (g heliumGemm) half() int {
	if tail := g.Channels % heliumChannels; !g.Single && tail <= 4 {
		return tail
	}
	return 0
}

func (g heliumGemm) HalfPanel() heliumPanels {
	return heliumPanels{g, min(g.half(), 1), 1, 4, g.half()}
}

func (g heliumGemm) WholePanels() heliumPanels {
	channels, passes := g.Channels-g.half(), 2
	if g.Single {
		passes = 1
	}
	return heliumPanels{g, symbolic.CeilDiv(channels, heliumChannels), passes, heliumChannels, channels}
}

// Ragged says that the last panel has spare lanes.
func (p heliumPanels) Ragged() bool  { return p.Channels%p.Lanes != 0 }
func (p heliumPanels) LaneBits() int { return 8 * vectorBytes / p.Lanes }

// Bytes is what one panel stores for a pixel.
func (p heliumPanels) Bytes() int { return p.Result().Bytes(p.Lanes) }

// Results has the vector of each pixel.
func (p heliumPanels) Results() registers {
	if p.Single {
		return vectors(6, 1)
	}
	return vectors(6, 2)
}

// FarOutput says that a store's offset cannot reach the second pixel.
func (g heliumGemm) FarOutput() bool { return !g.Single && g.OutPitch > 127 }

// InStep and OutSkip lead to the next two pixels, once all panels are stored.
func (g heliumGemm) InStep() int { return 2 * g.InPitch }

func (g heliumGemm) OutSkip() int {
	whole, half := g.WholePanels(), g.HalfPanel()
	return 2*g.OutPitch - whole.Count*whole.Bytes() - half.Count*half.Bytes()
}
