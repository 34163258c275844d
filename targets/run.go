package targets

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Run says how to run an image.
type Run struct {
	// Command is a program and its arguments, in which {image} stands for the image's path. It is empty where the
	// image itself is the program.
	Command []string `yaml:"command"`
	// Flash takes the place of Command on a board with a serial port. It writes the image, resets the board, and ends.
	Flash  []string `yaml:"flash"`
	Serial Serial   `yaml:"serial"`
	// Exclusive names a board or a probe. Of all targets that give that name, one image runs at a time.
	Exclusive string `yaml:"exclusive"`
	// Package is the Debian package of the program.
	Package string `yaml:"package"`
	// Identify is a command that prints which device runs the images, so that what was tuned on it is kept apart.
	Identify []string `yaml:"identify"`
	// Lacks names the processor that a native image needs, if this machine has none.
	Lacks string `yaml:"-"`
	// IsNew says that the target is a user's, and that its own manifest says what runs the images.
	IsNew bool `yaml:"-"`
}

// Serial is the line over which a board gets its inputs and gives its outputs, in place of semihosting.
type Serial struct {
	// Port is empty if there is no such line. The commands have it as {port}.
	Port string `yaml:"port"`
	Baud int    `yaml:"baud"`
}

// PseudoTerminal is the port of an emulator, for which each run makes a new one.
const PseudoTerminal = "pty"

// IsPhysical reports whether all runs share the port.
func (s Serial) IsPhysical() bool { return s.Port != "" && s.Port != PseudoTerminal }

// Starter is the command that starts an image: Flash or Command.
func (r Run) Starter() []string {
	if len(r.Flash) > 0 {
		return r.Flash
	}
	return r.Command
}

// IsExclusive reports whether only one image runs at a time.
func (r Run) IsExclusive() bool { return r.Exclusive != "" || r.Serial.IsPhysical() }

// settleRun lets the one of command and flash that a manifest gives replace the other, and checks the result.
func (h *Hardware) settleRun(own Run, isUsers bool, at yamlfile.Node) error {
	const defaultBaud, leastBaud, mostBaud = 115_200, 300, 100_000_000
	r := &h.Run
	r.IsNew = isUsers && len(own.Starter()) > 0
	if own.Flash != nil && own.Command == nil {
		r.Command = nil
	} else if own.Command != nil && own.Flash == nil {
		r.Flash = nil
	}
	if r.Serial.Baud == 0 {
		r.Serial.Baud = defaultBaud
	}
	mentions := func(word string) bool {
		return slices.ContainsFunc(r.Starter(), func(argument string) bool { return strings.Contains(argument, word) })
	}
	switch flashes, port := len(r.Flash) > 0, r.Serial.Port; {
	case flashes && len(r.Command) > 0:
		return at.At("flash").Errorf("give flash for a program that ends once the board runs, or else command; not both")
	case flashes && !mentions("{image}"):
		return at.At("flash").Errorf("flash must be a list of arguments, one of which has \"{image}\"")
	case !h.Native() && !mentions("{image}"):
		return at.At("command").Errorf("the command must be a list of arguments, one of which has \"{image}\"")
	case flashes && !r.Serial.IsPhysical():
		return at.At("flash").Errorf("flash needs the board's port, as in \"serial: {port: /dev/ttyACM0}\"")
	case r.Serial.Baud < leastBaud || r.Serial.Baud > mostBaud:
		return at.At("serial").Errorf("baud must be from %d to %d", leastBaud, mostBaud)
	case port == "" && own.Serial.Baud != 0:
		return at.At("serial").Errorf("serial needs a port, such as /dev/ttyACM0, COM3, or pty for an emulator")
	case port == "":
		return nil
	case !h.BareMetal():
		return at.At("serial").Errorf("only a board with a linker script can use a serial port; extend one such as cortex-m4")
	case port == PseudoTerminal && !mentions("{port}"):
		return at.At("serial").Errorf("the port pty needs a command that opens \"{port}\"")
	case h.Native() || !flashes && own.Command == nil && own.Serial.IsPhysical():
		return at.At("serial").Errorf("a serial port needs a flash command beside it, which writes \"{image}\" to the board")
	}
	return nil
}
