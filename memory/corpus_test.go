package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/memory"
)

// The corpus has the eleven "challenging" problems of MiniMalloc (Google LLC, Apache-2.0).
const (
	corpusProblems = "ABCDEFGHIJK"
	corpusCapacity = 1 << 20
)

var corpusOptions = memory.Options{Effort: 20, Capacity: corpusCapacity}

func readProblem(t testing.TB, name rune) (blocks []memory.Block) {
	t.Helper()
	path := filepath.Join(testenv.Corpus(t, "allocation"), fmt.Sprintf("%c.%d.csv", name, corpusCapacity))
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Fields(string(text))[1:] {
		var id int
		var b memory.Block
		if _, err := fmt.Sscanf(row, "%d,%d,%d,%d", &id, &b.Start, &b.End, &b.Size); err != nil {
			t.Fatalf("%s: %q: %v", path, row, err)
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func TestCorpusFitsItsCapacity(t *testing.T) {
	for _, name := range corpusProblems {
		if l := plan(t, readProblem(t, name), corpusOptions); l.Size > corpusCapacity {
			t.Errorf("%c: size %d for a capacity of %d", name, l.Size, corpusCapacity)
		}
	}
}

func BenchmarkCorpus(b *testing.B) {
	for _, name := range corpusProblems {
		blocks := readProblem(b, name)
		b.Run(string(name)+"/default", benchmark(blocks, memory.Options{}))
		b.Run(string(name)+"/capacity", benchmark(blocks, corpusOptions))
	}
}
