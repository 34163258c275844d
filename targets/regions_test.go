package targets_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

const npuManifest = `version: 1
name: chip
memories: [{name: flash}, {name: ram}, {name: W, role: weights, engine: npu, size: 1K}]
engines:
  - name: npu
    templates: ["*.tmpl"]
    start: if (open()) {{.Fail "device"}}
    stop: close();
    regions:
      max_layers: 8
      stream: {template: stream.tmpl}
      code: run({{join ", " .Op.Bases}}, stream);
    bindings:
      - {name: product, kind: MatMul, signatures: ["(any...) -> any"], pack: [{name: w, with: reorder, axes: [1, 0]}]}
      - {name: softmax, kind: Softmax, signatures: ["(any) -> any"], tolerance: {absolute: 1e-3, relative: 0.01}}
`

const hostileName = "a\" $(b) `c`\n;uint8 7 */"

// regionOf compiles a dense layer and a softmax for a manifest that has a file stream.tmpl.
func regionOf(t *testing.T, manifest, stream string) (*targets.Region, error) {
	dir := filepath.Join(t.TempDir(), "my chip")
	if err := os.Mkdir(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{targets.ManifestName: manifest, "stream.tmpl": stream} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	platform, err := builtin.Lookup(dir)
	if err != nil {
		return nil, err
	}
	model := denseAndSoftmax()
	for _, l := range model.Graph.Layers {
		l.Nodes = []string{hostileName}
	}
	d, err := deployer.Deploy(model, deployer.Options{Target: platform})
	if err != nil {
		return nil, err
	}
	return d.Steps[0].Layer.Op.(*targets.Region), nil
}

func TestATemplateMakesAStream(t *testing.T) {
	region, err := regionOf(t, npuManifest, "\ufeff# a comment\r\nint8 -1 010 true\r\n\tuint16 0x102 # more\nfloat32 1.0\n"+
		"{{range .Layers}}uint8 {{.X.Base}} {{.Y.Base}} {{.Y.Stride 0}}\n{{end}}int64 -2")
	want := []byte{0xff, 10, 1, 2, 1, 0, 0, 0x80, 0x3f, 2, 1, 8, 1, 3, 8, 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	if err != nil || !bytes.Equal(region.Stream, want) {
		t.Fatalf("the region is %+v: %v", region, err)
	}
}

func withTool(words string) string {
	return strings.Replace(npuManifest, "template: stream.tmpl", "tool: "+words, 1)
}

func TestAToolMakesAStream(t *testing.T) {
	const script = "#!/bin/sh\ncp region.json stream.bin\nprintf '%s|' \"$(wc -c < weights.bin)\" \"${2##*/}\" \"$1\" > w\n" +
		"mv w weights.bin\necho '{\"scratch_bytes\": 77}' > result.json\n"
	region, err := regionOf(t, withTool(`[./stream.tmpl, "$HOME; *", "{target}"]`), script)
	if err != nil {
		t.Fatal(err)
	}
	if string(region.Weights) != "260|my chip|$HOME; *|" || region.ScratchBytes != 77 {
		t.Errorf("the weights are %q, and the scratch %d bytes", region.Weights, region.ScratchBytes)
	}
	var got struct {
		Version int
		Layers  []map[string]any
	}
	if err := json.Unmarshal(region.Stream, &got); err != nil || got.Version != 1 || len(got.Layers) != 2 {
		t.Fatalf("the tool got %s: %v", region.Stream, err)
	}
	rows := func(base float64) []any {
		return []any{map[string]any{
			"type": "float32", "shape": []any{4.0, 8.0}, "strides": []any{8.0, 1.0}, "base": base, "offset": 0.0,
		}}
	}
	want := map[string]any{
		"binding": "softmax", "kind": "Softmax", "nodes": []any{hostileName}, "op": map[string]any{"Axis": 1.0},
		"inputs": rows(1), "outputs": rows(3), "packed": map[string]any{},
	}
	if !reflect.DeepEqual(got.Layers[1], want) {
		t.Errorf("the tool got %v, not %v", got.Layers[1], want)
	}
}

func TestMistakesInAnAccelerator(t *testing.T) {
	changed := func(from, to string) string { return strings.Replace(npuManifest, from, to, 1) }
	const tolerance = "tolerance: {absolute: 1e-3, relative: 0.01}"
	for _, c := range []struct{ manifest, stream, want string }{
		{changed("max_layers: 8", "max_layer: 8"), "", `10: regions has no key "max_layer"; its keys are code, max_inputs,`},
		{changed("max_layers: 8", "max_layers: -1"), "", "10: max_layers cannot be negative; leave it out"},
		{changed("max_layers: 8", "max_scratch: much"), "", `10: "much" is not a size`},
		{changed("max_layers: 8", "max_stream: 1"), "uint16 1", "even alone, it needs 2 bytes of stream, and engine npu has 1"},
		{changed("{template: stream.tmpl}", "{}"), "", "11: regions needs a stream with one of template, packer and tool"},
		{changed("stream.tmpl}", "stream.tmpl, tool: [a]}"), "", "11: regions needs a stream with one of"},
		{changed("stream.tmpl}", "lost.tmpl}"), "", `11: there is no template "lost.tmpl"; list its file`},
		{changed("template: stream.tmpl", "packer: mine"), "", `11: there is no packer "mine"; a packer needs a target written in Go`},
		{changed("code: run", "#"), "", "9: regions needs either a template or code"},
		{changed(".Op.Bases", ".Op.Basis"), "uint8 1", "12: in {{.Op.Basis}}"},
		{changed(tolerance, "code: a;"), "", "15: an engine with regions computes its layers from the stream, so a binding has no code"},
		{changed(tolerance, "rounding: nearest"), "", `15: rounding is "nearest"; use tflite, truncate,`},
		{changed(tolerance, "rounding: tflite"), "", "15: rounding is for QAdd, QAveragePool, QConv"},
		{changed(tolerance, "tolerance: 1"), "", `15: tolerance must be pairs of "key: value"`},
		{changed("1e-3", "-1"), "", "15: absolute must be 0 or more"},
		{changed("1e-3", ".nan"), "", "15: absolute must be 0 or more"},
		{changed("0.01", "1%"), "", `15: relative must be a number, but is "1%"`},
		{changed("0.01", "5"), "", "15: relative must be at least 0 and below 1"},
		{changed(`"device"`, `"npu"`), "", `7: in {{.Fail}}: a kernel cannot fail with "npu"; use index, shape, limit, ranks or device`},
		{changed("close();", `'{{.Fail "device"}}'`), "", "8: in {{.Fail}}"},
		{changed("engine: npu", "engine: dsp"), "", `3: memory "W": there is no engine "dsp"; use one of ["npu" "generic"]`},
		{changed(", engine: npu", ""), "", `3: memory "W": the role weights and the key engine go together`},
		{changed(", size: 1K", ""), "", `3: memory "W": an engine's weight memory needs a size`},
		{changed("{name: ram}", "{name: ram, staged: true}"), "", `3: memory "ram": only a memory with the role external or constants`},
		{changed("chip", "chip\noperators: [{name: a.B, blobs: [Code]}]"), "", "3: a blob's name goes into C"},

		{npuManifest, "", "11: the stream is empty"},
		{npuManifest, "uint8 256 # rows", `11: "256" is no uint8, in the stream's line "uint8 256 # rows"; widen the field`},
		{npuManifest, "1 2", `11: the stream's line "1 2" must begin with a type`},
		{npuManifest, "uint32 {{((index .Layers 0).In 1).Offset}}", `11: "-1" is no uint32`},
		{withTool("[./lost]"), "", "lost\" cannot be run"},
		{withTool("[./stream.tmpl]"), "#!/bin/sh\necho too wide >&2; exit 3", "(exit status 3); if it cannot compile a layer, " +
			"give the binding a constraint:\ntoo wide"},
		{withTool("[./stream.tmpl]"), "#!/bin/sh", "must write stream.bin in its working folder"},
		{withTool("[./stream.tmpl]"), "#!/bin/sh\necho > stream.bin; echo '{\"scratch\": 1}' > result.json",
			`must be like {"scratch_bytes": 4096}`},
	} {
		if _, err := regionOf(t, c.manifest, c.stream); err == nil || !strings.Contains(err.Error(), c.want) ||
			!strings.Contains(err.Error(), "target.yaml:") {
			t.Errorf("the error is\n%v, without\n%s", err, c.want)
		}
	}
}
