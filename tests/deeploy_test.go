package tests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
)

// checkedMinPool runs the cores in reverse order, with forced switches, and traps misaligned accesses.
const checkedMinPool = "../targets/mempool/testdata/checked"

type observer = func(*deployer.Deployment, *runner.Image, *runner.Result) error

// checkCases runs the cases below a folder, of which there must be so many. The observer may be nil.
func checkCases(t *testing.T, dir string, count int, target string, cores int, observe observer) {
	t.Helper()
	found, _, err := cases.Find(dir)
	if err != nil || len(found) != count {
		t.Fatalf("found %d cases, want %d: %v", len(found), count, err)
	}
	options := cases.Options{
		Compile: deployer.Options{Target: installed(t, target), Cores: cores},
		Build:   runner.BuildOptions{Strict: true}, Observe: observe,
	}
	for _, c := range found {
		name, _ := filepath.Rel(testenv.Corpus(t), c.Dir)
		t.Run(fmt.Sprint(options.Compile.Target.Name, "/", cores, "/", name), func(t *testing.T) {
			t.Parallel()
			if outcome := c.Run(t.Context(), options); outcome.Status != cases.Passed {
				t.Error(outcome.Err)
			}
		})
	}
}

func TestDeeploy(t *testing.T) { checkCases(t, testenv.Corpus(t, "deeploy"), 152, "generic", 0, nil) }

func listed(t *testing.T, list string) []string {
	text, err := os.ReadFile(testenv.Corpus(t, "deeploy", list))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(text))
}

func TestDeeployOnMemPool(t *testing.T) {
	names := []string{"Kernels/FP32/Conv/DW_2D_Bias", "Kernels/Integer/Attention", "Models/miniMobileNet"}
	if testenv.Full() {
		names = listed(t, "mempool.txt")
	}
	for _, name := range names {
		dir := testenv.Corpus(t, "deeploy", name)
		checkCases(t, dir, 1, "mempool", 16, nil)
		if strings.HasPrefix(name, "Models/") && slices.Contains(listed(t, "integer.txt"), name) {
			checkCases(t, dir, 1, "mempool", 256, nil)
			checkCases(t, dir, 1, checkedMinPool, 0, nil)
		}
	}
}

func TestAttentionOfICCTRunsOnITA(t *testing.T) {
	checkCases(t, testenv.Corpus(t, "deeploy", "Models/CCT/Int/ICCT_ITA"), 1, "mempool-ita", 0,
		func(d *deployer.Deployment, _ *runner.Image, _ *runner.Result) error {
			if !slices.ContainsFunc(d.Steps, func(s deployer.Step) bool { return s.Engine == "ita" }) {
				return errors.New("no layer runs on ITA")
			}
			return nil
		})
}

// The limits are Deeploy's best kernels divided by 1.4, 12 and 3, and a bound for all cores.
func TestMemPoolKernelsStayFast(t *testing.T) {
	for _, c := range []struct {
		name  string
		cores int
		most  int64
	}{{"matmul_128", 16, 81_357}, {"conv_3x3", 16, 307_584}, {"depthwise_3x3", 16, 86_507}, {"conv_3x3", 256, 30_000}} {
		checkCases(t, testenv.Corpus(t, "kernels", c.name), 1, "mempool", c.cores,
			func(_ *deployer.Deployment, _ *runner.Image, result *runner.Result) error {
				if result.Instructions > c.most {
					return fmt.Errorf("it takes %d instructions, but may take %d", result.Instructions, c.most)
				}
				return nil
			})
	}
}
