package emit

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// task is the body of a Parallel, as a function of a context and a core's number.
type task struct {
	Symbol, Core, Body string
	// Variables are those that the context brings in from outside. Arena says whether the body needs the arena.
	Variables []string
	Arena     bool
}

// declare brings variables into scope until the function that it returns is called.
func (e *emitter) declare(variables ...string) (end func()) {
	outer := len(e.scope)
	e.scope = append(e.scope, variables...)
	return func() { e.scope = e.scope[:outer] }
}

// fork makes a task of a Parallel's printed body, and has the target spell its launch.
func (e *emitter) fork(s *schedule.Parallel, body string) (fields, error) {
	mentioned := templates.Identifiers(body)
	if !slices.Contains(mentioned, s.Var) {
		body = "(void)" + s.Var + ";\n" + body
	}
	t := &task{
		Symbol: e.symbol("task"), Core: s.Var, Body: templates.Indent(body, 1), Arena: slices.Contains(mentioned, "memory"),
		Variables: slices.DeleteFunc(slices.Clone(e.scope), func(v string) bool { return !slices.Contains(mentioned, v) }),
	}
	// A prefill forks through its model, since a chip's other cores can have only one master.
	owner := cmp.Or(e.Host, e)
	e.Tasks, owner.mostCores = append(e.Tasks, t), max(owner.mostCores, s.Count)
	launch, err := e.Target.Spell("parallel",
		fields{"Name": owner.Name, "Function": t.Symbol, "Context": "&context", "Count": s.Count})
	return fields{"Task": t, "Launch": launch}, err
}

// Cores is the most that any fork uses.
func (e *emitter) Cores() int { return e.mostCores }
