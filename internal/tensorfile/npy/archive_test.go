package npy

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/tensor"
)

func named(names ...string) []ports.Data {
	var values []ports.Data
	for i, name := range names {
		values = append(values, ports.Data{Name: name, Tensors: []*tensor.Tensor{counting(tensor.Int16, i, 2)}})
	}
	return values
}

func decodeBytes(data []byte) ([]ports.Data, error) {
	return decodeArchive(bytes.NewReader(data), int64(len(data)))
}

func zipOf(add func(*zip.Writer)) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	add(archive)
	must(0, archive.Close())
	return data.Bytes()
}

func compressed(name string, content []byte) []byte {
	return zipOf(func(w *zip.Writer) { must(must(w.Create(name)).Write(content)) })
}

func TestArchiveKeepsOrderAndNames(t *testing.T) {
	want := named("z", "/head/Gemm_output_0", "../é:0", "a.npy", "folder/")
	path := filepath.Join(t.TempDir(), "out.npz")
	must(0, os.WriteFile(path, must(EncodeArchive(want)), 0o644))
	if diff := cmp.Diff(want, must(ReadArchive(path))); diff != "" {
		t.Error(diff)
	}
}

func TestArchiveHasNoTimeOfWriting(t *testing.T) {
	data := must(EncodeArchive(named("x")))
	if got := must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File[0].Modified; !got.Equal(zipEpoch) {
		t.Errorf("the member is dated %v", got)
	}
}

func TestArchiveNamesAreDistinct(t *testing.T) {
	got := must(decodeBytes(must(EncodeArchive(named("y", "y", "y_1", "", "arr_3")))))
	if diff := cmp.Diff(named("y", "y_2", "y_1", "arr_3_3", "arr_3"), got); diff != "" {
		t.Error(diff)
	}
}

func TestCompressedArchive(t *testing.T) {
	want := counting(tensor.Float64, 100)
	if got := must(decodeBytes(compressed("x.npy", must(Encode(want))))); !got[0].Tensors[0].Equal(want) {
		t.Errorf("got %v", got)
	}
}

func TestArchiveRefusals(t *testing.T) {
	whole := must(EncodeArchive(named("x", "y")))
	flipped := slices.Clone(whole)
	flipped[bytes.LastIndex(whole, []byte(magic))+2*dataAlignment] ^= 1
	for want, data := range map[string][]byte{
		"empty":                       {},
		"truncated":                   whole[:len(whole)-30],
		"single .npy":                 must(Encode(counting(tensor.Int8))),
		`"y": the archive is damaged`: flipped,
		`array "data.pkl"`:            compressed("data.pkl", []byte{0x80, 2}),
		"once unpacked": zipOf(func(w *zip.Writer) {
			for _, name := range []string{"a.npy", "b.npy"} {
				must(w.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: maxUnpackedBytes/2 + 1}))
			}
		}),
	} {
		_, err := decodeBytes(data)
		wantError(t, err, want)
	}
	_, err := ReadArchive(t.TempDir())
	wantError(t, err, "it is a folder")

	sequence := named("x")
	sequence[0].Sequence = true
	absent := []ports.Data{{Container: ports.Container{Optional: true, Absent: true}}}
	narrow := []ports.Data{{Tensors: []*tensor.Tensor{counting(tensor.BFloat16)}}}
	for _, values := range [][]ports.Data{sequence, absent, narrow} {
		_, err := EncodeArchive(values)
		wantError(t, err, "folder of .pb files")
	}
}

func TestCorpusArchivesRead(t *testing.T) {
	root, arrays := testenv.Corpus(t, "deeploy"), 0
	must(0, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, walkErr error) error {
		if filepath.Ext(path) == ".npz" {
			values, err := ReadArchive(filepath.Join(root, path))
			if arrays += len(values); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		return walkErr
	}))
	if arrays == 0 {
		t.Error("found no arrays")
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(must(EncodeArchive(named("x", "y"))))
	f.Add(compressed("x.npy", must(Encode(counting(tensor.Int8, 9)))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if values, err := decodeBytes(data); err == nil {
			again := must(decodeBytes(must(EncodeArchive(values))))
			if diff := cmp.Diff(ports.Tensors(values), ports.Tensors(again)); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestWhatZipToolsAddIsNoArray(t *testing.T) {
	for _, name := range []string{"arrays/", "__MACOSX/._x.npy"} {
		if values, err := decodeBytes(compressed(name, nil)); len(values) > 0 || err != nil {
			t.Errorf("%s gives %v, %v", name, values, err)
		}
	}
}
