package report

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const markup = `"></title></svg><img src=x><script>document.body.remove()</script>`

// markedUpPage is about a tiled model all of whose names are markup.
func markedUpPage() string {
	x := &onnx.ValueType{Element: tensor.Float32, HasShape: true, Dims: []onnx.Dim{{Value: 256}, {Value: 256}}}
	graph := &onnx.Graph{
		Nodes:  []*onnx.Node{{Name: markup, OpType: "Relu", Inputs: []string{markup}, Outputs: []string{markup + "y"}}},
		Inputs: []onnx.ValueInfo{{Name: markup, Type: x}}, Outputs: []onnx.ValueInfo{{Name: markup + "y"}},
	}
	parsed := must(parser.Parse(&onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: graph}, parser.Options{}))
	d := must(deployer.Deploy(parsed, deployer.Options{Target: must(builtin.Lookup("scratchpad-sim"))}))
	d.Notices = append(d.Notices, markup)
	return string(must(HTML(markup, d, Inspected(d))))
}

func checkPage(t *testing.T, page string) {
	t.Helper()
	for _, want := range []string{
		`&lt;img src=x&gt;`, `id="layers"`, `id="tiling"`, "double-buffered", "Addresses in ram", "Addresses in L1",
		`<rect class="port"`, `<rect class="tensor"`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	// An old browser prints the brackets within an attribute as they are.
	elements := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(page, "")
	if found := regexp.MustCompile(`<(img|script|link)|ZgotmplZ|NaN`).FindString(elements); found != "" {
		t.Errorf("the page has %s", found)
	}
}

func TestNamesStayText(t *testing.T) { checkPage(t, markedUpPage()) }

func TestChromiumReadsThePage(t *testing.T) {
	file := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(file, []byte(markedUpPage()), 0o666); err != nil {
		t.Fatal(err)
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(file)}
	checkPage(t, testenv.Browse(t, address.String()))
}

func TestNoTwoBlocksOfAMapOverlap(t *testing.T) {
	model := must(deployer.Load(filepath.Join(testenv.Root(), "examples", "digits", "int8", "model.onnx")))
	for _, o := range []deployer.Options{
		{Target: must(builtin.Lookup("cortex-m4"))},
		{Target: must(builtin.Lookup("cortex-m4")), Optimize: "ram"},
		{Target: must(builtin.Lookup("scratchpad-sim")), Optimize: "ram", Memory: map[string]int{"L1": 3000}},
	} {
		d := must(model.Compile(o))
		all := occupancies(d)
		if len(all) < len(d.Steps) || (len(cuts(d)) > 0) != (o.Optimize == "ram") {
			t.Errorf("%s: %d blocks and %d cut layers", o.Target.Name, len(all), len(cuts(d)))
		}
		for i, a := range all {
			for _, b := range all[:i] {
				if a.Memory == b.Memory && a.first <= b.last && b.first <= a.last &&
					a.Offset < b.Offset+b.Bytes && b.Offset < a.Offset+a.Bytes {
					t.Errorf("%s: %q and %q overlap in %s", o.Target.Name, a.Name, b.Name, a.Memory)
				}
			}
		}
	}
}
