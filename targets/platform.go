// Package targets defines platforms, their engines and mappings, and loads them from target.yaml.
//
// A platform is an ordered list of engines. An engine is a table of bindings, each of which offers a template for one
// kind of layer. The first binding that fits a layer gets it.
package targets

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"text/template"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
)

// Platform is something that Smelt generates code for.
type Platform struct {
	Name, Description string
	Hardware
	// Engines has the platform's own engines, and then those of the platform that it extends.
	Engines []*Engine
	// Operators are the ONNX operators that the platform adds.
	Operators []*Operator
	// Passes rewrite the graph, in order, before its layers are bound.
	Passes []layers.Rule
	// Drivers are in the order in which they start: that of the engine which is tried last comes first.
	Drivers []Driver

	// templates and runtime gather what all of the engines define; an engine that is tried earlier wins.
	templates *template.Template
	runtime   templates.Runtime
	lacks     []Feature
	// asksBfloat16 is set by InBfloat16.
	asksBfloat16 bool
}

// Engine is a set of kernels: for an instruction set, an accelerator, or plain C.
type Engine struct {
	Name string `yaml:"name"`
	// Templates and Runtime are file patterns, relative to the manifest. A template is named by its file's base name,
	// and may use those of the engines that are tried after its own. Runtime files hold C helpers.
	Templates []string   `yaml:"templates"`
	Runtime   []string   `yaml:"runtime"`
	Bindings  []*Binding `yaml:"bindings"`
	// Needs are the features without which the engine's kernels are not used.
	Needs []Feature `yaml:"needs"`
	// Start and Stop are templates of the statements that start the engine's driver, and that stop it.
	Start string `yaml:"start"`
	Stop  string `yaml:"stop"`
	// Regions is set if the engine takes whole subgraphs.
	Regions *Regions `yaml:"regions"`
	// Platform names the platform whose manifest has the engine.
	Platform string `yaml:"-"`
	// Simplified has loops of one round, x + 0 and the like taken out of the engine's kernels. The built-in engines are
	// written for that; a user's C stays as it is.
	Simplified bool `yaml:"-"`

	templates *template.Template
	// runtime has the engine's own helpers.
	runtime templates.Runtime
	// vector is set in the engines of the vector layer.
	vector Vector
}

// Match is a binding that accepts a layer, with its plan for it.
type Match struct {
	Engine  *Engine
	Binding *Binding
	Plan    *Plan
	// Refusals says why each binding that was tried earlier does not fit.
	Refusals []Refusal
}

// Refusal says why a binding does not take a layer.
type Refusal struct {
	Engine  *Engine
	Binding *Binding
	Reason  error
}

func (r Refusal) String() string {
	return fmt.Sprintf("%s/%s: %v", r.Engine.Name, r.Binding.Name, r.Reason)
}

// IsForTypes reports whether no signature of the binding fits the layer, so that it looked no further.
func (r Refusal) IsForTypes() bool { return errors.Is(r.Reason, errTypes) }

// Bind finds the first binding that accepts a layer. If none does, the error says why each refused.
func (p *Platform) Bind(l *layers.Layer) (*Match, error) { return p.bind(l, slices.All(p.Engines)) }

// BindLast is Bind with the engines tried from the last, whose kernels are the least specialised and the smallest.
func (p *Platform) BindLast(l *layers.Layer) (*Match, error) {
	return p.bind(l, slices.Backward(p.Engines))
}

func (p *Platform) bind(l *layers.Layer, engines iter.Seq2[int, *Engine]) (*Match, error) {
	if region, ok := l.Op.(*Region); ok {
		return region.match(), nil
	}
	var refusals []Refusal
	for _, engine := range engines {
		for _, binding := range engine.Bindings {
			if binding.Kind != l.Op.Kind() {
				continue
			}
			plan, err := p.Offer(engine, binding, l)
			if err == nil {
				return &Match{engine, binding, plan, refusals}, nil
			}
			if mistake.In(err) {
				return nil, err
			}
			refusals = append(refusals, Refusal{engine, binding, err})
		}
	}
	if len(refusals) == 0 {
		return nil, fmt.Errorf("target %s has no kernel for %s", p.Name, l.Op.Kind())
	}
	reasons := make([]string, len(refusals))
	for i, refusal := range refusals {
		reasons[i] = refusal.String()
	}
	return nil, fmt.Errorf("no kernel of target %s fits (%s)", p.Name, strings.Join(reasons, "; "))
}

// Offer returns the plan of one binding for a layer of its kind, or the reason why it or its engine refuses that.
func (p *Platform) Offer(e *Engine, b *Binding, l *layers.Layer) (*Plan, error) {
	plan, err := b.offer(l, p.Device)
	if err == nil && e.Regions != nil {
		err = e.Regions.admit(l, plan)
	}
	if err == nil {
		err = p.checkWeights(e, l, plan)
	}
	return plan, err
}

// Rivals returns a layer's match, and then the others of its binding's tuning group that can take its place.
func (p *Platform) Rivals(l *layers.Layer, first *Match) []*Match {
	rivals := []*Match{first}
	if first.Binding.Tune == "" {
		return rivals
	}
	for _, engine := range p.Engines {
		for _, b := range engine.Bindings {
			if b == first.Binding || b.Kind != first.Binding.Kind || b.Tune != first.Binding.Tune {
				continue
			}
			if plan, err := b.parse(l, p.Device); err == nil && plan.Replaces(first.Plan) &&
				p.checkWeights(engine, l, plan) == nil {
				rivals = append(rivals, &Match{Engine: engine, Binding: b, Plan: plan})
			}
		}
	}
	return rivals
}

// Rules returns the platform's passes.
func (p *Platform) Rules() []layers.Rule { return p.Passes }

// Spell renders one of the templates through which a platform spells the steps of a schedule: "move", "copy", "wait",
// "enter", "parallel", and those of a device.
func (p *Platform) Spell(step string, data any) (string, error) {
	return templates.Execute(p.templates, step, data)
}

// Helpers returns the runtime's definitions that C source needs, each after those that it needs itself.
func (p *Platform) Helpers(source string) []string { return p.runtime.NeededBy(source) }
