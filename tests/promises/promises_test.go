// Package promises fails if Smelt loses anything that users may rely on. Each .txt file here lists one interface.
//
// What is new fails nothing. Before a release, add it to the lists with:
//
//	go test ./tests/promises -update
package promises

import (
	"flag"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/smelt/smelt/command"
)

var update = flag.Bool("update", false, "add what is new to the lists; it never removes anything")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"smelt": func() { os.Exit(command.Main()) }})
}

// facts are lines that each describe one part of an interface.
type facts map[string]bool

func (f facts) add(words ...string) { f[strings.Join(words, " ")] = true }

func (f facts) without(other facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(line string) bool { return other[line] })
}

// keep fails for each line of a file that is no longer a fact.
func keep(t *testing.T, file string, now facts) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil && !*update {
		t.Fatal(err)
	}
	promised := facts{}
	for line := range strings.Lines(string(text)) {
		promised.add(strings.TrimSpace(line))
	}
	if lost := promised.without(now); len(lost) > 0 {
		t.Errorf("%s promises what is now gone or changed; restore it, or give the upgrade step in CHANGELOG.md:\n%s",
			file, strings.Join(lost, "\n"))
	}
	added := now.without(promised)
	if *update {
		maps.Copy(promised, now)
		if err := os.WriteFile(file, []byte(strings.Join(promised.without(nil), "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Logf("not yet in %s; add them with -update:\n%s", file, strings.Join(added, "\n"))
	}
}

// output runs a command, which must succeed.
func output(t *testing.T, dir, name string, arguments ...string) string {
	t.Helper()
	var errors strings.Builder
	cmd := exec.CommandContext(t.Context(), name, arguments...)
	cmd.Dir, cmd.Stderr = dir, &errors
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &errors)
	}
	return string(text)
}
