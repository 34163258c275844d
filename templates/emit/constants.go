package emit

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// maxLiteralBytes is the most constant data that is spelled as C. Compilers need hundreds of bytes of memory for each
// literal, so more than this goes into a binary file that the assembler includes.
const maxLiteralBytes = 2 << 20

// constant is one const array.
type constant struct {
	Symbol string
	Data   *tensor.Tensor
	// Aligned says that it must begin as the arena does.
	Aligned bool
	// BlobOffset is its place in the binary file, if there is one.
	BlobOffset int
	// bytes leaves out the padding of Data.
	bytes int
}

// Initializer spells the elements.
func (c *constant) Initializer() string { return templates.Initializer(c.Data) }

func (e *emitter) constant(b *schedule.Buffer) *constant {
	if e.constants[b] == nil && e.Host != nil {
		if e.constants[b] = e.Host.lend(b); !slices.Contains(e.Constants, e.constants[b]) {
			e.Constants = append(e.Constants, e.constants[b])
		}
	} else if e.constants[b] == nil {
		data := b.Data
		if b.Overread > 0 {
			data = tensor.New(data.Type, tensor.Shape{data.Size() + b.Overread*8/data.Type.Bits() + 1})
			copy(data.Data, b.Data.Data)
		}
		symbol := e.innerSymbol("c_" + cmp.Or(templates.Brief(b.Name), "constant"))
		e.constants[b] = &constant{Symbol: symbol, Data: data, bytes: len(b.Data.Data)}
		e.constants[b].Aligned = e.Target.Alignment > 0 || b.Align >= e.Target.ArenaAlign()
		e.Constants = append(e.Constants, e.constants[b])
	}
	return e.constants[b]
}

// packBlob returns the constants as one file, or nil if they are few enough to be spelled as C.
func (e *emitter) packBlob(literalBytes int) []byte {
	size := 0
	parts := make([][]byte, len(e.Constants))
	for i, c := range e.Constants {
		c.BlobOffset, parts[i] = size, c.Data.Data
		size += len(c.Data.Data)
	}
	if size <= literalBytes {
		return nil
	}
	return slices.Concat(parts...)
}
