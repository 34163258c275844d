package command

import (
	"strings"
	"testing"
	"time"
)

func TestLineWaitsAndCleansUp(t *testing.T) {
	var out strings.Builder
	l := &progressLine{out: &out, start: time.Unix(0, 0), stop: make(chan struct{})}
	l.Set("building\x1b")
	l.draw(l.start.Add(patience / 2))
	l.draw(l.start.Add(2 * time.Second))
	l.Stop()
	l.draw(l.start.Add(3 * time.Second))
	if want := "\rbuilding? (2 s)\r\r               \r"; out.String() != want {
		t.Errorf("it printed %q, not %q", out.String(), want)
	}
}

func TestNothingOffATerminal(t *testing.T) {
	var out strings.Builder
	l := startProgress(&out)
	l.Set("building")
	l.Stop()
	if l != nil || out.Len() > 0 {
		t.Errorf("it printed %q", out.String())
	}
}
