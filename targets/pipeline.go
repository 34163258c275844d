package targets

import (
	"strconv"
	"strings"
	"text/template"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// pipeline is an expression in a manifest: what stands between the braces of a template.
type pipeline struct {
	at  yamlfile.Node
	set *template.Template
}

func newPipeline(at yamlfile.Node, text string) (*pipeline, error) {
	if !strings.Contains(text, "{{") {
		text = "{{" + text + "}}"
	}
	p := &pipeline{at, templates.New()}
	return p, templates.Add(p.set, "pipeline", text, at.Path, at.TextLine())
}

// subject is what a pipeline sees.
type subject struct {
	*layers.Layer
	// Tile is the greatest extent of the box, where there is one.
	Tile tensor.Shape
}

func (s subject) X() *layers.Value       { return s.Inputs[0] }
func (s subject) In(i int) *layers.Value { return s.Inputs[i] }
func (s subject) Y() *layers.Value       { return s.Outputs[0] }

func (p *pipeline) text(s subject) (string, error) {
	text, err := templates.Execute(p.set, "pipeline", s)
	return strings.TrimSpace(text), err
}

func (p *pipeline) holds(s subject) (bool, error) {
	text, err := p.text(s)
	if err == nil && text != "true" && text != "false" {
		err = p.at.Errorf("the constraint gives %q, not true or false", text)
	}
	return text == "true", err
}

func (p *pipeline) count(s subject) (int, error) {
	text, err := p.text(s)
	if err != nil {
		return 0, err
	}
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, p.at.Errorf("the expression gives %q, not a number of bytes", text)
	}
	return int(count), nil
}

func (p *pipeline) shape(s subject) (tensor.Shape, error) {
	text, err := p.text(s)
	if err != nil {
		return nil, err
	}
	shape := tensor.Shape{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
		extent, err := strconv.ParseUint(word, 10, 31)
		if err != nil {
			return nil, p.at.Errorf("the shape is %q, not a list of whole numbers", text)
		}
		shape = append(shape, int(extent))
	}
	return shape, nil
}
