package report

import "strings"

// Scaffold reports a new target.
type Scaffold struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
}

func (r Scaffold) text(p *page) {
	folder := plain(r.Folder)
	if strings.ContainsAny(folder, " '\"$&;()<>|*?\\`#~") {
		folder = "'" + strings.ReplaceAll(folder, "'", `'\''`) + "'"
	}
	p.linef("Wrote %s in %s. Try:\n", strings.Join(r.Files, " and "), folder)
	p.linef("  smelt run MODEL --target %s\n  smelt targets check %[1]s", folder)
}
