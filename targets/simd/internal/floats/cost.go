package floats

import (
	"math"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/simd/internal/vec"
)

// Sizes that most caches of recent processors exceed, with room for the other operands.
const (
	nearBytes = 24 << 10
	farBytes  = 512 << 10
	// aliasBytes is the distance at which addresses compete for the ways of the first cache.
	aliasBytes, ways = 4096, 8
)

const floatBytes = 4

// problem is what the choice of a register tile depends on.
type problem struct {
	// height and width count the pixels, and columns the results of each.
	height, width, columns int
	// A result sums channels for each of taps, of which widthTaps lie along the width.
	channels, taps, widthTaps int
	stride, dilation          int
	// across is the floats between neighbouring pixels' rows.
	across int
	// pairs of bfloat16 take longer to multiply than floats.
	pairs bool
}

// shape is the pixels of a tile or of a block.
type shape struct{ height, width int }

// choosePacking returns the packing with the cheapest tile among those allowed, and its cost.
func (m Machine) choosePacking(p problem, allowed func(packing) bool) (best packing, least float64) {
	const mostVectors = 8
	least = math.Inf(1)
	for fold := 1; fold <= m.Lanes && p.channels%fold == 0; fold *= 2 {
		for vectors := min(mostVectors, symbolic.CeilDiv(p.columns*fold, m.Lanes)); vectors > 0; vectors-- {
			for _, slides := range []bool{false, true} {
				k := packing{vectors, fold, slides}
				// Only the last panel may end within a vector of results.
				ragged := vectors%fold != 0 && vectors*m.Lanes < p.columns*fold
				if ragged || slides && p.widthTaps < 2 || !allowed(k) {
					continue
				}
				if _, cost := m.chooseTile(p, k, shape{p.height, p.width}); cost < least {
					best, least = k, cost
				}
			}
		}
	}
	return best, least
}

// chooseTile returns the cheapest tile that fits the registers and a limit, and the cycles that the problem then takes.
func (m Machine) chooseTile(p problem, k packing, limit shape) (best shape, least float64) {
	weights := k.vectors
	if k.slides {
		weights *= p.widthTaps
	}
	pixels := (m.Registers - weights - 1) / k.vectors
	if m.MultipliesByLane {
		pixels = min(pixels, (m.Registers-weights)/(k.vectors+1))
	}
	vectors := symbolic.CeilDiv(p.columns*k.fold, m.Lanes)
	best, least = shape{1, 1}, math.Inf(1)
	for height := 1; height <= min(pixels, p.height, limit.height); height++ {
		for width := min(pixels/height, p.width, limit.width); width > 0; width-- {
			t := shape{height, width}
			cost := float64(vectors/k.vectors) * m.tileCycles(p, k, t)
			if rest := vectors % k.vectors; rest > 0 {
				cost += m.tileCycles(p, packing{rest, k.fold, k.slides}, t)
			}
			if cost *= float64(symbolic.CeilDiv(p.height, height) * symbolic.CeilDiv(p.width, width)); cost < least {
				best, least = t, cost
			}
		}
	}
	return best, least
}

// tileCycles estimates one tile on a core that starts two multiplications and two loads in a cycle.
func (m Machine) tileCycles(p problem, k packing, t shape) float64 {
	const (
		loadCycles, issueCycles = 0.6, 0.25
		farBytesPerCycle        = 28
		loopCycles, startCycles = 2, 16
	)
	latency := 4.4 // Sums that only just hide the latency stall at each late load.
	if p.pairs {
		latency = 6.6
	}
	pixels, taps, reads := t.height*t.width, 1, t.width
	if k.slides {
		taps = p.widthTaps
		if reads *= taps; p.dilation%p.stride == 0 || p.dilation == 1 {
			reads = min(reads, ((t.width-1)*p.stride+(taps-1)*p.dilation)/min(p.stride, p.dilation)+1)
		}
	}
	multiplies, loads := float64(pixels*k.vectors*taps), float64(k.vectors*taps+t.height*reads)
	steps := p.taps / taps * p.channels / k.fold
	if m.RegisterBits > 0 {
		return m.tileBeats(k, pixels, taps, t.height*reads, steps)
	}
	chains := chainCount(m.unrolling(p.channels/k.fold, pixels*k.vectors*taps), pixels*k.vectors)
	cycles := max(multiplies/2, loads*loadCycles, (multiplies+loads+2)*issueCycles, latency*float64(taps)/float64(chains))
	// Even loads that hide behind the multiplications cost a little, and more so from further away.
	cycles += loads / 16
	vectorBytes := m.Lanes * floatBytes
	if panel := steps * taps * k.vectors * vectorBytes; panel > nearBytes {
		streaming := float64(k.vectors*taps*vectorBytes) / farBytesPerCycle
		cycles = max(cycles, streaming) + streaming/16*float64(1+3*min(panel/farBytes, 4))
	}
	if sets := aliasBytes / symbolic.GCD(aliasBytes, p.across*floatBytes); symbolic.CeilDiv(t.height*reads, sets) > ways {
		cycles *= 1.25
	}
	results, merges := k.vectors, 0
	for fold := k.fold; fold > 1; fold /= 2 {
		results = symbolic.CeilDiv(results, 2)
		merges += results
	}
	return float64(steps)*cycles + float64(p.taps/taps*loopCycles+startCycles+pixels*(results+2*merges))
}

// FetchCycles is the least time that weights take to arrive. The larger a layer is, the further away they will be.
func FetchCycles(bytes int) float64 {
	const sharedBytesPerCycle, memoryBytesPerCycle = 12, 4
	return float64(max((bytes-2*nearBytes)/sharedBytesPerCycle, (bytes-farBytes)/memoryBytesPerCycle, 0))
}

// blockRoom is the most pixels that go through all panels together. Their rows stay in a cache while the weights pass,
// so there are more of them the further away the weights are.
func (m Machine) blockRoom(p problem, weightBytes int, onePanel bool) shape {
	const leastWidth, haloRows, somePixels = 32, 4, 96
	pixelBytes := p.channels * p.stride * p.stride * floatBytes
	pixels := nearBytes / pixelBytes
	switch {
	case onePanel || weightBytes <= nearBytes:
	case weightBytes <= farBytes:
		pixels = max(pixels, somePixels)
	case m.Lanes == 8: // Most processors that end at AVX2 have no more than farBytes of second cache.
		pixels = max(farBytes/pixelBytes, somePixels) / 2
	default:
		pixels = max(farBytes/pixelBytes, somePixels)
	}
	height := 1
	if p.taps > p.widthTaps {
		height = min(haloRows, p.height)
	}
	width := min(p.width, max(pixels/height, 2*leastWidth))
	return shape{min(p.height, max(height, pixels/width)), width}
}

// blockSize cuts an extent into even blocks of whole tiles, within a room that holds at least one.
func blockSize(extent, tile, room int) int {
	if extent <= room {
		return extent
	}
	return vec.EvenPart(symbolic.CeilDiv(extent, tile), room/tile) * tile
}
