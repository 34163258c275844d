package npy

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got error %v, want a mention of %q", err, mention)
	}
}

func counting(t tensor.Type, s ...int) *tensor.Tensor {
	result := tensor.New(t, s)
	for i := range result.Size() {
		result.SetInt(i, int64(i))
	}
	return result
}

func file(version byte, header string, data ...byte) []byte {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	if version == 1 {
		length = length[:2]
	}
	return slices.Concat([]byte(magic), []byte{version, 0}, length, []byte(header), data)
}

func fileOf(descr, shape string, data ...byte) []byte {
	return file(1, "{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+", }\n", data...)
}

func TestRoundTrip(t *testing.T) {
	shapes := []tensor.Shape{{}, {3}, {2, 0}, {2, 1, 3}, slices.Repeat(tensor.Shape{1}, tensor.MaxRank)}
	for _, element := range tensor.Types() {
		for _, shape := range shapes {
			want := counting(element, shape...)
			data, err := Encode(want)
			if _, known := typeCodes[element]; !known {
				wantError(t, err, ".pb")
			} else if !must(Decode(data)).Equal(want) || (len(data)-len(want.Data))%dataAlignment != 0 {
				t.Errorf("%v became %q", want, data)
			}
		}
	}
}

func TestEncodeWritesNumPysHeader(t *testing.T) {
	want := "\x93NUMPY\x01\x00\x76\x00{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }" +
		strings.Repeat(" ", 60) + "\n\x00\x00\x01\x00"
	if got := string(must(Encode(counting(tensor.Int16, 2)))); got != want {
		t.Errorf("got %q", got)
	}
}

func TestDecodeVariants(t *testing.T) {
	const plain = "{'descr': '|u1', 'fortran_order': False, 'shape': (2,)}"
	for name, c := range map[string]struct {
		data []byte
		want *tensor.Tensor
	}{
		"version 2":  {file(2, plain, 0, 1), counting(tensor.Uint8, 2)},
		"version 3":  {file(3, plain, 0, 1), counting(tensor.Uint8, 2)},
		"Python 2":   {fileOf("'|i1'", "(1L, 2L)", 0, 1), counting(tensor.Int8, 1, 2)},
		"big-endian": {fileOf("'>f4'", "(2,)", 0, 0, 0, 0, 0x3f, 0x80, 0, 0), counting(tensor.Float32, 2)},
		"any truth":  {fileOf("'|b1'", "(2,)", 0, 255), counting(tensor.Bool, 2)},
		"Fortran order": {
			file(1, `{"shape":(2,3,2),"fortran_order":True,"descr":"i1"}`, 0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11),
			counting(tensor.Int8, 2, 3, 2),
		},
	} {
		before := slices.Clone(c.data)
		if got, err := Decode(c.data); err != nil || !got.Equal(c.want) || !slices.Equal(before, c.data) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestDecodeRefusals(t *testing.T) {
	for want, data := range map[string][]byte{
		"empty":               {},
		"Python pickle":       {0x80, 4},
		"zip archive":         []byte("PK\x03\x04"),
		"git lfs pull":        []byte("version https://git-lfs.github.com/spec/v1\n"),
		"version 4.0":         file(4, "{}"),
		"header is too large": file(2, strings.Repeat(" ", 1<<16)),
		`"{}" is damaged`:     file(1, "{}"),
		"pickled":             fileOf("'|O'", "(1,)"),
		"strings":             fileOf("'<U3'", "(1,)"),
		"records":             fileOf("[('x', '<f4')]", "(1,)"),
		".pb":                 fileOf("'<V2'", "(1,)"),
		`"<c8"`:               fileOf("'<c8'", "(1,)"),
		"is damaged":          fileOf("'<f4'", "(n,)"),
		"negative":            fileOf("'<f4'", "(-1,)"),
		"limit":               fileOf("'<f4'", "(4294967296, 4294967296)"),
		"but has 2":           fileOf("'|u1'", "()", 1, 2),
	} {
		_, err := Decode(data)
		wantError(t, err, want)
	}
	whole := must(Encode(counting(tensor.Int32, 3)))
	for length := len(magic); length < len(whole); length++ {
		_, err := Decode(whole[:length])
		wantError(t, err, "truncated")
	}
}

// FuzzDecode checks that nothing panics, and that what is read survives writing and reading again.
func FuzzDecode(f *testing.F) {
	f.Add(must(Encode(counting(tensor.Float16, 2, 2))))
	f.Add(file(3, "{'descr': '>i2', 'fortran_order': True, 'shape': (1, 2)}", 1, 2, 3, 4))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := Decode(data); err == nil && !must(Decode(must(Encode(got)))).Equal(got) {
			t.Errorf("%v changed", got)
		}
	})
}
