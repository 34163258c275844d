package targetcheck

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/smelt/smelt/targets/builtin"
)

func TestANewBoardIsCheckedWithWhatItInherits(t *testing.T) {
	const kernel = "engines: [{name: e, bindings: [{name: b, kind: Softmax, signatures: ['(T) -> T'], code: ';'}]}]\n"
	for lines, isWhole := range map[string]bool{"": true, kernel: false, kernel + "run: {command: [q, '{image}']}": true} {
		dir := t.TempDir()
		manifest := []byte("version: 1\nname: chip\nextends: rv32\n" + lines)
		if err := os.WriteFile(filepath.Join(dir, "target.yaml"), manifest, 0o666); err != nil {
			t.Fatal(err)
		}
		target, err := builtin.Lookup(dir)
		if err != nil {
			t.Fatal(err)
		}
		if due := Due(target); (len(due) == len(target.Engines)) != isWhole {
			t.Errorf("%q has %d of %d engines checked", lines, len(due), len(target.Engines))
		}
	}
}
