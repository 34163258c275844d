package runner

import "encoding/binary"

// noteTag stands where a record has its status. The number of the note's bytes follows, in 64 bits, and then those.
const (
	noteTag       = -1
	noteHeadBytes = 16
)

// takeNotes gives take each whole note that lies among the records of a reply, and returns the reply without them.
func takeNotes(reply []byte, records int, take func([]byte)) []byte {
	var kept []byte
	for len(reply) >= noteHeadBytes && len(kept) < records*recordBytes {
		if int64(binary.LittleEndian.Uint64(reply)) != noteTag {
			end := min(recordBytes, len(reply))
			kept, reply = append(kept, reply[:end]...), reply[end:]
			continue
		}
		size, rest := binary.LittleEndian.Uint64(reply[8:]), reply[noteHeadBytes:]
		if size > uint64(len(rest)) {
			return kept
		}
		take(rest[:size:size])
		reply = rest[size:]
	}
	return append(kept, reply...)
}
