package report

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/tensor"
)

// How many elements of an output are shown. --output writes them all.
const (
	valuesInText = 16
	valuesInJSON = 1024
)

type ran struct {
	summary
	Frozen []string `json:"frozen"`
	measured
	*estimate
	RAMBytes    int           `json:"ram_bytes"`
	StaticBytes int           `json:"static_bytes"`
	StackBytes  int           `json:"stack_bytes"`
	FlashBytes  int           `json:"flash_bytes"`
	Verify      *verification `json:"verify,omitempty"`
	Profile     *profile      `json:"profile,omitempty"`
}

// Ran reports the outputs and the costs of a run.
func Ran(d *deployer.Deployment, result *runner.Result, sizes runner.Sizes, probes Probes) Report {
	r := ran{
		summary: summarise(d), Frozen: list(d.Frozen), FlashBytes: sizes.FlashBytes,
		StaticBytes: sizes.StaticBytes, StackBytes: result.StackBytes,
		RAMBytes: d.ArenaBytes + sizes.StaticBytes + result.StackBytes,
		Verify:   describeFindings(d, probes.Verified), Profile: describeCosts(d, probes.Profile, result),
		estimate: describeEstimate(d.Target.Timing, result.EstimatedCycles),
	}
	r.measured = measuredIn(result.Unit, result.Cost())
	if clock := d.Target.Timing.ClockMHz; result.Unit == runner.Cycles && clock > 0 {
		r.Nanoseconds = new(int64(math.Round(1000 * float64(result.Cycles) / clock)))
	}
	for i, t := range result.Outputs {
		output := &r.Outputs[i]
		output.Shape, output.Values, output.Truncated = list(t.Shape), []any{}, t.Size() > valuesInJSON
		for k := range min(t.Size(), valuesInJSON) {
			output.Values = append(output.Values, value(t.At(k)))
		}
	}
	return r
}

// value spells an element exactly. JSON has no numbers that are not finite, so those are strings.
func value(s tensor.Scalar) any {
	switch x := s.Float(); {
	case s.Type == tensor.Bool:
		return x != 0
	case s.Type.IsUnsigned():
		return uint64(s.Int())
	case !s.Type.IsFloat():
		return s.Int()
	case math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Sprint(x)
	default:
		return json.Number(strconv.FormatFloat(x, 'g', -1, max(s.Type.Bits(), 32)))
	}
}

func (r ran) text(p *page) {
	for i, output := range r.Outputs {
		p.table(output.row("output", i))
		var words []string
		for _, v := range output.Values[:min(len(output.Values), valuesInText)] {
			words = append(words, fmt.Sprint(v))
		}
		if len(output.Values) > valuesInText {
			words = append(words, "...")
		}
		p.linef("  [%s]", strings.Join(words, " "))
	}
	if r.Profile != nil {
		r.Profile.text(p)
	}
	rows := [][]string{{"target", r.Target}}
	if r.Verify != nil {
		rows = append(rows, []string{"verify", r.Verify.String()})
	}
	if len(r.Frozen) > 0 {
		rows = append(rows, []string{"frozen", strings.Join(r.Frozen, ", ")})
	}
	for _, f := range r.costFigures() {
		rows = append(rows, []string{f.Name, f.Value})
	}
	if r.estimate != nil {
		rows = append(rows, []string{"estimated cycles", grouped(r.Cycles) + " (" + r.Model.String() + ")"})
		if r.Milliseconds > 0 {
			rows = append(rows, []string{"estimated time", r.time()})
		}
	}
	p.linef("")
	p.table(append(rows,
		[]string{"RAM", fmt.Sprintf("%s (arena %s, static data %s, stack %s)", byteCount(r.RAMBytes),
			grouped(r.ArenaBytes), grouped(r.StaticBytes), grouped(r.StackBytes))},
		[]string{"flash", byteCount(r.FlashBytes)})...)
}
