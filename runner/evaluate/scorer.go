package evaluate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// mostListed bounds the samples that a result names.
const mostListed = 100

// Result is how a model did.
type Result struct {
	Samples int
	// Scores names the output that gives the class, if one does.
	Scores string
	// Labelled holds the model's classes against the labels, and OtherLabelled the other model's. Compared holds them
	// against the other model's. Each may be nil.
	Labelled, OtherLabelled, Compared *Confusion
	Outputs                           []*Output
	// Instructions is the sum over all runs, on an emulator. MostInstructions is that of the longest.
	Instructions, MostInstructions int64
	// Cycles and MostCycles are the same on a board that counts cycles.
	Cycles, MostCycles int64
	Notices            []string
}

// Output is the range of an output's finite values and, if IsCompared, its error beside the other model's.
type Output struct {
	Name       string
	Low, High  float64
	IsCompared bool
	quantize.Noise
	// Worst names the sample with the largest error.
	Worst        string
	place, other int
}

// Confusion counts the samples by the class that they should have, and the one that they were given.
type Confusion struct {
	Right int
	// Classes has the names of those that occur, in the model's order. Cells has no zeros, and is sorted.
	Classes []string
	Cells   []Cell
	// Wrong has the first samples that were given another class.
	Wrong  []Mistake
	counts map[[2]int]int
}

// Cell counts samples. Want and Got are places in Classes.
type Cell struct{ Want, Got, Count int }

// Mistake is a sample that was given the wrong class.
type Mistake struct{ Origin, Want, Got string }

type scorer struct {
	Result
	subject, other *Subject
	// classes is nil if no output gives one.
	classes *classes
	// otherScores is the place of the other model's output that gives its class.
	otherScores int
}

func newScorer(subject, other *Subject, d Decisions) (s *scorer, err error) {
	s = &scorer{subject: subject, other: other, Result: Result{Samples: subject.Data.Len()}}
	for _, place := range subject.results() {
		s.Outputs = append(s.Outputs, &Output{
			Name: subject.Deployment.Outputs[place].Name, Low: math.Inf(1), High: math.Inf(-1), place: place,
		})
	}
	if len(s.Outputs) == 0 {
		return nil, fmt.Errorf("%s has no output to judge, only states and sequences", subject.Path)
	} else if other != nil {
		if err := s.pairOutputs(); err != nil {
			return nil, err
		}
	}
	switch s.classes, err = newClasses(subject, d); {
	case errors.Is(err, errNoClasses) && other != nil && d.Classes == nil && d.Threshold == nil:
		return s, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", subject.Path, err)
	}
	scores := s.Outputs[slices.Index(subject.results(), s.classes.place)]
	s.Scores, s.otherScores = scores.Name, scores.other
	if other != nil {
		s.Compared = &Confusion{}
	}
	if !subject.Data.HasLabels() {
		return s, nil
	}
	if s.Labelled = (&Confusion{}); other != nil {
		s.OtherLabelled = &Confusion{}
	}
	s.Notices, err = s.classes.learn(subject.Data)
	return s, err
}

// pairOutputs goes by name or, if the models share no name, by position.
func (s *scorer) pairOutputs() error {
	theirs, places := s.other.Deployment.Outputs, s.other.results()
	find := func(y *Output) int {
		return slices.IndexFunc(theirs, func(p ports.Port) bool { return p.Name == y.Name })
	}
	byName := len(places) != len(s.Outputs) || slices.ContainsFunc(s.Outputs, func(y *Output) bool { return find(y) >= 0 })
	for i, y := range s.Outputs {
		if y.other, y.IsCompared = find(y), true; !byName {
			y.other = places[i]
		} else if !slices.Contains(places, y.other) {
			return fmt.Errorf("%s has no output %q, which %s has", s.other.Path, y.Name, s.subject.Path)
		}
		mine, other := s.subject.Deployment.Outputs[y.place].Slots[0], theirs[y.other].Slots[0]
		if !squeezed(mine.Shape).Equal(squeezed(other.Shape)) {
			return fmt.Errorf("output %q is %v in %s, but %v in %s",
				y.Name, mine.Shape, s.subject.Path, other.Shape, s.other.Path)
		}
	}
	return nil
}

func squeezed(shape tensor.Shape) tensor.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 1 })
}

// add scores a sample. Theirs is the other model's run, if there is one.
func (s *scorer) add(sample int, ours, theirs *runner.Result) error {
	s.Instructions, s.MostInstructions = s.Instructions+ours.Instructions, max(s.MostInstructions, ours.Instructions)
	s.Cycles, s.MostCycles = s.Cycles+ours.Cycles, max(s.MostCycles, ours.Cycles)
	for _, y := range s.Outputs {
		got := s.subject.output(ours, y.place)
		for _, v := range got {
			if math.Abs(v) <= math.MaxFloat64 {
				y.Low, y.High = min(y.Low, v), max(y.High, v)
			}
		}
		if theirs != nil {
			before := y.Largest
			if y.Compare(s.other.output(theirs, y.other), got); y.Largest > before {
				y.Worst = s.subject.Data.Origin(sample)
			}
		}
	}
	if s.classes == nil {
		return nil
	}
	err := s.decide(sample, ours, theirs)
	if errors.Is(err, errNoProbability) && s.Labelled == nil { // It is a regression, which has only its error.
		s.classes, s.Compared, s.Scores = nil, nil, ""
		return nil
	}
	return err
}

func (s *scorer) decide(sample int, ours, theirs *runner.Result) error {
	classOf := func(of *Subject, run *runner.Result, place int) (int, error) {
		class, err := s.classes.ofOutput(of.output(run, place))
		if err != nil {
			return 0, fmt.Errorf("%s: output %q on %s: %w", of.Path, s.Scores, of.Data.Origin(sample), err)
		}
		return class, nil
	}
	got, err := classOf(s.subject, ours, s.classes.place)
	var other, label int
	if err == nil && theirs != nil {
		other, err = classOf(s.other, theirs, s.otherScores)
	}
	if err == nil && s.Labelled != nil {
		label, err = s.classes.ofLabel(s.subject.Data.Label(sample))
	}
	if err == nil {
		s.count(s.Labelled, sample, label, got)
		s.count(s.OtherLabelled, sample, label, other)
		s.count(s.Compared, sample, other, got)
	}
	return err
}

func (s *scorer) count(c *Confusion, sample, want, got int) {
	if c == nil {
		return
	} else if c.counts == nil {
		c.counts = map[[2]int]int{}
	}
	if c.counts[[2]int{want, got}]++; want == got {
		c.Right++
	} else if len(c.Wrong) < mostListed {
		c.Wrong = append(c.Wrong, Mistake{s.subject.Data.Origin(sample), s.classes.name(want), s.classes.name(got)})
	}
}

func (s *scorer) finish() *Result {
	for _, c := range []*Confusion{s.Labelled, s.OtherLabelled, s.Compared} {
		if c != nil {
			c.tabulate(s.classes)
		}
	}
	const notableShare = 0.01
	if share := s.subject.Data.Clipped(); share > notableShare {
		s.Notices = append(s.Notices, fmt.Sprintf("%.1f%% of the data lies beyond the range of the integer input, and is "+
			"clipped; check --scale, --mean and --std", 100*share))
	}
	return &s.Result
}

func (c *Confusion) tabulate(classes *classes) {
	places := map[int]int{}
	for pair := range c.counts {
		places[pair[0]], places[pair[1]] = 0, 0
	}
	for place, number := range slices.Sorted(maps.Keys(places)) {
		places[number], c.Classes = place, append(c.Classes, classes.name(number))
	}
	for pair, count := range c.counts {
		c.Cells = append(c.Cells, Cell{places[pair[0]], places[pair[1]], count})
	}
	slices.SortFunc(c.Cells, func(a, b Cell) int { return cmp.Or(a.Want-b.Want, a.Got-b.Got) })
}
