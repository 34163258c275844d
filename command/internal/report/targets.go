package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
)

type heading struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Ready tells that the tools to build and run are installed. If not, Problem says what is wrong.
	Ready   bool   `json:"ready"`
	Problem string `json:"problem,omitempty"`
}

func head(name string, platform *targets.Platform) heading {
	h := heading{Name: name, Description: platform.Description, Ready: true}
	if name != platform.Name {
		h.Description = "The best target for this machine: " + platform.Name
	}
	if err := runner.Check(platform); err != nil {
		h.Ready, h.Problem = false, err.Error()
	}
	return h
}

type targetList struct {
	Targets []heading `json:"targets"`
}

// Targets lists platforms, each under the name by which it was looked up, and checks their tools.
func Targets(names []string, platforms []*targets.Platform) Report {
	var r targetList
	for i, platform := range platforms {
		r.Targets = append(r.Targets, head(names[i], platform))
	}
	return r
}

func (r targetList) text(p *page) {
	var rows [][]string
	for _, h := range r.Targets {
		if !h.Ready {
			h.Description += " (tools missing; see smelt targets " + h.Name + ")"
		}
		rows = append(rows, []string{h.Name, h.Description})
	}
	p.table(rows...)
}

type target struct {
	heading
	Cores    int      `json:"cores"`
	Memories []memory `json:"memories"`
	Compiler []string `json:"compiler"`
	// LibraryCompiler lends its C library to the Compiler.
	LibraryCompiler []string  `json:"library_compiler,omitempty"`
	Run             []string  `json:"run"`
	Bindings        []binding `json:"bindings"`
}

type memory struct {
	Name   string `json:"name"`
	Origin int    `json:"origin"`
	Bytes  int    `json:"bytes,omitempty"`
	Role   string `json:"role,omitempty"`
}

type binding struct {
	Engine     string   `json:"engine"`
	Kind       string   `json:"kind"`
	Kernel     string   `json:"kernel"`
	Summary    string   `json:"summary"`
	Signatures []string `json:"signatures"`
}

// Target reports a platform's hardware and its mapping of layers to kernels, in the order in which they are tried.
func Target(platform *targets.Platform) Report {
	tools := platform.Toolchain
	r := target{
		heading: head(platform.Name, platform), Cores: max(platform.Cores, 1), Memories: []memory{}, Bindings: []binding{},
		LibraryCompiler: tools.LibraryCompiler,
		Compiler:        slices.Concat([]string{tools.Compiler}, tools.CPUFlags, tools.Flags), Run: list(platform.Run.Starter()),
	}
	for _, m := range platform.Memories {
		r.Memories = append(r.Memories, memory{m.Name, int(m.Origin), int(m.Size), string(m.Role)})
	}
	for _, engine := range platform.Engines {
		for _, b := range engine.Bindings {
			signatures := []string{}
			for _, signature := range b.Signatures {
				signatures = append(signatures, fmt.Sprint(signature))
			}
			r.Bindings = append(r.Bindings, binding{engine.Name, b.Kind, b.Name, b.Summary, signatures})
		}
	}
	return r
}

func (r target) text(p *page) {
	rows := [][]string{{r.Name, r.Description}, {"compiler", strings.Join(r.Compiler, " ")}}
	if len(r.Run) > 0 {
		rows = append(rows, []string{"run", strings.Join(r.Run, " ")})
	}
	if r.Cores > 1 {
		rows = append(rows, []string{"cores", grouped(r.Cores)})
	}
	for _, m := range r.Memories {
		if m.Bytes > 0 && m.Role != "" && m.Origin == 0 {
			rows = append(rows, []string{m.Name, byteCount(m.Bytes) + ", " + m.Role})
		} else if m.Bytes > 0 {
			rows = append(rows, []string{m.Name, fmt.Sprintf("%s at 0x%08x", byteCount(m.Bytes), m.Origin)})
		}
	}
	if !r.Ready {
		rows = append(rows, []string{"problem", r.Problem})
	}
	p.table(rows...)
	p.linef("\nEach layer gets the first kernel that accepts it.\n")
	rows = [][]string{{"layer", "kernel", "types", ""}}
	for _, b := range r.Bindings {
		row := []string{b.Kind, b.Engine + "/" + b.Kernel, "any", b.Summary}
		for i, signature := range b.Signatures {
			if i > 0 {
				rows, row = append(rows, row), make([]string, len(row))
			}
			row[2] = signature
		}
		rows = append(rows, row)
	}
	p.table(rows...)
}
