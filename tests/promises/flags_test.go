package promises

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/targets/builtin"
)

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  `)
	commandLine = regexp.MustCompile(`(?m)^  (\w+) `)
)

func TestCommandsAndFlags(t *testing.T) {
	now := facts{}
	addCommand(t, now, nil)
	for _, name := range builtin.Names() {
		now.add("target", name)
	}
	keep(t, "flags.txt", now)
}

// addCommand reads the help of a command, and of those below it.
func addCommand(t *testing.T, now facts, words []string) {
	name := strings.Join(append([]string{"smelt"}, words...), " ")
	help := output(t, "", "smelt", slices.Concat(words, []string{"--help"})...)
	now.add(name)
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, long, value := match[1], match[2], match[3]
		if short != "" {
			now.add(name, short, "is", long)
		}
		if strings.Contains(value, "[=") { // the value is optional
			now.add(name, long)
		}
		switch {
		case value == "":
			now.add(name, long)
		case strings.Contains(value, "|"):
			for choice := range strings.SplitSeq(value, "|") {
				now.add(name, long, choice)
			}
		default:
			now.add(name, long, "VALUE")
		}
	}
	_, commands, _ := strings.Cut(help, "Available Commands:\n")
	commands, _, _ = strings.Cut(commands, "\n\n")
	for _, match := range commandLine.FindAllStringSubmatch(commands, -1) {
		addCommand(t, now, slices.Concat(words, match[1:]))
	}
}
