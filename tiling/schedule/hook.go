package schedule

import "github.com/smelt/smelt/symbolic"

// Result is the box of one output that a call computes, and where it lies when the kernel returns.
type Result struct {
	// Name is that of the call's pointer to it, which there is only if the kernel mentions it.
	Name          string
	First         Ref
	Origin, Shape []symbolic.Int
	Strides       []int
}

// Hook calls a C function that watches the run, with the address of Data if there is one, and then the integers.
type Hook struct {
	Function string
	Data     *Ref
	Ints     []symbolic.Int
}

func (s *Hook) parts() ([]Ref, [][]Step) {
	if s.Data == nil {
		return nil, nil
	}
	return []Ref{*s.Data}, nil
}

// MapInner returns a copy of a step in which each step directly inside it is replaced.
func MapInner(step Step, replace func(Step) Step) Step {
	mapped := func(steps []Step) (replaced []Step) {
		for _, s := range steps {
			replaced = append(replaced, replace(s))
		}
		return replaced
	}
	switch s := step.(type) {
	case *Let:
		return &Let{s.Var, s.From, mapped(s.Body)}
	case *Define:
		return &Define{s.Ints, mapped(s.Body)}
	case *For:
		return &For{s.Var, s.Count, mapped(s.Body), s.Carried}
	case *When:
		return &When{s.Test, mapped(s.Body)}
	case *Parallel:
		return &Parallel{s.Var, s.Count, mapped(s.Body)}
	case *If:
		return &If{s.Condition, mapped(s.Then), mapped(s.Else), s.Rounds}
	case *While:
		return &While{s.Condition, mapped(s.Body)}
	}
	return step
}
