package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

var quoted = regexp.MustCompile("`(\\w+)`")

// documentedFields lists the fields that the tables of docs/layers.md show, as layers.TYPE.FIELD.
func documentedFields(t *testing.T) (names []string) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "layers.md"))
	if err != nil {
		t.Fatal(err)
	}
	groups := map[string]string{}
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(line, "|")
		if len(cells) < 4 || !quoted.MatchString(cells[2]) && groups[strings.TrimSpace(cells[2])] == "" {
			continue
		}
		kinds, fields := quoted.FindAllStringSubmatch(cells[1], -1), cells[2]
		if kinds == nil {
			groups[strings.TrimSpace(cells[1])] = fields
		}
		for word := range strings.SplitSeq(cells[2], ",") {
			fields += groups[strings.TrimSpace(word)]
		}
		for _, kind := range kinds {
			if kind[1] == "RNN" || kind[1] == "GRU" || kind[1] == "LSTM" {
				kind[1] = "Recurrent"
			}
			for _, field := range quoted.FindAllStringSubmatch(fields, -1) {
				names = append(names, "layers."+kind[1]+"."+field[1])
			}
		}
	}
	return names
}
