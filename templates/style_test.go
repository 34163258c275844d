package templates

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Go computes and templates print. Maps made on the spot and long lines are the signs of a template that is a program.
func TestBuiltInTemplatesStayPlain(t *testing.T) {
	const mostDicts, mostLong, width = 60, 20, 120
	dict, root := regexp.MustCompile(`\bdict\b`), os.DirFS("..")
	var dicts, long []string
	lines := 0
	for _, folder := range []string{"command", "deployer", "targets", "templates"} {
		err := fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".tmpl" {
				return err
			}
			text, err := fs.ReadFile(root, name)
			for i, line := range strings.Split(string(text), "\n") {
				at := fmt.Sprintf("%s:%d", name, i+1)
				for range dict.FindAllString(line, -1) {
					dicts = append(dicts, at)
				}
				if lines++; len(line) > width {
					long = append(long, at)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if lines == 0 {
		t.Fatal("found no templates")
	}
	if len(dicts) > mostDicts {
		t.Errorf("there are over %d calls of dict; give the templates typed plans: %v", mostDicts, dicts)
	}
	if len(long) > mostLong {
		t.Errorf("over %d lines are longer than %d columns: %v", mostLong, width, long)
	}
}
