// Package wire is the host's side of the serial protocol that the board file smelt_serial.c describes.
package wire

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	flag   = 0x7E
	escape = 0x7D
	flip   = 0x20

	headBytes = 5
	mostData  = 256
	crcBytes  = 4
	mostBytes = headBytes + mostData + crcBytes
)

// The kinds of frame. The board sends those in capitals, so a line that echoes is no board.
const (
	kindHello  = 'H'
	kindRead   = 'R'
	kindWrite  = 'W'
	kindPrint  = 'P'
	kindExit   = 'X'
	kindAnswer = 'a'
	kindPoll   = 'p'
)

type frame struct {
	kind   byte
	number uint32
	data   []byte
}

func (f frame) encode() []byte {
	plain := append(binary.LittleEndian.AppendUint32([]byte{f.kind}, f.number), f.data...)
	plain = binary.LittleEndian.AppendUint32(plain, crc32.ChecksumIEEE(plain))
	encoded := []byte{flag}
	for _, b := range plain {
		if b == flag || b == escape {
			encoded = append(encoded, escape, b^flip)
		} else {
			encoded = append(encoded, b)
		}
	}
	return append(encoded, flag)
}

// decoder finds the frames in a stream of bytes. It never holds more than one.
type decoder struct {
	plain     []byte
	isEscaped bool
}

// add takes a byte, which may end a frame: a whole one, or one that is damaged. One that grows too long ends there.
func (d *decoder) add(b byte) (whole *frame, isDamaged bool) {
	wasEscaped := d.isEscaped
	switch d.isEscaped = b == escape && !wasEscaped; {
	case b == flag:
		plain := d.plain
		d.plain = nil
		whole = parse(plain)
		return whole, whole == nil && len(plain) > 0
	case d.isEscaped:
	case len(d.plain) == mostBytes:
		d.plain = nil
		return nil, true
	case wasEscaped:
		d.plain = append(d.plain, b^flip)
	default:
		d.plain = append(d.plain, b)
	}
	return nil, false
}

func parse(plain []byte) *frame {
	end := len(plain) - crcBytes
	if end < headBytes || crc32.ChecksumIEEE(plain[:end]) != binary.LittleEndian.Uint32(plain[end:]) {
		return nil
	}
	return &frame{plain[0], binary.LittleEndian.Uint32(plain[1:]), plain[headBytes:end]}
}
