package schedule

import "slices"

// Lifetime is the half-open range of moments in which a buffer's contents matter.
type Lifetime struct {
	Buffer     *Buffer
	Start, End int
}

// Lifetimes lists every buffer of the program, in the order of first use. Inputs live from the start, and outputs to
// the end. A buffer that is used both inside and outside a loop lives through all of it; so one that carries a value
// from an iteration to the next must be touched outside the loop too.
func (p *Program) Lifetimes() []Lifetime {
	t := p.timeline()
	t.now++
	t.touchPorts(p.Outputs)
	for i := range t.lifetimes {
		l := &t.lifetimes[i]
		for _, loop := range t.loops {
			if l.Start < loop.end && loop.start < l.End && (l.Start < loop.start || l.End > loop.end) {
				l.Start, l.End = min(l.Start, loop.start), max(l.End, loop.end)
			}
		}
	}
	return t.lifetimes
}

// TimedCall is a call with its moment, as lifetimes count them.
type TimedCall struct {
	*Call
	Moment int
}

// Calls lists the program's calls in the order of their moments.
func (p *Program) Calls() []TimedCall { return p.timeline().calls }

func (p *Program) timeline() *timeline {
	t := &timeline{index: map[*Buffer]int{}, inFlight: map[bool][]Ref{}}
	t.touchPorts(p.Inputs)
	t.walk(p.Setup)
	t.walk(p.Body)
	return t
}

type timeline struct {
	calls     []TimedCall
	now       int
	lifetimes []Lifetime
	index     map[*Buffer]int
	loops     []struct{ start, end int } // inner ones first
	inFlight  map[bool][]Ref             // the ends of unfinished copies, by whether they are outer
	// concurrent gathers what a Parallel touches, since its cores may be at different steps.
	concurrent []Ref
}

func (t *timeline) touch(refs ...Ref) {
	t.concurrent = append(t.concurrent, refs...)
	for _, ref := range refs {
		i, seen := t.index[ref.Buffer]
		if !seen {
			i, t.index[ref.Buffer] = len(t.lifetimes), len(t.lifetimes)
			t.lifetimes = append(t.lifetimes, Lifetime{Buffer: ref.Buffer, Start: t.now})
		}
		t.lifetimes[i].End = t.now + 1
	}
}

func (t *timeline) touchPorts(ports []Port) {
	for _, port := range ports {
		t.touch(port.Ref)
		for _, length := range port.Lengths {
			if length != nil {
				t.touch(*length)
			}
		}
	}
}

func (t *timeline) walk(steps []Step) {
	for _, step := range steps {
		t.now++
		start, touched := t.now, len(t.concurrent)
		refs, bodies := step.parts()
		t.touch(refs...)
		for _, body := range bodies {
			t.walk(body)
		}
		switch step := step.(type) {
		case *Call:
			t.calls = append(t.calls, TimedCall{step, t.now})
		case *Copy:
			t.inFlight[step.Outer] = append(t.inFlight[step.Outer], refs...)
		case *Move:
			t.now++
			t.touch(step.To)
		case *Wait:
			t.touch(t.inFlight[step.Outer]...)
			delete(t.inFlight, step.Outer)
		case *Parallel:
			t.touch(slices.Clone(t.concurrent[touched:])...)
			t.loops = append(t.loops, struct{ start, end int }{start, t.now + 1})
		case *For, *While:
			t.touch(refs...)
			t.loops = append(t.loops, struct{ start, end int }{start, t.now + 1})
		}
	}
}
