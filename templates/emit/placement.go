package emit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/templates"
)

// Placement says where a firmware keeps the model's data.
type Placement struct {
	// WeightsSection and ArenaSection are linker sections. With the second, the arena is defined for the firmware.
	WeightsSection, ArenaSection string
	// CodeSection is the linker section of the kernels.
	CodeSection string
	// ExternalWeights leaves the constants out of the code, for a blob that the firmware supplies.
	ExternalWeights bool
}

// A blob of external weights begins with the magic, the code's fingerprint, and a CRC-32 of all that follows it.
const (
	blobMagic        = "SMELTW01"
	fingerprintBytes = 16
	blobHeaderBytes  = 32
)

// layOutBlob gives each constant its place among the external weights, or among a device's.
func (e *emitter) layOutBlob() {
	align := max(e.Target.ArenaAlign(), e.Target.Device.Align)
	if e.ExternalWeights {
		e.BlobBytes = max(blobHeaderBytes, align)
	}
	for _, c := range e.Constants {
		c.BlobOffset = e.BlobBytes
		e.BlobBytes += symbolic.RoundUp(len(c.Data.Data), align)
	}
}

func (e *emitter) fillBlob() []byte {
	blob := make([]byte, e.BlobBytes)
	for _, c := range e.Constants {
		copy(blob[c.BlobOffset:], c.Data.Data)
	}
	return blob
}

// addBlob adds the external weights, and the code that accepts them, to all the other files.
//
// Scales, zero points and shapes are part of the code, so a blob suits only the very code that was made with it.
func (e *emitter) addBlob(files map[string][]byte) error {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		digest.Write([]byte(e.anonymous(string(files[name]))))
	}
	blob := e.fillBlob()
	e.BlobHeading = append([]byte(blobMagic), digest.Sum(nil)[:fingerprintBytes]...)
	copy(blob, e.BlobHeading)
	checksum := blob[len(e.BlobHeading):]
	binary.LittleEndian.PutUint32(checksum, crc32.ChecksumIEEE(checksum[crc32.Size:]))
	loader, err := templates.Execute(sources, "loader.c.tmpl", e)
	files[e.Name+"_weights.bin"], files[e.Name+"_weights"+cmp.Or(e.Target.Device.Suffix, ".c")] = blob, []byte(loader)
	return err
}

// ChecksumOffset is where a blob has its CRC-32.
func (*emitter) ChecksumOffset() int { return len(blobMagic) + fingerprintBytes }
