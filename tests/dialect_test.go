package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// fusedOperators holds to their formulas the operators that none of Deeploy's vectors has.
func fusedOperators() *dialectModel {
	const rows, depth, columns = 6, 9, 7
	m := newDialectModel(0)
	a, b, w := m.input(tensor.Uint8, rows, depth), m.input(tensor.Int8, depth, columns), m.constant(-128, 127, columns, depth)
	sums := product(rows, depth, columns, matrix(a.at, depth), matrix(b.at, columns))

	m.expect(m.node("MatMulInteger", nil, a, b), sums)
	m.expect(m.node("MatMulInteger", nil, a, b, m.scalar(7), m.scalar(-3)), product(rows, depth, columns,
		func(r, k int) int { return a.at[r*depth+k] - 7 }, func(k, c int) int { return b.at[k*columns+c] + 3 }))

	mul, add := m.constant(-90, 90, rows, 1), m.constant(-99999, 99999, rows, 1)
	m.expect(m.node("RQMatMul", requantizing(15, nil), a, b, add, mul), each(len(sums), func(i int) int {
		return requantShift(sums[i], mul.at[i/columns], add.at[i/columns], 15)
	}))

	bias := m.constant(-9999, 9999, columns)
	dense := product(rows, depth, columns, matrix(a.at, depth), func(k, c int) int { return w.at[c*depth+k] })
	gemm := m.node("RQGemm", requantizing(16, attributes{"alpha": 2.0, "beta": 3.0, "transB": 1}), a, w, bias, add, mul)
	m.expect(gemm, each(len(dense), func(i int) int {
		return requantShift(2*dense[i]+3*bias.at[i%columns], mul.at[i/columns], add.at[i/columns], 16)
	}))

	for _, x := range []integers{b, m.input(tensor.Int16, 40)} {
		shift := 13 + m.types[x.name].Bits()/16*8
		gelu := m.node("RequantizediGELU", requantizing(shift, attributes{"b": -40, "one": 1700}),
			x, m.scalar(5), m.scalar(-7001), m.scalar(shift))
		m.expect(gelu, each(len(x.at), func(i int) int {
			v := x.at[i]
			sign, d := min(max(v, -1), 1), min(max(v, -v), 40)-40
			return requantShift(v*((1700+sign*(1700-d*d))>>1), 5, -7001, shift)
		}))
	}

	divisors, division := m.input(tensor.Int8, depth, 1), attributes{"Delta": 16384, "eta": 200000, "eps": 1}
	quotients := each(len(b.at), func(i int) int {
		p, q := 16384*200000*b.at[i], 200000*divisors.at[i/columns]+1
		return int(int32((p + (1|p>>63)*(q>>1)) / q))
	})
	m.expect(m.node("IntegerDiv", division, b, divisors), quotients)
	m.expect(m.node("Div", division, b, divisors), quotients)
	m.expect(m.node("RQIntegerDiv", requantizing(10, division), b, divisors, m.scalar(3), m.scalar(500), m.scalar(10)),
		each(len(quotients), func(i int) int { return requantShift(quotients[i], 3, 500, 10) }))

	m.expect(m.node("DebugPrint", nil, b), b.at)
	return m
}

func TestFusedOperators(t *testing.T) {
	m := fusedOperators()
	for _, target := range []string{"generic", "minpool"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			m.check(t, target)
		})
	}
}

func TestExactArithmeticOnAnyPairOfTypes(t *testing.T) {
	t.Parallel()
	m := newDialectModel(1)
	var operands []integers
	for _, element := range tensor.Types() {
		if element.IsInteger() && element.Bits() >= 8 {
			operands = append(operands, m.input(element, 9))
		}
	}
	for i, a := range operands {
		for _, b := range operands[i:] {
			m.expect(m.node("Add", nil, a, b), each(9, func(i int) int { return a.at[i] + b.at[i] }))
			m.expect(m.node("Mul", nil, b, a), each(9, func(i int) int { return a.at[i] * b.at[i] }))
		}
	}
	m.check(t, "generic")
}

// A product takes in its RequantShift, and so runs on the tuned kernels.
func TestProductsTakeInRequantShift(t *testing.T) {
	const rows, depth, columns, shift = 9, 20, 6, 14
	m := newDialectModel(2)
	x := m.input(tensor.Uint8, rows, depth)
	for _, c := range []struct{ lowestWeight, lowestMul, after, rest, signed int }{
		{-127, 3, 0, 0, 1}, {-127, 3, 0, 0, 0}, {-127, -40, 0, 0, 1}, {-128, -40, 0, 0, 0}, {-127, 3, -9, 0, 1},
		{-127, 3, 0, 4001, 1}, {-128, -40, 0, -777, 0},
	} {
		w, bias := m.constant(c.lowestWeight, c.lowestWeight+254, depth, columns), m.constant(-999, 999, columns)
		w.at[0], w.at[1] = c.lowestWeight, c.lowestWeight
		w = m.literal(tensor.Float32, tensor.Shape{depth, columns}, w.at...)
		mul := m.literal(tensor.Float32, tensor.Shape{columns}, each(columns, func(i int) int {
			return c.lowestMul + 13*i
		})...)
		add := m.literal(tensor.Float32, tensor.Shape{columns}, each(columns, func(i int) int {
			return (i*911-2000)*mul.at[i] + c.after<<shift + c.rest
		})...)
		sums, offset := product(rows, depth, columns, matrix(x.at, depth), matrix(w.at, columns)), 128*(1-c.signed)
		y := m.node("RequantShift", requantizing(shift, attributes{"signed": c.signed}), m.node("Gemm", nil, x, w, bias), mul, add)
		m.expect(y, each(len(sums), func(i int) int {
			return requantShift(sums[i]+bias.at[i%columns], mul.at[i%columns], add.at[i%columns]-offset<<shift, shift) + offset
		}))
	}
	for target, kernel := range map[string]string{
		"generic": "generic/qconv", "cortex-m4": "dsp/conv", "cortex-m55": "helium/conv", "minpool": "xpulp/xpulp_conv",
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			if kernels := m.check(t, target); kernels[kernel] != len(m.Outputs) {
				t.Errorf("the kernels are %v", kernels)
			}
		})
	}
}

func TestDividedProductsKeepTheirOffsets(t *testing.T) {
	t.Parallel()
	const depth, columns = 300, 64
	m := newDialectModel(6)
	m.memory = map[string]int{"L1": 1024}
	x, w := m.input(tensor.Int8, 1, depth), m.constant(-1, 1, depth, columns)
	mul, add := m.constant(600, 900, columns), m.constant(-9999, 9999, columns)
	sums := product(1, depth, columns, matrix(x.at, depth), matrix(w.at, columns))
	m.expect(m.node("RequantShift", requantizing(13, nil), m.node("MatMul", nil, x, w), mul, add),
		each(columns, func(i int) int { return requantShift(sums[i], mul.at[i], add.at[i], 13) }))
	if kernels := m.check(t, "scratchpad-sim"); kernels["generic/qconv"] < 2 {
		t.Errorf("the kernels are %v", kernels)
	}
}

func TestDebugPrintCallsTheFirmware(t *testing.T) {
	t.Parallel()
	checkDebugPrint(t, "generic")
	checkDebugPrint(t, "cuda-sim")
}

func checkDebugPrint(t *testing.T, target string) {
	m := newDialectModel(3)
	x := m.input(tensor.Int8, 2, 2)
	m.inputs[0] = tensor.FromInts(tensor.Int8, tensor.Shape{2, 2}, 1, 2, -1, 16)
	m.node("Transpose", nil, x)
	m.Nodes[0].Outputs[0] = `scratch"}, x1`
	m.expect(m.node("DebugPrint", nil, integers{name: m.Nodes[0].Outputs[0]}), nil)
	d, err := m.compile(t, target)
	if err != nil {
		t.Fatal(err)
	}
	image, err := runner.Build(t.Context(), d, runner.BuildOptions{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	defer image.Close()
	result, err := image.Run(t.Context(), m.inputs, runner.RunOptions{})
	if err != nil || result.Console != "scratch__, x1: int8\n01 ff 02 10\n" {
		t.Errorf("the run gives %+v, %v", result, err)
	}
}

func TestDialectRefusals(t *testing.T) {
	for mention, spoil := range map[string]func(m *dialectModel){
		"add --type x0=int8":         func(m *dialectModel) { clear(m.types) },
		"holds floats":               func(m *dialectModel) { m.types["x0"] = tensor.Float32 },
		`no input "y" for --type`:    func(m *dialectModel) { m.types["y"] = tensor.Int8 },
		"cannot be int4":             func(m *dialectModel) { m.types["x0"] = tensor.Int4 },
		"must be a power of two":     func(m *dialectModel) { m.Nodes[0].Attributes[0].Tensor.SetFloat(0, 12) },
		`attribute "div" is missing`: func(m *dialectModel) { m.Nodes[0].Attributes = nil },
		"do not broadcast":           func(m *dialectModel) { m.Nodes[0].Inputs[1] = m.constant(1, 9, 2, 3, 4).name },
	} {
		m := newDialectModel(4)
		m.expect(m.node("RequantShift", requantizing(4, nil), m.input(tensor.Int8, 4), m.scalar(3), m.scalar(0)), nil)
		spoil(m)
		if _, err := m.compile(t, "generic"); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("the error is %v, but should mention %q", err, mention)
		}
	}
}

// In ONNX, the mean of integers rounds towards zero, their sum wraps, and an attribute has one kind.
func TestValidModelsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	m := newDialectModel(5)
	x := m.input(tensor.Int8, 8, 4)
	m.Inputs[0].Type.Element = tensor.Int8
	clear(m.types)
	m.expect(m.node("Add", nil, x, x), each(32, func(i int) int { return int(int8(2 * x.at[i])) }))
	means := slices.Collect(slices.Chunk(x.at, 4))
	m.expect(m.node("ReduceMean", attributes{"axes": []int{1}}, x), each(8, func(i int) int {
		return (means[i][0] + means[i][1] + means[i][2] + means[i][3]) / 4
	}))
	m.check(t, "generic")
	m.expect(m.node("ReduceMean", attributes{"axes": 1}, x), nil)
	if _, err := m.compile(t, "generic"); err == nil || !strings.Contains(err.Error(), "must be of kind ints") {
		t.Errorf("a lone axis gives %v", err)
	}
}
