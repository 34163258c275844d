package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// entry is a function that the host launches on a device. It finds its thread's box, and calls the kernel on that.
type entry struct {
	Symbol, Body string
	Parameters   []string
	// Threads is the size of a block. Thread, if set, is the variable that numbers the threads, of which the first
	// Count have work.
	Threads, Count int
	Thread         string
	// Fallible entries report a status. Checked ones do nothing after a failure, and Guarded ones in a branch that is
	// not taken.
	Cooperative, Fallible, Checked, Guarded bool

	call *schedule.Call
	// buffers has a parameter for each one that the body has addressed.
	buffers []schedule.Pointer
}

// address spells a pointer into a buffer, which becomes a parameter.
func (n *entry) address(r schedule.Ref) string {
	inBuffer := func(p schedule.Pointer) bool { return p.Buffer == r.Buffer }
	if !slices.ContainsFunc(n.buffers, inBuffer) {
		p := schedule.Pointer{Name: fmt.Sprint("buffer", len(n.buffers)), Ref: schedule.Ref{Buffer: r.Buffer, Type: r.Type}}
		for _, operand := range n.pointers() {
			if inBuffer(operand) && !p.Written {
				p.Name, p.Written = operand.Name, operand.Written
			}
		}
		n.buffers = append(n.buffers, p)
	}
	p := n.buffers[slices.IndexFunc(n.buffers, inBuffer)]
	if templates.StorageType(p.Type) == templates.StorageType(r.Type) {
		return displaced(p.Name, r)
	}
	p.Type = r.Type
	return displaced("("+pointerType(p)+")"+p.Name, r)
}

// pointers lists the arguments of all the kernels that the threads call.
func (n *entry) pointers() (pointers []schedule.Pointer) {
	schedule.Walk(n.call.Launch.Body, func(step schedule.Step) {
		if call, ok := step.(*schedule.Call); ok {
			pointers = append(pointers, call.Pointers...)
		}
	})
	return pointers
}

// launch prints a call's entry, unless there is one like it, and returns the statement that starts it.
func (e *emitter) launch(call *schedule.Call) (string, error) {
	d, l := e.Device, call.Launch
	n := &entry{call: call, Count: l.Count, Cooperative: l.Var == "", Guarded: d.guard >= 0, Threads: 1}
	d.entry = n
	body, err := e.steps(l.Body)
	if d.entry = nil; err != nil || len(n.buffers) == 0 {
		return "", err
	}
	var arguments []string
	for _, p := range n.buffers {
		n.Parameters = append(n.Parameters, pointerType(p)+"SMELT_RESTRICT "+p.Name)
		arguments = append(arguments, e.address(p.Ref))
		// What follows a failure is garbage, which must not replace the state.
		n.Checked = n.Checked || p.Written && p.Buffer.State
	}
	mentioned := templates.Identifiers(body)
	if slices.Contains(mentioned, l.Var) {
		n.Thread = l.Var
	}
	schedule.Walk(l.Body, func(step schedule.Step) {
		switch step := step.(type) {
		case *schedule.Let:
			// Nor may garbage be taken for a length.
			n.Checked, mentioned = true, slices.DeleteFunc(mentioned, func(name string) bool { return name == step.Var })
		case *schedule.Call:
			n.Fallible = n.Fallible || step.Kernel.Fallible
		}
	})
	for _, variable := range e.scope {
		if slices.Contains(mentioned, variable) {
			n.Parameters, arguments = append(n.Parameters, "int "+variable), append(arguments, variable)
		}
	}
	grid, block := l.Grid, l.Block
	for axis := range block {
		grid[axis], block[axis] = max(grid[axis], 1), max(block[axis], 1)
		n.Threads *= block[axis]
	}
	if err := checkLaunch(grid, block, l.SharedBytes, len(arguments)); err != nil {
		return "", fmt.Errorf("%s: %w; change the kernel's binding or the device's block", call.Layer.Label(), err)
	}
	n.Body, n.Checked = templates.Indent(body, 1), n.Checked && d.Fallible
	if err := e.nameEntry(n); err != nil {
		return "", err
	}
	start := fields{
		"Entry": n, "Grid": grid, "Block": block, "SharedBytes": l.SharedBytes, "Arguments": arguments, "Guard": d.guard,
		"Nodes": call.Layer.Nodes,
	}
	first, err := e.Target.Spell("launch", start)
	if err != nil || !l.Joins {
		return first, err
	}
	start["Grid"], start["Nodes"] = [3]int{grid[0], 1, grid[2]}, nil
	second, err := e.Target.Spell("launch", start)
	return first + "\n" + second, err
}

// checkLaunch refuses what no GPU would start, which would otherwise show only in a run on one.
func checkLaunch(grid, block [3]int, sharedBytes, arguments int) error {
	const (
		mostThreads, deepestBlock = 1024, 64
		widestGrid, deepestGrid   = 1<<31 - 1, 1<<16 - 1
		mostSharedBytes           = 227 << 10
		mostArguments             = 4096/8 - 2 // The status and the guard take the others.
	)
	switch {
	case block[0]*block[1]*block[2] > mostThreads || block[2] > deepestBlock:
		return fmt.Errorf("its block is %v; the limit is %d threads, and %d along z", block, mostThreads, deepestBlock)
	case grid[0] > widestGrid || max(grid[1], grid[2]) > deepestGrid:
		return fmt.Errorf("its grid is %v; the limit is %d along x, and %d along y and z",
			grid, widestGrid, deepestGrid)
	case sharedBytes > mostSharedBytes:
		return fmt.Errorf("it takes %d bytes of shared memory; the limit is %d", sharedBytes, mostSharedBytes)
	case arguments > mostArguments:
		return fmt.Errorf("it takes %d arguments; the limit is %d", arguments, mostArguments)
	}
	return nil
}

// nameEntry gives an entry the name of one that is spelled alike, or else a new one.
func (e *emitter) nameEntry(n *entry) error {
	d := e.Device
	key, err := e.Target.Spell("entry", n)
	if err != nil {
		return err
	}
	key = templates.WithoutComments(key)
	if n.Symbol = d.entries[key]; n.Symbol == "" {
		var kernel string
		schedule.Walk(n.call.Launch.Body, func(step schedule.Step) {
			if call, ok := step.(*schedule.Call); ok && kernel == "" {
				kernel = e.functions[call]
			}
		})
		n.Symbol = e.innerSymbol(strings.TrimPrefix(kernel, e.Name+"_") + "_entry")
		var text string
		text, err = e.Target.Spell("entry", n)
		d.entries[key], d.Entries = n.Symbol, append(d.Entries, strings.TrimSpace(text))
	}
	e.functions[n.call] = n.Symbol
	return err
}
