package evaluate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
)

// Decisions say how an output gives a class.
type Decisions struct {
	// Output names it. The default is the first that can give one.
	Output string
	// Classes has their names, in the order of the scores.
	Classes []string
	// Threshold, if set, is the score above which a single one means class 1. The default suits a probability.
	Threshold *float64
}

// classes tells the class of a label and of an output, by its number.
type classes struct {
	// place is that of the output among the ports.
	place int
	// count is 0 for an output that is the number of a class, which may then be any.
	count int
	// threshold is set for a single score. isProbability tells that the user has not set it.
	threshold     *float64
	isProbability bool
	names         []string
	// numbers has that of each name's key.
	numbers map[string]int
}

// key is the same for an accented letter as macOS spells it in a folder's name, and as an editor does.
func key(name string) string { return norm.NFC.String(name) }

var errNoClasses = errors.New("no output gives a class: a row of scores, one score, or a class's number")

func newClasses(s *Subject, d Decisions) (*classes, error) {
	for _, place := range s.results() {
		port := s.Deployment.Outputs[place]
		if d.Output != "" && port.Name != d.Output {
			continue
		}
		if c := classesOf(port, d); c != nil {
			c.place = place
			return c, c.check(port, d)
		} else if d.Output != "" {
			return nil, fmt.Errorf("--scores: output %q is %v, but must be one row of scores", port.Name, port.Slots[0].Shape)
		}
	}
	if d.Output != "" {
		return nil, fmt.Errorf("--scores: the model has no output %q but for a state; smelt inspect lists them", d.Output)
	}
	return nil, errNoClasses
}

// classesOf is nil for an output that gives no class.
func classesOf(port ports.Port, d Decisions) *classes {
	slot, c := port.Slots[0], &classes{names: d.Classes, count: port.Slots[0].Shape.Size()}
	switch {
	case slot.Dynamic || c.count == 0 || c.count > 1 && !slices.Contains(slot.Shape, c.count):
		return nil
	case c.count > 1:
	case slot.Type.IsFloat() || slot.Scale != 0 || d.Threshold != nil:
		if c.count, c.threshold = 2, d.Threshold; d.Threshold == nil {
			c.threshold, c.isProbability = new(0.5), true
		}
	case port.Names != nil:
		c.count, c.names = 0, port.Names
	default:
		c.count = 0
	}
	return c
}

func (c *classes) check(port ports.Port, d Decisions) error {
	c.numbers = map[string]int{}
	for number, name := range c.names {
		if _, twice := c.numbers[key(name)]; !twice {
			c.numbers[key(name)] = number
		} else {
			c.numbers[key(name)] = -1
		}
	}
	switch {
	case d.Threshold != nil && c.threshold == nil:
		return fmt.Errorf("--threshold is for a single score, but output %q has %d", port.Name, c.count)
	case c.names != nil && c.count > 0 && len(c.names) != c.count:
		return fmt.Errorf("--classes names %d classes, but output %q tells %d apart", len(c.names), port.Name, c.count)
	}
	return nil
}

func wholeNumber(label string) (int, bool) {
	v, err := strconv.ParseFloat(label, 64)
	return int(v), err == nil && v == math.Trunc(v) && math.Abs(v) <= math.MaxInt32
}

// learn checks all labels. Names that nothing has put in order are sorted, as training frameworks sort class folders.
func (c *classes) learn(data *dataset.Set) (notices []string, err error) {
	firsts, areNumbers := map[string]int{}, true
	for i := data.Len() - 1; i >= 0; i-- {
		_, isNumber := wholeNumber(data.Label(i))
		firsts[key(data.Label(i))], areNumbers = i, areNumbers && isNumber
	}
	var labels []string
	for _, first := range firsts {
		labels = append(labels, data.Label(first))
	}
	slices.Sort(labels)
	if c.names == nil && !areNumbers {
		if c.count > 0 && len(labels) != c.count {
			const mostShown = 12
			return nil, fmt.Errorf("the labels are %d names, such as %.40q, but the model has %d classes; spell each "+
				"in one way, and list all in its order with --classes, or give --labels none",
				len(labels), labels[:min(len(labels), mostShown)], c.count)
		}
		c.names = labels
		for number, name := range labels {
			c.numbers[key(name)] = number
		}
		notices = append(notices, fmt.Sprintf("the classes are taken to be in sorted order, from %q to %q; --classes "+
			"gives another", labels[0], labels[len(labels)-1]))
	}
	for _, label := range labels {
		if _, err := c.ofLabel(label); err != nil {
			return nil, fmt.Errorf("%s: %w", data.Origin(firsts[key(label)]), err)
		}
	}
	return notices, nil
}

func (c *classes) ofLabel(label string) (int, error) {
	named, isNamed := c.numbers[key(label)]
	switch number, isNumber := wholeNumber(label); {
	case isNamed && named < 0:
		return 0, fmt.Errorf("two classes have the name %q; give each its own", label)
	case isNamed:
		return named, nil
	case !isNumber:
		return 0, fmt.Errorf("its label %q is none of the classes' names; check it against --classes", label)
	case c.count > 0 && (number < 0 || number >= c.count):
		return 0, fmt.Errorf("its label is %d, but the model's classes are 0 to %d; list their labels in its order with "+
			"--classes", number, c.count-1)
	default:
		return c.ofNumber(number)
	}
}

// ofNumber takes a number for a place among the names, unless those are numbers themselves.
func (c *classes) ofNumber(number int) (int, error) {
	if len(c.names) == 0 {
		return number, nil
	} else if _, areNumbers := wholeNumber(c.names[0]); !areNumbers {
		return number, nil
	} else if named, isNamed := c.numbers[strconv.Itoa(number)]; isNamed && named >= 0 {
		return named, nil
	}
	return 0, fmt.Errorf("its label %d is none of the classes' names; check it against --classes", number)
}

// ofOutput gives a tie to the first class, as ArgMax does.
func (c *classes) ofOutput(scores []float64) (int, error) {
	switch {
	case slices.ContainsFunc(scores, math.IsNaN):
		return 0, errors.New("it holds NaN, and so gives no class")
	case c.isProbability && (scores[0] < -0.01 || scores[0] > 1.01):
		return 0, fmt.Errorf("%w: it is %.4g; give --threshold, such as 0 for a logit", errNoProbability, scores[0])
	case c.threshold != nil && scores[0] > *c.threshold:
		return 1, nil
	case c.threshold != nil:
		return 0, nil
	case c.count == 0:
		return int(scores[0]), nil
	}
	return slices.Index(scores, slices.Max(scores)), nil
}

var errNoProbability = errors.New("its one score is no probability")

func (c *classes) name(number int) string {
	if number >= 0 && number < len(c.names) {
		return c.names[number]
	}
	return strconv.Itoa(number)
}
