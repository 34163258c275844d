package command

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/templates/emit"
)

// placementFlags say where the firmware keeps the weights and the arena.
type placementFlags emit.Placement

func (f *placementFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.ExternalWeights, "external-weights", false,
		"keep the weights in one checksummed blob, outside the code")
	flags.StringVar(&f.WeightsSection, "weights-section", "", "put the weights in this linker `section`")
	flags.StringVar(&f.ArenaSection, "arena-section", "", "define the arena, as NAME_arena, in this linker `section`")
}

var sectionName = regexp.MustCompile(`^[\w.,$]*$`)

func (f *placementFlags) check() error {
	const form = "must have only letters, digits, dots and underscores"
	switch {
	case !sectionName.MatchString(f.WeightsSection):
		return usagef("--weights-section %q %s", f.WeightsSection, form)
	case !sectionName.MatchString(f.ArenaSection):
		return usagef("--arena-section %q %s", f.ArenaSection, form)
	case f.ExternalWeights && f.WeightsSection != "":
		return usagef("external weights lie in no section; leave out --weights-section or --external-weights")
	}
	return nil
}
