package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// maxUnpackedBytes bounds what an archive may unpack to, unless the archive itself is larger.
const maxUnpackedBytes = 512 << 20

var zipEpoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

// ReadArchive reads the arrays of an .npz file, compressed or not, in the file's order.
func ReadArchive(path string) ([]ports.Data, error) {
	size, err := fileio.Size(path, fileio.MaxArchiveBytes)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fileio.WithoutPath(err)
	}
	defer func() { _ = file.Close() }()
	return decodeArchive(file, size)
}

func decodeArchive(file io.ReaderAt, size int64) ([]ports.Data, error) {
	archive, err := zip.NewReader(file, size)
	// Tensors often have names such as "/head/Gemm_output_0", and no name is ever used as a path.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		start := make([]byte, 64)
		n, _ := file.ReadAt(start, 0)
		return nil, notNumPy(start[:n], ".npz archive", "numpy.savez")
	}
	room := uint64(max(size, maxUnpackedBytes))
	for _, member := range archive.File {
		if member.UncompressedSize64 > room {
			return nil, fmt.Errorf("the archive is too large: the limit is %d MB once unpacked; write it "+
				"uncompressed, with numpy.savez", maxUnpackedBytes>>20)
		}
		room -= member.UncompressedSize64
	}
	var values []ports.Data
	for _, member := range archive.File {
		// An archive that was zipped again by hand has entries for folders, and on macOS for attributes.
		if member.FileInfo().IsDir() || strings.HasPrefix(member.Name, "__MACOSX/") {
			continue
		}
		name := strings.TrimSuffix(member.Name, ".npy")
		array, err := readMember(member)
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
		values = append(values, ports.Data{Name: name, Tensors: []*tensor.Tensor{array}})
	}
	return values, nil
}

func readMember(member *zip.File) (*tensor.Tensor, error) {
	data := make([]byte, member.UncompressedSize64)
	content, err := member.Open()
	if err == nil {
		_, err = io.ReadFull(content, data)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content) // reaching the end verifies the length and the checksum
	}
	if err != nil {
		return nil, fmt.Errorf("the archive is damaged (%w); save it again", err)
	}
	return Decode(data)
}

// EncodeArchive returns an uncompressed .npz file of the values, in order. The same values always give the same bytes.
// They are named as by ports.DistinctNames.
func EncodeArchive(values []ports.Data) ([]byte, error) {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i, name := range ports.DistinctNames(values) {
		if err := writeMember(archive, name, values[i]); err != nil {
			return nil, fmt.Errorf("value %q: %w", name, err)
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

func writeMember(archive *zip.Writer, name string, value ports.Data) error {
	if value.Sequence || len(value.Tensors) != 1 {
		return fmt.Errorf("NumPy's files cannot hold a sequence or an absent optional; %s", useFolder)
	}
	data, err := Encode(value.Tensors[0])
	if err != nil {
		return err
	}
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store, Modified: zipEpoch})
	if err == nil {
		_, err = member.Write(data)
	}
	return err
}
