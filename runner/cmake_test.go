package runner_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
)

// The probe has what small models lack: assembly that includes a binary file.
func TestCMakeBuildsWhatBuildDoes(t *testing.T) {
	if _, err := exec.LookPath("cmake"); err != nil {
		testenv.Missing(t, err)
	}
	for _, target := range []string{"generic", "cortex-m55", "rv32"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			source, binary := filepath.Join(t.TempDir(), "a b,c"), t.TempDir()
			files, err := deployer.NewProject(probe(t, target))
			if err != nil {
				t.Fatal(err)
			}
			folder, err := files.Into(source)
			if err == nil {
				_, err = folder.Write(false)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, arguments := range [][]string{{"-S", source, "-B", binary}, {"--build", binary, "-t", "net.elf"}} {
				if output, err := exec.CommandContext(t.Context(), "cmake", arguments...).CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
			}
		})
	}
}
