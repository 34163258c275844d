package onnx

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

// external is four bytes in a side file. Empty keys are left out.
func external(location, offset, length string) *tensorProto {
	t := &tensorProto{Element: int32(tensor.Uint8), Dims: []int64{4}, Location: new(int32(locationExternal))}
	for _, entry := range []*entryProto{{"location", location}, {"offset", offset}, {"length", length}} {
		if entry.Value != "" {
			t.ExternalData = append(t.ExternalData, entry)
		}
	}
	return t
}

// modelFolder makes a folder of side files and links, with one more file just outside it.
func modelFolder(t *testing.T) string {
	parent := t.TempDir()
	dir := filepath.Join(parent, "model")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "sub"), 0o755),
		os.WriteFile(filepath.Join(parent, "other.bin"), []byte("elsewhere"), 0o644),
		os.WriteFile(filepath.Join(dir, "sub", "w.bin"), []byte("abcdefgh"), 0o644),
		os.WriteFile(filepath.Join(dir, "pointer.bin"), []byte(lfsPrefix+"v1\n"), 0o644),
		os.Symlink(filepath.Join(dir, "sub", "w.bin"), filepath.Join(dir, "inward.bin")),
		os.Symlink("../other.bin", filepath.Join(dir, "outward.bin")),
		os.Symlink("..", filepath.Join(dir, "up")),
		os.Symlink("model", filepath.Join(parent, "alias")),
	); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestExternalData(t *testing.T) {
	dir := modelFolder(t)
	alias := filepath.Join(dir, "..", "alias")
	t.Chdir(alias)
	for want, stored := range map[string]*tensorProto{
		"abcd": external("sub/w.bin", "", ""),
		"bcde": external("./sub/../sub/w.bin", "1", "0"),
		"efgh": external("inward.bin", "4", "4"),
	} {
		if err := os.WriteFile("m.onnx", withInitializer(stored), 0o644); err != nil {
			t.Fatal(err)
		}
		for _, from := range []string{dir, alias, "."} {
			m, err := ReadModel(filepath.Join(from, "m.onnx"))
			if err != nil || string(m.Graph.Initializers[0].Tensor.Data) != want {
				t.Errorf("reading %q from %s: %v", want, from, err)
			}
		}
	}
}

func TestExternalDataRefusals(t *testing.T) {
	dir := modelFolder(t)
	for stored, want := range map[*tensorProto]string{
		external("", "", ""):                                    "no location",
		external("absent.bin", "", ""):                          `"absent.bin": it does not exist`,
		external("sub", "", ""):                                 "folder",
		external("pointer.bin", "", ""):                         "git lfs pull",
		external("../other.bin", "", ""):                        "outside",
		external(filepath.Join(dir, "..", "other.bin"), "", ""): "outside",
		external("outward.bin", "", ""):                         "link leads outside",
		external("up/other.bin", "", ""):                        "link leads outside",
		external("sub/w.bin", "5", "4"):                         "truncated",
		external("sub/w.bin", "9223372036854775807", ""):        "truncated",
		external("sub/w.bin", "-1", ""):                         "not a range",
		external("sub/w.bin", "0", "four"):                      "not a range",
		external("sub/w.bin", "0", "8"):                         "needs 4 bytes",
	} {
		_, err := DecodeModel(withInitializer(stored), dir)
		wantError(t, err, `initializer "w"`, want)
	}
	t.Chdir(dir)
	_, err := DecodeModel(withInitializer(external("sub/w.bin", "", "")), "")
	wantError(t, err, "inline")
}

func TestReadModelLeavesThePathToItsCaller(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge.onnx")
	if err := errors.Join(os.WriteFile(huge, nil, 0o644), os.Truncate(huge, maxFileBytes+1)); err != nil {
		t.Fatal(err)
	}
	absent := filepath.Join(dir, "absent")
	for path, want := range map[string]string{absent: "no such file", dir: "folder", huge: "2 GB"} {
		_, err := ReadModel(path)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), dir) {
			t.Errorf("%q repeats the path", err)
		}
	}
}
