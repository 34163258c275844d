package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// function is a value as an element-wise function of one other, its source. The zero function stands for none.
type function struct {
	source *layers.Value
	// layers compute it, in order.
	layers []*layers.Layer
}

// functionOf follows element-wise layers and tables back to the one value that they all start from.
func (f *former) functionOf(x *layers.Value) function {
	var fn function
	budget := mostFusedSteps
	var visit func(v *layers.Value) bool
	visit = func(v *layers.Value) bool {
		switch budget--; {
		case v.IsConstant():
			return v.Shape.Size() == 1
		case v == fn.source || slices.Contains(fn.layers, v.Producer):
			return true
		case budget < 0:
			return false
		}
		operands := pointwiseOperands(v)
		if operands == nil && fn.source == nil {
			fn.source = v
			return v.Shape.Size() == x.Shape.Size()
		}
		if operands == nil || slices.ContainsFunc(operands, func(operand *layers.Value) bool { return !visit(operand) }) {
			return false
		}
		fn.layers = append(fn.layers, v.Producer)
		return true
	}
	if !visit(x) || fn.source == nil || !fn.source.Shape.Equal(x.Shape) {
		return function{}
	}
	return fn
}

// pointwiseOperands returns what v is an element-wise function of, or nil. The search ends at bytes that no table made.
func pointwiseOperands(v *layers.Value) []*layers.Value {
	if v.Producer == nil {
		return nil
	}
	switch in := v.Producer.Inputs; v.Producer.Op.(type) {
	case layers.Recenter, layers.Dequantize:
		return in
	case layers.Lookup:
		if in[1].IsConstant() {
			return in[:1]
		}
	case layers.Elementwise:
		if !isByte(v.Type) {
			return in
		}
	}
	return nil
}

// at evaluates the function at some values of its source.
func (fn function) at(arguments []float64) []float64 {
	var b layers.Builder
	y := vector(fn.source.Type, arguments)
	known := map[*layers.Value]*layers.Value{fn.source: y}
	for _, l := range fn.layers {
		in := slices.Clone(l.Inputs)
		for i, v := range in {
			if known[v] != nil {
				in[i] = known[v]
			} else if v.Shape.Size() == 1 {
				in[i] = b.Reshape(v)
			}
		}
		y = b.One(l.Op, in...)
		known[l.Outputs[0]] = y
	}
	return b.Data(y).Floats()
}

func (fn function) quantizedAt(arguments []float64, to affine) []int {
	results := make([]int, len(arguments))
	for i, real := range fn.at(arguments) {
		results[i] = to.quantize(real)
	}
	return results
}

// absorb records the function's nodes. Those of conversions count only if there are no others.
func (f *former) absorb(fn function) {
	for _, l := range slices.Backward(fn.layers) {
		switch l.Op.(type) {
		case layers.Elementwise, layers.Lookup:
			f.Absorb(l)
		}
	}
	if len(f.Nodes) == 0 {
		f.Absorb(fn.layers[len(fn.layers)-1])
	}
}

// tabulate makes a table of x if it is an element-wise function of one tensor of bytes, and otherwise returns nil.
func (f *former) tabulate(x *layers.Value, to affine) *layers.Value {
	if from, ok := dequantized(f.Builder, x); ok && from.affine == to {
		return from.Value
	}
	fn := f.functionOf(x)
	if fn.source == nil || !isByte(fn.source.Type) {
		return nil
	}
	f.absorb(fn)
	entries := fn.quantizedAt(allBytes(fn.source.Type), to)
	if !to.isByte() {
		return f.One(layers.Lookup{}, fn.source, layers.NewLiteral(tensor.FromInts(to.Type, tensor.Shape{256}, entries...)))
	}
	return f.lookUp(fn.source, entries)
}

// allBytes lists the values of a type in the order of a Lookup's table.
func allBytes(t tensor.Type) []float64 {
	values := make([]float64, 256)
	for bits := range values {
		values[bits] = tensor.IntScalar(t, int64(bits)).Float()
	}
	return values
}

// lookUp maps bytes to int8, by a table unless that would keep them all apart and in order.
func (f *former) lookUp(x *layers.Value, entries []int) *layers.Value {
	// A Pad goes last, where a convolution can absorb it.
	if op, ok := layers.ProducedBy[layers.Pad](x); ok && x.Uses <= 1 && x.Producer.Inputs[1].IsConstant() {
		in := x.Producer.Inputs
		y, filler := f.lookUp(in[0], entries), entries[f.Data(in[1]).Data[0]]
		f.Nodes = x.Producer.Nodes
		return f.One(op, y, layers.Scalar(tensor.Int8, float64(filler)))
	}
	keepsOrder := true
	for i, value := range allBytes(x.Type) {
		keepsOrder = keepsOrder && entries[i]+128 == int(value)-int(x.Type.Min())
	}
	switch {
	case !keepsOrder:
		return f.One(layers.Lookup{}, x, byteTable(entries))
	case x.Type == tensor.Uint8:
		return f.Recenter(x)
	}
	return x
}

// activation tabulates a function of a product that has no Quantize of its own. The product is rounded so finely that
// neighbouring entries differ by at most one step.
func (f *former) activation(x *layers.Value, to affine) (*layers.Value, error) {
	const largestTable = 4096
	fn := f.functionOf(x)
	if fn.source == nil || fn.source.Type != tensor.Float32 || !to.isByte() {
		return nil, errNoPattern
	}
	if _, ok := f.integerTerm(fn.source); !ok {
		return nil, errNoPattern
	}
	low, high, ok := fn.varyingRange(to)
	for size := 256; ok && size <= largestTable; size *= 2 {
		grid := affine{scale: (high - low) / float64(size-2)}
		grid.Range = layers.Range{Type: tensor.Int32, Zero: int(math.Ceil(-low / grid.scale)), Max: size - 1}
		arguments := make([]float64, size)
		for i := range arguments {
			arguments[i] = float64(i-grid.Zero) * grid.scale
		}
		entries := fn.quantizedAt(arguments, to)
		if !isGentle(entries) {
			continue
		}
		return f.roundAndLookUp(fn, grid, entries)
	}
	return nil, errNoPattern
}

// roundAndLookUp rounds the function's source to the grid, which numbers the entries. A byte does so for 256.
func (f *former) roundAndLookUp(fn function, grid affine, entries []int) (*layers.Value, error) {
	form := f.linear
	if len(entries) == 256 {
		form, grid.Range = f.form, layers.FullRange(tensor.Int8, grid.Zero-128)
	}
	f.Nodes = nil
	rounded, err := form(fn.source, grid)
	if err != nil {
		return nil, err
	}
	f.Nodes = nil
	if f.absorb(fn); len(entries) == 256 {
		return f.lookUp(rounded, slices.Concat(entries[128:], entries[:128])), nil
	}
	return f.Gather(byteTable(entries), rounded, 0), nil
}

func byteTable(entries []int) *layers.Value {
	return layers.NewLiteral(tensor.FromInts(tensor.Int8, tensor.Shape{len(entries)}, entries...))
}

// varyingRange returns a range around 0 outside which the quantised function is constant, if it has one.
func (fn function) varyingRange(to affine) (low, high float64, ok bool) {
	const perOctave, octaves = 32, 40
	bound := func(sign float64) float64 {
		probes := make([]float64, perOctave*octaves)
		for i := range probes {
			probes[i] = sign * to.scale * math.Exp2(float64(i)/perOctave)
		}
		results, i := fn.quantizedAt(probes, to), len(probes)-1
		for i > 0 && results[i-1] == results[i] {
			i--
		}
		return probes[i]
	}
	low, high = bound(-1), bound(1)
	return low, high, high-low < to.scale*(1<<(octaves/2))
}

func isGentle(entries []int) bool {
	for i, entry := range entries[1:] {
		if max(entry-entries[i], entries[i]-entry) > 1 {
			return false
		}
	}
	return true
}
