// Package gemm has what the convolution and matrix multiplication kernels of all back ends share.
//
// A parser describes its layer with [Of], cuts the output channels into [Panels], packs each channel's [Filter] in a
// [Layout], and finds the window over each tile with [PlaneOf]:
//
//	p := gemm.Of(l)
//	if err := p.RequireFilters(); err != nil {
//		return err
//	}
//	panels := p.Panels(4)
//	reach := panels.Split(plan)
//	layout := gemm.Layout{NR: 4, KR: 4, Bits: 8, Head: []gemm.Field{gemm.Bias}, Tail: p.Epilogue().Fields()}
//	plan.Pack = func() ([]targets.Packed, error) {
//		filters, err := p.Filters(0)
//		if err != nil {
//			return nil, err
//		}
//		return []targets.Packed{{Name: "weights", Data: layout.Pack(tensor.Uint32, panels, filters), Reach: reach}}, nil
//	}
//	plan.Params = func(c *targets.Call) any { return gemm.PlaneOf(p.Filter.Window, c.X(), c.Y()).JoinRows() }
//
// An order of weights that no Layout describes takes its panels from [Fill] and writes them with a [Writer]. Lanes that
// hold something other than a channel's weights in order are made with [Filter.Gather] and written by [Layout.Append].
//
// What packing learns from the weights goes into [targets.Packed.Format]. Plan.Params finds it again in
// Call.Packed[name].Format, so the two share no variable.
//
// [Epilogue] says what becomes of the accumulators, be they floats or integers.
package gemm
