package tests

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/smelt/smelt"
)

// The SDKs themselves are in no registry, so each example is built against a stand-in.
func TestPackages(t *testing.T) {
	model, sdk := digitsModel(t, "int8"), firmwareFile("sdk")
	sketch := func(f firmware, source string) {
		f.do("cc -I out/src -c out/src/*.c")
		f.do("c++ -I out/src -I", sdk, "-o example *.o -x c++", source)
	}
	component := func(f firmware, source string) {
		f.do("cmake -S", sdk, "-B . -DPACKAGE="+f.path("out"), "-DMAIN="+f.path(source))
		f.do("cmake --build .")
	}
	for name, c := range map[string]struct {
		manifest, example string
		build             func(firmware, string)
	}{
		"arduino":    {"library.properties", "examples/TimedRun/TimedRun.ino", sketch},
		"platformio": {"library.json", "examples/timed/src/main.cpp", sketch},
		"zephyr":     {"zephyr/module.yml", "samples/timed/src/main.c", component},
		"esp-idf":    {"idf_component.yml", "examples/timed/main/main.c", component},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFirmware(t, model, "generic", smelt.Options{Name: "kws", Package: name})
			text, keys := must(os.ReadFile(f.path("out/"+c.manifest)))(t), map[string]any{}
			if name == "platformio" && !json.Valid(text) || name != "arduino" && yaml.Unmarshal(text, &keys) != nil ||
				!strings.Contains(string(text), "kws") {
				t.Errorf("%s is malformed:\n%s", c.manifest, text)
			}
			c.build(f, "out/"+c.example)
			if output := f.do(f.path("example")); !strings.HasPrefix(output, "status 0, microseconds") {
				t.Errorf("the example prints %q", output)
			}
		})
	}
}

// What the description of a pack lists must make the whole model.
func TestCMSISPack(t *testing.T) {
	f := newFirmware(t, digitsModel(t, "int8"), "cortex-m4", smelt.Options{Package: "cmsis-pack"})
	var pack struct {
		Files []struct {
			Category string `xml:"category,attr"`
			Name     string `xml:"name,attr"`
		} `xml:"components>component>files>file"`
	}
	if err := xml.Unmarshal(must(os.ReadFile(f.path("out/Smelt.net.pdsc")))(t), &pack); err != nil {
		t.Fatal(err)
	}
	sources := ""
	for _, file := range pack.Files {
		if strings.HasPrefix(file.Category, "source") {
			sources += " out/" + file.Name
		}
	}
	f.do(armGCC, m4Hard, "-Wall -Werror -I out/src -nostartfiles -Wl,-e,net_timed_run,--fatal-warnings", sources, "-lm")
}
