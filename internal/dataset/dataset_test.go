package dataset

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func modelOf(element tensor.Type, shape ...int) *onnx.Model {
	t := &onnx.ValueType{Element: element, HasShape: true}
	for _, extent := range shape {
		t.Dims = append(t.Dims, onnx.Dim{Value: extent})
	}
	return &onnx.Model{Graph: &onnx.Graph{Inputs: []onnx.ValueInfo{{Name: "x", Type: t}}}}
}

func floats(shape ...int) *onnx.Model { return modelOf(tensor.Float32, shape...) }

type files map[string]string

// describe writes files, and returns all their samples as text, or the error. A bar comes before each sequence.
func describe(t *testing.T, m *onnx.Model, o Options, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Open(dir, m, o)
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	for i := range s.Len() {
		sample, err := s.Load(i)
		if err != nil {
			return err.Error()
		}
		if s.Begins(i) {
			text.WriteString("|")
		}
		fmt.Fprintf(&text, "%s%.5g", s.Label(i), sample.Inputs[0].Tensors[0].Floats())
	}
	return text.String()
}

// check takes a want that begins with a bar for the whole result, and any other for a part of an error.
func check(t *testing.T, m *onnx.Model, o Options, content files, want string) {
	t.Helper()
	if got := describe(t, m, o, content); got != want && (want[0] == '|' || !strings.Contains(got, want)) {
		t.Errorf("%.80q:\n got %s\nwant %s", content, got, want)
	}
}

func TestTablesAsTheyAreSaved(t *testing.T) {
	const want = "|cat[1.5 -2]dog[3 4]"
	for _, text := range []string{
		"a,b,label\n1.5,-2,cat\n3,4,dog\n",
		"\ufeffa,b,Label\r\n1.5,-2,cat\r\n3,4,dog",
		"a;b;label\r1.5;-2;cat\r3;4;dog\r",
		"a\tb\tlabel\n1.5\t−2\tcat\n3\t4\tdog\n",
		"sep=;\na;b;label\n1.5;-2;cat\n3;4;dog\n",
		"My data,,\n,,\na,b,label,\n\n\"1.5\", -2 , \"cat\",\n3,4e0,dog,\n,,\n",
		"# label,a,b\ncat,1.5,-2\ndog,3,4\n",
		"\xff\xfe" + strings.Join(strings.Split("a,b,label\n1.5,-2,cat\n3,4,dog\n", ""), "\x00") + "\x00",
	} {
		check(t, floats(1, 2), Options{}, files{"d.csv": text}, want)
	}
	check(t, floats(1, 2), Options{Labels: "3"}, files{"d.csv": "1.5,-2,cat\n3,4,dog\n"}, want)
	check(t, floats(1, 2), Options{Labels: "kind", Table: TableOptions{Ignored: []string{"1"}, DecimalComma: true}},
		files{"d.csv": ";a;b;kind\n0;1,5;-2;cat\n1;3;4;dog\n"}, want)
	check(t, floats(1, 2), Options{Scaling: Scaling{Scale: 2, Mean: []float64{1, 2}, Std: []float64{2}}},
		files{"d.csv": "3,4\n"}, "|[2.5 3]")
}

func TestTablesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a;b\n1,5;2\n":          `line 2, column 1 ("a"): "1,5" has a comma; give --decimal-comma`,
		"1,5;2,5\n3;4\n":        "line 1, column 1",
		"a,b\n1,\n":             "line 2, column 2 (\"b\"): the cell is empty",
		"1,x\n3,4\n":            `line 1, column 2: "x" is no plain number`,
		"NaN,NaN\n3,4\n":        `"NaN" is no plain number`,
		"a,b\n1,2,3\n":          "line 2 has 3 cells",
		"id,a,b\n7,1,2\n":       "3 columns of data",
		"0,1\n5,6\n":            "give --header",
		"a,b\n":                 "no row of numbers",
		"a,b\n1,\"2\n":          "line 2",
		"a,b,label\n1,2,\xe9\n": "line 2 is not UTF-8",

		strings.Repeat("1,", maxColumns+1): "line 1 is too long",
	} {
		check(t, floats(1, 2), Options{}, files{"d.csv": text}, want)
	}
	check(t, floats(1, 2), Options{}, files{"d.csv": "a,b\n1,2\n", "e.csv": "b,a\n2,1\n"}, `column 1 ("b") where the files`)
	check(t, floats(1, 2), Options{}, files{"d.csv": strings.Repeat("\n", maxRows+1)}, "too many lines")
	check(t, modelOf(tensor.Int64, 1, 2), Options{}, files{"d.csv": "2,2.5\n"}, "holds 2.5, which is no finite int64")
}

func TestLabelFilesAsTheyAreSaved(t *testing.T) {
	const want = "|cat[1]dog[2]"
	for _, c := range [][3]string{
		{"l.txt", "\ufeffLabel\r\ncat \r\n\r\ndog", want},
		{"l.csv", "cat\ndog\n", want},
		{"l.CSV", "\"label\",\n\"cat\",\n\"dog\",\n", want},
		{"l.csv", "sep=;\nMy labels\nmade;today\n;class\n0;cat\n1;dog\n", want},
		{"l.tsv", "label\tfile\ncat\ta\ndog\tb\n", want},
		{"l.csv", "y\ncat\ndog\n", `if "y" is a heading`},
		{"l.csv", "0,cat\n1,dog\n", "line 1 has 2 cells"},
		{"l.csv", "id,label\n0,\n1,dog\n", "line 2: the label is empty"},
		{"l.txt", "\n", "it is empty"},
	} {
		path := filepath.Join(t.TempDir(), c[0])
		if err := os.WriteFile(path, []byte(c[1]), 0o666); err != nil {
			t.Fatal(err)
		}
		check(t, floats(1, 1), Options{Labels: path}, files{"d.csv": "1\n2\n"}, c[2])
	}
}

func TestRowsAsStepsInTime(t *testing.T) {
	signal := files{"d.csv": "u,v,label\n1,2,a\n3,4,a\n5,6,a\n7,8,b\n"}
	check(t, floats(1, 3, 2), Options{Hop: 1}, signal, "|a[1 2 3 4 5 6]b[3 4 5 6 7 8]")
	check(t, floats(1, 2, 4), Options{}, signal, "|b[1 3 5 7 2 4 6 8]")
	check(t, floats(1, 3, 2), Options{}, signal, "it has 4 steps in time")
}

func pngOf(t testing.TB, picture image.Image) string {
	var content bytes.Buffer
	if err := png.Encode(&content, picture); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func twoPixels(alpha uint8) image.Image {
	return &image.NRGBA{Pix: []uint8{255, 0, 10, 255, 20, 30, 40, alpha}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}
}

func grey(pixels ...uint8) image.Image {
	return &image.Gray{Pix: pixels, Stride: len(pixels), Rect: image.Rect(0, 0, len(pixels), 1)}
}

func TestImages(t *testing.T) {
	raw, colours := Options{Scaling: Scaling{Scale: 1}}, files{"a.PNG": pngOf(t, twoPixels(255)), "Thumbs.db": ""}
	check(t, floats(1, 3, 1, 2), raw, colours, "|[255 20 0 30 10 40]")
	check(t, floats(-1, 1, 1, 2), raw, colours, "|[77 28]")
	check(t, floats(1, 2), raw, colours, "|[77 28]")
	check(t, modelOf(tensor.Uint8, 1, 3, -1, -1), Options{BGR: true}, colours, "|[10 40 0 30 255 20]")
	check(t, floats(1, 2, 2, 3), Options{Fit: Stretch, Scaling: Scaling{Scale: 0.1, Mean: []float64{1, 2, 3}}}, colours,
		"|[24.5 -2 -2 1 1 1 24.5 -2 -2 1 1 1]")
	check(t, floats(1, 1, 1, 2), Options{Fit: Crop, Scaling: raw.Scaling}, files{"a.png": pngOf(t, grey(1, 2, 3, 4))}, "|[2 3]")
	check(t, floats(1, 1, 1, 2), raw, files{
		"b/f10.png": pngOf(t, grey(5, 6)), "b/f9.png": pngOf(t, grey(3, 4)), "a/f.png": pngOf(t, grey(1, 2)),
	}, "|a[1 2]|b[3 4]b[5 6]")

	huge := "\xff\xd8\xff\xe0\x00\x07JFIF\x00\xff\xc0\x00\x0b\x08\xff\xff\xff\xff\x01\x01\x11\x00"
	check(t, floats(1, 3, 1, 2), raw, files{"a.jpg": huge}, "65535x65535 pixels; the limit is 50 million")
	check(t, floats(1, 3, 1, 2), raw, files{"a.png": pngOf(t, grey(make([]uint8, maxSide+1)...))}, "65535 on a side")
	deep := image.NewGray16(image.Rect(0, 0, 2, 1))
	deep.SetGray16(0, 0, color.Gray16{Y: 1000})
	check(t, floats(1, 3, 1, 2), Options{}, colours, "such as --scale 1/255")
	check(t, floats(1, 3, 4, 4), raw, colours, "give --fit")
	check(t, floats(1, 3, 1, 2), raw, files{"a.png": pngOf(t, twoPixels(0))}, "transparent")
	check(t, floats(1, 3, 1, 2), raw, files{"a.png": pngOf(t, deep)}, "16 bits")
	check(t, floats(1, 3, 1, 2), raw, files{"a.png": colours["a.PNG"][:50]}, "a.png: the image is damaged")
}

// sidewaysPhotographs are dark on the left, which their EXIF orientation makes the top.
func sidewaysPhotographs(t testing.TB) []string {
	picture := image.NewGray(image.Rect(0, 0, 16, 8))
	for i := range picture.Pix {
		picture.Pix[i] = uint8(i % 16 / 8 * 200)
	}
	var content bytes.Buffer
	if err := jpeg.Encode(&content, picture, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	const (
		bigEndian    = "MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
		littleEndian = "II\x2a\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00\x00\x00\x00\x00"
		exif, xmp    = "\xff\xe1\x00\x22Exif\x00\x00", "\xff\xe1\x00\x05xmp"
		pngHeadBytes = 33
	)
	chunk, plain := []byte("eXIf"+bigEndian), pngOf(t, picture)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk))
	return []string{
		"\xff\xd8" + exif + bigEndian + content.String()[2:], "\xff\xd8" + xmp + exif + littleEndian + content.String()[2:],
		plain[:pngHeadBytes] + "\x00\x00\x00\x1a" + string(chunk) + plain[pngHeadBytes:],
	}
}

func TestPhotographIsTurnedUpright(t *testing.T) {
	for _, content := range sidewaysPhotographs(t) {
		check(t, modelOf(tensor.Uint8, 1, 1, 16, 8), Options{}, files{"a.jpg": content},
			fmt.Sprint("|", slices.Concat(make([]int, 64), slices.Repeat([]int{200}, 64))))
	}
}

func TestALongStripIsCroppedBeforeItIsEnlarged(t *testing.T) {
	strip := make([]uint8, maxSide)
	copy(strip[maxSide/2-2:], []uint8{7, 7, 7, 7, 7})
	check(t, modelOf(tensor.Uint8, 1, 1, 400, 400), Options{Fit: Crop}, files{"a.png": pngOf(t, grey(strip...))},
		fmt.Sprint("|", slices.Repeat([]int{7}, 400*400)))
}

func wavOf(t testing.TB, tag, channels, width uint16, hertz uint32, samples any) string {
	chunk := func(id string, parts ...any) []byte {
		var body []byte
		for _, part := range parts {
			var err error
			if body, err = binary.Append(body, binary.LittleEndian, part); err != nil {
				t.Fatal(err)
			}
		}
		head := binary.LittleEndian.AppendUint32([]byte(id), uint32(len(body)))
		return slices.Concat(head, body, make([]byte, len(body)%2))
	}
	format := chunk("fmt ", waveFormat{tag, channels, hertz, 0, channels * width / 8, width},
		[]uint16{22, width, 0, 0, formatPCM})
	return string(chunk("RIFF", []byte("WAVE"), chunk("LIST", []byte("odd")), format, chunk("data", samples)))
}

func withDataSize(wav string, size uint32) string {
	head, rest, _ := strings.Cut(wav, "data")
	return string(binary.LittleEndian.AppendUint32([]byte(head+"data"), size)) + rest[4:]
}

func TestAudio(t *testing.T) {
	plain := wavOf(t, formatPCM, 1, 16, 8000, []int16{16384, -8192})
	stereo := wavOf(t, formatPCM, 2, 16, 8000, []int16{16384, 16384, 0, -16384})
	for _, content := range []string{
		plain, stereo, plain + "TAG", "RIFF\x00\x00\x00\x00" + plain[8:],
		withDataSize(plain, math.MaxUint32), withDataSize(plain, 0x7ffff000), // as FFmpeg and SoX write to a pipe
		wavOf(t, formatPCM, 1, 8, 8000, []uint8{192, 96}),
		wavOf(t, formatExtensible, 1, 24, 8000, []uint8{0, 0, 0x40, 0, 0, 0xe0}),
		wavOf(t, formatFloat, 1, 32, 8000, []float32{0.5, -0.25}),
	} {
		check(t, floats(1, 2), Options{}, files{"a.wav": content, "b.wav": content}, "|[0.5 -0.25]|[0.5 -0.25]")
	}
	check(t, modelOf(tensor.Int16, 1, 2), Options{}, files{"a.wav": plain}, "|[16384 -8192]")
	check(t, floats(1, 2, 3), Options{Fit: Pad}, files{"a.wav": stereo}, "|[0.5 0 0 0.5 -0.5 0]")
	long := files{"a.wav": wavOf(t, formatPCM, 1, 16, 8000, []int16{1, 2, 3, 4, 5})}
	check(t, floats(1, 2), Options{Consecutive: true, Scaling: Scaling{Scale: 1}}, long, "|[1 2][3 4]")
	check(t, floats(1, 3), Options{Hop: 2, Scaling: Scaling{Scale: 1}}, long, "|[1 2 3][3 4 5]")

	check(t, floats(1, 2), Options{}, long, "--fit pad")
	check(t, floats(1, 2), Options{SampleRate: 16000}, files{"a.wav": plain}, "8000 Hz, but --sample-rate is 16000")
	check(t, floats(1, 2), Options{}, files{"a.wav": plain, "b.wav": wavOf(t, formatPCM, 1, 16, 44100, []int16{0, 0})},
		"b.wav: it has 44100 Hz")
	check(t, floats(1, 2), Options{}, files{"a.wav": plain[:len(plain)-1]}, `its chunk "data" has 3 of 4 bytes`)
	check(t, floats(1, 2), Options{}, files{"a.wav": withDataSize(plain, 0)}, "does not close the file")
	check(t, floats(1, 2), Options{}, files{"a.wav": "fLaC" + plain}, `begins with "fLaC"`)
	check(t, floats(1, 2), Options{}, files{"a.wav": wavOf(t, 7, 1, 8, 8000, []uint8{1, 2})}, "compressed")
	check(t, floats(1, 2), Options{}, files{"a.wav": wavOf(t, formatFloat, 1, 64, 8000, []float64{0, math.NaN()})}, "NaN")
}

func TestAModelRemembersItsSampleRate(t *testing.T) {
	m, path := floats(1, 2), filepath.Join(t.TempDir(), "a.wav")
	if err := os.WriteFile(path, []byte(wavOf(t, formatPCM, 1, 16, 16000, []int16{1, 2})), 0o666); err != nil {
		t.Fatal(err)
	}
	set, err := Open(path, m, Options{})
	if err == nil {
		err = set.Record(m)
	}
	if err != nil {
		t.Fatal(err)
	}
	check(t, m, Options{}, files{"b.wav": wavOf(t, formatPCM, 1, 16, 8000, []int16{1, 2})},
		"8000 Hz, but the model's calibration data has 16000")
}

func TestRawArraysWithOneHotLabels(t *testing.T) {
	content, err := npy.EncodeArchive([]ports.Data{
		{Name: "labels", Tensors: []*tensor.Tensor{tensor.FromFloats(tensor.Float32, tensor.Shape{2, 2}, 0., 1, 1, 0)}},
		{Name: "images", Tensors: []*tensor.Tensor{
			tensor.FromInts(tensor.Uint8, tensor.Shape{2, 1, 2, 3}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12),
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	archive := files{"a.npz": string(content)}
	check(t, floats(1, 3, 1, 2), Options{Scaling: Scaling{Mean: []float64{1, 2, 3}}}, archive, "|1[0 3 0 3 0 3]0[6 9 6 9 6 9]")
	check(t, floats(1, 1, 2, 3), Options{}, archive, "wrong type")
}
