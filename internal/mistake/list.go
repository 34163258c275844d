package mistake

import (
	"fmt"
	"strings"
)

// List joins the first few items for a message, and counts the others.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
