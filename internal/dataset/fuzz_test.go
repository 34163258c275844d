package dataset

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"math"
	"slices"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/smelt/smelt/onnx"
)

// FuzzFiles gives the same bytes to each reader, which must not panic, and may only give samples of the input's shape.
func FuzzFiles(f *testing.F) {
	f.Add([]byte("title\na;b;label\n1;2;x\n"), uint8(0))
	f.Add([]byte("1\n2\n3\n"), uint8(1))
	f.Add([]byte(wavOf(f, formatPCM, 2, 16, 8000, []int16{1, 2, 3, 4})), uint8(3))
	f.Add([]byte("sep=;\n# a;b\n\"1,5\";−2e3;\n\n3;4\n"), uint8(64))
	f.Add([]byte("x\t1\t2\ny\t3\t4\nz\t5\t6\n"), uint8(128+4+1))
	f.Add([]byte(wavOf(f, formatExtensible, 1, 24, 8000, []uint8{0, 0, 0x40, 0, 0, 0xe0})), uint8(0))
	f.Add([]byte(withDataSize(wavOf(f, formatFloat, 2, 32, 8000, make([]float32, 8)), math.MaxUint32)), uint8(5))
	paletted := image.NewPaletted(image.Rect(0, 0, 3, 2), color.Palette{color.White, color.Black})
	for _, picture := range []image.Image{twoPixels(255), paletted, image.NewGray16(paletted.Rect)} {
		for _, format := range []imaging.Format{imaging.PNG, imaging.JPEG, imaging.BMP} {
			var content bytes.Buffer
			if err := imaging.Encode(&content, picture, format); err != nil {
				f.Fatal(err)
			}
			f.Add(content.Bytes(), uint8(2))
		}
	}
	for _, content := range sidewaysPhotographs(f) {
		f.Add([]byte(content), uint8(2))
	}
	f.Fuzz(func(t *testing.T, content []byte, choice uint8) {
		m := []*onnx.Model{floats(1, 2), floats(1, 2, 2), floats(1, 3, 2, 2), floats(1, 1)}[choice%4]
		in, _ := Declare(m.Graph.Inputs[0], nil)
		s := &Set{inputs: []Input{in}, options: Options{Fit: Crop, Hop: int(choice>>2) % 3, Scaling: Scaling{Scale: 1}}}
		s.options.Table.DecimalComma, s.options.Labels = choice&64 != 0, []string{"", "1"}[choice>>7]
		hold := func(p piece) {
			if got, err := s.convert(p, in); err == nil && !got.Shape.Equal(in.shape) {
				t.Errorf("a sample is %v, but %v", got, in)
			}
		}
		holdAll := func(src source, err error) {
			for k := 0; err == nil && k < src.count; k++ {
				pieces, _ := src.read(k)
				hold(pieces[0])
			}
		}
		holdAll(s.parseTable("t", content))
		if r, _, err := decodeWAV(content, choice%4 != 1); err == nil {
			holdAll(s.windows("w", r))
		}
		if names, err := labelColumn(content); err == nil && slices.Contains(names, "") {
			t.Errorf("the labels are %q", names)
		}
		if picture, err := decodeImage(withSoundChecksums(content)); err == nil {
			if p, err := s.pixels(picture); err == nil {
				hold(p)
			}
		}
	})
}

// withSoundChecksums mends those of a PNG's chunks, which would stop nearly every change at once.
func withSoundChecksums(content []byte) []byte {
	content = slices.Clone(content)
	rest, isPNG := bytes.CutPrefix(content, []byte("\x89PNG\r\n\x1a\n"))
	for isPNG && len(rest) >= 12 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-12) {
		end := 8 + binary.BigEndian.Uint32(rest)
		binary.BigEndian.PutUint32(rest[end:], crc32.ChecksumIEEE(rest[4:end]))
		rest = rest[end+4:]
	}
	return content
}
