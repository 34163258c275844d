package schedule

import (
	"testing"

	"github.com/smelt/smelt/symbolic"
)

func TestWhichBuffersMayShareBytes(t *testing.T) {
	a, b, other := Ref{Buffer: &Buffer{}}, Ref{Buffer: &Buffer{}}, Ref{Buffer: &Buffer{}}
	use := func(r Ref) Step { return &Call{Pointers: []Pointer{{Ref: r}}} }
	loop := func(carried []Ref, body ...Step) Step {
		return &For{Count: symbolic.Const(2), Body: body, Carried: carried}
	}
	for name, c := range map[string]struct {
		body  []Step
		share bool
	}{
		"one after the other":        {[]Step{use(a), use(b)}, true},
		"interleaved":                {[]Step{use(a), use(b), use(a)}, false},
		"both within an iteration":   {[]Step{loop(nil, use(a), use(b))}, true},
		"read by every iteration":    {[]Step{use(a), loop(nil, use(a), use(b))}, false},
		"written by every iteration": {[]Step{loop(nil, use(b), use(a)), use(a)}, false},
		"carried":                    {[]Step{loop([]Ref{a}, use(a), use(b))}, false},
		"the ends of a move":         {[]Step{use(a), &Move{From: a, To: b}, use(b)}, true},
		"during a copy":              {[]Step{&Copy{From: a, To: other}, use(b), &Wait{}}, false},
	} {
		lifetimes := map[*Buffer]Lifetime{}
		for _, l := range (&Program{Body: c.body}).Lifetimes() {
			lifetimes[l.Buffer] = l
		}
		first, second := lifetimes[a.Buffer], lifetimes[b.Buffer]
		if share := first.End <= second.Start || second.End <= first.Start; share != c.share {
			t.Errorf("%s: the lifetimes are %v and %v", name, first, second)
		}
	}
}
