package cases

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
)

const baselineVersion = 1

// interruptBytes is what a timer's interrupt may add to the stack: a Cortex-M's frame, its alignment and the handler's.
const interruptBytes = 48

// Baseline is the recorded costs of cases.
type Baseline struct {
	Version int `json:"version"`
	// Targets has the costs by the name of the target, and then by that of the case.
	Targets map[string]map[string]Costs `json:"targets"`

	file string
}

// ReadBaseline reads a baseline. If there is no such file, the baseline is empty and the error wraps fs.ErrNotExist.
func ReadBaseline(file string) (*Baseline, error) {
	text, err := fileio.ReadText(file)
	if err != nil {
		return &Baseline{Version: baselineVersion, file: file}, err
	}
	b := &Baseline{file: file}
	err = json.Unmarshal(text, b)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	at := func(offset int64) string { return fmt.Sprint(file, ":", 1+bytes.Count(text[:offset], []byte("\n"))) }
	switch {
	case malformed:
		return nil, fmt.Errorf("%s: %w; mend its JSON, or give another file", at(syntax.Offset), err)
	case b.Version > baselineVersion:
		return nil, fmt.Errorf("%s has version %d, but this Smelt reads only up to %d; use a newer one",
			file, b.Version, baselineVersion)
	case isMistyped && b.Version == baselineVersion && reflect.Zero(mistyped.Type).CanInt():
		return nil, fmt.Errorf("%s: a cost must be a whole number, with no point or quotes", at(mistyped.Offset))
	case err != nil || b.Version < 1 || b.Targets == nil && hasOtherKeys(text):
		return nil, fmt.Errorf(`%s is no baseline, which has a "version" and "targets"; give another file`, file)
	}
	return b, nil
}

// hasOtherKeys tells Smelt's other files, which have a version too, from a baseline that is empty.
func hasOtherKeys(text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&Baseline{}) != nil
}

// Judge fails a case that passed if a cost has grown by more than a percentage, or if the case is not recorded.
func (b *Baseline) Judge(o *Outcome, percent float64) {
	if o.Status != Passed {
		return
	}
	name := nameIn(b.file, o.Name)
	old, found := b.Targets[o.Target][name]
	if !found {
		o.Status = Failed
		o.Err = fmt.Errorf("%s has no costs for %q on %s; add them with --update-baseline", b.file, name, o.Target)
		return
	}
	if old.Instructions > 0 && o.Costs.Instructions == 0 || old.Cycles > 0 && o.Costs.Cycles == 0 {
		o.Status = Failed
		o.Err = fmt.Errorf("%s has costs in a unit that %s no longer counts; record them again with --update-baseline",
			b.file, o.Target)
		return
	}
	var grown, shrunk, unjudged []string
	compare := func(what string, old, now int64, noise float64) {
		change := fmt.Sprintf("%s from %d to %d", what, old, now)
		if old > 0 {
			change += fmt.Sprintf(" (%+.2f%%)", 100*float64(now-old)/float64(old))
		}
		if allowed := float64(old)*percent/100 + noise; float64(now-old) > allowed {
			grown = append(grown, change)
		} else if float64(old-now) > allowed {
			shrunk = append(shrunk, change)
		}
	}
	compare("instructions", old.Instructions, o.Costs.Instructions, 0)
	if old.EstimatedCycles > 0 && o.Costs.EstimatedCycles > 0 {
		compare("estimated cycles", old.EstimatedCycles, o.Costs.EstimatedCycles, 0)
	}
	compareMeasured := func(what string, old, now int64, noise float64) {
		if old > 0 && now > 0 {
			compare(what, old, now, noise)
		} else if old > 0 || now > 0 {
			unjudged = append(unjudged, what)
		}
	}
	compareMeasured("cycles", old.Cycles, o.Costs.Cycles, float64(old.Cycles)*o.noise/100)
	compareMeasured("nanoseconds", old.Nanoseconds, o.Costs.Nanoseconds, float64(old.Nanoseconds)*o.noise/100)
	compareMeasured("stack bytes", old.StackBytes, o.Costs.StackBytes, interruptBytes)
	if len(unjudged) > 0 {
		o.Notices = append(o.Notices, strings.Join(unjudged, " and ")+
			" are not judged, since only one of the baseline and this run has them")
	}
	compare("RAM bytes", old.RAMBytes, o.Costs.RAMBytes, 0)
	compare("flash bytes", old.FlashBytes, o.Costs.FlashBytes, 0)
	if len(grown) > 0 {
		o.Status = Failed
		o.Err = fmt.Errorf("it costs over %v%% more than %s allows: %s; if that is meant, give --update-baseline",
			percent, b.file, strings.Join(grown, ", "))
	} else if len(shrunk) > 0 {
		o.Notices = append(o.Notices, "it costs less: "+strings.Join(shrunk, ", ")+"; --update-baseline keeps the gain")
	}
}

// UpdateBaseline records the costs of the cases that passed, and keeps all other entries.
func UpdateBaseline(file string, outcomes []Outcome) error {
	return fileio.Edit(file, func() ([]byte, error) { return updatedBaseline(file, outcomes) })
}

func updatedBaseline(file string, outcomes []Outcome) ([]byte, error) {
	b, err := ReadBaseline(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if b.Targets == nil {
		b.Targets = map[string]map[string]Costs{}
	}
	for _, o := range outcomes {
		if o.Status != Passed {
			continue
		}
		if b.Targets[o.Target] == nil {
			b.Targets[o.Target] = map[string]Costs{}
		}
		b.Targets[o.Target][nameIn(file, o.Name)] = o.Costs
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(b)
	return text.Bytes(), err
}
