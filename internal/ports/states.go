package ports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ExpandStates spells out the pairs with a * on each side, which stands for the same text in both names.
func ExpandStates(inputs []Port, pairs map[string]string) (map[string]string, error) {
	expanded := map[string]string{}
	for _, pattern := range slices.Sorted(maps.Keys(pairs)) {
		prefix, suffix, isPattern := strings.Cut(pattern, "*")
		if !isPattern || slices.ContainsFunc(inputs, func(p Port) bool { return p.Name == pattern }) {
			expanded[pattern] = pairs[pattern]
			continue
		}
		var names []string
		found := false
		for _, input := range inputs {
			rest, begins := strings.CutPrefix(input.Name, prefix)
			middle, ends := strings.CutSuffix(rest, suffix)
			if names = append(names, input.Name); begins && ends {
				expanded[input.Name] = cmp.Or(pairs[input.Name], strings.Replace(pairs[pattern], "*", middle, 1))
				found = true
			}
		}
		if !found {
			return nil, fmt.Errorf("--state %s=%s: no input matches; the model's inputs are %q", pattern, pairs[pattern], names)
		}
	}
	return expanded, nil
}
