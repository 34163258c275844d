package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

// An installed Smelt needs nothing of the clone that it came from. This tests the last commit, not the working tree.
func TestInstalledSmeltStandsAlone(t *testing.T) {
	if !testenv.Full() {
		t.Skip("it compiles Smelt twice; set SMELT_FULL=1")
	}
	needTools(t, "--target cortex-m4")
	top := filepath.Join(t.TempDir(), "a folder")
	clone, installed := filepath.Join(top, "the clone"), filepath.Join(top, "go bin")
	t.Setenv("GOBIN", installed)
	run := func(dir string, arguments ...string) string {
		t.Helper()
		if err := os.MkdirAll(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		command := exec.CommandContext(t.Context(), arguments[0], arguments[1:]...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", arguments, err, output)
		}
		return string(output)
	}
	release := "smelt-" + runtime.GOOS + "-" + runtime.GOARCH
	run(top, "git", "clone", "--quiet", testenv.Root(), clone)
	run(clone, "go", "install", "./cmd/smelt")
	run(clone, "bash", "scripts/release.sh", top, runtime.GOOS+"/"+runtime.GOARCH)
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	run(top, "shasum", "-c", "SHA256SUMS")
	run(top, "tar", "-xzf", release+".tar.gz")

	t.Setenv("TMPDIR", top)
	digits := filepath.Join(top, release, "examples", "digits")
	for _, folder := range []string{installed, filepath.Join(top, release)} {
		smelt, work := filepath.Join(folder, "smelt"), folder+"'s work"
		run(work, smelt, "targets", "new", "my chip")
		for _, target := range []string{"my chip", "cortex-m4"} {
			output := run(work, smelt, "run", filepath.Join(digits, "float", "model.onnx"), "--target", target)
			if !strings.Contains(output, "probabilities") {
				t.Errorf("%s on %s prints no output:\n%s", smelt, target, output)
			}
			run(work, smelt, "test", digits, "--target", target)
		}
	}
}
