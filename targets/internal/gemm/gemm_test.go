package gemm

import (
	"reflect"
	"slices"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// twoGroups is a QConv of two groups, each with two inputs, two taps and one output.
func twoGroups(x tensor.Type, exact bool) Product {
	var b layers.Builder
	requant := &layers.Requant{Multipliers: []int32{70, 80}, Offsets: []int32{5, 6}}
	requant.Range = layers.FullRange(x, 0)
	op := layers.QConv{
		Filter:   layers.Filter{Window: layers.NewWindow(2), Groups: 2},
		Products: layers.Products{InputZero: 3, WeightZeros: []int{0, 1}, Requant: requant, Exact: exact},
	}
	w := layers.NewLiteral(tensor.FromInts(tensor.Int8, tensor.Shape{2, 2, 2}, 1, 2, 3, 4, 5, 6, 7, -8))
	bias := layers.NewLiteral(tensor.FromInts(tensor.Int32, tensor.Shape{2}, 100, 10))
	return Of(b.One(op, b.Input("x", x, tensor.Shape{1, 4, 5}), w, bias).Producer)
}

func filtersOf(t *testing.T, p Product, inputShift int) Filters {
	t.Helper()
	filters, err := p.Filters(inputShift)
	if err != nil {
		t.Fatal(err)
	}
	return filters
}

func TestFilters(t *testing.T) {
	p := twoGroups(tensor.Int8, false)
	want := Filter{Weights: []int{4, 6, 5, -9}, Zero: 1, Bias: 10 - 3*6, Multiplier: 80, Offset: 6}
	expect(t, "filter", filtersOf(t, p, 0)(1), want)
	expect(t, "stored weights", []int{want.Stored(-1), want.Stored(3), want.Stored(4)}, []int{0, -8, 0})
	expect(t, "gathered", want.Gather(3, func(k int) int { return 2*k - 1 }).Weights, []int{0, 6, -9})
	expect(t, "shifted bias", filtersOf(t, p, 128)(0).Bias, 100-131*10)
	expect(t, "merged", filtersOf(t, p.MergeGroups(2), 0)(1).Weights, []int{0, 0, 4, 6, 0, 0, 5, -9})
	exact := filtersOf(t, twoGroups(tensor.Int16, true), 0)(1)
	expect(t, "exact bias", [2]int{exact.Bias, exact.Carry}, [2]int{1<<LowBits - 8, -1})
}

func TestFloatWeightsOfAMatrix(t *testing.T) {
	var b layers.Builder
	w := layers.NewLiteral(tensor.FromFloats(tensor.Float32, tensor.Shape{2, 3}, 1.0, 2, 3, 4, 5, 6))
	p := Of(b.MatMul(b.Input("x", tensor.Float32, tensor.Shape{4, 2}), w).Producer)
	weights, err := p.FloatWeights()
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "column", weights(1), []float64{2, 5})
}

func TestPanels(t *testing.T) {
	p, plan := Panels{Axis: 1, Width: 2, Runs: 2, Run: 3, Grouped: true}, targets.Plan{Splits: make([]targets.Split, 2)}
	expect(t, "channels", p.Channels(), [][]int{{0, 1}, {2, -1}, {3, 4}, {5, -1}})
	expect(t, "reach", p.Split(&plan), layers.Grouped(1, 3, 2))
	expect(t, "granule", plan.Splits[1].Granule, 3)
	expect(t, "one panel in a group", p.IsOne(symbolic.Const(2)), false)
	across := twoGroups(tensor.Int8, false).PanelsAcrossGroups(4)
	expect(t, "across groups", Fill(across, func(channel int) int { return channel + 7 }), [][]int{{7, 8, 0, 0}})
	expect(t, "one panel", across.IsOne(symbolic.Const(2)), true)
	expect(t, "one panel or none", across.IsOne(symbolic.Var("n", 0, 2)), false)
	expect(t, "reach across groups", across.Reach(), layers.Grouped(1, 4, 1))
}

func TestLayouts(t *testing.T) {
	panel := []Filter{{Weights: []int{1, 2, -3}, Zero: 1, Bias: -2}, {Weights: []int{4, 5, 6}, Multiplier: 258}}
	for _, c := range []struct {
		name   string
		layout Layout
		want   Writer
	}{
		{"pairs", Layout{NR: 2, KR: 2, Bits: 8}, Writer{1, 2, 4, 5, 253, 0, 6, 0}},
		{"stored", Layout{NR: 2, KR: 2, Bits: 8, Shift: Zero}, Writer{2, 3, 4, 5, 254, 0, 6, 0}},
		{"halves", Layout{NR: 2, KR: 1, Bits: 16}, Writer{1, 0, 4, 0, 2, 0, 5, 0, 253, 255, 6, 0}},
		{
			"nibbles between fields", Layout{NR: 2, KR: 1, Bits: 4, Head: []Field{Bias}, Tail: []Field{Multiplier}},
			Writer{254, 255, 255, 255, 0, 0, 0, 0, 0x41, 0x52, 0x6d, 0, 0, 0, 0, 2, 1, 0, 0},
		},
	} {
		var w Writer
		c.layout.Append(&w, panel)
		expect(t, c.name, w, c.want)
		expect(t, c.name+": bytes", c.layout.Bytes(3), len(c.want))
	}
}

func TestPackWithAnEpilogue(t *testing.T) {
	p := twoGroups(tensor.Int8, false)
	layout := Layout{NR: 1, KR: 4, Bits: 8, Head: []Field{Bias}, Tail: p.Epilogue().Fields()}
	data := layout.Pack(tensor.Int32, p.Panels(1), filtersOf(t, p, 0))
	expect(t, "shape", data.Shape, tensor.Shape{2, 4})
	expect(t, "first panel", data.Ints()[:4], []int{70, 0x04020301, 70, 5})
	lists := p.Epilogue().Lists(layers.Follow(1))
	expect(t, "lists", [][]int{lists[0].Data.Ints(), lists[1].Data.Ints()}, [][]int{{5, 6}, {70, 80}})
}

func TestWriterRoundsFloats(t *testing.T) {
	var w Writer
	w.Floats(tensor.Float16, -2)
	w.Halves(-2)
	w.Floats(tensor.Float32, 1)
	expect(t, "bytes", w, Writer{0, 0xc0, 0xfe, 0xff, 0, 0, 0x80, 0x3f})
}

// TestBorders compares First, End and Tight with a search for the windows that lie inside the input.
func TestBorders(t *testing.T) {
	for _, i := range (tensor.Shape{3, 3, 2, 3, 3}).Indices() {
		const inputs = 7
		a := Axis{Taps: i[0] + 1, Stride: i[1] + 1, Dilation: i[2] + 1, Padded: true}
		before, after := i[3], i[4]
		outputs := (inputs+before+after-a.Span(1))/a.Stride + 1
		a.In, a.Out, a.Before = symbolic.Const(inputs), symbolic.Const(outputs), symbolic.Const(before)
		var inside []int
		for o := range outputs {
			if start := o*a.Stride - before; start >= 0 && start+(a.Taps-1)*a.Dilation < inputs {
				inside = append(inside, o)
			}
		}
		expect(t, "first and end", [2]int{a.First().High(), a.End().High()}, [2]int{inside[0], slices.Max(inside) + 1})
		expect(t, "padded", a.Tight().Padded, len(inside) < outputs)
	}
}

func TestRowsJoinOnlyWithoutGaps(t *testing.T) {
	image := func(rowPitch int) targets.Operand {
		return targets.Operand{
			Shape: symbolic.Consts([]int{1, 1, 3, 4}), Strides: []int{0, 0, rowPitch, 2}, Before: make([]symbolic.Int, 4),
		}
	}
	w := layers.NewWindow(1, 1)
	expect(t, "joined", PlaneOf(w, image(8), image(8)).JoinRows().Columns.Out.High(), 12)
	expect(t, "gap in the input", PlaneOf(w, image(10), image(8)).JoinRows().Columns.Out.High(), 4)
	expect(t, "gap in the output", PlaneOf(w, image(8), image(10)).JoinRows().Columns.Out.High(), 4)
	expect(t, "taps", PlaneOf(layers.NewWindow(2, 2), image(10), image(8)).TapOffsets(), []int{0, 2, 10, 12})
}

func TestEpilogueSpellsRequantisation(t *testing.T) {
	r := layers.Requant{Multipliers: []int32{9, 9}}
	r.Range, r.Shift = layers.FullRange(tensor.Int8, -3), 36
	e := Epilogue{Requant: &r}
	expect(t, "sums", Epilogue{}.FromHighWord("s", "m"), "s")
	expect(t, "high word", e.FromHighWord("s", "m"), "(int8_t)smelt_limit((smelt_high_word(s, 9) - 40) >> 4, -128, 127)")
	r.Multipliers[1], r.Offsets = 8, []int32{1, 2}
	expect(t, "lists", e.FromHighWord("s", "m"),
		"(int8_t)smelt_round_up((int64_t)s * multipliers[m] + offsets[m], 36, -3, -128, 127)")
}
