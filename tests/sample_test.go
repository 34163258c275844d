package tests

import (
	"hash/crc32"
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/tensor"
)

var integerModels = []string{
	"ad_int8", "ic_int8", "kws_int8", "sww_int8", "vww_int8",
	"mobilenet_v2_qdq_int8", "mobilenet_v2_qop_uint8", "mobilenet_v3_qdq_int8",
}

// eachSampled runs a subtest for the named cases below some folders and one in a share of the rest, or, in the long
// run, for all.
func eachSampled(t *testing.T, dirs, named []string, share uint32, check func(*testing.T, cases.Case)) {
	found, _, err := cases.Find(dirs...)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range found {
		name := filepath.Base(c.Dir)
		drawn := share > 0 && crc32.ChecksumIEEE([]byte(name))%share == 0
		if testenv.Full() || drawn || slices.Contains(named, name) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				check(t, c)
			})
		}
		named = slices.DeleteFunc(slices.Clone(named), func(other string) bool { return other == name })
	}
	if len(named) > 0 {
		t.Errorf("there are no cases %q", named)
	}
}

func wholeModels(t *testing.T) []string {
	return []string{testenv.Corpus(t, "mlperf-tiny"), testenv.Corpus(t, "exported")}
}

// outputsOn returns the outputs of all data sets of a case, which must pass.
func outputsOn(t *testing.T, c cases.Case, target string) (outputs []*tensor.Tensor) {
	mustPass(t)(c.Run(t.Context(), cases.Options{
		Compile: deployer.Options{Target: installed(t, target)}, Build: runner.BuildOptions{Strict: true},
		Observe: func(_ *deployer.Deployment, _ *runner.Image, result *runner.Result) error {
			outputs = append(outputs, result.Outputs...)
			return nil
		},
	}))
	return outputs
}

// checkBeside passes a case on a target. An integer model must give generic's bits.
func checkBeside(t *testing.T, c cases.Case, target string) {
	got := outputsOn(t, c, target)
	if !slices.Contains(integerModels, filepath.Base(c.Dir)) {
		return
	}
	if want := outputsOn(t, c, "generic"); !slices.EqualFunc(got, want, (*tensor.Tensor).Equal) {
		t.Errorf("the bits differ from generic's:\n%v\n%v", got, want)
	}
}
