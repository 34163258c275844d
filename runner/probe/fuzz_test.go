package probe

import (
	"encoding/binary"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// FuzzNote reads a note that a stray write may have garbled. It must be refused, or lie within its tensor.
func FuzzNote(f *testing.F) {
	var b layers.Builder
	x := b.Input("x", tensor.Int8, tensor.Shape{2, 3})
	sites := []site{
		{x, []int{3, 1}}, {x, []int{1, 8}}, {b.Cast(x, tensor.Int4), []int{3, 1}},
		{b.One(layers.Compact{}, x), []int{3, 1}},
	}
	for number := range int32(len(sites)) {
		head, _ := binary.Append(nil, binary.LittleEndian, []int32{number, 0, 0, 0, 2, 3})
		f.Add(append(head, make([]byte, []int{6, 18, 3, 6}[number])...))
	}
	f.Fuzz(func(t *testing.T, note []byte) {
		received := &trace{sites: sites, boxes: map[*layers.Value][]box{}}
		if received.receive(note) != nil {
			return
		}
		for output := range received.boxes {
			if taken, _ := received.take(output, tensor.New(output.Type, output.Shape)); taken > output.Shape.Size() {
				t.Errorf("%d elements went into %s", taken, output.Describe())
			}
		}
	})
}
