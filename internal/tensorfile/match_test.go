package tensorfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
)

func TestNamesComeBeforeOrder(t *testing.T) {
	// A result lists the position of each input's array, or is a part of the refusal. A dash is an unnamed array.
	for _, c := range []struct{ source, arrays, inputs, want string }{
		{"in.npz", "input_1 input_0", "left right", "[1 0]"},
		{"in.npz", "arr_10 arr_9 labels", "left right", "[1 0]"},
		{"in.npz", "x2 x1", "left right", "[1 0]"},
		{"in.npz", "output_0 input_1 input_0", "left right", "[2 1]"},
		{"in.npz", "Right Left", "left right", "[1 0]"},
		{"in.npz", "RIGHT other", "left right", "[1 0]"},
		{"in.npz", "attentionMask input-ids", "input_ids:0 attention_mask:0", "[1 0]"},
		{"in.npz", "labels Image", "image", "[1]"},
		{"in.npz", "x X", "X x", "[1 0]"},
		{"in.npz", "input_0 input_1", "input1 input2", "[0 1]"},
		{"in.npz", "input_1 input_2", "input2 input1", "[1 0]"},
		{"in.npz", "input_0 input_1", "input_1 input_0", "[1 0]"},
		{"in.npz", "left_eye right_eye", "left right", "[0 1]"},
		{"in.npz", "input_0 input_1", "input_1 input_2", "the name of one input and the number of another"},
		{"in.npz", "image_right image_left", "left_image right_image", "the names suggest"},
		{"in.npz", "mask ids", "input_ids attention_mask", "the names suggest"},
		{"in.npz", "labels pixel_data", "pixel_values", "the names suggest"},
		{"in.npz", "left Left", "left right", "differ too little"},
		{"in.npz", "input_1 other", "left right", "not by its number"},
		{"in.safetensors", "input_1 input_0", "left right", "[1 0]"},
		{"in.safetensors", "Right Left", "left right", "[1 0]"},
		{"in.safetensors", "only", "x", "[0]"},
		{"in.safetensors", "p q", "left right", "keeps no order"},
		{"folder", "right left", "left right", "[1 0]"},
		{"folder", "Right Left", "left right", "[1 0]"},
		{"folder", "- -", "left right", "[0 1]"},
		{"folder", "stale_1 stale_0", "left right", "[0 1]"},
		{"folder", "left -", "left right", "[0 1]"},
		{"folder", "right stale", "left right", "the name of one input and the number of another"},
	} {
		arrays := archive(strings.Fields(c.arrays)...)
		for i := range arrays {
			arrays[i].Name, arrays[i].source = strings.TrimPrefix(arrays[i].Name, "-"), c.source
			arrays[i].inFolder = c.source == "folder"
		}
		var inputs []ports.Port
		for name := range strings.FieldsSeq(c.inputs) {
			inputs = append(inputs, ports.Port{Name: name})
		}
		values, err := match(arrays, inputs, nil, "input", c.source)
		var positions []int
		for _, value := range ports.Tensors(values.Data) {
			positions = append(positions, value.Ints()...)
		}
		if got := fmt.Sprint(positions, err); !strings.Contains(got, c.want) {
			t.Errorf("%s of %q for %q: got %s, want %s", c.source, c.arrays, c.inputs, got, c.want)
		}
	}
}
