package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
)

var (
	localLink   = regexp.MustCompile(`\]\(([^():#\s]*)(?:#([^()\s]+))?\)`)
	code        = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		for _, page := range pages {
			for _, link := range localLink.FindAllStringSubmatch(prose(t, page), -1) {
				target := page
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(t, target), link[2]) {
					t.Errorf("%s: the link %s leads nowhere", page, link[0][1:])
				}
			}
		}
	}
}

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(string(text), "")
}

func anchors(t *testing.T, page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}
