package tensorfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// archive makes arrays whose one element is their position.
func archive(names ...string) []array {
	arrays := make([]array, len(names))
	for i, name := range names {
		value := ports.Data{Name: name, Tensors: []*tensor.Tensor{ints(tensor.Int64, int64(i))}}
		arrays[i] = array{Data: value, source: "in.npz", loose: true}
	}
	return arrays
}

func TestMatch(t *testing.T) {
	inputs := []ports.Port{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	fixed := map[string]*tensor.Tensor{"a": ints(tensor.Int64, 9)}
	for _, c := range []struct {
		names  []string
		consts map[string]*tensor.Tensor
		want   []int
	}{
		{[]string{"c", "a", "b"}, nil, []int{1, 2, 0}},
		{[]string{"x", "y", "z", "surplus"}, nil, []int{0, 1, 2}},
		{[]string{"b", "x", "y"}, nil, []int{1, 0, 2}},
		{[]string{"x", "y"}, fixed, []int{9, 0, 1}},
		{[]string{"x", "y", "z"}, fixed, []int{9, 1, 2}},
	} {
		values, err := match(archive(c.names...), inputs, c.consts, "input", "in.npz")
		var got []int
		for _, value := range ports.Tensors(values.Data) {
			got = append(got, value.Ints()...)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v gave %v, %v; want %v", c.names, got, err, c.want)
		}
	}
	_, err := match(archive("a", "c"), inputs, nil, "input", "in.npz")
	expect(t, err, `no data for input "b"`)
	_, err = match(archive("a", "b", "c", "d"), inputs, nil, "output", "out.npz")
	expect(t, err, "data for 4 outputs, but the model has 3")
}

func TestOnlyNumPyArraysAreConverted(t *testing.T) {
	doubles := tensor.FromFloats(tensor.Float64, tensor.Shape{1}, 0.1)
	for _, c := range []struct {
		given   *tensor.Tensor
		loose   bool
		slot    tensor.Type
		notices int
		mention string
	}{
		{ints(tensor.Int64, -128), true, tensor.Int8, 0, ""},
		{doubles, true, tensor.Float32, 1, ""},
		{ints(tensor.Uint16, 1), false, tensor.BFloat16, 0, ""},
		{ints(tensor.Int64, 128), true, tensor.Int8, 0, `holds int64[1], but input "x" takes int8[1]`},
		{ints(tensor.Int64, 1), false, tensor.Int8, 0, "takes int8[1]"},
		{floats(0.5), true, tensor.Int8, 0, "takes int8[1]"},
		{floats(1, 2), true, tensor.Float32, 0, "takes float32[1]"},
	} {
		data := []ports.Data{{Tensors: []*tensor.Tensor{c.given}}}
		values := Values{Data: data, sources: []string{"x.npy"}, Loose: []bool{c.loose}}
		input := ports.Port{Name: "x", Slots: []ports.Slot{{Type: c.slot, Shape: tensor.Shape{1}}}}
		got, notices, err := values.Tensors([]ports.Port{input})
		if expect(t, err, c.mention); err == nil && (got[0].Type != c.slot || len(notices) != c.notices) {
			t.Errorf("%v became %v, with the notices %q", c.given, got[0], notices)
		}
	}
}

func TestRandomInputs(t *testing.T) {
	inputs := []ports.Port{{Slots: []ports.Slot{
		{Type: tensor.Int64, Shape: tensor.Shape{100}}, {Type: tensor.Int8, Shape: tensor.Shape{4000}},
	}}}
	got := RandomInputs(inputs)
	for i, want := range [][2]int{{0, 1}, {-128, 127}} {
		if span := [2]int{slices.Min(got[i].Ints()), slices.Max(got[i].Ints())}; span != want {
			t.Errorf("%v spans %v, want %v", got[i].Type, span, want)
		}
	}
	if !slices.EqualFunc(got, RandomInputs(inputs), (*tensor.Tensor).Equal) {
		t.Error("the inputs differ from call to call")
	}
}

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
