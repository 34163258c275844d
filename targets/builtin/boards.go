package builtin

import (
	"fmt"
	"slices"
	"strings"
)

// Board is a common chip, with the flash that its usual development board gives it if it has none.
type Board struct {
	Name   string `json:"name"`
	Core   string `json:"core"`
	Target string `json:"target"`
	Cores  int    `json:"cores"`
	MHz    int    `json:"mhz"`
	// RAM is the largest contiguous block for data, since the arena is one array.
	RAM   int `json:"ram_bytes"`
	Flash int `json:"flash_bytes"`
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

var boards = []Board{
	{"stm32f103c8", "Cortex-M3", "cortex-m3", 1, 72, 20 * kib, 64 * kib},
	{"stm32f401re", "Cortex-M4", "cortex-m4", 1, 84, 96 * kib, 512 * kib},
	{"stm32f407vg", "Cortex-M4", "cortex-m4", 1, 168, 128 * kib, 1 * mib},
	{"stm32f446re", "Cortex-M4", "cortex-m4", 1, 180, 128 * kib, 512 * kib},
	{"stm32l476rg", "Cortex-M4", "cortex-m4", 1, 80, 96 * kib, 1 * mib},
	{"stm32l4r5zi", "Cortex-M4", "cortex-m4", 1, 120, 640 * kib, 2 * mib},
	{"stm32u575zi", "Cortex-M33", "cortex-m33", 1, 160, 768 * kib, 2 * mib},
	{"stm32h743zi", "Cortex-M7", "cortex-m7", 1, 480, 512 * kib, 2 * mib},
	{"stm32n657x0", "Cortex-M55", "cortex-m55", 1, 800, 3840 * kib, 64 * mib},
	{"nrf52840", "Cortex-M4", "cortex-m4", 1, 64, 256 * kib, 1 * mib},
	{"nrf5340", "Cortex-M33", "cortex-m33", 1, 128, 448 * kib, 1 * mib},
	{"rp2040", "Cortex-M0+", "cortex-m0plus", 2, 133, 256 * kib, 2 * mib},
	{"rp2350", "Cortex-M33", "cortex-m33", 2, 150, 512 * kib, 4 * mib},
	{"esp32-c3", "RV32IMC", "rv32", 1, 160, 320 * kib, 4 * mib},
	{"esp32-s3", "Xtensa LX7", "generic", 1, 240, 320 * kib, 8 * mib},
	{"apollo4-plus", "Cortex-M4", "cortex-m4", 1, 192, 2 * mib, 2 * mib},
	{"apollo510", "Cortex-M55", "cortex-m55", 1, 250, 3 * mib, 4 * mib},
	{"ra8m1", "Cortex-M85", "cortex-m85", 1, 480, 896 * kib, 2 * mib},
}

// Boards lists the chips that --board knows.
func Boards() []Board { return slices.Clone(boards) }

// LookupBoard finds a board by its name, in any case.
func LookupBoard(name string) (Board, error) {
	var names []string
	for _, board := range boards {
		if strings.EqualFold(board.Name, name) {
			return board, nil
		}
		names = append(names, board.Name)
	}
	return Board{}, fmt.Errorf("unknown board %q; %suse one of %s, or give --target and --memory",
		name, suggestion(name, names), strings.Join(names, ", "))
}
