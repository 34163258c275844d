// Package evaluate runs many samples through a model's generated code, and scores the outputs against labels or
// against those of another model.
//
// This package is no stable API.
package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/smelt/smelt/runner"
)

// Options say how to run and to score.
type Options struct {
	Decisions
	// Against, if set, is the model to compare with.
	Against *Subject
	// Timeout bounds one start of the firmware.
	Timeout  time.Duration
	Progress func(string)
}

// Evaluation is a comparison that is ready to run.
type Evaluation struct {
	Options
	subjects []*Subject
	scorer   *scorer
}

// New checks all that it can without running anything.
func New(s *Subject, o Options) (*Evaluation, error) {
	e := &Evaluation{Options: o, subjects: []*Subject{s}}
	if other := o.Against; other != nil {
		if e.subjects = append(e.subjects, other); other.Data.Len() != s.Data.Len() {
			return nil, fmt.Errorf("the data is %d samples for %s, but %d for %s; compare models whose inputs are alike",
				s.Data.Len(), s.Path, other.Data.Len(), other.Path)
		}
	}
	var err error
	e.scorer, err = newScorer(s, o.Against, o.Decisions)
	return e, err
}

// Run builds each model once, and runs every sample. It keeps only sums and counts of the outputs.
func (e *Evaluation) Run(ctx context.Context) (result *Result, err error) {
	for _, s := range e.subjects {
		if err := runner.Check(s.Deployment.Target); err != nil {
			return nil, err
		}
		e.Progress("building for " + s.Deployment.Target.Name)
		if s.image, err = runner.Build(ctx, s.Deployment, runner.BuildOptions{Quick: true}); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Path, err)
		}
		defer func() { err = errors.Join(err, s.image.Close()) }()
	}
	// One start of an emulator serves many samples: as many as take about a second, and fit a buffer.
	const bufferBytes, overheadBytes, boardShare = 16 << 20, 1 << 10, 8
	main, size, roundTime := e.subjects[0], 1, time.Second
	if e.isOnBoard() { // Each start takes seconds, and wears its flash.
		roundTime = cmp.Or(e.Timeout, runner.DefaultTimeout) / boardShare
	}
	for done, count := 0, main.Data.Len(); done < count; {
		e.Progress(fmt.Sprintf("running on %s: %d of %d samples", main.Deployment.Target.Name, done, count))
		parts, start := e.nextParts(done, size), time.Now()
		if err := e.runParts(ctx, parts); err != nil {
			return nil, err
		}
		if done = parts[len(parts)-1].end; time.Since(start) < roundTime {
			size = min(4*size, bufferBytes/(main.bytesPerRun()+overheadBytes)+1)
		}
	}
	return e.scorer.finish(), nil
}

func (e *Evaluation) isOnBoard() bool { return e.subjects[0].Deployment.Target.Run.IsExclusive() }

// nextParts gives each processor up to size samples. With a state they are of one sequence, whose rest must wait.
func (e *Evaluation) nextParts(first, size int) (parts []span) {
	data, hasState := e.subjects[0].Data, slices.ContainsFunc(e.subjects, (*Subject).hasState)
	if slices.ContainsFunc(e.subjects, (*Subject).hasVariables) {
		size = data.Len()
	}
	most := runtime.GOMAXPROCS(0)
	if e.isOnBoard() {
		most = 1
	}
	for len(parts) < most && first < data.Len() && (!hasState || parts == nil || data.Begins(first)) {
		end := first + 1
		for end < data.Len() && end-first < size && (!hasState || !data.Begins(end)) {
			end++
		}
		parts, first = append(parts, span{first, end}), end
	}
	return parts
}

// runParts runs them at once, but scores them in order, so that the result is the same on every machine.
func (e *Evaluation) runParts(ctx context.Context, parts []span) error {
	results, failures := make([][2][]*runner.Result, len(parts)), make([]error, len(parts))
	var group sync.WaitGroup
	for i, part := range parts {
		group.Go(func() {
			for k := 0; k < len(e.subjects) && failures[i] == nil; k++ {
				results[i][k], failures[i] = e.subjects[k].run(ctx, part, runner.RunOptions{Timeout: e.Timeout})
			}
		})
	}
	group.Wait()
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	for k, s := range e.subjects {
		last := results[len(parts)-1][k]
		s.last = last[len(last)-1]
	}
	for i, part := range parts {
		for k, got := range results[i][0] {
			var want *runner.Result
			if e.Against != nil {
				want = results[i][1][k]
			}
			if err := e.scorer.add(part.first+k, got, want); err != nil {
				return err
			}
		}
	}
	return nil
}
