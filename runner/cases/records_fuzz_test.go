package cases

import (
	"os"
	"path/filepath"
	"testing"
)

// FuzzRecords reads a file as a baseline and as a list of expected failures. An update must keep a baseline's entries.
func FuzzRecords(f *testing.F) {
	f.Add([]byte(`{"version": 1, "targets": {"rv32": {"a": {"ram_bytes": 8}, "b": {}}, "m0": null}}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte("\ufeffa # always\r\n[rv32] models/b\n"))
	dir := f.TempDir()
	file, passed := filepath.Join(dir, "records"), Outcome{
		Name: filepath.Join(dir, "a"), Target: "rv32", Status: Passed, Costs: Costs{RAMBytes: 8},
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(file, text, 0o666); err != nil {
			t.Fatal(err)
		}
		if expected, err := ReadExpected(file); err == nil {
			expected.Judge(new(passed))
		}
		before, err := ReadBaseline(file)
		if err != nil {
			return
		}
		before.Judge(new(passed), 1)
		if err := UpdateBaseline(file, []Outcome{passed}); err != nil {
			t.Fatal(err)
		}
		after, err := ReadBaseline(file)
		if err != nil {
			t.Fatal(err)
		}
		for target, entries := range before.Targets {
			for name, costs := range entries {
				kept, ok := after.Targets[target][name]
				if updated := target == "rv32" && name == "a"; !updated && (!ok || kept != costs) {
					t.Errorf("the costs of %q on %q were %v, and are %v", name, target, costs, kept)
				}
			}
		}
	})
}
