package schedule

import "slices"

// ToSpill chooses the buffer that is to leave a memory which lacks so many bytes: the smallest that is enough, or else
// the largest. It sorts the buffers.
func ToSpill(buffers []*Buffer, lack int) *Buffer {
	slices.SortStableFunc(buffers, func(a, b *Buffer) int { return a.Bytes - b.Bytes })
	if i := slices.IndexFunc(buffers, func(b *Buffer) bool { return b.Bytes >= lack }); i >= 0 {
		return buffers[i]
	}
	return buffers[len(buffers)-1]
}
