package cycles

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// The kinds of RISC-V's vector instructions, as in plugin.c. An instruction's Cost means something else for each.
const (
	// setsType has the new vtype, and in Latency the new vl if the instruction holds that.
	setsType = untimed + 1 + iota
	// onGroup has the width of its widest operand, in eighths of the current element's.
	onGroup
	// transfersGroup has the bits of its elements, and onElements the beats for each element.
	transfersGroup
	onElements
)

// EncodeRISCV is Encode for the path of an image, whose instructions are simple enough to need no disassembler.
func (j Job) EncodeRISCV(image string) ([]byte, error) {
	file, err := elf.Open(image)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		name, _, _ := strings.Cut(s.Name, ".")
		return !slices.Contains(j.Accounts.Untimed, name)
	})
	var instructions []instruction
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		code, err := section.Data()
		if err != nil {
			return nil, fmt.Errorf("section %s: %w", section.Name, err)
		}
		// Any even address may begin an instruction, so data between functions misleads nothing.
		for at, code := 0, append(code, 0, 0, 0); at+4 < len(code); at += 2 {
			pc := section.Addr + uint64(at)
			in := decodeWord(binary.LittleEndian.Uint32(code[at:]))
			if slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return pc-s.Value < s.Size }) {
				in.Kind = untimed
			}
			in.PC = uint32(pc)
			instructions = append(instructions, in)
		}
	}
	return j.encode(instructions)
}

// decodeWord follows the encodings of RVV 1.0.
func decodeWord(word uint32) instruction {
	const opLoad, opStore, opVector = 0x07, 0x27, 0x57
	in := instruction{Size: 2 + 2*bit(word&3 == 3), Cost: 1}
	switch opcode, width := word&0x7f, word>>12&7; {
	case opcode == opVector:
		in.Kind, in.Cost, in.Latency = decodeArithmetic(word)
	case (opcode == opLoad || opcode == opStore) && (width == 0 || width > 4):
		in.Kind, in.Cost = decodeTransfer(word)
	}
	return in
}

func decodeTransfer(word uint32) (kind, cost uint32) {
	const wholeRegisters, mask = 8, 11
	fields, isAdjacent, variant := word>>29+1, word>>26&3 == 0, word>>20&31
	switch {
	case isAdjacent && variant == wholeRegisters:
		return other, fields
	case isAdjacent && variant == mask:
		return other, 1
	case isAdjacent && fields == 1:
		return transfersGroup, 8 << (word >> 12 & 3)
	}
	return onElements, fields
}

func decodeArithmetic(word uint32) (kind, cost, length uint32) {
	const (
		integerVV, floatVV, multiplyVV, integerVI, integerVX, floatVF, multiplyVX, configure = 0, 1, 2, 3, 4, 5, 6, 7
		single, double                                                                       = 8, 16
	)
	form, function, source := word>>12&7, word>>26, word>>15&31
	isInteger := form == integerVV || form == integerVI || form == integerVX
	switch {
	case form == configure && word>>30 == 3:
		return setsType, word >> 20 & 0xff, source
	case form == configure:
		return setsType, word >> 20 & 0xff, 0
	case form == integerVI && function == 0x27: // moves of whole registers
		return other, source + 1, 0
	case !isInteger && function == 0x10, form == multiplyVV && function>>3 == 3: // moves of one element, and masks
		return other, 1, 0
	case isInteger && (function == 0x0c || form == integerVV && function == 0x0e), // gathers
		form == multiplyVV && function == 0x17,                         // compression
		(form == multiplyVV || form == multiplyVX) && function>>2 == 8, // division
		(form == floatVV || form == floatVF) && function>>1 == 0x10,
		form == floatVV && (function == 0x13 && source == 0 || function == 3): // roots, and ordered sums
		return onElements, 1, 0
	case function >= 0x30, isInteger && function >= 0x2c, form == floatVV && function == 0x12 && source >= 8:
		return onGroup, double, 0 // widening and narrowing
	}
	return onGroup, single, 0
}
