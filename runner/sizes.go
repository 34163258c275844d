package runner

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
)

// ErrNotELF is wrapped by the error of Sizes where the toolchain makes another kind of object file.
var ErrNotELF = errors.New("sizes can be measured only in ELF files")

// Sizes is the memory that a model takes besides its arena and stack, with the library code that it needs and
// without the board.
type Sizes struct {
	// FlashBytes is code, constants and the initial values of data.
	FlashBytes int
	// StaticBytes is writable data. Generated code has none, but a C library may.
	StaticBytes int
}

func (im *Image) measure(ctx context.Context) (Sizes, error) {
	files, err := im.Objects(ctx)
	if err != nil {
		return Sizes{}, err
	}
	if im.deployment.Target.BareMetal() {
		const alone = "model.elf"
		name := im.deployment.Name
		roots := []string{"-Wl,--gc-sections,-e," + name + "_run"}
		for _, function := range []string{"reset", "input", "output", "output_dim"} {
			roots = append(roots, "-Wl,-u,"+name+"_"+function)
		}
		if err := im.link(ctx, alone, slices.Concat(roots, im.objects)); err != nil {
			return Sizes{}, err
		}
		files = []string{im.path(alone)}
	}
	var sizes Sizes
	for _, path := range files {
		if err := sizes.add(path); err != nil {
			return Sizes{}, err
		}
	}
	return sizes, nil
}

func (s *Sizes) add(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotELF, err)
	}
	defer func() { _ = file.Close() }()
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_ALLOC == 0 || section.Name == ".stack" {
			continue
		}
		if section.Type != elf.SHT_NOBITS {
			s.FlashBytes += int(section.Size)
		}
		if section.Flags&elf.SHF_WRITE != 0 {
			s.StaticBytes += int(section.Size)
		}
	}
	return nil
}

// symbolsOf returns none for an image that is stripped, or no ELF file.
func symbolsOf(image string) []elf.Symbol {
	file, err := elf.Open(image)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	symbols, _ := file.Symbols()
	return symbols
}

// functionAt names the function of an image that holds an address, or returns "".
func functionAt(image string, pc uint64) string {
	for _, symbol := range symbolsOf(image) {
		start := symbol.Value &^ 1 // Thumb functions have odd addresses.
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && start <= pc && pc < start+symbol.Size {
			return symbol.Name
		}
	}
	return ""
}
