package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
)

// Diagnosis reports the tools of some targets.
type Diagnosis struct {
	Targets []targetTools `json:"targets"`
	// Ready counts the targets that lack nothing, and Install has the Debian packages that the others need.
	Ready   int      `json:"targets_ready"`
	Install []string `json:"install"`
}

type targetTools struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	Tools []tool `json:"tools"`
}

type tool struct {
	Role    string `json:"role"`
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	Package string `json:"package,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Diagnose looks for the tools of each platform.
func Diagnose(platforms []*targets.Platform) Diagnosis {
	r := Diagnosis{Install: []string{}}
	for _, platform := range platforms {
		target := targetTools{Name: platform.Name, Ready: true}
		for _, t := range runner.Tools(platform) {
			target.Tools, target.Ready = append(target.Tools, tool(t)), target.Ready && t.Problem == ""
			if t.Problem != "" && t.Path == "" && t.Package != "" && !slices.Contains(r.Install, t.Package) {
				r.Install = append(r.Install, t.Package)
			}
		}
		if r.Targets = append(r.Targets, target); target.Ready {
			r.Ready++
		}
	}
	return r
}

func (r Diagnosis) text(p *page) {
	var rows [][]string
	for _, target := range r.Targets {
		name := target.Name
		for _, t := range target.Tools {
			status := "ok"
			if t.Problem != "" {
				status = "NO"
			}
			problem := strings.Join(strings.Fields(t.Problem), " ")
			rows, name = append(rows, []string{name, status, t.Name, cmp.Or(problem, t.Path)}), ""
		}
	}
	p.table(rows...)
	p.linef("\n%d of %d targets can build and run. 'smelt compile' needs no tools.", r.Ready, len(r.Targets))
	if len(r.Install) > 0 {
		p.linef("On Debian or Ubuntu, run: apt install %s", strings.Join(r.Install, " "))
		p.linef("Elsewhere, install the same programs and put them on your PATH.")
	}
}
