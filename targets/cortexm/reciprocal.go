package cortexm

import (
	"math"

	"github.com/smelt/smelt/layers"
)

// roundedLimit returns a magnitude from which a step's result saturates, if the rest of the program only quantises it:
// rounds it, may add a constant, and casts it. Otherwise it returns 0.
func roundedLimit(p layers.Program, step int) int {
	const mostZero = 1 << 16
	at, zero := len(p)-1, 0.0
	if p[at].Op != layers.Cast || !p.Type().IsInteger() {
		return 0
	}
	if at = p[at].Args[0]; p[at].Op == layers.Add && p[p[at].Args[1]].Op == layers.Const {
		at, zero = p[at].Args[0], math.Abs(p[p[at].Args[1]].Value.Float())
	}
	if p[at].Op != layers.Round || p[at].Args[0] != step || !(zero <= mostZero) {
		return 0
	}
	return int(zero) + 1<<p.Type().Bits() + 1
}

// splitReciprocal returns two parts of one over a divisor, and whether fma(x, high, x * low) rounds to the same
// integer as x / divisor for all quotients up to a limit. Both grow with x and are symmetric, so it is enough to
// compare them on either side of each tie.
func splitReciprocal(divisor float32, limit int) (high, low float32, exact bool) {
	if high = 1 / divisor; float64(high)*float64(divisor) > 1 {
		high = math.Nextafter32(high, 0)
	}
	low = float32(1/float64(divisor) - float64(high))
	const neighbours, lostBits = 3, 29
	for k := range limit {
		tie := math.Float32bits((float32(k) + 0.5) * divisor)
		for bits := tie - neighbours; bits <= tie+neighbours; bits++ {
			x := math.Float32frombits(bits)
			sum := math.FMA(float64(x), float64(high), float64(float32(x*low)))
			roundsTwice := low != 0 && math.Float64bits(sum)%(1<<lostBits) == 1<<(lostBits-1)
			if roundsTwice || math.RoundToEven(float64(float32(sum))) != math.RoundToEven(float64(x/divisor)) {
				return high, low, false
			}
		}
	}
	return high, low, limit > 0 && divisor > 0
}
