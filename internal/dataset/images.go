package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg"
	_ "image/png"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/bmp"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/tensor"
)

const (
	// maxFileBytes bounds an image or a WAV file.
	maxFileBytes = 256 << 20
	maxPixels    = 50_000_000
	// maxSide is JPEG's. Resizing goes through an image of the old height and the new width.
	maxSide = 65535
)

func (s *Set) openImage(path string) (source, error) {
	src := single(path, func() (piece, error) {
		content, err := fileio.Read(path, maxFileBytes)
		if err != nil {
			return piece{}, err
		}
		picture, err := decodeImage(content)
		if err != nil {
			return piece{}, err
		}
		return s.pixels(picture)
	})
	src.isFrame = true
	_, err := fileio.Size(path, maxFileBytes)
	return src, err
}

// decodeImage turns a photograph upright, as a viewer shows it.
func decodeImage(content []byte) (*image.NRGBA, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(content))
	switch {
	case errors.Is(err, image.ErrFormat), err == nil && format != "png" && format != "jpeg" && format != "bmp":
		return nil, errors.New("it is no PNG, JPEG or BMP image, whatever its name says; save it as one")
	case err != nil:
		return nil, undecodable(err)
	case min(config.Width, config.Height) < 1 || max(config.Width, config.Height) > maxSide ||
		config.Width > maxPixels/config.Height:
		return nil, fmt.Errorf("it has %dx%d pixels; the limit is %d million, and %d on a side",
			config.Width, config.Height, maxPixels/1_000_000, maxSide)
	}
	decoded, _, err := image.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, undecodable(err)
	}
	if isDeep(decoded) {
		return nil, errors.New("it has 16 bits per channel; save it with 8, or give its values as an .npy")
	}
	picture := upright(decoded, content, format)
	if !picture.Opaque() {
		return nil, errors.New("it has transparent pixels; flatten it onto the background that the model knows")
	}
	return picture, nil
}

func undecodable(err error) error {
	return fmt.Errorf("the image is damaged, or an unusual form of its format (%w); save it again, as PNG", err)
}

// isDeep reports whether an image would lose something in 8 bits.
func isDeep(picture image.Image) bool {
	var samples []byte
	switch p := picture.(type) {
	case *image.Gray16:
		samples = p.Pix
	case *image.RGBA64:
		samples = p.Pix
	case *image.NRGBA64:
		samples = p.Pix
	}
	for i := 0; i < len(samples); i += 2 {
		if samples[i] != samples[i+1] {
			return true
		}
	}
	return false
}

// pixels lays an image out as the input takes it.
func (s *Set) pixels(picture *image.NRGBA) (piece, error) {
	in, size := s.inputs[0], picture.Rect.Size()
	shape := in.oneRun()
	p, ok := in.Picture()
	if !ok && len(longAxes(shape)) == 1 && in.size() == size.X*size.Y { // a dense layer's row of grey pixels
		shape, p = tensor.Shape{size.Y, size.X}, Picture{none, 0, 1}
	} else if !ok {
		return piece{}, fmt.Errorf("it is an image of %dx%d pixels, but %v, which is no single image with 1 or 3 "+
			"channels; give arrays instead", size.X, size.Y, in)
	}
	if shape[p.Row] < 0 {
		shape[p.Row] = size.Y
	}
	if shape[p.Column] < 0 {
		shape[p.Column] = size.X
	}
	switch width, height := shape[p.Column], shape[p.Row]; {
	case size == image.Pt(width, height):
	case s.options.Fit == Stretch:
		picture = imaging.Resize(picture, width, height, imaging.Linear)
	case s.options.Fit == Crop:
		// Fill enlarges all of a small image before it crops it, which for a long strip would take gigabytes.
		const margin = 2
		reach := image.Pt(size.Y*width/max(height, 1)+1, size.X*height/max(width, 1)+1).Mul(margin)
		middle := picture.SubImage(image.Rectangle{Min: size.Div(2).Sub(reach), Max: size.Sub(size.Div(2)).Add(reach)})
		picture = imaging.Fill(middle, width, height, imaging.Center, imaging.Linear)
	default:
		return piece{}, fmt.Errorf("it is %d pixels wide and %d high, but %v; give --fit stretch or --fit crop",
			size.X, size.Y, in)
	}
	result := tensor.New(tensor.Uint8, shape)
	for position, index := range shape.Indices() {
		pixel := picture.NRGBAAt(index[p.Column], index[p.Row])
		if s.options.BGR && p.Channel != none && shape[p.Channel] == 3 {
			pixel.R, pixel.B = pixel.B, pixel.R
		}
		if p.Channel == none || shape[p.Channel] == 1 {
			result.Data[position] = color.GrayModel.Convert(pixel).(color.Gray).Y
		} else {
			result.Data[position] = [...]uint8{pixel.R, pixel.G, pixel.B}[index[p.Channel]]
		}
	}
	if !ok {
		result = result.Reshaped(in.oneRun())
	}
	return piece{result, levels, p.Channel}, nil
}
