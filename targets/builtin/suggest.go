package builtin

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// suggestion begins a remedy with the known name that is most like a wrong one, if any is near.
func suggestion(wrong string, known []string) string {
	const mostEdits, unrelated = 2, 100
	bare := strings.NewReplacer("-", "", "_", "", " ", "", "+", "plus").Replace
	wrong = bare(strings.ToLower(wrong))
	best, least := "", unrelated+min(mostEdits, len(wrong)/3)+1
	for _, name := range known {
		right := bare(name)
		distance := levenshtein.ComputeDistance(wrong, right)
		isPart := strings.HasPrefix(right, wrong) || strings.HasSuffix(right, wrong) || strings.HasPrefix(wrong, right)
		if !isPart || len(wrong) < 2 {
			distance += unrelated
		}
		if distance < least {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %s? Or ", best)
}

// targetSuggestion also knows that a board's name is no target's.
func targetSuggestion(wrong string) string {
	if board, err := LookupBoard(wrong); err == nil {
		return fmt.Sprintf("did you mean --board %s? Or ", board.Name)
	}
	return suggestion(wrong, Names())
}
