package targets_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

const manifest = `version: 1
name: chip
engines:
  - name: unit
    templates: ["*.tmpl"]
    bindings:
      - name: rows
        kind: Softmax
        signatures: ["(float32) -> float32"]
        constraints:
          - {require: "eq .Op.Axis 1", otherwise: it works only on rows}
        template: rows.tmpl
`

func load(text string) (*targets.Platform, error) {
	files := fstest.MapFS{
		"target.yaml": {Data: []byte(text)}, "rows.tmpl": {Data: []byte("{{.X.Name}};")}, "link.ld": {},
		"stream.tmpl": {Data: []byte("{{range .Layers}}uint8 {{.X.Base}} {{.Y.Offset}}\n{{end}}")},
	}
	return targets.Family{Files: files, Folder: "100% chip"}.Load(".",
		func(string) (*targets.Platform, error) { return builtin.Lookup("generic") })
}

func softmax(t tensor.Type, axis int) *layers.Layer {
	var b layers.Builder
	return b.One(layers.Softmax{Axis: axis}, b.Input("x", t, tensor.Shape{2, 3})).Producer
}

func TestFirstBindingThatFitsWins(t *testing.T) {
	platform, err := load("\ufeff" + strings.ReplaceAll(manifest, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for l, want := range map[*layers.Layer]string{
		softmax(tensor.Float32, 1): "unit", softmax(tensor.Float32, 0): "generic", softmax(tensor.Float64, 1): "generic",
	} {
		if match, err := platform.Bind(l); err != nil || match.Engine.Name != want {
			t.Errorf("%v on %v goes to %v, not %s: %v", l.Op, l.Inputs[0].Type, match, want, err)
		}
	}
	platform.Engines = platform.Engines[:1]
	for l, want := range map[*layers.Layer]string{
		softmax(tensor.Float32, 0): "unit/rows: it works only on rows",
		softmax(tensor.Float64, 1): "unit/rows: it does not take (float64) -> float64",
	} {
		if _, err := platform.Bind(l); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the refusal is %v, without %q", err, want)
		}
	}
}

func TestMistakesInAManifest(t *testing.T) {
	const template = "template: rows.tmpl"
	for _, c := range []struct{ from, to, want string }{
		{"version: 1\n", "", `1: it has no version; add the line "version: 1"`},
		{"version: 1", "version: 2\nnews: 1", "1: the version is 2"},
		{"name: chip\n", "", "1: it has no name"},
		{"chip", "chip\ncores: many", `3: cores must be a whole number, but is "many"`},
		{"chip", "chip\ncores: 2.5", `3: cores must be a whole number`},
		{"chip", "chip\ncores: -1", "3: cores must be from 1"},
		{"chip", "chip\nname: other", "3: name is given on line 2 already"},
		{"chip", "chip\n---", "3: a second document"},
		{": chip", ":\u00a0chip", "2: the line has a no-break space"},
		{"chip", "chip\ncores: \"9999\"", "3: cores must be from 1"},
		{"chip", "chip\ncores: 05000", "3: cores must be from 1"},
		{"chip", "chip\ntiming: {clock_mhz: 72,5}", "3: the comma before 5 ends a value"},
		{"chip", "chip: mine", "2: the YAML is broken"},
		{"chip", "ch\xefp", "2: this is not UTF-8"},
		{"chip", "chip\nrun: {command: [emulator, {image}]}", "3: an item of command must be one value"},
		{"chip", "chip\nrun: {command: emulator image}", "3: command must be a list"},
		{"chip", "chip\nrun: {command: [emulator]}",
			`3: the command must be a list of arguments, one of which has "{image}"`},
		{"chip", "chip\nmemories:\n- {name: ram}\n- {name: L1, size: big}", `5: "big" is not a size`},
		{"chip", "chip\nmemories:\n- {name: ram}\n- {name: L1, role: fast}", `5: memory "L1": its role is "fast"`},
		{"chip", "chip\nboard:\n  files: [lost.c]", `4: cannot read "lost.c"`},
		{"chip", "chip\npasses: [mine]", `3: there is no pass "mine"`},
		{"chip", "chip\noperators: [{name: Conv}]", "3: an operator needs a name that no other layer has"},
		{"chip", "chip\noperators: [{name: a.B, outputs: [{type: real}]}]", `3: unknown element type "real"`},
		{"    templates", "\ttemplates", "5: the line is indented with a tab"},
		{"kind:", "sort:", `8: an item of bindings has no key "sort"; its keys are code, constraints,`},
		{"Softmax", "SoftMax", `8: no layer is of kind "SoftMax"; write Softmax`},
		{"(float32) ->", "(float23) ->", `9: signature "(float23) -> float32": unknown element type "float23"`},
		{"(float32) ->", "float32 ->", `9: "float32 -> float32" is no signature`},
		{template, "template: cols.tmpl", `12: there is no template "cols.tmpl"`},
		{`"*.tmpl"`, `"../*.tmpl"`, `5: no file matches "../*.tmpl"`},
		{"name: rows", "name: my rows", "7: its name goes into C"},
		{"eq .Op.Axis 1", "eq (.Op.Axis", "11: unclosed left paren"},
		{"template:", "layout: nhwc\n        template:", `12: layout is "nhwc"`},
		{"template:", "in_place: 2\n        template:", "12: in_place must be true or false"},
		{"template:", "splits: [{granule: 2}]\n        template:", "12: a split needs an axis"},
		{"template:", "pack: [{name: w, with: zip}]\n        template:", `12: there is no packer "zip"`},
		{"template:", "pack: [{name: x, with: reorder}]\n        template:", "12: a packed constant needs a name"},
		{"template:", "pack: [{name: w, with: panels}]\n        template:",
			"12: panels, and no other packer, needs lanes"},
		{"template:", "pack: [{name: w, with: reorder, axes: [1, 1]}]\n        template:", "12: axes must name each"},
		{template, "code: |\n          x;\n          {{size .X}}", `14: there is no function "size"`},
		{template, "code: |\n          {{.X\n          .Y", "13: a {{ has no }}"},

		// These show only when a layer is bound, or rendered.
		{"eq .Op.Axis 1", "eq .Op.Axes 1", "11: in {{.Op.Axes}}: layers.Op has no field or method Axes"},
		{"eq .Op.Axis 1", ".Op.Axis", `11: the constraint gives "1"`},
		{"template:", "scratch: .Tile\n        template:", `12: the expression gives "[2,3]"`},
		{template, "code: |\n          x;\n          {{.Z}}", "14: in {{.Z}}: targets.Call has no field or method Z"},
		{template, "code: |\n          {{include \"a\" .}}\n          {{define \"a\"}}{{.Packed.w}}{{end}}",
			`14: in {{.Packed.w}}: there is no "w"`},
	} {
		want := filepath.Join("100% chip", "target.yaml") + ":" + c.want
		if err := render(strings.Replace(manifest, c.from, c.to, 1)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("with %q for %q the error is\n%v, without\n%s", c.to, c.from, err, want)
		}
	}
	if err := render(manifest); err == nil ||
		!strings.Contains(err.Error(), filepath.Join("100% chip", "rows.tmpl")+":1: in {{.X.Name}}") {
		t.Errorf("a template that fails gives %v", err)
	}
}

// render takes a manifest as far as a kernel, to which it gives no operands.
func render(text string) error {
	platform, err := load(text)
	if err != nil {
		return err
	}
	match, err := platform.Bind(softmax(tensor.Float32, 1))
	if err == nil {
		_, err = match.Render(targets.Call{})
	}
	return err
}

func TestSplitsAndScratch(t *testing.T) {
	platform, err := load(manifest + `        scratch: mul 4 (last .Tile)
        splits: [{axis: 0, granule: 2}, {axis: 0, granule: 3, static: true}, {axis: -1, whole: true}]`)
	if err != nil {
		t.Fatal(err)
	}
	match, err := platform.Bind(softmax(tensor.Float32, 1))
	if err != nil {
		t.Fatal(err)
	}
	want := []targets.Split{{Granule: 6, Static: true}, {Granule: 3}}
	if plan := match.Plan; !slices.Equal(plan.Splits, want) || plan.Scratch(tensor.Shape{1, 2}) != 8 {
		t.Errorf("the splits are %v, and the scratch %d", plan.Splits, plan.Scratch(tensor.Shape{1, 2}))
	}
}

func TestPackers(t *testing.T) {
	platform, err := load(strings.NewReplacer("Softmax", "MatMul", "(float32)", "(any...)",
		"eq .Op.Axis 1", "true").Replace(manifest) +
		`        pack: [{name: a, with: reorder, axes: [1, 0]}, {name: b, with: panels, axes: [1, 0], lanes: 2}]`)
	if err != nil {
		t.Fatal(err)
	}
	var b layers.Builder
	weights := b.Cast(layers.NewLiteral(tensor.FromInts(tensor.Int8, tensor.Shape{2, 3}, 1, 2, 3, 4, 5, 6)),
		tensor.Float32)
	match, err := platform.Bind(b.MatMul(b.Input("x", tensor.Float32, tensor.Shape{1, 2}), weights).Producer)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := match.Plan.Pack()
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range [][]float64{{1, 4, 2, 5, 3, 6}, {1, 2, 4, 5, 3, 0, 6, 0}} {
		if got := packed[i].Data.Floats(); !slices.Equal(got, want) {
			t.Errorf("%s is %v, not %v", packed[i].Name, got, want)
		}
	}
	if packed[0].Reach != layers.Follow(1) || packed[1].Reach != layers.Grouped(1, 2, 1) ||
		match.Plan.Splits[1].Granule != 2 {
		t.Errorf("the reaches are %v and %v, and the splits %v", packed[0].Reach, packed[1].Reach, match.Plan.Splits)
	}
}

func TestSignatures(t *testing.T) {
	layer := func(types ...tensor.Type) *layers.Layer {
		var values []*layers.Value
		for _, t := range types {
			values = append(values, &layers.Value{Info: layers.Info{Type: t}})
		}
		return &layers.Layer{Inputs: values[:len(values)-1], Outputs: values[len(values)-1:]}
	}
	i8, u8, f32 := tensor.Int8, tensor.Uint8, tensor.Float32
	for _, c := range []struct {
		text  string
		layer *layers.Layer
		want  bool
	}{
		{"(int8, int8) -> int8", layer(i8, i8, i8), true},
		{"(int8, int8) -> int8", layer(i8, i8), false},
		{"(int8|uint8) -> any float", layer(u8, f32), true},
		{"(any integer) -> any", layer(f32, f32), false},
		{"(T, T) -> T", layer(u8, u8, u8), true},
		{"(T, T) -> T", layer(u8, i8, u8), false},
		{"(T: any float) -> T", layer(i8, i8), false},
		{"(float32, T...) -> T", layer(f32, i8, i8, i8), true},
		{"(float32, T...) -> T", layer(f32, i8), true},
		{"(float32, T...) -> T", layer(f32, i8, u8, i8), false},
		{"() -> (any...)", layer(f32), true},
	} {
		var s targets.Signature
		err := s.UnmarshalYAML(&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: c.text})
		if err != nil || s.Accepts(c.layer) != c.want {
			t.Errorf("%s on %d inputs should give %v: %v", c.text, len(c.layer.Inputs), c.want, err)
		}
	}
}
