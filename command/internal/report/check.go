package report

import "github.com/smelt/smelt/runner/targetcheck"

// Check reports on a target's bindings. As text it is only the tally, since each binding is printed when it is done.
type Check struct {
	Target   string           `json:"target"`
	Passed   int              `json:"passed"`
	Failed   int              `json:"failed"`
	Skipped  int              `json:"skipped"`
	Bindings []checkedBinding `json:"bindings"`
}

type checkedBinding struct {
	Kernel string `json:"kernel"`
	Kind   string `json:"kind"`
	Status string `json:"status"`
	Cases  int    `json:"cases"`
	Case   string `json:"case,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Declared is the rounding or the tolerance by which it was judged.
	Declared string `json:"declared,omitempty"`
}

// Add counts a result, and returns the report of it alone.
func (r *Check) Add(result targetcheck.Result) Report {
	b := checkedBinding{result.Kernel, result.Kind, "passed", result.Cases, result.Case, result.Reason, result.Accuracy.String()}
	count := &r.Passed
	if b.Case != "" {
		b.Status, count = "failed", &r.Failed
	} else if b.Reason != "" {
		b.Status, count = "skipped", &r.Skipped
	}
	*count++
	r.Bindings = append(r.Bindings, b)
	return b
}

func (r Check) text(p *page) {
	p.linef("%d passed, %d failed, %d skipped", r.Passed, r.Failed, r.Skipped)
}

func (b checkedBinding) text(p *page) {
	switch b.Status {
	case "passed":
		declared := ""
		if b.Declared != "" {
			declared = ", with " + b.Declared + ", so its bits may differ from other targets'"
		}
		p.linef("PASS %s: %d cases%s", plain(b.Kernel), b.Cases, declared)
	case "skipped":
		p.linef("SKIP %s: %s", plain(b.Kernel), b.Reason)
	default:
		p.linef("FAIL %s\n  smallest case: %s\n  %s", plain(b.Kernel), b.Case, b.Reason)
	}
}
