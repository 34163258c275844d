package runner

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

func TestImagesAreBuiltForTheDeviceThatIsThere(t *testing.T) {
	const refusesNative = `[ "$1" != -arch=native ]`
	for name, c := range map[string]struct{ keys, compiler, want string }{
		"local":          {"", "", "-arch=native"},
		"older compiler": {"", refusesNative, "-arch=sm_80"},
		"chosen":         {"toolchain: {cpu_flags: [-arch=sm_87]}", "", "-arch=sm_87"},
		"remote":         {`run: {command: [on-board, "{image}"]}`, "", "-arch=sm_80"},
	} {
		manifest := "version: 1\nname: gpu\nextends: cuda\n" + c.keys
		family := targets.Family{Files: fstest.MapFS{targets.ManifestName: {Data: []byte(manifest)}}}
		platform, err := family.Load(".", builtin.Lookup)
		if err != nil {
			t.Fatal(err)
		}
		platform.Toolchain.Compiler = filepath.Join(t.TempDir(), "nvcc")
		if err := os.WriteFile(platform.Toolchain.Compiler, []byte("#!/bin/sh\n"+c.compiler), 0o777); err != nil {
			t.Fatal(err)
		}
		if command, err := findCompiler(platform); err != nil || !slices.Equal(command[1:], []string{c.want, "-O2"}) {
			t.Errorf("%s: the compiler is %q, %v", name, command, err)
		}
	}
}
