package targets

import (
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/templates"
)

// Driver is the C statements that start an engine, which may return an error, and those that stop it.
type Driver struct{ Engine, Start, Stop string }

// starting is what the template of an engine's start sees.
type starting struct{}

// Fail is Call.Fail.
func (starting) Fail(cause string) (string, error) { return failure(cause) }

// prepareDriver renders the engine's hooks, which depend on no model.
func (p *Platform) prepareDriver(e *Engine, at yamlfile.Node) (err error) {
	render := func(key, code string, data any) (string, error) {
		if code == "" {
			return "", nil
		}
		name := key + " of engine " + e.Name
		if err := templates.Add(e.templates, name, code, at.Path, at.At(key).TextLine()); err != nil {
			return "", err
		}
		text, err := templates.Execute(e.templates, name, data)
		return strings.TrimSpace(text), err
	}
	d := Driver{Engine: e.Name}
	if d.Start, err = render("start", e.Start, starting{}); err == nil {
		d.Stop, err = render("stop", e.Stop, struct{}{})
	}
	if err != nil || d.Start == "" && d.Stop == "" {
		return err
	} else if p.HasDevice() {
		return at.Errorf("a target with a device starts it by itself; leave out start and stop")
	}
	p.Drivers = append(p.Drivers, d)
	return nil
}
