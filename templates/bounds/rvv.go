package bounds

// coveredBits is the length of the vector registers for which a stack is bounded, unless a target has longer ones.
// Code runs on any length, but a spill takes a whole register.
const coveredBits = 512

// withRVV has weights that were fitted to some 2,200 functions from clang 19 for RISC-V's vectors. No frame exceeds its
// bound, and each model's code is at least a tenth below its own.
func (p processor) withRVV(registerBits int, hasFPU bool) processor {
	registerBytes, scalar := max(registerBits, coveredBits)/8, p.code
	p.vectorBytes, p.savedBytes, p.helperBytes, p.spilledBytes = 32, 112, 112, 8*registerBytes
	p.code = counts{
		subscripts: 0.5, operators: 0.25, divisions: 56, loops: 135, calls: 1, instructions: 4, floatWork: 2,
		wideWork: 3.8, variables: 0.15, parameters: 37, sharedNumbers: 51, addresses: 13.5,
	}
	if !hasFPU { // calls for floats
		p.code[products], p.code[floatWork] = scalar[products], scalar[floatWork]
	}
	p.spills, p.rootSpills = counts{}, counts{
		divisions: 88, loops: 50, parameters: 21, addresses: 42,
		floatWork: 47 + 2.7*float64(registerBytes), wideWork: 18 + 0.5*float64(registerBytes),
	}
	return p
}
