package safetensors

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

func fileOf(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

func named(name string, t *tensor.Tensor) ports.Data {
	return ports.Data{Name: name, Tensors: []*tensor.Tensor{t}}
}

func TestDecode(t *testing.T) {
	got, err := Decode(fileOf(`{"__metadata__":{"format":"pt"},"a":{"dtype":"BOOL","shape":[],"data_offsets":[4,5]},`+
		`"b":{"dtype":"I16","shape":[2,1],"data_offsets":[0,4]}}  `, "\x01\x02\xff\xff\x07"))
	want := []ports.Data{
		named("b", tensor.FromInts(tensor.Int16, tensor.Shape{2, 1}, 513, -1)),
		named("a", tensor.FromInts(tensor.Bool, tensor.Shape{}, 1)),
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestRoundTripKeepsTheOrder(t *testing.T) {
	want := []ports.Data{named("<empty>", tensor.New(tensor.Float32, tensor.Shape{0, 2}))}
	for _, element := range tensor.Types() {
		if element.Bits() >= 8 {
			want = append(want, named(element.String(), tensor.FromInts(element, tensor.Shape{3}, 1, 0, 2)))
		}
	}
	file, err := Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(file)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestRefusals(t *testing.T) {
	one := func(dtype, shape, offsets string) string {
		return `"a":{"dtype":"` + dtype + `","shape":` + shape + `,"data_offsets":` + offsets + `}`
	}
	for mention, file := range map[string][]byte{
		"not a .safetensors": []byte("PK\x03\x04 a zip archive"),
		"claims":             fileOf("{}", "")[:9],
		"not JSON":           fileOf("{", "}"),
		"twice":              fileOf("{"+one("U8", "[1]", "[0,1]")+","+one("U8", "[1]", "[1,2]")+"}", "xy"),
		"needs a dtype":      fileOf("{"+one("U8", "[1.5]", "[0,1]")+"}", "x"),
		"C64":                fileOf("{"+one("C64", "[1]", "[0,8]")+"}", "12345678"),
		"end by 1":           fileOf("{"+one("U8", "[2]", "[0,2]")+"}", "x"),
		"begin at 0":         fileOf("{"+one("U8", "[1]", "[1,2]")+"}", "xy"),
		"needs 8 bytes":      fileOf("{"+one("F32", "[2]", "[0,4]")+"}", "1234"),
		"follow":             fileOf("{}", "x"),
	} {
		if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
	for mention, value := range map[string]ports.Data{
		"int4":      named("a", tensor.New(tensor.Int4, tensor.Shape{2})),
		"sequence":  {Container: ports.Container{Sequence: true}},
		"this name": named(metadataKey, tensor.New(tensor.Int8, nil)),
	} {
		if _, err := Encode([]ports.Data{value}); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a mention of %q", err, mention)
		}
	}
}

// FuzzDecode checks that nothing panics, and that what is read survives writing and reading again.
func FuzzDecode(f *testing.F) {
	f.Add(fileOf(`{"__metadata__": {"a": "b"}, "x": {"dtype": "I16", "shape": [2, 1], "data_offsets": [1, 5]},
		"y": {"dtype": "BOOL", "shape": [], "data_offsets": [0, 1]}}`, "\x02abcd"))
	f.Fuzz(func(t *testing.T, file []byte) {
		values, err := Decode(file)
		if err != nil {
			return
		}
		written, err := Encode(values)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Decode(written)
		if err != nil || len(again) != len(values) {
			t.Fatalf("%d tensors became %d: %v", len(values), len(again), err)
		}
		for _, value := range values {
			if !slices.ContainsFunc(ports.Tensors(again), value.Tensors[0].Equal) {
				t.Errorf("tensor %q is lost", value.Name)
			}
		}
	})
}
