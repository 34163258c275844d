package runner_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
)

// extend loads a target that adds lines of YAML to another.
func extend(t *testing.T, base, lines string) *targets.Platform {
	t.Helper()
	dir, manifest := t.TempDir(), fmt.Sprintf("version: 1\nname: chip\nextends: %q\n%s", base, lines)
	if err := os.WriteFile(filepath.Join(dir, "target.yaml"), []byte(manifest), 0o666); err != nil {
		t.Fatal(err)
	}
	return lookup(t, dir)
}

// extended is the probe on such a target, with warnings as errors.
func extended(t *testing.T, base, lines string) *deployer.Deployment {
	t.Helper()
	d := probe(t, base)
	d.Target = extend(t, base, lines+"\ntoolchain: {flags: [-O2, -Wall, -Wextra, -Werror]}")
	return d
}

// At this speed QEMU's clock of 25 MHz ticks 25.6 times per instruction, so 32 bits soon wrap.
const slowMPS2 = `run: {command: [qemu-system-arm, -M, mps2-an386, -icount, "shift=10,sleep=off", -display, none,
  -serial, none, -monitor, none, -semihosting, -kernel, "{image}"]}
`

func TestCyclesAreThoseOfAKnownLoop(t *testing.T) {
	for name, c := range map[string]struct {
		base, lines string
		perTurn     float64
		turns       int
	}{
		"mcycle":  {"rv32", "board: {counter: cycles}", 2, 1_000_000},
		"SysTick": {"cortex-m0", "board: {counter: cycles}", 6.4, 6_000_000},
		// QEMU has no DWT, but the MPS2's counter is as wide, and follows a register that may be written.
		"DWT": {
			"cortex-m4", slowMPS2 + "board: {counter: cycles, loop_cycles: 51.2, defines: [CPU_DWT_BASE=0x40028014]}",
			51.2, 90_000_000,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := extended(t, c.base, c.lines)
			image := build(t, d, runner.BuildOptions{})
			base := run(t, image, spin, 1)
			if base.Unit != runner.Cycles || base.Instructions != 0 {
				t.Fatalf("got %+v: %v", base, base.WhyUncounted(d.Target))
			}
			for _, turns := range []int{5000, c.turns} {
				result, err := image.Run(t.Context(), request(spin, turns), runner.RunOptions{})
				if err != nil {
					t.Fatal(err)
				}
				if got, want := result.Cycles-base.Cycles, c.perTurn*float64(turns-1); math.Abs(float64(got)/want-1) > 1e-3 {
					t.Errorf("%d turns took %d cycles, want %.0f", turns, got, want)
				}
			}
		})
	}
}

func TestNoCostComesFromACounterThatFailsItsCheck(t *testing.T) {
	for want, lines := range map[string]string{
		"gives 0 for 1000 turns":                      "board: {defines: [FPGAIO_BASE=0x20300000, FPGAIO_TICK_NS=40]}",
		"6400 for 1000 turns of a loop, which take 3": "board: {counter: cycles, loop_cycles: 3}",
		"1 to 32 cycles per turn":                     slowMPS2 + "board: {counter: cycles}",
		"has no counter":                              "board: {counter: none, defines: []}",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			d := extended(t, "cortex-m0", lines)
			result := run(t, build(t, d, runner.BuildOptions{}), copyInput, 7)
			why := result.WhyUncounted(d.Target)
			if result.Cost() != 0 || result.Outputs[0].Ints()[0] != 7 || why == nil || !strings.Contains(why.Error(), want) {
				t.Errorf("got %+v: %v", result, why)
			}
		})
	}
}
