package report

import (
	"strings"

	"github.com/smelt/smelt/runner/cases"
)

// Outcome reports one test case.
type Outcome struct {
	Name     string       `json:"name"`
	Status   cases.Status `json:"status"`
	Reason   string       `json:"reason,omitempty"`
	Seconds  float64      `json:"seconds"`
	Frozen   []string     `json:"frozen"`
	Notices  []string     `json:"notices"`
	Target   string       `json:"target"`
	Expected bool         `json:"expected_failure,omitempty"`
	Cached   bool         `json:"cached"`
	cases.Costs

	namesTarget bool
}

// Case describes an outcome. Its text names the target if that is one of several.
func Case(o cases.Outcome, severalTargets bool) Outcome {
	described := Outcome{
		Name: o.Name, Status: o.Status, Seconds: float64(o.Duration.Milliseconds()) / 1000,
		Frozen: list(o.Frozen), Notices: list(o.Notices),
		Target: o.Target, Expected: o.Expected, Cached: o.Cached, Costs: o.Costs, namesTarget: severalTargets,
	}
	if o.Err != nil {
		described.Reason = o.Err.Error()
	}
	return described
}

// Label names the case as a list of expected failures does.
func (o Outcome) Label() string {
	if o.namesTarget {
		return "[" + plain(o.Target) + "] " + plain(o.Name)
	}
	return plain(o.Name)
}

func (o Outcome) text(p *page) {
	verdict := map[cases.Status]string{cases.Passed: "PASS", cases.Failed: "FAIL", cases.Skipped: "SKIP"}[o.Status]
	if o.Expected {
		verdict = "XFAIL"
	}
	if o.Reason == "" {
		p.linef("%s %s", verdict, o.Label())
	} else {
		p.linef("%s %s: %s", verdict, o.Label(), strings.ReplaceAll(o.Reason, "\n", "\n    "))
	}
}

type tested struct {
	Target string `json:"target"`
	cases.Tally
	Cases   []Outcome `json:"cases"`
	Notices []string  `json:"notices"`
	Targets []string  `json:"targets"`
}

// Tested reports a whole test run. Its text is only the last line, since each Case is printed as it ends.
func Tested(targets []string, outcomes []cases.Outcome, notices []string) Report {
	r := tested{targets[0], cases.Count(outcomes), []Outcome{}, list(notices), targets}
	for _, o := range outcomes {
		r.Cases = append(r.Cases, Case(o, false))
	}
	return r
}

func (r tested) text(p *page) {
	p.linef("%v", r.Tally)
}
