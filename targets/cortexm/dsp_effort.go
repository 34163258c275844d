package cortexm

// effort is what some code takes on a Cortex-M4 with no wait states.
type effort struct{ cycles, bytes float64 }

func instructions(count int) effort { return effort{float64(count), 4 * float64(count)} }

func (e effort) plus(other effort) effort {
	return effort{e.cycles + other.cycles, e.bytes + other.bytes}
}
func (e effort) times(n float64) effort { return effort{n * e.cycles, n * e.bytes} }

// effortOf adds a cycle for each run of loads, a few of which have narrow encodings.
func effortOf(ops []scalarOp) effort {
	e := instructions(len(ops))
	for i, op := range ops {
		if op.loads() {
			if e.bytes -= 0.4; i == 0 || !ops[i-1].loads() {
				e.cycles++
			}
		}
	}
	return e
}

// What flash costs, as the mean of no wait states and of five with lines of 128 and of 64 bits. The caches are those
// of common Cortex-M4 parts.
const (
	codeCacheBytes = 1024
	// dataCacheBytes leaves room for data that starts within a block.
	dataCacheBytes = 256 - 32
	stallPerWord   = 1.25
	stallPerCode   = 0.18 // for each byte, which a prefetcher partly hides
)

// refetching is the stall of one round of a loop that has so much code.
func refetching(bytes float64) float64 {
	if bytes <= codeCacheBytes {
		return 0
	}
	return stallPerCode * bytes
}
