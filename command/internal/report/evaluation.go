package report

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/runner/evaluate"
)

// Floors are the least figures that pass. Accuracy and Agreement are percentages. Each may be nil.
type Floors struct{ Accuracy, Agreement, SNR *float64 }

// Evaluation is the report of smelt evaluate.
type Evaluation struct {
	Model   string `json:"model"`
	Target  string `json:"target"`
	Samples int    `json:"samples"`
	Scores  string `json:"scores,omitempty"`
	// Accuracy is nil with no labels.
	Accuracy         *confusion      `json:"accuracy,omitempty"`
	Against          *against        `json:"against,omitempty"`
	Outputs          []outputFigures `json:"outputs"`
	Instructions     int64           `json:"mean_instructions,omitempty"`
	MostInstructions int64           `json:"max_instructions,omitempty"`
	Cycles           int64           `json:"mean_cycles,omitempty"`
	MostCycles       int64           `json:"max_cycles,omitempty"`
	Failures         []string        `json:"failures"`
	Notices          []string        `json:"notices"`
}

type against struct {
	Model     string     `json:"model"`
	Accuracy  *share     `json:"accuracy,omitempty"`
	Agreement *confusion `json:"agreement,omitempty"`
}

type outputFigures struct {
	Name     string   `json:"name"`
	Low      *float64 `json:"min"`
	High     *float64 `json:"max"`
	SNR      *float64 `json:"snr_db,omitempty"`
	MaxError *float64 `json:"max_error,omitempty"`
	Worst    string   `json:"worst_sample,omitempty"`
}

// Evaluated reports how a model did, and which floors it has missed. Other may be nil.
func Evaluated(subject, other *evaluate.Subject, result *evaluate.Result, floors Floors, notices []string) *Evaluation {
	r := &Evaluation{
		Model: subject.Path, Target: subject.Deployment.Target.Name, Samples: result.Samples, Scores: result.Scores,
		Accuracy: confusionOf(result.Labelled, result.Samples), Outputs: []outputFigures{}, Failures: []string{},
		Instructions: result.Instructions / int64(result.Samples), MostInstructions: result.MostInstructions,
		Cycles: result.Cycles / int64(result.Samples), MostCycles: result.MostCycles, Notices: list(notices),
	}
	r.hold("accuracy", r.Accuracy, floors.Accuracy)
	if other != nil {
		r.Against = &against{Model: other.Path, Agreement: confusionOf(result.Compared, result.Samples)}
		if c := result.OtherLabelled; c != nil {
			r.Against.Accuracy = new(shareOf(c.Right, result.Samples))
		}
		r.hold("agreement", r.Against.Agreement, floors.Agreement)
	}
	for _, y := range result.Outputs {
		figures := outputFigures{Name: y.Name, Worst: y.Worst}
		if y.Low <= y.High {
			figures.Low, figures.High = &y.Low, &y.High
		}
		if y.IsCompared {
			figures.SNR, figures.MaxError = new(math.Floor(y.SNR()*100)/100), &y.Largest
		}
		if r.Outputs = append(r.Outputs, figures); floors.SNR != nil && y.SNR() < *floors.SNR {
			r.Failures = append(r.Failures,
				fmt.Sprintf("output %q has %v dB, below --min-snr %v", y.Name, *figures.SNR, *floors.SNR))
		}
	}
	return r
}

func (r *Evaluation) hold(name string, c *confusion, floor *float64) {
	switch {
	case floor == nil:
	case c == nil:
		r.Failures = append(r.Failures, fmt.Sprintf("there is no %s for --min-%[1]s, since no output gives a class", name))
	case c.Percent < *floor:
		r.Failures = append(r.Failures, fmt.Sprintf("the %s is %v, below --min-%[1]s %[3]v", name, c.share, *floor))
	}
}

func (r *Evaluation) figures() []figure {
	figures := []figure{{"samples", grouped(r.Samples)}}
	if r.Accuracy != nil {
		figures = append(figures, figure{"accuracy", r.Accuracy.String()})
	}
	if a := r.Against; a != nil && a.Accuracy != nil {
		figures = append(figures, figure{"accuracy of the other", a.Accuracy.String()})
	}
	if a := r.Against; a != nil && a.Agreement != nil {
		figures = append(figures, figure{"agreement", a.Agreement.String()})
	}
	if r.Instructions > 0 {
		figures = append(figures, figure{"mean instructions", grouped(r.Instructions)})
	}
	if r.Cycles > 0 {
		figures = append(figures, figure{"mean cycles", grouped(r.Cycles)})
	}
	return figures
}

func (r *Evaluation) outputTable() section {
	s := section{Title: "Outputs", Head: []string{"output", "range"}}
	if r.Against != nil {
		s.Head = append(s.Head, "signal to noise", "largest error", "on")
	}
	for _, y := range r.Outputs {
		cells := []string{y.Name, "not finite"}
		if y.Low != nil {
			cells[1] = span(*y.Low, *y.High)
		}
		if y.SNR != nil {
			cells = append(cells, decibelsText(*y.SNR), fmt.Sprintf("%.3g", *y.MaxError), y.Worst)
		}
		s.Rows = append(s.Rows, sectionRow{Cells: cells})
	}
	return s
}

// judged is the labels' matrix or, if there are none, that of the other model's classes. It may be nil.
func (r *Evaluation) judged() (c *confusion, by string) {
	if r.Accuracy == nil && r.Against != nil {
		return r.Against.Agreement, "other"
	}
	return r.Accuracy, "label"
}

func (r *Evaluation) text(p *page) {
	if c, by := r.judged(); c != nil {
		c.text(p, by)
	}
	if r.Against != nil {
		r.outputTable().text(p)
	}
	rows := [][]string{{"target", r.Target}}
	if r.Against != nil {
		rows = append(rows, []string{"against", r.Against.Model})
	}
	for _, f := range r.figures() {
		rows = append(rows, []string{f.Name, f.Value})
	}
	p.table(rows...)
}

func (r *Evaluation) page() figuresPage {
	p := figuresPage{Title: r.Model + " on " + r.Target, Figures: r.figures(), Failures: r.Failures, Notices: r.Notices}
	if r.Against != nil {
		p.Title += ", against " + r.Against.Model
	}
	p.Sections = []section{r.outputTable()}
	if c, by := r.judged(); c != nil {
		p.Sections = append(p.Sections, c.sections(by)...)
	}
	return p
}

func span(low, high float64) string { return fmt.Sprintf("%.4g to %.4g", low, high) }
