package emit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// mostIdle bounds the launches that a loop may make for nothing, after its condition has turned false.
const mostIdle = 1024

// countLaunches is the most that the steps make, if an endless loop runs once.
func countLaunches(steps []schedule.Step) (count int) {
	for _, step := range steps {
		_, bodies := schedule.Parts(step)
		inner := countLaunches(slices.Concat(bodies...))
		switch step := step.(type) {
		case *schedule.Call:
			if inner++; step.Launch != nil && step.Launch.Joins {
				inner++
			}
		case *schedule.If:
			inner++
		case *schedule.For:
			inner *= step.Count.High()
		}
		count = min(count+inner, mostReplayed+1)
	}
	return count
}

// needsHost reports whether the host must wait for the device somewhere in a step.
func needsHost(step schedule.Step) (needs bool) {
	schedule.Walk([]schedule.Step{step}, func(step schedule.Step) {
		switch step := step.(type) {
		case *schedule.Hook, *schedule.While:
			needs = true
		case *schedule.Call:
			needs = needs || step.Launch == nil
		case *schedule.If:
			needs = needs || step.Rounds*countLaunches(step.Then) > mostIdle
		}
	})
	return needs
}

// hostStep prints a step of the host that drives a device.
func (e *emitter) hostStep(step schedule.Step) (string, error) {
	var failed error
	keep := func(text string, err error) string {
		failed = cmp.Or(failed, err)
		return text
	}
	var name string
	var data fields
	switch s := step.(type) {
	case *schedule.Call:
		if s.Launch != nil {
			return e.launch(s)
		}
		return e.hostCall(s)
	case *schedule.Hook:
		var refs []schedule.Ref
		if s.Data != nil {
			refs = append(refs, *s.Data)
		}
		return e.fetching(func() (string, error) { return e.plainStep(s) }, refs...)
	case *schedule.Let:
		defer e.declare(s.Var)()
		body := keep(e.steps(s.Body))
		if !slices.Contains(templates.Identifiers(body), s.Var) {
			return body, failed
		}
		return e.fetching(func() (string, error) {
			text, err := templates.Execute(sources, "let", fields{"Var": s.Var, "From": e.address(s.From), "Body": body})
			return text, cmp.Or(failed, err)
		}, s.From)
	case *schedule.If:
		if !needsHost(s) {
			return e.guardedBranch(s)
		}
		name, data = "if", fields{"Then": keep(e.steps(s.Then)), "Else": keep(e.steps(s.Else))}
		if s.Rounds > 0 {
			return keep(e.leaveUnless(s.Condition)) + data["Then"].(string), failed
		}
		return e.fetching(func() (string, error) {
			data["Condition"] = e.address(s.Condition)
			return keep(templates.Execute(sources, name, data)), failed
		}, s.Condition)
	case *schedule.While:
		body := keep(e.leaveUnless(s.Condition)) + keep(e.steps(s.Body))
		return keep(templates.Execute(sources, "forever", body)), failed
	}
	return e.plainStep(step)
}

func (e *emitter) leaveUnless(condition schedule.Ref) (string, error) {
	return e.fetching(func() (string, error) { return templates.Execute(sources, "leave", e.address(condition)) }, condition)
}

// guardedBranch launches both bodies. A pair of bytes on the device tells the kernels of one to do nothing.
func (e *emitter) guardedBranch(s *schedule.If) (string, error) {
	d := e.Device
	outer, pair := d.guard, d.Guards
	d.Guards += 2
	defer func() { d.guard = outer }()
	text, err := e.Target.Spell("choose", fields{"Condition": e.address(s.Condition), "Guard": pair, "Outer": outer})
	for i, body := range [][]schedule.Step{s.Then, s.Else} {
		d.guard = pair + i
		launches, failed := e.steps(body)
		text, err = text+"\n"+launches, cmp.Or(err, failed)
	}
	return text, err
}

// hostCall runs a kernel on the host's copy of the arena.
func (e *emitter) hostCall(call *schedule.Call) (string, error) {
	var read, written []schedule.Ref
	for _, p := range call.Pointers {
		if read = append(read, p.Ref); p.Written {
			written = append(written, p.Ref)
		}
	}
	text, err := e.fetching(func() (string, error) { return e.plainStep(call) }, read...)
	sending, failed := e.transfer("send", written)
	return text + sending, cmp.Or(err, failed)
}

// fetching waits for the device and copies buffers from it. The statement that follows addresses those copies.
func (e *emitter) fetching(statement func() (string, error), refs ...schedule.Ref) (string, error) {
	text, err := e.transfer("fetch", refs)
	e.Device.mirrored = true
	defer func() { e.Device.mirrored = false }()
	rest, failed := statement()
	return text + rest, cmp.Or(err, failed)
}

func (e *emitter) transfer(direction string, refs []schedule.Ref) (string, error) {
	var parts []span
	for _, r := range refs {
		if part := (span{r.Buffer.Offset, r.Buffer.Bytes}); r.Buffer.Data == nil && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	text, err := e.Target.Spell(direction, parts)
	return strings.TrimSpace(text) + "\n", err
}
