package runner

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The error codes that only a target with a device has.
const (
	statusDevice   = 6
	statusNoDevice = 7
)

// StatusError says that the model's run function returned an error code.
type StatusError struct {
	// Name is the prefix of the model's symbols.
	Name   string
	Status int
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s_run returned error %d", e.Name, e.Status)
	meaning := map[int]string{
		1: "INDEX): an index in the data is out of range",
		2: "SHAPE): the data gives a shape that does not fit",
		3: "LIMIT): the data needs more room or more iterations than were planned for",
		4: "WEIGHTS): the board has not set the external weights",
		6: "DEVICE): a call to the device failed",
		8: "RANKS): an exchange failed, or there are not as many ranks as the model's group_size",
	}[e.Status]
	if meaning != "" {
		text += " (" + strings.ToUpper(e.Name) + "_ERROR_" + meaning
	}
	return text
}

var (
	faultLine    = regexp.MustCompile(`(?m)^fault at pc 0x([0-9a-f]+)(.*)$`)
	overflowLine = regexp.MustCompile(`(?m)^stack overflow$`)
)

// diagnose explains a run that ended badly, from what the board printed.
func (im *Image) diagnose(console string, err error) error {
	target := im.deployment.Target
	if overflowLine.MatchString(console) {
		return fmt.Errorf("stack overflow on %s: the firmware needs more than the %d bytes that the board gives",
			target.Name, im.deployment.TestStackBytes())
	}
	if match := faultLine.FindStringSubmatch(console); match != nil {
		place := "pc 0x" + match[1]
		pc, _ := strconv.ParseUint(match[1], 16, 64)
		if function := functionAt(im.path(imageName), pc); function != "" {
			place += " in " + function
		}
		return fmt.Errorf("the firmware faulted on %s at %s%s", target.Name, place, match[2])
	}
	return fmt.Errorf("the firmware failed on %s (%w)%s", target.Name, err, quote(console))
}
