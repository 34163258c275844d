package tests

import (
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
)

// exception is a conformance case that does not pass.
type exception struct {
	refused bool
	reason  string
}

// exceptions reads the list of those cases. Each line has a case, "refused" or "vector", and the reason.
func exceptions(t *testing.T) map[string]exception {
	text, err := os.ReadFile(filepath.Join("testdata", "onnx-backend-exceptions.txt"))
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]exception{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			listed[fields[0]] = exception{fields[1] == "refused", strings.Join(fields[2:], " ")}
		}
	}
	return listed
}

// runCorpus runs the cases below some folders, of which there must be count, and gives judge each outcome.
// One case in sanitizedShare, or in the long run each, is built with the sanitizers and the strict flags.
func runCorpus(t *testing.T, count int, judge func(cases.Outcome), dirs ...string) {
	const sanitizedShare = 16
	found, _, err := cases.Find(dirs...)
	if err != nil || len(found) != count {
		t.Fatalf("found %d cases, want %d: %v", len(found), count, err)
	}
	var jobs []cases.Job
	for _, c := range found {
		sanitized := testenv.Full() || crc32.ChecksumIEEE([]byte(filepath.Base(c.Dir)))%sanitizedShare == 0
		jobs = append(jobs, cases.Job{Case: c, Options: cases.Options{
			Compile: deployer.Options{Target: installed(t, "generic")},
			Build:   runner.BuildOptions{Strict: true, Sanitize: sanitized},
		}})
	}
	if err := cases.RunAll(t.Context(), jobs, runtime.GOMAXPROCS(0), judge); err != nil {
		t.Fatal(err)
	}
}

func mustPass(t *testing.T) func(cases.Outcome) {
	return func(o cases.Outcome) {
		if o.Status != cases.Passed {
			t.Errorf("%s: %v", o.Name, o.Err)
		}
	}
}

func TestONNXBackend(t *testing.T) {
	var dirs []string
	for _, part := range []string{"node", "pytorch-converted", "pytorch-operator", "simple"} {
		dirs = append(dirs, testenv.Corpus(t, "onnx-backend", part))
	}
	listed := exceptions(t)
	runCorpus(t, 1818, func(o cases.Outcome) {
		name := filepath.Base(filepath.Dir(o.Name)) + "/" + filepath.Base(o.Name)
		// Data that holds strings is refused before its model is.
		if o.Err != nil && strings.Contains(o.Err.Error(), "tensor of string") {
			o.Refused = refusal(t, filepath.Join(o.Name, "model.onnx")) != nil
		}
		switch e, isListed := listed[name]; {
		case !isListed:
			mustPass(t)(o)
		case o.Status == cases.Passed:
			t.Errorf("%s passes; take it off the list of exceptions", name)
		case o.Refused != e.refused:
			t.Errorf("%s is listed for another cause (%s): %v", name, e.reason, o.Err)
		}
		delete(listed, name)
	}, dirs...)
	for name := range listed {
		t.Errorf("the exception %s is no case", name)
	}
}

func TestFunctions(t *testing.T) { runCorpus(t, 407, mustPass(t), testenv.Corpus(t, "functions")) }

func TestExported(t *testing.T) { runCorpus(t, 25, mustPass(t), testenv.Corpus(t, "exported")) }

func TestTraps(t *testing.T) { runCorpus(t, 27, mustPass(t), testenv.Corpus(t, "edge", "accept")) }

// refusal is the error of compiling a model with no data.
func refusal(t *testing.T, path string) error {
	model, err := deployer.Load(path)
	if err == nil {
		_, err = model.Compile(deployer.Options{Target: installed(t, "generic")})
	}
	return err
}

func TestBadFilesAreRefused(t *testing.T) {
	refusals, _ := filepath.Glob(filepath.Join(testenv.Corpus(t, "edge", "refuse"), "*", "refusal.json"))
	if len(refusals) != 13 {
		t.Fatalf("found %d cases, want 13", len(refusals))
	}
	for _, file := range refusals {
		var expected struct{ Mentions []string }
		if text, err := os.ReadFile(file); err != nil || json.Unmarshal(text, &expected) != nil {
			t.Fatalf("%s cannot be read: %v", file, err)
		}
		path := filepath.Join(filepath.Dir(file), "model.onnx")
		err := refusal(t, path)
		if err == nil {
			t.Errorf("%s compiles", path)
			continue
		}
		cause, namesFile := strings.CutPrefix(err.Error(), path)
		mentioned := func(word string) bool { return strings.Contains(strings.ToLower(cause), word) }
		if !namesFile || !slices.ContainsFunc(expected.Mentions, mentioned) {
			t.Errorf("the error lacks the file or all of %q: %v", expected.Mentions, err)
		}
	}
}

func TestExportedOnCortexM(t *testing.T) {
	found, _, err := cases.Find(testenv.Corpus(t, "exported"))
	if err != nil {
		t.Fatal(err)
	}
	integerCNNs := []string{"mobilenet_v2_qdq_int8", "mobilenet_v2_qop_uint8", "mobilenet_v3_qdq_int8"}
	sample := append([]string{"llama_step_int4", "yolo_nms_f32", "gru_f32", "sklearn_forest"}, integerCNNs[1:]...)
	for _, target := range []string{"cortex-m4", "cortex-m55"} {
		for _, c := range found {
			name := filepath.Base(c.Dir)
			if !testenv.Full() && !slices.Contains(sample, name) {
				continue
			}
			t.Run(target+"/"+name, func(t *testing.T) {
				t.Parallel()
				options := cases.Options{
					Compile: deployer.Options{Target: installed(t, target)}, Build: runner.BuildOptions{Strict: true},
				}
				if slices.Contains(integerCNNs, name) {
					options.Observe = func(d *deployer.Deployment, _ *runner.Image, _ *runner.Result) error {
						checkWhollyInteger(t, d)
						return nil
					}
				}
				mustPass(t)(c.Run(t.Context(), options))
			})
		}
	}
}

// checkWhollyInteger allows floats only in the first and last steps, and products only on tuned kernels.
func checkWhollyInteger(t *testing.T, d *deployer.Deployment) {
	for _, step := range d.Steps[1 : len(d.Steps)-1] {
		if strings.HasPrefix(step.Outputs[0], "float") || step.MACs > 0 && step.Engine == "generic" {
			t.Errorf("%q runs on %s/%s, and gives %s", step.Nodes, step.Engine, step.Kernel, step.Outputs[0])
		}
	}
}
