package deployer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFolderWithoutHashes(t *testing.T) {
	const script = "/* as released */"
	defer func(listed string) { firstBoardFiles = listed }(firstBoardFiles)
	firstBoardFiles += digest([]byte(script)) + "  board/link.ld\n"
	for name, c := range map[string]struct {
		edited  string
		later   time.Duration
		refused bool
	}{
		"untouched":                       {},
		"a board file":                    {"board/link.ld", 0, true},
		"the model, later":                {"net.c", time.Minute, true},
		"a file that is to go, later":     {"net_weights.c", time.Minute, true},
		"the model, with its time erased": {"net.c", 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, written := t.TempDir(), time.Now().Add(-time.Hour)
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			check(os.Mkdir(filepath.Join(dir, BoardDir), 0o777))
			old := map[string]string{
				manifestName:    `{"version": 1, "files": ["board/link.ld", "net.c", "net.h", "net_weights.c"]}`,
				"board/link.ld": script, "net.c": "old", "net.h": "same", "net_weights.c": "old",
			}
			for file, text := range old {
				when := written
				if file == c.edited {
					old[file], when = text+" edited", when.Add(c.later)
				}
				check(os.WriteFile(filepath.Join(dir, file), []byte(old[file]), 0o666))
				check(os.Chtimes(filepath.Join(dir, file), when, when))
			}
			files := map[string][]byte{"board/link.ld": []byte("new"), "net.c": []byte("new"), "net.h": []byte("same")}
			folder, err := (&Project{Files: files, name: "net"}).Into(dir)
			check(err)
			notices, err := folder.Write(false)
			want := old
			if !c.refused {
				check(err)
				want = map[string]string{
					"board/link.ld": "new", "net.c": "new", "net_weights.c": "", "smelt-backup/board/link.ld.orig": "",
					"smelt-backup/net.c.orig": old["net.c"], "smelt-backup/net_weights.c.orig": "old",
				}
			} else if err == nil || !strings.Contains(err.Error(), filepath.FromSlash(c.edited)) {
				t.Errorf("got the error %v", err)
			}
			for file, text := range want {
				if got, _ := os.ReadFile(filepath.Join(dir, file)); string(got) != text {
					t.Errorf("%s holds %q, want %q", file, got, text)
				}
			}
			if (len(notices) == 0) != c.refused {
				t.Errorf("the notices are %q", notices)
			}
		})
	}
}
