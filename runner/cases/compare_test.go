package cases

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func floats(values ...float64) *tensor.Tensor {
	return tensor.FromFloats(tensor.Float32, tensor.Shape{len(values)}, values...)
}

func ints(t tensor.Type, values ...int64) *tensor.Tensor {
	return tensor.FromInts(t, tensor.Shape{len(values)}, values...)
}

// expect checks that err mentions the text, or is nil if the text is empty.
func expect(t *testing.T, err error, mention string) {
	t.Helper()
	if (err == nil) != (mention == "") || err != nil && !strings.Contains(err.Error(), mention) {
		t.Errorf("got error %v, want %q", err, mention)
	}
}

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	oneStep, wide := Tolerance{new(0.0), new(1.0)}, Tolerance{new(10.0), new(10.0)}
	for name, c := range map[string]struct {
		Tolerance
		got, want *tensor.Tensor
		mention   string
	}{
		"near":            {Tolerance{}, floats(1000.9, 5e-8), floats(1000, 0), ""},
		"far":             {Tolerance{}, floats(1, 1001.5, 3), floats(1, 1000, 2.9), "the worst is at [1]"},
		"tiny, as zeros":  {Tolerance{}, floats(0, 0), floats(5e-8, -2e-8), "2 of 2"},
		"tiny and near":   {Tolerance{}, floats(5.001e-8, 1e-12), floats(5e-8, 0), ""},
		"all zero":        {Tolerance{}, floats(5e-8), floats(0), ""},
		"same specials":   {Tolerance{}, floats(nan, inf, -inf), floats(nan, inf, -inf), ""},
		"got NaN":         {wide, floats(nan), floats(1), "1 of 1"},
		"want NaN":        {wide, floats(1), floats(nan), "1 of 1"},
		"want infinity":   {wide, floats(3e38), floats(inf), "1 of 1"},
		"other infinity":  {wide, floats(-inf), floats(inf), "1 of 1"},
		"integers":        {Tolerance{}, ints(tensor.Int32, 100001), ints(tensor.Int32, 100000), "got 100001"},
		"past 53 bits":    {Tolerance{}, ints(tensor.Int64, -1<<60+1), ints(tensor.Int64, -1<<60), "1 of 1"},
		"top of uint64":   {Tolerance{}, ints(tensor.Uint64, -1), ints(tensor.Uint64, -2), "1 of 1"},
		"ends of int64":   {oneStep, ints(tensor.Int64, math.MinInt64), ints(tensor.Int64, math.MaxInt64), "1 of 1"},
		"one step":        {oneStep, ints(tensor.Int8, -1, 5, -128), ints(tensor.Int8, 0, 4, -127), ""},
		"two steps":       {oneStep, ints(tensor.Int8, -1), ints(tensor.Int8, 1), "1 of 1"},
		"truth is strict": {oneStep, ints(tensor.Bool, 0), ints(tensor.Bool, 1), "1 of 1"},
		"type":            {wide, ints(tensor.Int8, 1), ints(tensor.Uint8, 1), "got int8[1], want uint8[1]"},
		"shape":           {wide, floats(1).Reshaped(tensor.Shape{1, 1}), floats(1), "got float32[1,1], want"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.Compare(c.got, c.want), c.mention) })
	}
}

func TestCompareContainers(t *testing.T) {
	sequence := func(elements ...*tensor.Tensor) ports.Data {
		return ports.Data{Container: ports.Container{Sequence: true}, Tensors: elements}
	}
	plain := func(t *tensor.Tensor) ports.Data { return ports.Data{Tensors: []*tensor.Tensor{t}} }
	absent := ports.Data{Container: ports.Container{Optional: true, Sequence: true, Absent: true}}
	compare := Tolerance{}.compareOutput
	expect(t, compare(absent, absent, false), "")
	expect(t, compare(absent, sequence(), false), "got an empty optional, want a sequence of 0")
	expect(t, compare(sequence(floats(1)), plain(floats(1)), false), "got a sequence of 1, want a tensor")
	expect(t, compare(sequence(floats(1), floats(2)), sequence(floats(1), floats(3)), false), "element 1:")
	expect(t, compare(plain(ints(tensor.BFloat16, 1)), plain(ints(tensor.Uint16, 0x3f80)), false), "")
	expect(t, compare(plain(ints(tensor.Int8, -3)), plain(ints(tensor.Int64, -3)), true), "")
	expect(t, compare(plain(ints(tensor.Int8, -3)), plain(ints(tensor.Int64, 253)), true), "1 of 1")
}

func TestSettings(t *testing.T) {
	for _, text := range []string{
		"\ufeff{\r\n\"atol\": 2,\r\n\"dims\": {\"N\": 3.0}}\r\n",
		"\xff\xfe" + strings.Join(strings.Split(`{"atol":2,"dims":{"N":3}}`, ""), "\x00") + "\x00",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "data.json"), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if s, err := readSettings(dir); err != nil || *s.Absolute != 2 || s.Relative != nil || s.dims["N"] != 3 {
			t.Errorf("%q gave %+v, %v", text, s, err)
		}
	}
	for text, mention := range map[string]string{
		"{\n\"atol\": 1,\n}":       "line 3",
		`[1]`:                      "must be an object",
		`{"rtol": -1}`:             `"rtol" must be a number of 0 or more`,
		`{"dims": {"N": 1.5}}`:     `"dims" must give a whole number`,
		`{"types": {"x": "int9"}}`: `"types" of input "x"`,
	} {
		expect(t, new(settings).decode([]byte(text)), mention)
	}
}
