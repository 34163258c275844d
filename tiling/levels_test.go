package tiling_test

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

var networks = trials.Networks(6, func(*layers.Layer) bool { return true })

func TestTilesGoThroughRAM(t *testing.T) {
	t.Parallel()
	spills := func(d *deployer.Deployment) {
		observe(t, "has several outer tiles", func(s deployer.Step) bool { return s.Tiling.OuterTiles > 2 })(d)
		if !slices.ContainsFunc(d.Levels, func(l deployer.Level) bool { return l.Role == targets.External }) {
			t.Error("no tensor lies in the outer memory")
		}
	}
	for name, c := range map[string]struct {
		target     string
		scratchpad int
		double     bool
	}{"three levels": {"../examples/three-level", 1500, true}, "no scratchpad": {"generic", 0, false}} {
		t.Run(name, kerneltest.Suite{
			Target: c.target, Generate: anyOf(networks, networks, graphs, narrow), Cases: 4, Flags: backwards, Observe: spills,
			Whole: true, ShareBuffers: true,
			Configure: func(_ *gen, o *deployer.Options) {
				o.Target = new(*o.Target)
				o.Target.Memories = []targets.Memory{
					{Name: "ram"}, {Name: "L3", Role: targets.External, Staged: true, DoubleBuffer: c.double},
					{Name: "L3_flash", Role: targets.ForConstants, Staged: true, DoubleBuffer: c.double},
				}
				o.Target, o.Tiling.RAM = kerneltest.WithScratchpad(o.Target, c.scratchpad, 2, c.double), 3000
			},
		}.Run)
	}
}

// The simulator would stop a kernel that read any other constant outside the scratchpad.
func TestAnEngineReadsItsOwnMemory(t *testing.T) {
	t.Parallel()
	const size = 4096
	loads := func(d *deployer.Deployment) {
		swapped := 0
		schedule.Walk(d.Program().Body, func(step schedule.Step) {
			switch s := step.(type) {
			case *schedule.Move:
				swapped++
			case *schedule.Copy:
				if s.From.Buffer.Data != nil || s.From.Buffer.Source != nil {
					t.Errorf("%s is copied to the scratchpad", s.From.Buffer.Name)
				}
			}
		})
		if kept := len(d.Program().Setup); kept == 0 || swapped == 0 || d.Levels[0].Bytes > size {
			t.Errorf("%d constants stay and %d are loaded for each call, in %+v", kept, swapped, d.Levels)
		}
	}
	kerneltest.Suite{
		Target: sim, Generate: networks, Cases: 5, Flags: backwards, Observe: loads, Whole: true, ShareBuffers: true,
		Configure: func(_ *gen, o *deployer.Options) {
			o.Target = new(*o.Target)
			o.Target.Memories = []targets.Memory{{Name: "W", Role: targets.Weights, Engine: "generic", Size: size}}
			o.Target = kerneltest.WithScratchpad(o.Target, 2048, 2, true)
		},
	}.Run(t)
}
