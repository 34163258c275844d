package runner

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// FuzzReply reads what an emulator may leave in output.bin. What is accepted must be the outputs that were compiled.
func FuzzReply(f *testing.F) {
	slots := []ports.Slot{
		{Type: tensor.Int4, Shape: tensor.Shape{3}, Dynamic: true}, {Type: tensor.Float32, Shape: tensor.Shape{}},
		{Type: tensor.Bool, Shape: tensor.Shape{2, 0}},
	}
	words := func(values ...int64) []byte {
		encoded, _ := binary.Append(nil, binary.LittleEndian, values)
		return encoded
	}
	note, record := append(words(noteTag, 2), 7, 7), words(0, int64(Instructions), 100, 64)
	outputs := slices.Concat(words(1), []byte{0xff, 0xff}, []byte{0, 0, 0x80, 0x3f}, words(2, 0))
	if _, err := decodeReply(slices.Concat(record, outputs), slots, 1); err != nil {
		f.Fatal(err)
	}
	f.Add(slices.Concat(record, outputs), uint8(0))
	f.Add(slices.Concat(note, record, note, record, outputs), uint8(1))
	f.Add(slices.Concat(words(0, int64(Instructions), -1, 64), outputs), uint8(0))
	f.Fuzz(func(t *testing.T, reply []byte, more uint8) {
		repeat := 1 + int(more)
		reply = takeNotes(slices.Clone(reply), repeat, func([]byte) {})
		if failedStatus(reply, repeat) != 0 {
			return
		}
		result, err := decodeReply(reply, slots, repeat)
		if err != nil {
			return
		}
		if min(result.Cost(), int64(result.StackBytes)) < 0 {
			t.Errorf("the costs of %+v are negative", result)
		}
		for i, slot := range slots {
			if y := result.Outputs[i]; y.Type != slot.Type || y.Size() > slot.Shape.Size() ||
				!slot.Dynamic && !y.Shape.Equal(slot.Shape) {
				t.Errorf("output %d is %v, which does not fit %+v", i, y, slot)
			}
		}
	})
}
