package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
)

var (
	comment   = regexp.MustCompile(`(?s)/\*.*?\*/`)
	macro     = regexp.MustCompile(`(?m)^#define (\w+) *(.*?) *$`)
	function  = regexp.MustCompile(`(?m)^(?:static inline )?(\w[\w *]*\(.*\));?$`)
	variable  = regexp.MustCompile(`(?m)^((?:extern|typedef) .*);`)
	parameter = regexp.MustCompile(`(\w) \w+([,)])|(\*)\w+([,)])`)
)

// TestCInterface compiles models that, between them, have each optional part of the header.
func TestCInterface(t *testing.T) {
	now, node := facts{}, onnxtest.Node
	scale := node("s = Constant", "value_float", 0.5)
	plain := onnxtest.Model(onnxtest.Graph("x -> y", scale, node("y = QuantizeLinear x s")), 1<<20)
	rare := onnxtest.Model(onnxtest.Graph("x -> y", node("a = RandomUniformLike x"), node("b = Add a x"),
		node("c = com.microsoft.AllReduce b"), node("y = DebugPrint c")), 4)
	rare.Opsets["com.microsoft"] = 1
	for flags, model := range map[string]*onnx.Model{
		"--external-weights --arena-section .fast --target x86-avx2 --cores 2": plain,
		"--target scratchpad-sim": plain, "--target cuda": plain, "": rare,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "model.onnx"), onnxtest.Encode(t, model), 0o666); err != nil {
			t.Fatal(err)
		}
		output(t, dir, "smelt", strings.Fields("compile model.onnx -o . "+flags)...)
		addHeader(t, now, dir, "net.h")
		addHeader(t, now, dir, "board/board.h")
	}
	keep(t, "c.txt", now)
}

func addHeader(t *testing.T, now facts, dir, file string) {
	content, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		t.Fatal(err)
	}
	text := comment.ReplaceAllString(string(content), "")
	for _, match := range macro.FindAllStringSubmatch(text, -1) {
		if strings.Contains(match[1], "_ERROR_") {
			now.add(file+":", "#define", match[1], match[2])
		} else {
			now.add(file+":", "#define", match[1])
		}
	}
	declarations := append(function.FindAllStringSubmatch(text, -1), variable.FindAllStringSubmatch(text, -1)...)
	for _, match := range declarations {
		now.add(file+":", parameter.ReplaceAllString(match[1], "$1$2$3$4"))
	}
}
