package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"text/template"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// Binding offers a template for one kind of layer.
type Binding struct {
	Name string `yaml:"name"`
	// Kind is the layers.Op.Kind that the binding computes.
	Kind    string `yaml:"kind"`
	Summary string `yaml:"summary"`
	// Signatures are the types that it takes; one must fit.
	Signatures  []Signature  `yaml:"signatures"`
	Constraints []constraint `yaml:"constraints"`
	// Layout is the order that the first input and the first output should have: "row-major" or "channels-last".
	// LayoutNeed says how much: "preferred", "innermost" (the default) or "dense".
	Layout     string `yaml:"layout"`
	LayoutNeed string `yaml:"layout_need"`
	// InPlace is Plan.InPlace.
	InPlace bool `yaml:"in_place"`
	// Scratch is a pipeline that gives Plan.Scratch. Splits and Pack add to the plan's.
	Scratch string      `yaml:"scratch"`
	Splits  []splitRule `yaml:"splits"`
	Pack    []packing   `yaml:"pack"`
	// Offsets says that the template adds layers.Requant.Offsets. Otherwise it gets no layer that has them.
	Offsets bool `yaml:"offsets"`
	// OneCore is Plan.OneCore.
	OneCore  bool     `yaml:"one_core"`
	Accuracy Accuracy `yaml:",inline"`
	// Tune names a group of bindings among which --autotune chooses.
	Tune string `yaml:"tune"`
	// Lavish marks a kernel that buys time with much flash and RAM. A later one takes its layers where those are short.
	Lavish bool `yaml:"lavish"`
	// Parser names a Parser of the family, for what the keys above cannot say.
	Parser string `yaml:"parser"`
	// Template names the template of the kernel's body, which sees a Call.
	Template string `yaml:"template"`
	// Code is the template itself, in place of Template.
	Code string `yaml:"code"`

	parser  Parser
	scratch *pipeline
	forced  bool
	vector  Vector
}

// splitRule limits where one axis of the output is cut. A negative axis counts from the end.
type splitRule struct {
	Axis    *int `yaml:"axis"`
	Granule int  `yaml:"granule"`
	Whole   bool `yaml:"whole"`
	Static  bool `yaml:"static"`
}

// constraint limits the layers that a binding takes.
type constraint struct {
	// Require is a template pipeline over the layers.Layer, such as "eq .Op.Groups 1".
	Require string `yaml:"require"`
	// Otherwise is the reason given for a layer on which Require is false.
	Otherwise string `yaml:"otherwise"`

	test *pipeline
}

var (
	orders = map[string]func(rank int) tensor.Order{"row-major": tensor.RowMajor, "channels-last": tensor.ChannelsLast}
	needs  = map[string]Need{"preferred": Preferred, "innermost": Innermost, "dense": Dense, "": Innermost}
)

// prepare checks a binding as its manifest gave it, and resolves the names in it.
func (b *Binding) prepare(at yamlfile.Node, engine *Engine, parsers map[string]Parser) (err error) {
	_, knownNeed := needs[b.LayoutNeed]
	b.parser = parsers[b.Parser]
	switch {
	case b.Name == "" || b.Kind == "" || len(b.Signatures) == 0:
		return at.Errorf("a binding needs a name, a kind and signatures")
	case templates.Word(b.Name) != b.Name:
		return at.At("name").Errorf("its name goes into C, so use only lower-case letters, digits and underscores")
	case engine.Regions == nil && (b.Template == "") == (b.Code == ""):
		return at.Errorf("a binding needs either a template or code")
	case b.Parser != "" && b.parser == nil:
		return at.At("parser").Errorf("there is no parser %q; a parser needs a target written in Go", b.Parser)
	case b.Layout != "" && orders[b.Layout] == nil:
		return at.At("layout").Errorf("layout is %q; use row-major or channels-last", b.Layout)
	case !knownNeed:
		return at.At("layout_need").Errorf("layout_need is %q; use preferred, innermost or dense", b.LayoutNeed)
	}
	for i, constraint := range b.Constraints {
		b.Constraints[i].test, err = newPipeline(at.At("constraints", i, "require"), constraint.Require)
		if err != nil {
			return err
		}
	}
	for i, rule := range b.Splits {
		if rule.Axis == nil || rule.Granule < 0 || rule.Granule > tensor.MaxElements {
			return at.At("splits", i).Errorf("a split needs an axis, and a granule of 1 or more, whole or static")
		}
	}
	for i, packing := range b.Pack {
		if err := packing.check(at.At("pack", i), b.Pack[:i]); err != nil {
			return err
		}
	}
	if b.Scratch != "" {
		if b.scratch, err = newPipeline(at.At("scratch"), b.Scratch); err != nil {
			return err
		}
	}
	if err := b.checkAccuracy(at); err != nil {
		return err
	}
	if engine.Regions != nil {
		return b.checkInRegions(at)
	}
	return b.prepareBody(at, engine.templates)
}

func noTemplate(at yamlfile.Node, name string) error {
	return at.Errorf("there is no template %q; list its file under the engine's templates", name)
}

// prepareBody finds the binding's template, or makes one of its code.
func (b *Binding) prepareBody(at yamlfile.Node, set *template.Template) error {
	if b.Code == "" && set.Lookup(b.Template) == nil {
		return noTemplate(at.At("template"), b.Template)
	} else if b.Code == "" {
		return nil
	}
	line := at.At("code").TextLine()
	b.Template = fmt.Sprintf("%s on line %d", b.Name, line)
	return templates.Add(set, b.Template, b.Code, at.Path, line)
}

// Forced returns a copy that takes every layer that it can compute, even where a later binding should be faster.
func (b *Binding) Forced() *Binding {
	forced := *b
	forced.forced = true
	return &forced
}

// offer returns the binding's plan if it is to have the layer by default.
func (b *Binding) offer(l *layers.Layer, device Device) (*Plan, error) {
	plan, err := b.parse(l, device)
	if err == nil && plan.OnlyTuned && !b.forced {
		return nil, errors.New("a later kernel should be faster; --autotune tries both")
	}
	return plan, err
}

// errTypes begins the refusal of a layer that no signature fits.
var errTypes = errors.New("it does not take")

func (b *Binding) parse(l *layers.Layer, device Device) (*Plan, error) {
	if !slices.ContainsFunc(b.Signatures, func(s Signature) bool { return s.Accepts(l) }) {
		return nil, fmt.Errorf("%w %s", errTypes, signatureOf(l))
	}
	if op, ok := l.Op.(interface{ HasOffsets() bool }); ok && op.HasOffsets() && !b.Offsets {
		return nil, errors.New("its requantisation has offsets")
	}
	for _, constraint := range b.Constraints {
		if err := constraint.check(l); err != nil {
			return nil, err
		}
	}
	plan := &Plan{
		In:      make([]Layout, len(l.Inputs)),
		Out:     make([]Layout, len(l.Outputs)),
		Splits:  make([]Split, l.Outputs[0].Rank()),
		InPlace: b.InPlace,
		OneCore: b.OneCore,
		Vector:  b.vector,

		Multiprocessors: max(device.Multiprocessors, 1),
	}
	if op, ok := l.Op.(layers.Forest); ok {
		plan.Splits[1].Granule = op.Targets
	}
	if order := orders[b.Layout]; order != nil {
		plan.Out[0] = Layout{order(l.Outputs[0].Rank()), needs[b.LayoutNeed]}
		if len(l.Inputs) > 0 {
			plan.In[0] = Layout{order(l.Inputs[0].Rank()), needs[b.LayoutNeed]}
		}
	}
	if err := b.complete(l, plan); err != nil {
		return nil, err
	}
	for axis, split := range plan.Splits {
		// A granule of the whole axis only forbids cutting it, at any length.
		inBlocks := split.Granule > 1 && split.Granule != l.Outputs[0].Shape[axis]
		if l.Outputs[0].Length(axis) != nil && (split.Static || inBlocks) {
			return nil, fmt.Errorf("the length of axis %d depends on the data", axis)
		}
	}
	return plan, nil
}

// complete adds to a plan what the binding's parser and its remaining keys say.
func (b *Binding) complete(l *layers.Layer, plan *Plan) error {
	if b.parser != nil {
		if err := b.parser(l, plan); err != nil {
			return err
		}
	}
	for i, v := range l.Inputs {
		if plan.Pack != nil && v.IsConstant() {
			plan.packed = append(plan.packed, i)
		}
	}
	if op, ok := layers.CustomOf(l.Op); ok {
		for _, name := range slices.Sorted(maps.Keys(op.Blobs)) {
			if slices.ContainsFunc(b.Pack, func(p packing) bool { return p.Name == name }) {
				return fmt.Errorf("it packs a constant under the name of the blob %s; rename the constant", name)
			}
			plan.addPacked(name, func() (Packed, error) { return Packed{Data: op.Blobs[name]}, nil })
		}
	}
	y := l.Outputs[0]
	if plan.Launch != nil {
		for axis := range plan.Splits {
			plan.Splits[axis].Granule = y.Shape[axis]
		}
	}
	for _, rule := range b.Splits {
		if *rule.Axis < -y.Rank() || *rule.Axis >= y.Rank() {
			return fmt.Errorf("its output has no axis %d", *rule.Axis)
		}
		axis := (*rule.Axis + y.Rank()) % y.Rank()
		split := &plan.Splits[axis]
		split.require(rule.Granule)
		if split.Static = split.Static || rule.Static; rule.Whole {
			split.Granule = y.Shape[axis]
		}
	}
	for _, packing := range b.Pack {
		if err := packing.addTo(plan, l); err != nil {
			return err
		}
	}
	if b.scratch == nil {
		return nil
	}
	plan.Scratch = func(tile tensor.Shape) int {
		bytes, err := b.scratch.count(subject{l, tile})
		plan.failure = cmp.Or(plan.failure, err)
		return bytes
	}
	plan.Scratch(y.Shape)
	return plan.failure
}

func (c constraint) check(l *layers.Layer) error {
	switch holds, err := c.test.holds(subject{Layer: l}); {
	case err != nil || holds:
		return err
	case c.Otherwise == "":
		return fmt.Errorf("it requires %s", c.Require)
	}
	return errors.New(c.Otherwise)
}
