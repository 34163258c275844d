package targets

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/yamlfile"
)

// Board holds the start-up code, linker script and test main of a platform.
type Board struct {
	// Files are paths relative to the manifest. They add to the files of the extended platform, and replace those
	// with the same base name. A file whose name ends in .tmpl is a template, and loses that ending.
	Files []string `yaml:"files"`
	// Omit names files that this board does not use, besides those that the extended platform omits.
	Omit []string `yaml:"omit"`
	// Defines are macros for the board's sources, as NAME or NAME=VALUE. Loading adds those that other keys stand for.
	Defines []string `yaml:"defines"`
	// Stack is the most stack that a run may use.
	Stack Size `yaml:"stack"`
	// Counter is what a bare-metal board counts. The default is instructions.
	Counter Counter `yaml:"counter"`
	// LoopCycles, if set, is what a turn of a subtraction and a taken branch takes. The counter must agree.
	LoopCycles float64 `yaml:"loop_cycles"`
	// Noise is the percentage by which measured cycles or times vary from run to run.
	Noise float64 `yaml:"noise"`
	// Contents has the text of each file, by its base name.
	Contents map[string][]byte `yaml:"-"`

	isOverSerial bool
}

// Counter is the unit in which a bare-metal board measures a run.
type Counter string

// The counters.
const (
	CountsInstructions Counter = "instructions"
	CountsCycles       Counter = "cycles"
	CountsNothing      Counter = "none"
)

// The board files that a key or another file brings in.
const (
	hostedFile    = "hosted.c"
	bareMetalFile = "bare_metal.c"
	cyclesFile    = "smelt_cycles.c"
	serialFile    = "smelt_serial.c"
)

// The macros that stand for keys.
const (
	countsCyclesMacro  = "BOARD_COUNTS_CYCLES"
	countsNothingMacro = "BOARD_COUNTS_NOTHING"
	loopCyclesMacro    = "BOARD_LOOP_CYCLES"
	baudMacro          = "BOARD_SERIAL_BAUD"
)

// LoopTurns is the length of the loop against which bare_metal.c checks its counter.
const LoopTurns = 1000

// CountsExactly reports whether every run of an image costs the same, as it does in instructions.
func (h *Hardware) CountsExactly() bool {
	return h.BareMetal() && (h.Board.Counter == "" || h.Board.Counter == CountsInstructions)
}

// Names lists the base names of the files that the board uses, sorted.
func (b *Board) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.Contents)), func(name string) bool {
		return slices.Contains(b.Omit, name) || name == cyclesFile && b.Counter != CountsCycles ||
			name == serialFile && !b.isOverSerial
	})
}

// read adds the board files that a manifest in dir lists to those of the platform that it extends.
func (b *Board) read(files fs.FS, dir string, at yamlfile.Node) error {
	contents := map[string][]byte{}
	maps.Copy(contents, b.Contents)
	for i, name := range b.Files {
		text, err := fileio.ReadFS(files, path.Join(dir, name), fileio.MaxTextBytes)
		if errors.Is(err, fileio.ErrTooLarge) {
			return at.At(i).Errorf("cannot read %q: %w", name, err)
		} else if err != nil {
			return at.At(i).Errorf("cannot read %q; paths are relative to the manifest, and stay in its folder", name)
		}
		rendered := strings.TrimSuffix(path.Base(name), ".tmpl")
		delete(contents, rendered)
		delete(contents, rendered+".tmpl")
		contents[path.Base(name)] = text
	}
	b.Contents = contents
	return nil
}

// settleBoard completes a board whose files have been read. Own has only what the manifest itself gives.
func (h *Hardware) settleBoard(own, parent Board, file yamlfile.Node) error {
	b, at := &h.Board, file.At("board")
	h.inheritOmissions(own, parent)
	const mostLoopCycles = 1000
	switch {
	case !slices.Contains([]Counter{"", CountsInstructions, CountsCycles, CountsNothing}, b.Counter):
		return at.At("counter").Errorf("counter is %q; use instructions, cycles or none", b.Counter)
	case own.Counter != "" && !h.BareMetal():
		return at.At("counter").Errorf("only a board with a linker script has a counter; any other is timed by its system's clock")
	case !(b.LoopCycles == 0 || b.LoopCycles >= 0.5 && b.LoopCycles <= mostLoopCycles):
		return at.At("loop_cycles").Errorf("loop_cycles must be from 0.5 to %d, or 0 if it is unknown", mostLoopCycles)
	case own.LoopCycles != 0 && b.Counter != CountsCycles:
		return at.At("loop_cycles").Errorf("loop_cycles needs \"counter: cycles\"")
	case !(b.Noise >= 0 && b.Noise <= 100):
		return at.At("noise").Errorf("noise must be a percentage from 0 to 100")
	}
	h.defineKeys()
	return nil
}

// inheritOmissions adds the parent's list, except for what the manifest brings back: by listing it under files, or
// by omitting the one of hosted.c and bare_metal.c in favour of the other.
func (h *Hardware) inheritOmissions(own, parent Board) {
	h.Board.Omit = slices.Concat(own.Omit, parent.Omit)
	isBareMetal := h.BareMetal()
	h.Board.Omit = slices.Concat(own.Omit, slices.DeleteFunc(slices.Clone(parent.Omit), func(name string) bool {
		return slices.ContainsFunc(own.Files, func(file string) bool { return path.Base(file) == name }) ||
			name == bareMetalFile && slices.Contains(own.Omit, hostedFile) ||
			name == hostedFile && slices.Contains(own.Omit, bareMetalFile) && !isBareMetal
	}))
}

// defineKeys passes keys to the board's sources as macros, which every build file already knows how to do.
func (h *Hardware) defineKeys() {
	b := &h.Board
	b.Defines = slices.DeleteFunc(slices.Clone(b.Defines), func(define string) bool {
		name, _, _ := strings.Cut(define, "=")
		return slices.Contains([]string{countsCyclesMacro, countsNothingMacro, loopCyclesMacro, baudMacro}, name)
	})
	if b.isOverSerial = h.Run.Serial.Port != ""; b.isOverSerial {
		b.Defines = append(b.Defines, fmt.Sprint(baudMacro, "=", h.Run.Serial.Baud))
	}
	switch b.Counter {
	case CountsCycles:
		b.Defines = append(b.Defines, countsCyclesMacro)
		if b.LoopCycles > 0 {
			b.Defines = append(b.Defines, fmt.Sprint(loopCyclesMacro, "=", int(math.Round(b.LoopCycles*LoopTurns))))
		}
	case CountsNothing:
		b.Defines = append(b.Defines, countsNothingMacro)
	}
}
