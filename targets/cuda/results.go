package cuda

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// results is what the template "results" needs to finish a sum. What the layer lacks is nil.
type results struct {
	gemm.Epilogue
	// Type is that of the left operand.
	Type                        tensor.Type
	Y, Bias, Multiplier, Offset *access
	joined                      []*access
	// Exact sums do not wrap.
	Exact bool
}

// finder finds a sum's element in an operand that broadcasts to the output.
type finder func(targets.Operand) *access

func (p *product) results(c *targets.Call, find finder) results {
	r := results{
		Epilogue: p.Epilogue(), Type: c.X().Type, Y: find(c.Y()), Bias: p.list(c, "bias", find),
		Multiplier: p.list(c, "multipliers", find), Offset: p.list(c, "offsets", find), Exact: p.Exact,
	}
	bias, joined := p.Operands(c)
	if r.Bias == nil && bias != nil {
		r.Bias = find(*bias)
	}
	for _, o := range joined {
		r.joined = append(r.joined, find(o))
	}
	return r
}

func (r results) sumType() tensor.Type {
	switch {
	case r.Type.IsFloat():
		return tensor.Float32
	case r.Exact:
		return tensor.Int64
	}
	return tensor.Uint32
}

// Sum is the C type of the sums.
func (r results) Sum() string { return templates.ArithmeticType(r.sumType()) }

// Others spells the further arguments of the Program.
func (r results) Others() (loads []string, err error) {
	loads = make([]string, len(r.joined))
	for i, a := range r.joined {
		if loads[i], err = a.Load(); err != nil {
			return nil, err
		}
	}
	return loads, nil
}

// list finds a packed value for each channel, if there is such a list.
func (p *product) list(c *targets.Call, name string, find finder) *access {
	if list, ok := c.Packed[name]; ok {
		return find(p.PerChannel(list))
	}
	return nil
}

// pack makes the codes of quantised weights, or the lists of a QConv that differ among its channels.
func (p *product) pack() ([]targets.Packed, error) {
	if p.IsPacked() {
		return packCodes(p.codes)
	}
	lists := p.Epilogue().Lists(layers.Reach{})
	if p.IsAsymmetric() {
		lists = append(lists, gemm.List("weight_zeros", tensor.Int32, p.WeightZeros, layers.Reach{}))
	}
	return lists, nil
}
