package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// fields is what the template of a step sees.
type fields map[string]any

// steps prints a list of steps as statements.
func (e *emitter) steps(steps []schedule.Step) (string, error) {
	var text strings.Builder
	for _, step := range steps {
		statement, err := e.step(step)
		if err != nil {
			return "", err
		}
		text.WriteString(statement + "\n")
	}
	return text.String(), nil
}

func (e *emitter) step(step schedule.Step) (string, error) {
	if e.Device != nil && e.Device.entry == nil {
		return e.hostStep(step)
	}
	return e.plainStep(step)
}

// plainStep prints a step that works on the memory of the processor that runs it.
func (e *emitter) plainStep(step schedule.Step) (string, error) {
	var failed error
	block := func(steps []schedule.Step, variables ...string) string {
		defer e.declare(variables...)()
		text, err := e.steps(steps)
		failed = cmp.Or(failed, err)
		return text
	}
	// Control flow is the same C everywhere; how data moves and cores meet is the target's to spell.
	spell := func(name string, data any) (string, error) { return templates.Execute(sources, name, data) }
	var name string
	var data fields
	switch s := step.(type) {
	case *schedule.Call:
		name, data = "call", e.call(s)
		data["Enter"], failed = e.enter(s)
	case *schedule.Define:
		return e.define(s)
	case *schedule.Let:
		body := block(s.Body, s.Var)
		if !slices.Contains(templates.Identifiers(body), s.Var) {
			return body, failed
		}
		name, data = "let", fields{"Var": s.Var, "From": e.address(s.From), "Body": body}
	case *schedule.For:
		name, data = "for", fields{"Var": s.Var, "Count": s.Count, "Body": block(s.Body, s.Var)}
	case *schedule.When:
		tests, body := guards(s)
		if len(tests) == 0 {
			return e.steps(body)
		}
		name, data = "when", fields{"Tests": tests, "Body": block(body)}
	case *schedule.Move:
		if isSamePlace(s.From, s.To) {
			return "", nil
		}
		spell, name, data = e.Target.Spell, "move", fields{"From": e.address(s.From), "To": e.address(s.To), "Bytes": s.Bytes}
		if s.To.Buffer.Source != nil {
			name, data["FromMemory"], data["ToMemory"] = "load", e.memoryOf(s.From.Buffer), e.memoryOf(s.To.Buffer)
		}
	case *schedule.If:
		name, data = "if", fields{"Condition": e.address(s.Condition), "Then": block(s.Then), "Else": block(s.Else)}
	case *schedule.While:
		name, data = "while", fields{"Condition": e.address(s.Condition), "Body": block(s.Body)}
	case *schedule.Parallel:
		name = "fork"
		data, failed = e.fork(s, block(s.Body, s.Var))
	case *schedule.Copy:
		spell, name, data = e.Target.Spell, "copy", e.withScratchpad(fields{
			"From": e.address(s.From), "To": e.address(s.To), "Rows": s.Rows, "Bytes": s.Bytes,
			"FromPitch": s.FromPitch, "ToPitch": s.ToPitch, "Inbound": s.Inbound, "Overlapped": s.Overlapped,
			"FromMemory": e.memoryOf(s.From.Buffer), "ToMemory": e.memoryOf(s.To.Buffer), "Outer": s.Outer,
		})
	case *schedule.Hook:
		name, data = "hook", fields{"Function": s.Function, "Arguments": e.hookArguments(s)}
	case *schedule.Wait:
		spell, name, data = e.Target.Spell, "wait", fields{"Overlapped": s.Overlapped, "Outer": s.Outer}
	}
	text, err := spell(name, data)
	if loop, ok := step.(*schedule.For); ok && loop.Count.Is(1) {
		text = templates.Simplify(text)
	}
	return text, cmp.Or(failed, err)
}

// define declares those of the integers that the body mentions.
func (e *emitter) define(s *schedule.Define) (string, error) {
	for _, n := range s.Ints {
		defer e.declare(n.Name)()
	}
	body, err := e.steps(s.Body)
	if err != nil || len(s.Ints) == 0 {
		return body, err
	}
	mentioned := templates.Identifiers(body)
	used := slices.DeleteFunc(slices.Clone(s.Ints), func(n schedule.Int) bool { return !slices.Contains(mentioned, n.Name) })
	if len(used) == 0 {
		return body, nil
	}
	return templates.Execute(sources, "define", fields{"Ints": used, "Body": body})
}

// enter spells what the target does before a kernel.
func (e *emitter) enter(call *schedule.Call) (string, error) {
	var pointers []string
	for _, p := range call.Pointers {
		if p.Buffer.Bytes > 0 && p.Buffer.Source == nil {
			pointers = append(pointers, e.address(p.Ref))
		}
	}
	return e.Target.Spell("enter", e.withScratchpad(fields{
		"Kind": call.Layer.Op.Kind(), "Pointers": pointers, "Outside": call.Outside,
	}))
}

func (e *emitter) call(call *schedule.Call) fields {
	var arguments []string
	for _, p := range call.Pointers {
		arguments = append(arguments, e.address(p.Ref))
	}
	for _, n := range call.Ints {
		arguments = append(arguments, n.Value.String())
	}
	data := fields{"Kernel": e.kernel(call), "Arguments": arguments, "Nodes": call.Layer.Nodes, "Check": "SMELT_CHECK"}
	if e.Device != nil && e.Device.entry != nil {
		data["Nodes"], data["Check"] = nil, "SMELT_REPORT"
	}
	return data
}

func (e *emitter) hookArguments(hook *schedule.Hook) (arguments []string) {
	if hook.Data != nil {
		arguments = append(arguments, e.address(*hook.Data))
	}
	for _, n := range hook.Ints {
		arguments = append(arguments, n.String())
	}
	return arguments
}

// address spells a pointer to an element, fit to be an argument.
func (e *emitter) address(r schedule.Ref) string {
	if e.Device != nil {
		return e.deviceAddress(r)
	}
	if r.Buffer.Data != nil {
		if r.Offset.Is(0) {
			return e.constant(r.Buffer).Symbol
		}
		return e.constant(r.Buffer).Symbol + " + " + r.Offset.Factor()
	}
	pointer, start := "("+templates.StorageType(r.Type)+" *)", e.base(r.Buffer)+" + "+e.place(r.Buffer)
	if r.Offset.IsConst() {
		return fmt.Sprintf("%s(%s)", pointer, templates.Plus(start, byteOffset(r)-r.Buffer.Offset))
	}
	return fmt.Sprintf("%s(%s) + %s", pointer, start, r.Offset.Factor())
}

// isSamePlace compares addresses, since the planner may put two buffers at one.
func isSamePlace(a, b schedule.Ref) bool {
	switch {
	case a.Buffer.Data != nil || b.Buffer.Data != nil || a.Buffer.Memory != b.Buffer.Memory:
		return false
	case a.Offset.IsConst() && b.Offset.IsConst():
		return byteOffset(a) == byteOffset(b)
	}
	return a.Type == b.Type && a.Buffer.Offset == b.Buffer.Offset && a.Offset.String() == b.Offset.String()
}

// guards gathers the tests that can fail from a When and from those that are all of its body.
func guards(when *schedule.When) (tests []string, body []schedule.Step) {
	for ok := true; ok; {
		if body = when.Body; when.Test.Low() < 0 {
			tests = append(tests, when.Test.NotNegative())
		}
		if ok = len(body) == 1; ok {
			when, ok = body[0].(*schedule.When)
		}
	}
	return tests, body
}
