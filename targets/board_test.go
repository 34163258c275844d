package targets_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

// loadChain loads manifests, each of which extends the one before.
func loadChain(base string, manifests ...string) (*targets.Platform, error) {
	platform, err := builtin.Lookup(base)
	for i := 0; i < len(manifests) && err == nil; i++ {
		files := fstest.MapFS{
			"target.yaml": {Data: []byte("version: 1\nname: chip\n" + manifests[i])}, "cpu.c": {}, "link.ld": {},
		}
		platform, err = targets.Family{Files: files, Folder: "chip"}.Load(".",
			func(string) (*targets.Platform, error) { return platform, nil })
	}
	return platform, err
}

func TestOmissionsAddUp(t *testing.T) {
	for _, c := range []struct {
		base      string
		manifests []string
		want      string
	}{
		{"cortex-m4", []string{"board: {omit: [cpu.c]}"}, "bare_metal.c"},
		{"cortex-m4", []string{"board: {omit: [cpu.c]}", "board: {omit: [bare_metal.c]}"}, ""},
		{"cortex-m4", []string{"board: {omit: [cpu.c]}", "board: {files: [cpu.c]}"}, "bare_metal.c cpu.c"},
		{"cortex-m4", []string{"board: {counter: cycles}"}, "bare_metal.c cpu.c smelt_cycles.c"},
		{"cortex-m4", []string{"board: {omit: [bare_metal.c, link.ld.tmpl]}"}, "cpu.c hosted.c"},
		{"generic", []string{"board: {files: [link.ld], omit: [hosted.c]}"}, "bare_metal.c"},
		{"generic", []string{"board: {omit: [board.h]}"}, "hosted.c"},
	} {
		platform, err := loadChain(c.base, c.manifests...)
		if err != nil {
			t.Fatal(err)
		}
		sources := slices.DeleteFunc(platform.Board.Names(), func(name string) bool {
			return !strings.HasSuffix(name, ".c") || name == "main.c"
		})
		if got := strings.Join(sources, " "); got != c.want {
			t.Errorf("%s with %q has %q, want %q", c.base, c.manifests, got, c.want)
		}
	}
}

func TestAChildTakesBackKeysOfItsBoard(t *testing.T) {
	platform, err := loadChain("rv32", "board: {counter: cycles}\nrun: {flash: [f, '{image}'], serial: {port: COM3}}",
		"board: {counter: instructions}\nrun: {command: [q, '{image}'], serial: {port: ''}}")
	if err != nil || len(platform.Board.Defines) > 0 || platform.Run.Starter()[0] != "q" || platform.Run.IsExclusive() {
		t.Errorf("got %+v: %v", platform, err)
	}
}

func TestMistakesInABoard(t *testing.T) {
	const flash = "flash: [f, '{image}']"
	for _, c := range []struct{ base, manifest, want string }{
		{"rv32", "board: {counter: ticks}", `counter is "ticks"`},
		{"generic", "board: {counter: cycles}", "only a board with a linker script has a counter"},
		{"rv32", "board: {loop_cycles: 3}", `loop_cycles needs "counter: cycles"`},
		{"rv32", "board: {counter: cycles, loop_cycles: .nan}", "loop_cycles must be from"},
		{"rv32", "toolchain: {paths: {CC: a}}", `the name "CC" becomes a variable`},
		{"rv32", "board: {noise: -1}", "noise must be a percentage"},
		{"rv32", "run: {" + flash + "}", "flash needs the board's port"},
		{"rv32", "run: {flash: [f], serial: {port: a}}", "flash must be a list"},
		{"rv32", "run: {" + flash + ", command: [q, '{image}']}", "give flash for a program that ends"},
		{"rv32", "run: {" + flash + ", serial: {port: a, baud: 9}}", "baud must be from"},
		{"rv32", "run: {serial: {baud: 9600}}", "serial needs a port"},
		{"rv32", "run: {serial: {port: a}}", "a serial port needs a flash command"},
		{"rv32", "run: {serial: {port: pty}}", `the port pty needs a command that opens "{port}"`},
		{"generic", "run: {" + flash + ", serial: {port: a}}", "only a board with a linker script can use"},
	} {
		if _, err := loadChain(c.base, c.manifest); err == nil || !strings.Contains(err.Error(), "target.yaml:3: "+c.want) {
			t.Errorf("%s gives %v, want %q", c.manifest, err, c.want)
		}
	}
}
