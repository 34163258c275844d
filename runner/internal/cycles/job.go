// Package cycles estimates the cycles of a Cortex-M firmware, and the beats of one with RISC-V's vectors. It gives each instruction its timing, for a QEMU plugin
// that follows the execution through the pipeline, the caches and the flash. docs/cycles.md describes the model.
package cycles

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/targets"
)

// Plugin is the C source of the plugin. It needs the macro PLUGIN_VERSION.
//
//go:embed c/plugin.c
var Plugin []byte

// Version must change with the timings of decode.go, since estimates are cached.
const Version = 1

// The files of the plugin, in the emulator's folder.
const (
	JobFile    = "cycles.in"
	TotalsFile = "cycles.out"
)

// Job asks for the cycles of the first call of a function.
type Job struct {
	Core string
	// RegisterBits is the length of RISC-V's vector registers.
	RegisterBits int
	// Flash is the memory whose timing is each of Timings in turn. All others have no wait states.
	Flash   targets.Memory
	Timings []targets.FlashTiming
	// Start is the function's address.
	Start uint32
	// Accounts, if any, divide the cycles.
	Accounts Accounts
}

// Accounts is an array in the firmware. When one of the Untimed functions touches an element, that is charged the cycles
// since the last time.
type Accounts struct {
	Address, ElementBytes, Count uint32
	Untimed                      []string
}

// Estimate is the result for one timing of the flash.
type Estimate struct {
	Cycles   int64
	Accounts []int64
}

// Encode returns the content of JobFile, given objdump's disassembly of the firmware.
func (j Job) Encode(listing string) ([]byte, error) {
	return j.encode(decodeListing(listing, j.Core == targets.CortexM55, j.Accounts.Untimed))
}

func (j Job) encode(instructions []instruction) ([]byte, error) {
	slices.SortFunc(instructions, func(a, b instruction) int { return cmp.Compare(a.PC, b.PC) })
	words := []uint32{
		bit(j.Core == targets.CortexM55), uint32(j.RegisterBits), j.Start, uint32(j.Flash.Origin), uint32(j.Flash.Size),
		j.Accounts.Address, max(j.Accounts.ElementBytes, 1), j.Accounts.Count,
		uint32(len(j.Timings)), uint32(len(instructions)),
	}
	for _, t := range j.Timings {
		line := max(t.Line, 1)
		cacheLine := max(t.CacheLine, line)
		if t.WaitStates == 0 {
			t.InstructionCache, t.DataCache = 0, 0
		}
		words = append(words, uint32(t.WaitStates), uint32(line), bit(t.Prefetch),
			uint32(cacheLine/line), uint32(t.InstructionCache/cacheLine), uint32(t.DataCache/cacheLine))
	}
	head, err := binary.Append(nil, binary.NativeEndian, words)
	if err != nil {
		return nil, err
	}
	return binary.Append(head, binary.NativeEndian, instructions)
}

// Decode reads the content of TotalsFile.
func (j Job) Decode(totals []byte) ([]Estimate, error) {
	var numbers []int64
	for word := range strings.FieldsSeq(string(totals)) {
		number, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", TotalsFile, err)
		}
		numbers = append(numbers, number)
	}
	each := 1 + int(j.Accounts.Count)
	if len(numbers) != 1+each*len(j.Timings) {
		return nil, errors.New(TotalsFile + " is cut short")
	} else if numbers[0] > 0 {
		return nil, fmt.Errorf("%d of the instructions that ran are not in the image's disassembly", numbers[0])
	}
	var estimates []Estimate
	for part := range slices.Chunk(numbers[1:], each) {
		estimates = append(estimates, Estimate{part[0], part[1:]})
	}
	return estimates, nil
}

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
