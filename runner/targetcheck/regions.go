package targetcheck

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
)

// regionsName stands where a binding has its name, for the check of an engine's regions.
const regionsName = "region"

// checkRegions tests what no single layer shows: that an engine's commands pass tensors from one layer to the next. It runs
// random networks of the layers that the engine accepts, the shortest first.
func checkRegions(ctx context.Context, target *targets.Platform, engine *targets.Engine, o Options) Result {
	const casesPerNetwork, mostLayers = 4, 12
	result := Result{Kernel: engine.Name + "/" + regionsName, Kind: "Region"}
	platform := alone(target, engine)
	accepts := func(l *layers.Layer) bool {
		match, err := platform.Bind(l)
		return err == nil && match.Engine == engine
	}
	refusal := errors.New("it joins none of Smelt's random layers of int8; test it on a model with 'smelt run --verify'")
	for i := 0; i < max(o.Cases/casesPerNetwork, 1) && ctx.Err() == nil; i++ {
		batch := trials.NewBatch()
		batch.Add(trials.Networks(min(2+2*i, mostLayers), accepts), rand.New(rand.NewPCG(o.Seed, uint64(i))))
		model := batch.Model()
		d, err := deployer.Deploy(model, deployer.Options{Target: platform})
		joins := err == nil && len(d.Leaves()) > len(d.Steps)
		if joins {
			err = verify(ctx, probe.Subject{Deployment: d, Inputs: batch.Inputs(), Options: o.Run, Build: o.Build})
		}
		switch {
		case lacksRoom(err) || errors.Is(err, runner.ErrTooLarge):
			refusal = err
		case err != nil:
			result.Case = strings.ReplaceAll("a network\n"+strings.TrimSpace(model.Graph.String()), "\n", "\n    ")
			result.Reason = err.Error()
			return result
		case joins:
			result.Cases++
		}
	}
	if result.Cases == 0 {
		result.Reason = fmt.Sprint("no random network ran on it: ", refusal)
	}
	return result
}

func verify(ctx context.Context, s probe.Subject) error {
	findings, err := s.Trace(ctx, probe.Goals{Verify: true})
	if err != nil {
		return err
	}
	d := findings.Difference
	if d == nil {
		return findings.Unsplit
	}
	culprit := "the output"
	if d.Joined {
		culprit = "each layer is right alone, but the region's output"
	} else if d.Layer != nil {
		culprit = "the " + d.Layer.Op.Kind() + " that gives " + d.Layer.Outputs[0].Describe()
	}
	if d.Wrong == 0 {
		return fmt.Errorf("%s is never written", culprit)
	}
	return fmt.Errorf("%s is wrong: %v is %v, but should be %v", culprit, d.Index, d.Got, d.Want)
}
