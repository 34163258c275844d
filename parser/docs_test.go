package parser

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the lists in docs/operators.md")

const listsMarker = "<!-- What follows is written by: go test ./parser -run Docs -update -->\n"

func TestDocsListEveryOperator(t *testing.T) {
	const path = "../docs/operators.md"
	text, err := os.ReadFile(path)
	head, _, found := strings.Cut(string(text), listsMarker)
	if err != nil || !found {
		t.Fatalf("%s has no place for the lists: %v", path, err)
	}
	want := head + listsMarker
	for _, domain := range slices.Sorted(maps.Keys(operators)) {
		want += listOperators("`"+cmp.Or(domain, "ai.onnx")+"`", operators[domain])
	}
	want += listOperators("Deeploy's dialect", dialectOperators)
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(text) != want {
		err = fmt.Errorf("%s is out of date; run this test with -update", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func listOperators(heading string, family map[string]operator) string {
	lines := []string{""}
	for _, name := range slices.Sorted(maps.Keys(family)) {
		if last := len(lines) - 1; len(lines[last])+len(name) < 118 {
			lines[last] += " " + name + ","
		} else {
			lines = append(lines, name+",")
		}
	}
	return fmt.Sprintf("\n## %s (%d)\n\n%s.\n", heading, len(family), strings.Trim(strings.Join(lines, "\n"), " ,"))
}
