package randomgraph

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

var (
	firstTrial = flag.Int("first", 0, "the seed of the first trial")
	trialCount = flag.Int("trials", 0, "how many trials to run; by default one for each target")
	onlyOn     = flag.String("targets", "", "the targets to take in turn, with commas between; by default all")
	python     = flag.String("onnxruntime", os.Getenv("SMELT_ORACLES"), "compare with ONNX Runtime, through this Python")
	litePython = flag.String("tflite-micro", os.Getenv("SMELT_ORACLES"), "compare with TFLite Micro, through this Python")
	keep       = flag.String("keep", "", "a folder that gets each shrunk failure as a test case")
	onlySorts  = flag.String("sorts", "", "the sorts of graphs to take in turn, with commas between; by default all")
	perImage   = flag.Int("graphs", 0, "small graphs per image, up to 100; by default 16, or 8 in the short run")
	cheap      = flag.Bool("cheap", false, "build seven trials in eight at -O0 and without sanitizers, except on bare metal")
	lengthsIn  = flag.Int("lengths", 3, "give run-time lengths to one trial in so many")
	seek       = flag.Bool("seek", false, "build only the graphs that offer a kernel which has not run, of 100 per trial")
	noC        = flag.Bool("evaluate", false, "build nothing, and evaluate in Go what the passes leave")
)

// sorts lists those of trials, which take them in turn. Their count is a prime, so that each meets every target.
var sorts = strings.Fields(`plain wide state images tflite plain wide caches plain wide state plain math images
	wide tflite plain`)

const seedsPerTrial = 100

const inGo = "the evaluation in Go"

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // Compiling small graphs makes much garbage, and keeps little.
	m.Run()
}

// campaign is a run of many trials. Each joins some graphs, and runs them in one image.
type campaign struct {
	perImage int
	// runtime is nil unless ONNX Runtime is the oracle.
	runtime *onnxRuntime
	// agreed counts graphs by their oracle and target.
	agreed map[string]map[string]int
	// operators has each that ran, and whether it met a run-time length.
	operators  map[string]bool
	kernels    kernels
	tolerances []float64
}

func TestRandomGraphs(t *testing.T) {
	names := builtin.Names()
	if *onlyOn != "" {
		names = strings.Split(*onlyOn, ",")
	}
	count, graphs := *trialCount, 16
	if count == 0 && testenv.Full() {
		count = 20 * len(names)
	} else if count == 0 {
		count, graphs = len(names), 8
	}
	c := &campaign{agreed: map[string]map[string]int{}, operators: map[string]bool{}, kernels: kernels{}}
	if c.perImage = cmp.Or(*perImage, graphs); *python != "" {
		c.runtime = startONNXRuntime(t, *python)
	}
	for seed := *firstTrial; seed < *firstTrial+count; seed++ {
		name := names[seed%len(names)]
		t.Run(fmt.Sprint(seed, "-", name), func(t *testing.T) {
			c.trial(t, uint64(seed), lookUp(t, name))
		})
	}
	c.report(t)
}

func lookUp(t *testing.T, name string) *targets.Platform {
	t.Helper()
	target, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(target); err != nil && !*noC {
		testenv.Missing(t, err)
	}
	return target
}

func (c *campaign) trial(t *testing.T, seed uint64, target *targets.Platform) {
	random, choices := rand.New(rand.NewPCG(seed, 0)), sorts
	if *onlySorts != "" {
		choices = strings.Split(*onlySorts, ",")
	}
	opset := func() int { return Opsets[random.IntN(len(Opsets))] }
	sort, o := choices[seed%uint64(len(choices))], Options{Opset: opset(), Lengths: random.IntN(*lengthsIn) == 0}
	s, count := drawSetup(random, target, sort == "images"), c.perImage
	if *seek {
		s.seen = c.kernels
	}
	switch sort {
	case "images": // Among many graphs, none would be the peak that streaming lowers.
		o.Images, count = true, 3
	case "math":
		for _, math := range [][]string{{"int8", "bfloat16"}, {"bfloat16", "int8"}}[random.IntN(2)] {
			if o.Math == "" && s.inMath(math) {
				o.Math = math
			}
		}
		fallthrough
	case "wide":
		o.Opset, o.Wide, count = max(o.Opset, opset(), opset()), true, count/2
	case "caches":
		o.Opset, o.Past, o.Step = max(o.Opset, opset(), 13), random.IntN(6), 1+random.IntN(2)*random.IntN(4)
		fallthrough
	case "state":
		o.Runs, count = 3, count*3/4
	case "tflite":
		c.liteTrial(t, seed, s, count*3/4)
		return
	case "plain":
	default:
		t.Fatalf("the sort %q is none of %v", sort, slices.Compact(slices.Clone(sorts)))
	}
	c.onnxTrial(t, seed, s, o, count)
}

func (c *campaign) onnxTrial(t *testing.T, seed uint64, s setup, o Options, count int) {
	var graphs []*Graph
	var oracles []string
	want := make(runs, max(o.Runs, 1))
	for i, end := 0, count; i < end; i++ {
		g, err := Generate(seedsPerTrial*seed+uint64(i), o)
		if err != nil {
			t.Error(err)
			continue
		} else if s.offersNoNewKernel(g) || s.isTooSlow(s.subjectOf(g)) {
			end = min(end+1, seedsPerTrial)
			continue
		}
		outputs, oracle, err := c.expect(g)
		if err != nil {
			fail(t, g, func(g *Graph) error { _, _, err := c.expect(g); return err })
			continue
		}
		graphs, oracles = append(graphs, g), append(oracles, oracle)
		for run := range want {
			want[run] = append(want[run], outputs[run]...)
		}
	}
	if len(graphs) == 0 {
		return
	}
	joined := Join(graphs...)
	got, steps, err := s.run(t.Context(), s.subjectOf(joined))
	if err == nil {
		err = joined.Compare(got, want)
	}
	if err != nil {
		t.Errorf("trial %d, on %v: %.300v", seed, s, err)
		// One graph is far sooner shrunk than all, and mostly it is the one whose output is named.
		for _, g := range graphs {
			if slices.ContainsFunc(g.outputs, func(name string) bool { return strings.Contains(err.Error(), name+":") }) &&
				s.check(t, g) != nil {
				joined = g
			}
		}
		fail(t, joined, func(g *Graph) error { return s.check(t, g) })
		return
	}
	c.count(t, s, fmt.Sprintf("%+v", o), oracles)
	withLengths, err := joined.OperatorsWithLengths()
	if err != nil {
		t.Error(err)
	}
	for _, operator := range joined.Operators() {
		c.operators[operator] = c.operators[operator] || slices.Contains(withLengths, operator)
	}
	c.tolerances = append(c.tolerances, joined.Tolerances()...)
	c.kernels.note(s.target, steps)
}

// count notes the oracle of each graph of a trial that has passed.
func (c *campaign) count(t *testing.T, s setup, sort string, oracles []string) {
	counts := map[string]int{}
	for _, oracle := range oracles {
		if c.agreed[oracle] == nil {
			c.agreed[oracle] = map[string]int{}
		}
		c.agreed[oracle][s.target.Name]++
		counts[oracle]++
	}
	t.Logf("%d graphs, %s, on %v; they agree with %#v", len(oracles), sort, s, counts)
}

// expect returns the right outputs, and who says so. Those of ONNX Runtime must agree with the evaluation in Go.
func (c *campaign) expect(g *Graph) (outputs runs, oracle string, err error) {
	evaluated, err := evaluate(g)
	if err == nil {
		if err = g.Compare(evaluated, g.Results()); err != nil {
			err = fmt.Errorf("against the nodes one by one, with fixed shapes: %w", err)
		}
	}
	if err != nil || c.runtime == nil {
		return evaluated, inGo, err
	}
	switch outputs, err = c.runtime.run(g); {
	case errors.Is(err, errNoKernel):
		return evaluated, inGo + ", since " + errNoKernel.Error(), nil
	case err == nil:
		err = g.Compare(evaluated, outputs)
	}
	if err != nil && g.Dispute() != "" {
		return evaluated, inGo + ", since ONNX Runtime " + g.Dispute(), nil
	} else if err != nil {
		return nil, "", fmt.Errorf("against ONNX Runtime: %w", err)
	}
	return outputs, "ONNX Runtime", nil
}

// check compares a graph's C with its evaluation in Go.
func (s setup) check(t *testing.T, g *Graph) error {
	want, err := evaluate(g)
	if err != nil {
		return nil // The shrinker has made an input of a shape.
	}
	got, _, err := s.run(t.Context(), s.subjectOf(g))
	if err != nil {
		return err
	}
	return g.Compare(got, want)
}

// fail reports the least part of a graph that fails a check.
func fail(t *testing.T, g *Graph, check func(*Graph) error) {
	t.Helper()
	if check(g) == nil {
		t.Error("the result is within its bounds of the evaluation in Go, but not of ONNX Runtime")
		return
	}
	_, wholeErr := evaluate(g)
	g = Shrink(g, func(part *Graph) bool {
		_, err := evaluate(part)
		failsAlike := wholeErr != nil && errors.Is(err, errRefused) == errors.Is(wholeErr, errRefused)
		return (err == nil || failsAlike) && check(part) != nil
	})
	t.Errorf("%v\n%v", check(g), g)
	if *keep != "" {
		file, _ := g.Model()
		want, _ := evaluate(g)
		if err := writeCase(filepath.Join(*keep, file.Graph.Outputs[0].Name), g, want); err != nil {
			t.Error(err)
		}
	}
}

func (c *campaign) report(t *testing.T) {
	for _, oracle := range slices.Sorted(maps.Keys(c.agreed)) {
		total := 0
		for _, count := range c.agreed[oracle] {
			total += count
		}
		t.Logf("%d graphs agree with %s: %v", total, oracle, c.agreed[oracle])
	}
	ran := func(name string) bool { return c.kernels[name] }
	unreached := slices.DeleteFunc(slices.Sorted(maps.Keys(c.kernels)), ran)
	t.Logf("%d of %d kernels ran; not %v", len(c.kernels)-len(unreached), len(c.kernels), unreached)
	fixed := slices.DeleteFunc(slices.Sorted(maps.Keys(c.operators)), func(name string) bool { return c.operators[name] })
	t.Logf("%d of %d operators met a run-time length; not %v", len(c.operators)-len(fixed), len(c.operators), fixed)
	if slices.Sort(c.tolerances); len(c.tolerances) > 0 {
		t.Logf("%d operators; the tolerance of a float32 output over its largest element: median %.1g, 90%% below %.1g",
			len(c.operators), c.tolerances[len(c.tolerances)/2], c.tolerances[len(c.tolerances)*9/10])
	}
}
