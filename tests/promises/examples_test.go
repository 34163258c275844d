package promises

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

// Users have copied the examples of each release, and other tests run them. So an example stays as it was released. To
// improve one, first move the released files into a test of their own, and then take their lines out of the list.
func TestReleasedExamplesAreUnchanged(t *testing.T) {
	now, root := facts{}, filepath.Join(testenv.Root(), "examples")
	for _, pattern := range []string{"*/*.yaml", "*/*.tmpl", "*/*.go", "*/*.h", "serial/*.c", "*/*/*.json", "*/*/*.onnx", "*/*/*/*.pb"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			now.add(filepath.ToSlash(path[len(root)+1:]), fmt.Sprintf("%.8x", sha256.Sum256(content)))
		}
	}
	keep(t, "examples.txt", now)
}
