package gemm

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Epilogue is what becomes of an accumulator once it has the bias. An integer is requantised, if there is a Requant.
// A float goes through the Program, if there is one, whose further inputs are the layer's from Joined on.
type Epilogue struct {
	Requant *layers.Requant
	Program layers.Program
	Joined  int
}

// Epilogue returns the layer's. It hides the field of layers.Product, which is the result's Program.
func (p Product) Epilogue() Epilogue { return Epilogue{p.Requant, p.Product.Epilogue, p.Joined} }

// HasOffsets reports whether the requantisation adds an offset to each product.
func (e Epilogue) HasOffsets() bool { return e.Requant != nil && e.Requant.Offsets != nil }

// Fields lists what the epilogue needs of each channel, for a kernel that keeps it in the panels: the multiplier and
// the offset, as far as they exist.
func (e Epilogue) Fields() []Field {
	switch {
	case e.HasOffsets():
		return []Field{Multiplier, Offset}
	case e.Requant != nil:
		return []Field{Multiplier}
	}
	return nil
}

// Lists packs the same as constants of their own, "offsets" and "multipliers". It leaves out multipliers that are all
// equal, which a kernel spells as a number.
func (e Epilogue) Lists(reach layers.Reach) (lists []targets.Packed) {
	if e.HasOffsets() {
		lists = append(lists, List("offsets", tensor.Int32, e.Requant.Offsets, reach))
	}
	if e.Requant != nil && !e.Requant.IsUniform() {
		lists = append(lists, List("multipliers", tensor.Int32, e.Requant.Multipliers, reach))
	}
	return lists
}

// List packs a value for each channel.
func List[N int | int32](name string, t tensor.Type, values []N, reach layers.Reach) targets.Packed {
	return targets.Packed{Name: name, Data: tensor.FromInts(t, tensor.Shape{len(values)}, values...), Reach: reach}
}

// Operands returns a call's bias and the further inputs of its Program. The bias is nil if the layer has none.
// That of a convolution gets an axis of one position for each spatial axis, so that all broadcast to the output.
func (p Product) Operands(c *targets.Call) (bias *targets.Operand, joined []targets.Operand) {
	if p.Bias > 0 {
		bias = new(p.PerChannel(c.In(p.Bias)))
	}
	return bias, c.Inputs[p.Joined:]
}

// PerChannel makes a convolution's list of a value for each channel broadcast to the output.
func (p Product) PerChannel(list targets.Operand) targets.Operand {
	return list.WithUnitAxes(len(p.Filter.Kernel))
}

// Requantize spells the result for an operand of type int32_t, given its channel's multiplier and offset.
func (e Epilogue) Requantize(sum string, multiplier, offset any) string {
	if e.Requant == nil {
		return sum
	}
	product := fmt.Sprintf("(int64_t)%s * %v", sum, multiplier)
	if e.HasOffsets() {
		product += fmt.Sprint(" + ", offset)
	}
	return templates.Rounded(e.Requant.Rounding, product)
}

// FromLists is Requantize for a kernel that has the Lists.
func (e Epilogue) FromLists(sum, channel string) string {
	return e.Requantize(sum, e.listedMultiplier(channel), "offsets["+channel+"]")
}

// FromHighWord is FromLists for a core of 32 bits. It needs only the high word of the product, where that is enough.
func (e Epilogue) FromHighWord(sum, channel string) string {
	r := e.Requant
	if r == nil || r.TiesToEven || e.HasOffsets() || r.Shift <= 32 {
		return e.FromLists(sum, channel)
	}
	shift, high := r.Shift-32, fmt.Sprintf("smelt_high_word(%s, %s)", sum, e.listedMultiplier(channel))
	return fmt.Sprintf("(%s)smelt_limit((%s) >> %d, %d, %d)",
		templates.ArithmeticType(r.Type), templates.Plus(high, Addend(r.Zero, shift)), shift, r.Min, r.Max)
}

func (e Epilogue) listedMultiplier(channel string) string {
	if e.Requant != nil && e.Requant.IsUniform() {
		return fmt.Sprint(e.Requant.Multipliers[0])
	}
	return "multipliers[" + channel + "]"
}

// Addend rounds halves upwards and adds a zero point, if it is added before a right shift.
func Addend(zero, shift int) int { return 1<<(shift-1) + zero<<shift }
