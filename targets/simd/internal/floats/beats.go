package floats

// tileBeats is tileCycles where a vector is a group of registers, as on RVV. Such a core takes a beat for each scalar
// instruction and for each register. The result is scaled so that a multiplication costs what it does there.
func (m Machine) tileBeats(k packing, pixels, taps, reads, steps int) float64 {
	const address, loop, start, store = 1, 3, 16, 3
	group := max(m.Lanes*floatBytes*8/m.RegisterBits, 1)
	read, merges := 1, 0 // A multiply-add takes one factor from a scalar register.
	if k.fold > 1 {
		read, merges = address+3*m.Lanes, pixels*k.vectors*2*m.Lanes // Lanes are shuffled one at a time.
	}
	step := k.vectors*taps*(address+group+pixels*group) + reads*read + loop
	return float64(steps*step+start+merges+pixels*k.vectors*store*group) / float64(2*group)
}
