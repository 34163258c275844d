package dataset

import (
	"bytes"
	"encoding/binary"
	"image"

	"github.com/disintegration/imaging"
)

// turns has, for each EXIF orientation but the usual one, what sets the image upright. The library's own reader of
// EXIF misses that of a PNG, and that of a JPEG whose XMP comes first.
var turns = map[uint16]func(image.Image) *image.NRGBA{
	2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV, 5: imaging.Transpose, 6: imaging.Rotate270,
	7: imaging.Transverse, 8: imaging.Rotate90,
}

// upright shows a decoded file as a viewer does.
func upright(picture image.Image, content []byte, format string) *image.NRGBA {
	var exif []byte
	switch format {
	case "jpeg":
		exif = exifOfJPEG(content)
	case "png":
		exif = exifOfPNG(content)
	}
	if turn := turns[orientationIn(exif)]; turn != nil {
		return turn(picture)
	}
	return imaging.Clone(picture)
}

// after skips so many bytes, or all that there are.
func after(data []byte, bytes uint32) []byte { return data[min(uint64(bytes), uint64(len(data))):] }

func exifOfJPEG(content []byte) []byte {
	const application1, startOfScan = 0xe1, 0xda
	for rest := after(content, 2); len(rest) > 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		if exif, found := bytes.CutPrefix(rest[4:], []byte("Exif\x00\x00")); found && rest[1] == application1 {
			return exif
		}
		rest = after(rest[2:], uint32(binary.BigEndian.Uint16(rest[2:])))
	}
	return nil
}

func exifOfPNG(content []byte) []byte {
	const signatureBytes, framingBytes = 8, 12
	for rest := after(content, signatureBytes); len(rest) > framingBytes; {
		if string(rest[4:8]) == "eXIf" {
			return rest[8:]
		}
		rest = after(rest[framingBytes:], binary.BigEndian.Uint32(rest))
	}
	return nil
}

// orientationIn searches the first directory of a TIFF structure. It is 0 if that has no orientation.
func orientationIn(exif []byte) uint16 {
	const headerBytes, entryBytes, orientationTag, valueAt = 8, 12, 0x112, 8
	if len(exif) < headerBytes {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := after(exif, order.Uint32(exif[4:]))
	for i := 0; len(directory) >= 2+(i+1)*entryBytes && i < int(order.Uint16(directory)); i++ {
		if entry := directory[2+i*entryBytes:]; order.Uint16(entry) == orientationTag {
			return order.Uint16(entry[valueAt:])
		}
	}
	return 0
}
