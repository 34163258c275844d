package symbolic

// This file has the arithmetic on plain ints that extents and offsets need, and Go lacks.

// FloorDiv returns a / n rounded down, for a positive n.
func FloorDiv(a, n int) int {
	if a < 0 {
		a -= n - 1
	}
	return a / n
}

// CeilDiv returns a / n rounded up, for an a that is not negative and a positive n.
func CeilDiv(a, n int) int { return (a + n - 1) / n }

// RoundUp returns the least multiple of n that is at least a, for the same arguments as CeilDiv.
func RoundUp(a, n int) int { return CeilDiv(a, n) * n }

// GCD is the greatest common divisor. That of a number and 0 is the number.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
