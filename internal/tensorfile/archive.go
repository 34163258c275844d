package tensorfile

import (
	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/internal/tensorfile/safetensors"
)

// The extensions of archives, the files that hold several named tensors.
const (
	npzExtension         = ".npz"
	safetensorsExtension = ".safetensors"
)

func isArchive(path string) bool {
	return hasExtension(path, npzExtension) || hasExtension(path, safetensorsExtension)
}

func readArchive(path string) ([]ports.Data, error) {
	if hasExtension(path, npzExtension) {
		return npy.ReadArchive(path)
	}
	content, err := fileio.Read(path, fileio.MaxArchiveBytes)
	if err != nil {
		return nil, err
	}
	return safetensors.Decode(content)
}

func encodeArchive(path string, values []ports.Data) ([]byte, error) {
	if hasExtension(path, npzExtension) {
		return npy.EncodeArchive(values)
	}
	return safetensors.Encode(values)
}
