package tests

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets/builtin"
)

// runByCI has the documented commands that no test can run, and the words with which CI runs them.
var runByCI = map[string]string{
	"go test ./...":                 "go test -count=1",
	"scripts/install-toolchains.sh": "bash scripts/install-toolchains.sh",
}

// promised has what the text says that a command prints, by a part of the command.
var promised = map[string]string{
	"evaluate digits.onnx":              `(?s)target +cortex-m4.*\(358 of 360\)`,
	"float/model.onnx --target my-chip": `mine/softmax`,
	"serial --verify --profile":         `(?s)kernel +cycles.*verify +\d+ layers agree`,
	"--data ten.csv":                    `(?s)\(10 of 10\).*mean cycles`,
	"# fails, on a small case":          `FAIL mine/softmax\n  smallest case: Softmax\S+ float32\[(<=)?1\] `,
	"model.onnx --target examples/soc":  `(?s)unit/matmul.*pointwise.*unit/matmul.*dense|wrote \d+ files`,
	"npu --verify --profile":            `npu/region.*\n1\.0 +QConv +npu/conv +\d`,
	"WMEM=512 --explain":                `npu/conv +refused: its weights take`,
	"# fails, at layer 1.0":             `layer 1\.0, QConv by kernel npu/conv\) is the first to differ`,
	"model.onnx --target sparse":        `(?s)sparse/matmul.*pointwise.*sparse/matmul.*dense`,
}

var (
	fencedBlock  = regexp.MustCompile("(?s)```.*?```")
	indentedLine = regexp.MustCompile(`(?m)^    (\S.*)$`)
	targetFlag   = regexp.MustCompile(`--target (\S+)`)
)

// TestDocumentedCommands runs each indented line of the pages, in order. One that says "# fails" must.
func TestDocumentedCommands(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			work, programs := t.TempDir(), t.TempDir()
			examples := os.DirFS(filepath.Join(testenv.Root(), "examples"))
			if err := os.CopyFS(filepath.Join(work, "examples"), examples); err != nil {
				t.Fatal(err)
			}
			lines := indentedLine.FindAllStringSubmatch(fencedBlock.ReplaceAllString(readSource(t, page), ""), -1)
			if len(lines) == 0 {
				t.Fatal("the page has no commands")
			}
			for _, line := range lines {
				runDocumented(t, line[1], work, programs)
			}
		})
	}
}

func runDocumented(t *testing.T, line, work, programs string) {
	words, _, _ := strings.Cut(line, " #")
	if inCI, listed := runByCI[strings.TrimSpace(words)]; listed {
		if !strings.Contains(readSource(t, ".ci/check.sh"), inCI) {
			t.Errorf("nothing runs %s", line)
		}
		return
	}
	needTools(t, words)
	command := exec.CommandContext(t.Context(), "sh", "-c", line)
	command.Env = append(os.Environ(), "GOBIN="+programs,
		"PATH="+programs+string(os.PathListSeparator)+os.Getenv("PATH"))
	if command.Dir = work; strings.HasPrefix(line, "go ") {
		command.Dir = testenv.Root()
	}
	output, err := command.CombinedOutput()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if fails := strings.Contains(line, "# fails"); fails && (!exited || exit.ExitCode() != 1) || !fails && err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
	for part, pattern := range promised {
		if strings.Contains(line, part) && !regexp.MustCompile(pattern).Match(output) {
			t.Errorf("%s does not print %s:\n%s", line, pattern, output)
		}
	}
}

// needTools ends the test unless make, or the tools of a built-in target, are there for a command that names them.
func needTools(t *testing.T, command string) {
	if _, err := exec.LookPath("make"); err != nil && strings.HasPrefix(command, "make ") {
		testenv.Missing(t, err)
	}
	if strings.Contains(command, "examples/serial") {
		command = "--target cortex-m4"
	}
	if match := targetFlag.FindStringSubmatch(command); match != nil {
		for name := range strings.SplitSeq(match[1], ",") {
			if platform, err := builtin.Lookup(name); err == nil && runner.Check(platform) != nil {
				testenv.Missing(t, runner.Check(platform))
			}
		}
	}
}

func readSource(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
