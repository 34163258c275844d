package cases

import (
	"context"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
)

// Job is one case on one target.
type Job struct {
	Case    Case
	Options Options
}

// Shard is one of Count parts of a list of jobs, numbered from 1. The zero Shard is all of them.
type Shard struct{ Index, Count int }

// Select pairs each target's options with the cases whose names match the filter, and keeps the pairs of the shard.
func Select(found []Case, targets []Options, filter *regexp.Regexp, shard Shard) []Job {
	var jobs []Job
	dealt := 0
	for _, options := range targets {
		for _, c := range found {
			if !filter.MatchString(filepath.ToSlash(c.Dir)) {
				continue
			}
			if shard.Count == 0 || dealt%shard.Count == shard.Index-1 {
				jobs = append(jobs, Job{c, options})
			}
			dealt++
		}
	}
	return jobs
}

// RunAll runs so many jobs at once, and gives each outcome to report in the jobs' order. It returns early, with the
// cause, if ctx ends.
func RunAll(ctx context.Context, jobs []Job, atOnce int, report func(Outcome)) error {
	outcomes := make([]chan Outcome, len(jobs))
	for i := range outcomes {
		outcomes[i] = make(chan Outcome, 1)
	}
	var taken atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	for range min(atOnce, len(jobs)) {
		workers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(jobs)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				outcomes[i] <- jobs[i].Case.Run(ctx, jobs[i].Options)
			}
		})
	}
	for _, next := range outcomes {
		select {
		case <-ctx.Done():
		case outcome := <-next:
			if ctx.Err() == nil {
				report(outcome)
			}
		}
	}
	return context.Cause(ctx)
}

// nameIn names a case as a file that records it does: from that file's folder, and so alike wherever Smelt is run.
func nameIn(file, caseDir string) string {
	from, to := resolve(filepath.Dir(file)), resolve(caseDir)
	if relative, err := filepath.Rel(from, to); err == nil {
		to = relative
	}
	return filepath.ToSlash(to)
}

func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
