package quantize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

const (
	// probingWork is spent on finding the layers that hurt, in about wantedProbes runs or more.
	probingWork, wantedProbes = 3e10, 120
	// mostUndone bounds the tries to do without a raise, once the outputs are good.
	mostUndone = 4
	mostMargin = 4.5
	// mostFixed is the share of the allowed noise that may go to what is not raised, whatever else is.
	mostFixed = 0.75
	// leastElements is the size from which an output has a telling ratio in each sample, and not only over all.
	leastElements = 16
	// Between these numbers of frames the worst counts for a smaller output too. With fewer, the sum all but shows it,
	// and among more there is always a near tie.
	fewFrames, manyFrames = 4, 32
	// ruinous bounds the noise that counts, as a multiple of the signal, so that one infinity does not hide all else.
	ruinous = 100
)

// searcher raises parts of the model until its outputs are good.
type searcher struct {
	*attempt
	*prober
	first *candidate
	// margin is the decibels above the floor to aim at. The fewer the samples, the less they say of other inputs.
	margin float64
	// signals has, for each target and frame, what its noise is held against.
	signals [][]float64
	// allowance is the excess that each target may keep, since nothing can remove it.
	allowance noise
}

// attempt is a candidate that has been scored.
type attempt struct {
	*candidate
	picks  []pick
	scores scores
	// inner is, for each target, the share of its noise that arises within recurrent layers.
	inner noise
}

// pick is a source that has been remedied.
type pick struct {
	*source
	noise noise
	cost  float64
}

func search(ctx context.Context, c *calibration, j *judge) (*searcher, error) {
	s := &searcher{prober: &prober{judge: j}, margin: min(2+6/math.Sqrt(float64(countFrames(c.clips))), mostMargin)}
	var err error
	if s.attempt, err = s.try(ctx, c, nil); err != nil {
		return nil, err
	}
	if s.first = s.candidate; s.MinSNR == 0 {
		s.margin = 0
		return s, nil
	}
	s.begin()
	// Each round aims further below what is allowed, so that there are few.
	for aim := 0.95; !s.isGood(s.scores); aim *= 0.9 {
		runs := s.sources()
		if err := s.probe(ctx, s.candidate, runs, s.excess(s.scores)); err != nil {
			return nil, err
		}
		sources := slices.Concat(runs[:]...)
		picks := s.choose(sources, aim)
		if picks == nil {
			return s, s.refusal(sources)
		}
		if s.attempt, err = s.try(ctx, c, slices.Concat(s.picks, picks)); err != nil {
			return nil, err
		}
	}
	if err := s.undo(ctx); err != nil {
		return nil, err
	}
	runs := s.sources()
	return s, s.refusal(slices.Concat(runs[:]...))
}

func (s *searcher) try(ctx context.Context, c *calibration, picks []pick) (a *attempt, err error) {
	c.base.Progress(fmt.Sprintf("quantising, with %d tensors or weights raised", len(picks)))
	var raises []raise
	for _, p := range picks {
		raises = append(raises, *p.remedy)
	}
	a = &attempt{picks: picks, inner: make(noise, len(s.targets))}
	if a.candidate, err = c.candidate(ctx, raises); err != nil {
		return nil, err
	}
	a.scores, err = s.scoreAll(ctx, a.sim.runner, a.sim.playback(a.candidate, a.everything()))
	if err != nil || !slices.ContainsFunc(a.steps, isIntegerRecurrence) {
		return a, err
	}
	simulated := a.scores
	a.scores, err = s.scoreLowered(ctx, a.candidate)
	for target, frames := range a.scores {
		if all, outer := sumOf(frames).noise, sumOf(simulated[target]).noise; all > outer {
			a.inner[target] = 1 - outer/all
		}
	}
	return a, err
}

// begin sets what the first scores decide: the signals, and the clips to probe on, which are the worst.
func (s *searcher) begin() {
	const quietest = 0.1
	s.allowance = slices.Repeat(noise{1}, len(s.targets))
	for _, frames := range s.scores {
		sum := sumOf(frames)
		signals := slices.Repeat([]float64{sum.signal / float64(len(frames))}, len(frames))
		for i, frame := range frames {
			if frame.count >= leastElements && len(s.States) == 0 {
				signals[i] = max(frame.signal, quietest*signals[i])
			}
		}
		s.signals = append(s.signals, signals)
	}
	s.noises, s.isGuess = map[string]noise{}, map[string]bool{}
	s.weigh = func(target int, frames []Noise) (sum float64) {
		for i, frame := range frames {
			if signal := s.signals[target][i]; signal > 0 {
				sum += min(frame.noise/signal, ruinous)
			}
		}
		return sum + math.SmallestNonzeroFloat32
	}
	harm := make([]float64, len(s.clips))
	for i, c := range s.clips {
		for target, frames := range s.scores {
			for k := s.starts[i]; k < s.starts[i]+len(c.frames) && s.signals[target][k] > 0; k++ {
				harm[i] += frames[k].noise / s.signals[target][k]
			}
		}
	}
	chosen := within(probingWork/wantedProbes, s.work, s.clips, 2, mostClips)
	s.numbers = tensor.RowMajor(len(s.clips))
	slices.SortStableFunc(s.numbers, func(a, b int) int { return cmp.Compare(harm[b], harm[a]) })
	s.numbers = s.numbers[:len(chosen)]
	for _, c := range chosen {
		s.frames = max(s.frames, len(c.frames))
	}
	// A run takes half the work on average, since it starts at its rounding.
	s.budget = int(2 * probingWork / s.work / float64(countFrames(chosen)))
}

// excess is, for each target, its noise as a multiple of what the floor and the margin allow. The worst sample must
// keep the floor too, with a margin that shrinks as it becomes the worst of more.
func (s *searcher) excess(scored scores) noise {
	excess, ratio := make(noise, len(scored)), math.Pow(10, (s.MinSNR+s.margin)/10)
	worstMargin := min(14/math.Sqrt(float64(len(s.wanted)))-1.2, s.margin)
	relief := math.Pow(10, (s.margin-worstMargin)/10)
	for target, frames := range scored {
		sum := sumOf(frames)
		if sum.signal == 0 {
			continue
		}
		worst := sum.noise / sum.signal
		for i, frame := range frames {
			if (frame.count >= leastElements || len(frames) >= fewFrames && len(frames) < manyFrames) && len(s.States) == 0 {
				worst = max(worst, frame.noise/s.signals[target][i]/relief)
			}
		}
		excess[target] = min(worst, ruinous) * ratio / s.allowance[target]
	}
	return excess
}

func (s *searcher) isGood(scored scores) bool {
	return !slices.ContainsFunc(s.excess(scored), func(excess float64) bool { return excess > 1 })
}

// shares gives each source its part of each target's excess.
func (s *searcher) shares(sources []*source) map[*source]noise {
	total, excess, shares := make(noise, len(s.targets)), s.excess(s.scores), map[*source]noise{}
	isRecurrent := func(x *source) bool { return x.weights != nil && isIntegerRecurrence(x.steps[0]) }
	recurrences := 0.0
	for _, x := range sources {
		if total.add(s.noises[x.key], 1); isRecurrent(x) {
			recurrences++
		}
	}
	for _, x := range sources {
		shares[x] = make(noise, len(total))
		for target, v := range s.noises[x.key] {
			share := (1 - s.inner[target]) * v / total[target]
			if isRecurrent(x) {
				share += s.inner[target] / recurrences
			}
			shares[x][target] = excess[target] * share
		}
	}
	return shares
}

// choose returns the remedies that should bring the outputs to their aim at the least cost, or nil if none would help.
// The aim is an excess.
func (s *searcher) choose(sources []*source, aim float64) (picks []pick) {
	shares, left, prices := s.shares(sources), s.excess(s.scores), newPrices(s.candidate)
	open := slices.DeleteFunc(slices.Clone(sources), func(x *source) bool { return !prices.allows(x) })
	for target, fixed := range left {
		for _, x := range open {
			fixed -= shares[x][target]
		}
		// Errors that change a choice do not add up, so only a port's scale is reason enough not to try.
		if !s.allow(target, fixed) && slices.ContainsFunc(sources, func(x *source) bool { return x.remedy == nil }) {
			return nil
		}
	}
	shares, left = s.shares(sources), s.excess(s.scores)
	// An input or output that one scale ruins goes first and alone, since that changes what the rest needs.
	ruins := slices.DeleteFunc(slices.Clone(open), func(x *source) bool {
		return x.remedy.released == nil || slices.Max(shares[x]) < mostFixed
	})
	if len(ruins) > 0 {
		open = []*source{slices.MaxFunc(ruins, func(a, b *source) int {
			return cmp.Compare(slices.Max(shares[a]), slices.Max(shares[b]))
		})}
	}
	for slices.Max(left) > aim {
		var best pick
		bestWorth := 0.0
		for _, x := range open {
			gain := 0.0
			for target, v := range left {
				gain += math.Log(max(v, aim) / max(v-shares[x][target], aim))
			}
			if gain < 1e-4 || !prices.allows(x) {
				continue
			}
			if cost := prices.of(x); gain/cost > bestWorth {
				best, bestWorth = pick{x, s.noises[x.key], cost}, gain/cost
			}
		}
		if best.source == nil {
			break
		}
		prices.pay(best.source)
		left.add(shares[best.source], -1)
		picks, open = append(picks, best), slices.DeleteFunc(open, func(x *source) bool { return x == best.source })
	}
	// Cheap ones that were picked early may be needless after a later one.
	return slices.DeleteFunc(byCost(picks), func(p pick) bool {
		for target, v := range left {
			if v+shares[p.source][target] > aim {
				return false
			}
		}
		left.add(shares[p.source], 1)
		return true
	})
}

// allow gives up as much of a target's margin as noise that nothing can remove needs. It reports whether there is hope
// for the floor itself.
func (s *searcher) allow(target int, fixedExcess float64) bool {
	needed, whole := s.allowance[target]*max(fixedExcess/mostFixed, 1), math.Pow(10, s.margin/10)
	if s.allowance[target] = needed; s.isBelowFloor(target) {
		s.allowance[target] = min(needed, whole)
		return needed < 3*whole
	}
	return true
}

// byCost puts the dearest first.
func byCost(picks []pick) []pick {
	return slices.SortedStableFunc(slices.Values(picks), func(a, b pick) int { return cmp.Compare(b.cost, a.cost) })
}

// undo takes back the dearest raises that the outputs turn out not to need.
func (s *searcher) undo(ctx context.Context) error {
	const leastSaving, hope = 0.01, 1.2
	tries := 0
	for _, p := range byCost(s.picks) {
		if tries == mostUndone || p.cost < leastSaving*s.first.totalCost() {
			break
		}
		rest, runs := make(noise, len(s.targets)), s.sources()
		for _, x := range slices.Concat(runs[:]...) {
			rest.add(s.noises[x.key], 1)
		}
		isHopeless := false
		for target, excess := range s.excess(s.scores) {
			isHopeless = isHopeless || excess*(1+p.noise[target]/rest[target]) > hope
		}
		if isHopeless {
			continue
		}
		tries++
		without, err := s.try(ctx, s.seen, slices.DeleteFunc(slices.Clone(s.picks), func(q pick) bool { return q.source == p.source }))
		if err != nil {
			return err
		}
		if s.isGood(without.scores) {
			s.attempt = without
		}
	}
	return nil
}

func (s *searcher) isBelowFloor(target int) bool {
	sum := sumOf(s.scores[target])
	return sum.signal > 0 && sum.SNR() < s.MinSNR
}

// refusal is nil if all targets have the floor itself.
func (s *searcher) refusal(sources []*source) error {
	for i, t := range s.targets {
		if !s.isBelowFloor(i) {
			continue
		}
		harm := func(x *source) float64 {
			if s.noises[x.key] == nil {
				return 0
			}
			return s.noises[x.key][i]
		}
		worst := slices.MaxFunc(sources, func(a, b *source) int { return cmp.Compare(harm(a), harm(b)) })
		wayOut := "without it no layer would be left in integers; use the float model, try --weights"
		if worst.remedy == nil {
			wayOut = "leave it out of --integer-io, use --activations int16"
		}
		return fmt.Errorf("%v keeps only %.1f dB of signal to noise, and --min-snr asks for %g. The greatest cause is %s: %s, "+
			"or lower --min-snr", t, sumOf(s.scores[i]).SNR(), s.MinSNR, worst.description, wayOut)
	}
	return nil
}

func (s *searcher) notices() []string {
	var silent, thin, unjudged []string
	for _, name := range s.quantized {
		if h := s.seen.histograms[name]; s.isInput[name] && s.isPort[name] && h.low == h.high {
			silent = append(silent, fmt.Sprintf("%q", name))
		}
	}
	for i, t := range s.targets {
		if sum := sumOf(s.scores[i]); s.MinSNR > 0 && sum.signal == 0 {
			unjudged = append(unjudged, t.String())
		} else if s.MinSNR > 0 && sum.SNR() < s.MinSNR+s.margin {
			thin = append(thin, t.String())
		}
	}
	return slices.Concat(
		notice("these inputs are 0 in every sample, so their ranges are guesses; calibrate on real data", silent),
		notice("these outputs are 0 in every sample, so their accuracy is unknown; calibrate on real data", unjudged),
		notice("these outputs reach --min-snr on the samples, but with little margin for other inputs", thin))
}
