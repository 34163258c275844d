package cortexm

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const fpuRegisters = 32

// fpuBlock builds the straight-line body of a loop on the FPU from values, and then gives them registers.
type fpuBlock struct {
	steps []blockStep
	// pinned counts the registers, from the last downwards, that keep their contents from round to round.
	pinned    int
	Constants []fpuConstant
}

// fpuConstant is set before the loop, in a register of the FPU or, if too many of those are pinned, in r12.
type fpuConstant struct {
	Register string
	Bits     int
	value    fpuValue
}

// blockStep has a %s for its result, if it has one, and for each operand.
type blockStep struct {
	format    string
	hasResult bool
	operands  []fpuValue
}

// fpuValue is the result of a step or, if it is negative, a pinned register. A change of sign costs no instruction.
type fpuValue struct {
	step      int
	isNegated bool
}

func (v fpuValue) negated() fpuValue { return fpuValue{v.step, !v.isNegated} }

func (b *fpuBlock) compute(format string, operands ...fpuValue) fpuValue {
	b.steps = append(b.steps, blockStep{format, true, operands})
	return fpuValue{step: len(b.steps) - 1}
}

// pin reserves consecutive registers.
func (b *fpuBlock) pin(count int) (values []fpuValue, names registers) {
	b.pinned += count
	for i := range count {
		values = append(values, fpuValue{step: i - b.pinned})
	}
	return values, singles(fpuRegisters-b.pinned, count)
}

func (b *fpuBlock) constant(v float64) fpuValue {
	const mostPinned = 14
	if v < 0 {
		return b.constant(-v).negated()
	}
	c := fpuConstant{Register: "r12", Bits: int(math.Float32bits(float32(v)))}
	if i := slices.IndexFunc(b.Constants, func(other fpuConstant) bool { return other.Bits == c.Bits }); i >= 0 {
		return b.Constants[i].value
	}
	if b.pinned < mostPinned {
		values, names := b.pin(1)
		c.value, c.Register = values[0], names[0]
	} else {
		c.value = b.compute("vmov %s, r12")
	}
	b.Constants = append(b.Constants, c)
	return c.value
}

func (b *fpuBlock) load(address string) fpuValue { return b.compute("vldr %s, " + address) }

func (b *fpuBlock) store(v fpuValue, address string) {
	if v.isNegated {
		v = b.compute("vneg.f32 %s, %s", v)
	}
	b.steps = append(b.steps, blockStep{"vstr %s, " + address, false, []fpuValue{v}})
}

func (b *fpuBlock) add(x, y fpuValue) fpuValue {
	if x.isNegated == y.isNegated {
		return fpuValue{b.compute("vadd.f32 %s, %s, %s", x, y).step, x.isNegated}
	} else if x.isNegated {
		x, y = y, x
	}
	return b.compute("vsub.f32 %s, %s, %s", x, y)
}

func (b *fpuBlock) subtract(x, y fpuValue) fpuValue { return b.add(x, y.negated()) }

func (b *fpuBlock) multiply(x, y fpuValue) fpuValue {
	if x.isNegated != y.isNegated {
		return b.compute("vnmul.f32 %s, %s, %s", x, y)
	}
	return b.compute("vmul.f32 %s, %s, %s", x, y)
}

// Code gives each result the first free register, and frees it at its last use.
func (b *fpuBlock) Code() (string, error) {
	lastUse := map[int]int{}
	for i, s := range b.steps {
		for _, v := range s.operands {
			lastUse[v.step] = i
		}
	}
	free, held := singles(0, fpuRegisters-b.pinned), map[int]string{}
	var text strings.Builder
	for i, s := range b.steps {
		var names []any
		for _, v := range s.operands {
			if v.step < 0 {
				names = append(names, register("s", fpuRegisters+v.step))
				continue
			}
			if names = append(names, held[v.step]); lastUse[v.step] == i && !slices.Contains(free, held[v.step]) {
				free = append(free, held[v.step])
			}
		}
		if s.hasResult && len(free) == 0 {
			return "", fmt.Errorf("a block of FPU code needs over %d registers", fpuRegisters)
		} else if s.hasResult {
			held[i], free = free[0], free[1:]
			names = slices.Insert(names, 0, any(held[i]))
		}
		fmt.Fprintf(&text, s.format+"\n", names...)
	}
	return text.String(), nil
}

// fpuComplex is two values of a block.
type fpuComplex struct{ re, im fpuValue }

func (z fpuComplex) conjugate() fpuComplex { return fpuComplex{z.re, z.im.negated()} }
func (z fpuComplex) timesI() fpuComplex    { return fpuComplex{z.im.negated(), z.re} }

func (b *fpuBlock) sum(x, y fpuComplex) fpuComplex {
	return fpuComplex{b.add(x.re, y.re), b.add(x.im, y.im)}
}

func (b *fpuBlock) scale(z fpuComplex, by float64) fpuComplex {
	return fpuComplex{b.multiply(z.re, b.constant(by)), b.multiply(z.im, b.constant(by))}
}

// butterfly gives x + y and x - y, in an order that takes one more register.
func (b *fpuBlock) butterfly(x, y fpuComplex) (sum, difference fpuComplex) {
	sum.re, difference.re = b.add(x.re, y.re), b.subtract(x.re, y.re)
	sum.im, difference.im = b.add(x.im, y.im), b.subtract(x.im, y.im)
	return sum, difference
}

func (b *fpuBlock) product(z, w fpuComplex) fpuComplex {
	first, second := b.multiply(z.re, w.re), b.multiply(z.im, w.im)
	third, fourth := b.multiply(z.re, w.im), b.multiply(z.im, w.re)
	return fpuComplex{b.subtract(first, second), b.add(third, fourth)}
}

// turn multiplies by an eighth root of unity.
func (b *fpuBlock) turn(z fpuComplex, root complex128) fpuComplex {
	for real(root) <= 0 || imag(root) < 0 {
		z, root = z.timesI(), root*-1i
	}
	if imag(root) == 0 {
		return z
	}
	return b.scale(fpuComplex{b.subtract(z.re, z.im), b.add(z.re, z.im)}, real(root))
}

// transform computes a DFT of up to 10 points, but not 9, given the powers of its root. It asks for a few inputs at a
// time, and hands over each result as soon as it has it.
func (b *fpuBlock) transform(roots []complex128, load func([]int) []fpuComplex, store func(int, fpuComplex)) {
	size := len(roots)
	if size <= 5 {
		all := []int{0, 1, 2, 3, 4}[:size]
		b.shortTransform(roots, load(all), store)
		return
	}
	// Where the two factors share none, the indices can be arranged so that nothing is turned between them.
	inner, outer := 2, size/2
	if size == 8 {
		inner, outer = 4, 2
	}
	parts := make([][]fpuComplex, inner)
	for first := range outer {
		var points []int
		for i := range inner {
			if points = append(points, (first*inner+i*outer)%size); size == 8 {
				points[i] = first + i*outer
			}
		}
		b.shortTransform(everyNth(roots, 0, outer), load(points), func(k int, z fpuComplex) {
			if size == 8 {
				z = b.turn(z, roots[first*k])
			}
			parts[k] = append(parts[k], z)
		})
	}
	for k, part := range parts {
		b.shortTransform(everyNth(roots, 0, inner), part, func(j int, z fpuComplex) {
			bin := k + inner*j
			for size != 8 && bin%outer != j {
				bin = (bin + inner) % size
			}
			store(bin, z)
		})
	}
}

func (b *fpuBlock) shortTransform(roots []complex128, x []fpuComplex, store func(int, fpuComplex)) {
	size := len(x)
	storeBoth := func(k, other int, x, y fpuComplex) {
		sum, difference := b.butterfly(x, y)
		store(k, sum)
		store(other, difference)
	}
	switch size {
	case 2:
		storeBoth(0, 1, x[0], x[1])
		return
	case 4:
		even, along := b.butterfly(x[0], x[2])
		odd, across := b.butterfly(x[1], x[3])
		storeBoth(0, 2, even, odd)
		storeBoth(1, 3, along, b.turn(across, roots[1]))
		return
	}
	total := x[0]
	for i := 1; i <= size/2; i++ {
		x[i], x[size-i] = b.butterfly(x[i], x[size-i])
		total = b.sum(total, x[i])
	}
	store(0, total)
	for k := 1; k <= size/2; k++ {
		along, across := x[0], b.scale(x[size-1], imag(roots[k]))
		for i := 1; i <= size/2; i++ {
			if along = b.sum(along, b.scale(x[i], real(roots[i*k%size]))); i > 1 {
				across = b.sum(across, b.scale(x[size-i], imag(roots[i*k%size])))
			}
		}
		storeBoth(k, size-k, along, across.timesI())
	}
}
