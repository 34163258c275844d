package cortexm

var fpu = floatUnit{
	gemm: "fpu_gemm.S.tmpl", pixels: 2, vector: 1, mostLanes: floatLanes, tall: &fpuTall, depthwiseLanes: 8,
	depthwise: depthwiseUnit{"fpu_depthwise.S.tmpl", 1023, newFPUDepthwise},
}

// singles returns a count of registers of the FPU.
func singles(first, count int) registers { return consecutive("s", first, count) }

// fpuClamp is the plan of the templates "fpu limits" and "fpu clamp".
type fpuClamp struct {
	thumb
	Bounds []bound
	Sums   registers
}

// fpuProduct is a multiplication into Product, which is then added to Sum.
type fpuProduct struct{ Sum, Product, A, B string }

// fpuDepthwise is the plan of fpu_depthwise.S.tmpl.
type fpuDepthwise struct {
	depthwiseRoutine
	Sums, Inputs, Weights registers
	Products              []fpuProduct
	Clamp                 fpuClamp
}

func newFPUDepthwise(d *depthwise, r depthwiseRoutine) any {
	p := fpuDepthwise{
		depthwiseRoutine: r, Sums: singles(0, r.Lanes), Inputs: singles(8, r.Lanes), Weights: singles(16, r.Lanes),
	}
	for lane, input := range p.Inputs {
		p.Products = append(p.Products, fpuProduct{p.Sums[lane], input, input, p.Weights[lane]})
	}
	p.Clamp = fpuClamp{Bounds: d.floats.boundsIn("s", 24), Sums: p.Sums}
	return p
}

// fpuStore puts the Sums Pitch bytes apart.
type fpuStore struct {
	Sums  registers
	Pitch int
}

func (p fpuDepthwise) Store(lanes int) fpuStore { return fpuStore{p.Sums[:lanes], p.ResultPitch()} }
