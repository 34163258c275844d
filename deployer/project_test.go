package deployer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCMakeArgumentsStayText(t *testing.T) {
	got := cmakeArguments("net.c", []string{"-DA=${HOME}", `-DB="x y"`, "a;b", ""})
	if want := `net.c "-DA=\${HOME}" "-DB=\"x y\"" "a\;b" ""`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWriteRefusesManifestsThatItCannotTrust(t *testing.T) {
	for manifest, want := range map[string]string{
		`{"version": 1, "files": ["../precious"]}`: "outside its folder",
		`{"version": 2, "files": ["precious"]}`:    "has version 2",
		`{"version": 1, "files": ["prec`:           "is damaged",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, manifestName), []byte(manifest), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := (&Project{Files: map[string][]byte{"net.c": nil}}).Into(dir)
		if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(entries) != 1 {
			t.Errorf("%s: got error %v and the files %v", manifest, err, entries)
		}
	}
}
