package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ThreadSanitizer returns its flag. It calls Missing if the compiler lacks it, or the kernel's layout of addresses
// defeats it.
func ThreadSanitizer(t testing.TB) string {
	t.Helper()
	const flag = "-fsanitize=thread"
	program := filepath.Join(t.TempDir(), "empty")
	compile := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), flag, "-o", program, "-x", "c", "-")
	compile.Stdin = strings.NewReader("int main(void) { return 0; }\n")
	for _, command := range []*exec.Cmd{compile, exec.Command(program)} {
		if output, err := command.CombinedOutput(); err != nil {
			Missing(t, fmt.Errorf("ThreadSanitizer does not work here: %w: %s", err, output))
		}
	}
	return flag
}
