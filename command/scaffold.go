package command

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/templates"
)

//go:embed scaffold
var embedded embed.FS

// writeScaffold puts a target that extends another in a folder, and returns the files' names. It replaces no file.
func writeScaffold(folder, extends string) ([]string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(strings.ReplaceAll(templates.Word(filepath.Base(absolute)), "_", "-"), "my-chip")
	entries, err := fs.ReadDir(embedded, "scaffold")
	if err != nil {
		return nil, err
	}
	var names []string
	files := map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists already; choose another folder", path)
		}
		text, err := embedded.ReadFile("scaffold/" + entry.Name())
		if err != nil {
			return nil, err
		}
		text = bytes.Replace(text, []byte("name: NAME"), []byte("name: "+strconv.Quote(name)), 1)
		text = bytes.Replace(text, []byte("extends: BASE"), []byte("extends: "+strconv.Quote(extends)), 1)
		files[entry.Name()], names = text, append(names, entry.Name())
	}
	return names, fileio.Update(folder, files, nil)
}
