package cases

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Tally counts outcomes by status.
type Tally struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// Count tallies outcomes.
func Count(outcomes []Outcome) Tally {
	counts := map[Status]int{}
	for _, outcome := range outcomes {
		counts[outcome.Status]++
	}
	return Tally{counts[Passed], counts[Failed], counts[Skipped]}
}

func (t Tally) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d skipped", t.Passed, t.Failed, t.Skipped)
}

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitTotals
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Time    string       `xml:"time,attr"`
	Failure *junitReason `xml:"failure"`
	Skipped *junitReason `xml:"skipped"`
	Notices string       `xml:"system-err,omitempty"`
}

type junitReason struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the outcomes as a JUnit XML file, with a suite for each target.
func JUnit(targets []string, outcomes []Outcome) ([]byte, error) {
	suites := junitSuites{junitTotals: totals(strings.Join(targets, ","), outcomes)}
	for _, target := range targets {
		own := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return o.Target != target })
		suites.Suites = append(suites.Suites, junitSuite{totals(target, own), Count(own).Skipped, junitCases(own)})
	}
	text, err := xml.MarshalIndent(suites, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text), err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

func totals(target string, outcomes []Outcome) junitTotals {
	var total time.Duration
	for _, outcome := range outcomes {
		total += outcome.Duration
	}
	return junitTotals{Name: "smelt " + target, Tests: len(outcomes), Failures: Count(outcomes).Failed, Time: seconds(total)}
}

func junitCases(outcomes []Outcome) []junitCase {
	var all []junitCase
	for _, outcome := range outcomes {
		c := junitCase{
			Name: outcome.Name, Class: outcome.Target, Time: seconds(outcome.Duration),
			Notices: strings.Join(outcome.Notices, "\n"),
		}
		if outcome.Err != nil {
			firstLine, _, _ := strings.Cut(outcome.Err.Error(), "\n")
			if reason := (&junitReason{firstLine, outcome.Err.Error()}); outcome.Status == Skipped {
				c.Skipped = reason
			} else {
				c.Failure = reason
			}
		}
		all = append(all, c)
	}
	return all
}
