package runner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// The board's main.c describes these files.
const (
	inputFile  = "input.bin"
	outputFile = "output.bin"
)

// record is board.h's struct board_record.
type record struct {
	Status           int64
	Unit             Unit
	Cost, StackBytes int64
}

const recordBytes = 32

var errShortReply = errors.New("the firmware's " + outputFile + " is cut short")

func encodeRequest(slots []ports.Slot, inputs []*tensor.Tensor, repeat int, later ...[]*tensor.Tensor) ([]byte, error) {
	request, err := appendInputs(nil, slots, inputs, false)
	request = binary.LittleEndian.AppendUint32(request, uint32(repeat))
	for i := 0; i < len(later) && err == nil; i++ {
		request, err = appendInputs(append(request, 1), slots, later[i], true)
	}
	return request, err
}

func appendInputs(request []byte, slots []ports.Slot, inputs []*tensor.Tensor, isLater bool) ([]byte, error) {
	if len(inputs) != len(slots) {
		return nil, fmt.Errorf("the model takes %d tensors, not %d", len(slots), len(inputs))
	}
	for i, slot := range slots {
		input := inputs[i]
		if isLater && input == nil {
			request = append(request, 0)
			continue
		} else if isLater {
			request = append(request, 1)
		}
		if input.Type != slot.Type || !input.Shape.Equal(slot.Shape) {
			return nil, fmt.Errorf("input %d is %v%v, but the model takes %v%v", i, input.Type, input.Shape,
				slot.Type, slot.Shape)
		}
		request = append(request, input.Data...)
	}
	return request, nil
}

// splitReply cuts a reply into that of the first runs, and one for each later run that was begun.
func splitReply(reply []byte, slots []ports.Slot, repeat, later int) (replies [][]byte) {
	for size := repeat*recordBytes + outputBytes(slots); len(replies) < later && len(reply) > size; {
		replies, reply = append(replies, reply[:size]), reply[size:]
		size = recordBytes + outputBytes(slots)
	}
	return append(replies, reply)
}

func outputBytes(slots []ports.Slot) (bytes int) {
	for _, slot := range slots {
		bytes += slotBytes(slot)
	}
	return bytes
}

// decodeRecords reads up to count records.
func decodeRecords(reply []byte, count int) []record {
	records := make([]record, min(count, len(reply)/recordBytes))
	_, _ = binary.Decode(reply, binary.LittleEndian, records) // The length was just checked.
	return records
}

// failedStatus returns the error code that ended the runs, or 0.
func failedStatus(reply []byte, repeat int) int {
	for _, r := range decodeRecords(reply, repeat) {
		if r.Status != 0 {
			return int(r.Status)
		}
	}
	return 0
}

// decodeReplies reads what splitReply has cut.
func decodeReplies(replies [][]byte, slots []ports.Slot, repeat int) (*Result, error) {
	result, err := decodeReply(replies[0], slots, repeat)
	if err != nil {
		return nil, err
	}
	for _, reply := range replies[1:] {
		later, err := decodeReply(reply, slots, 1)
		if err != nil {
			return nil, err
		}
		result.Later = append(result.Later, later)
	}
	return result, nil
}

func decodeReply(reply []byte, slots []ports.Slot, repeat int) (*Result, error) {
	records := decodeRecords(reply, repeat)
	if len(records) < repeat {
		return nil, errShortReply
	}
	result := &Result{}
	costs := make([]int64, repeat)
	for i, r := range records {
		if min(r.Cost, r.StackBytes) < 0 || r.Cost > math.MaxInt64/2 || r.Unit != records[0].Unit {
			return nil, errors.New("the firmware's " + outputFile + " gives costs that cannot be true")
		}
		costs[i] = r.Cost
		result.StackBytes = max(result.StackBytes, int(r.StackBytes))
	}
	slices.Sort(costs)
	if err := result.setCost(records[0].Unit, (costs[(repeat-1)/2]+costs[repeat/2])/2); err != nil {
		return nil, err
	}
	reply = reply[repeat*recordBytes:]
	for i, slot := range slots {
		size := slotBytes(slot)
		if len(reply) < size {
			return nil, errShortReply
		}
		output, err := decodeOutput(reply[:size], slot)
		if err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
		result.Outputs = append(result.Outputs, output)
		reply = reply[size:]
	}
	if len(reply) > 0 {
		return nil, fmt.Errorf("the firmware's %s has %d bytes too many", outputFile, len(reply))
	}
	return result, nil
}

// slotBytes is what an output takes in a reply.
func slotBytes(slot ports.Slot) int { return 8*len(slot.Shape) + slot.Type.Bytes(slot.Shape.Size()) }

// decodeOutput reads an output's extents and then its data, which fills only the start of a dynamic slot.
func decodeOutput(reply []byte, slot ports.Slot) (*tensor.Tensor, error) {
	shape := make(tensor.Shape, len(slot.Shape))
	for axis, bound := range slot.Shape {
		extent := binary.LittleEndian.Uint64(reply[8*axis:])
		if extent > uint64(bound) || !slot.Dynamic && extent != uint64(bound) {
			return nil, fmt.Errorf("the firmware gives axis %d the extent %d, but it was compiled for %v",
				axis, extent, slot.Shape)
		}
		shape[axis] = int(extent)
	}
	size := slot.Type.Bytes(shape.Size())
	data := reply[8*len(shape):][:size:size]
	if used := shape.Size() * slot.Type.Bits() % 8; used != 0 {
		data[size-1] &= 1<<used - 1 // The rest of the last byte is whatever the arena held.
	}
	return tensor.FromBytes(slot.Type, shape, data)
}
