package tests

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/targets/builtin"
)

func TestModelsOnCUDASim(t *testing.T) {
	t.Parallel()
	sample := []string{"kws_int8", "sww_int8", "llama_step_int4", "yolo_nms_f32", "gru_f32"}
	eachSampled(t, wholeModels(t), sample, 0, func(t *testing.T, c cases.Case) { checkBeside(t, c, "cuda-sim") })
}

// Every case that passes on generic must pass here.
func TestOperatorsOnCUDASim(t *testing.T) {
	t.Parallel()
	dirs := []string{testenv.Corpus(t, "functions"), testenv.Corpus(t, "edge", "accept")}
	for _, part := range []string{"node", "pytorch-converted", "pytorch-operator", "simple"} {
		dirs = append(dirs, testenv.Corpus(t, "onnx-backend", part))
	}
	listed := exceptions(t)
	named := []string{"test_if", "test_loop11", "names_break_comments"}
	eachSampled(t, dirs, named, 200, func(t *testing.T, c cases.Case) {
		if _, fails := listed[filepath.Base(filepath.Dir(c.Dir))+"/"+filepath.Base(c.Dir)]; !fails {
			outputsOn(t, c, "cuda-sim")
		}
	})
}

// With no GPU, a program that nvcc has compiled and linked starts, and says that it finds none. With one, it must pass.
func TestNVCCBuildsModelsWithoutWarnings(t *testing.T) {
	t.Parallel()
	platform, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	target := *platform
	target.Device.Files = nil
	target.Toolchain.CPUFlags = strings.Fields("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90")
	if err := runner.Check(&target); err != nil {
		testenv.Missing(t, err)
	}
	eachSampled(t, wholeModels(t), []string{"sww_int8"}, 0, func(t *testing.T, c cases.Case) {
		outcome := c.Run(t.Context(), cases.Options{
			Compile: deployer.Options{Target: &target}, Build: runner.BuildOptions{Strict: true},
		})
		if missing, ok := errors.AsType[*runner.MissingError](outcome.Err); !ok || !missing.Device {
			mustPass(t)(outcome)
		}
	})
}
