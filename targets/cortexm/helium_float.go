package cortexm

import "fmt"

var heliumFloat = floatUnit{
	gemm: "helium_float_gemm.S.tmpl", pixels: 3, vector: 4, mostLanes: floatLanes, depthwiseLanes: 4,
	depthwise: depthwiseUnit{"helium_float_depthwise.S.tmpl", 127, newHeliumFloatDepthwise},
}

// heliumFloats makes the plans of the templates in helium/float.tmpl. The tensors have 32 bits unless it is half.
type heliumFloats struct {
	thumb
	half   bool
	Bounds []bound
}

// onHelium keeps the bounds in the vectors from first on.
func (f floatFormat) onHelium(first int) heliumFloats {
	return heliumFloats{half: f.Half, Bounds: f.boundsIn("q", first)}
}

// Convert spells a conversion between floats of 16 and 32 bits. Binutils 2.40 would double the registers' numbers.
func (heliumFloats) Convert(mnemonic, to, from string) string {
	opcodes := map[string]int{"vcvtb.f16.f32": 0xee3f0e01, "vcvtb.f32.f16": 0xfe3f0e01, "vcvtt.f32.f16": 0xfe3f1e01}
	word := opcodes[mnemonic] | numberOf(to)<<13 | numberOf(from)<<1
	return fmt.Sprintf(".inst.w %#x /* %s %s, %s */", word, mnemonic, to, from)
}

// floatVector is four floats. Those of 16 bits need an Address in r0-r7.
type floatVector struct {
	heliumFloats
	Half            bool
	Vector, Address string
	// Left, if set, is the register with the most lanes that a store may write.
	Left string
}

func (f heliumFloats) In(vector string) floatVector {
	return floatVector{heliumFloats: f, Half: f.half, Vector: vector}
}

func (f heliumFloats) At(vector, address string) floatVector {
	v := f.In(vector)
	v.Address = address
	return v
}

// UpTo keeps a store within a count of channels, of which a register has those that are left.
func (v floatVector) UpTo(channels int, left string) floatVector {
	if channels%4 != 0 {
		v.Left = left
	}
	return v
}

// extreme is the plan of the template "helium extreme". Ordered says that B has no NaN.
type extreme struct {
	Bits             int
	To, B            string
	Maximum, Ordered bool
}

func (heliumFloats) Maximum(to, b string) extreme {
	return extreme{Bits: 32, To: to, B: b, Maximum: true}
}

// heliumFloatDepthwise is the plan of helium_float_depthwise.S.tmpl.
type heliumFloatDepthwise struct {
	depthwiseRoutine
	Floats heliumFloats
}

func newHeliumFloatDepthwise(d *depthwise, r depthwiseRoutine) any {
	return heliumFloatDepthwise{r, d.floats.onHelium(3)}
}

// Saves says that a bound lies in q4, which the caller expects to be kept.
func (p heliumFloatDepthwise) Saves() bool { return len(p.Floats.Bounds) > 1 }

func (p heliumFloatDepthwise) Store() floatVector {
	address := fmt.Sprintf("[r2], #%d", p.OutStep())
	if p.Spread > 1 {
		address = fmt.Sprintf("[r2, q1, uxtw #%d]", p.Element.Bytes(1)/2)
	}
	return p.Floats.At("q0", address).UpTo(p.Channels, "r4")
}
