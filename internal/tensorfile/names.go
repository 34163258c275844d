package tensorfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pL+|\d+`)

// words splits a name at punctuation, capitals and digits, and leaves out the ":0" of TensorFlow's tensors.
func words(name string) []string {
	found := wordPattern.FindAllString(strings.TrimSuffix(name, ":0"), -1)
	for i, word := range found {
		found[i] = strings.ToLower(word)
	}
	return found
}

// plainName is the same for names that differ only in case and punctuation.
func plainName(name string) string { return strings.Join(words(name), "") }

// splitNumber returns the plain name before the number that ends a name, and that number or none.
func splitNumber(name string) (stem string, number int) {
	if parts := words(name); len(parts) > 0 {
		if number, err := strconv.Atoi(parts[len(parts)-1]); err == nil {
			return strings.Join(parts[:len(parts)-1], ""), number
		}
	}
	return plainName(name), none
}

// isCounted reports whether a name says no more than a position, as input_1 and NumPy's arr_1 do.
func isCounted(name string) bool {
	stem, number := splitNumber(name)
	return number != none && slices.Contains([]string{"", "arr", "input", "output"}, stem)
}

// likeness counts the words that an array's name shares with a port's.
func likeness(array, port string) (shared int) {
	if isCounted(array) {
		return 0
	}
	theirs := words(port)
	for _, word := range words(array) {
		if slices.Contains(theirs, word) {
			shared++
		}
	}
	return shared
}
