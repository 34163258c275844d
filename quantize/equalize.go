package quantize

import (
	"context"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// span is the tensors between some products and the next, where nothing mixes channels or minds their scale. So the
// former may amplify a channel if the latter weaken it again, and a faint one then gets more steps of the shared grid.
type span struct {
	tensors          []string
	writers, readers []*step
	// isSpatial says that the channels are the second axis, and not the last.
	isSpatial bool
}

// channelStatistics describes each channel of a tensor.
type channelStatistics struct{ low, high, squares []float64 }

// equalize is cross-layer equalisation, by the ranges that the samples show.
func equalize(ctx context.Context, p *plan, clips []clip) error {
	const work, least, most = 3e9, 8, 64
	spans, isSpatial := p.spans(), map[string]bool{}
	for _, s := range spans {
		for _, name := range s.tensors {
			isSpatial[name] = s.isSpatial
		}
	}
	if spans == nil {
		return nil
	}
	p.Progress("equalising the channels")
	sim, err := simulate(p)
	if err != nil {
		return err
	}
	clips = within(work, p.work, clips, least, most)
	seen, counts := map[string]*channelStatistics{}, map[string]float64{}
	err = forEach(ctx, clips, func(c clip) (func(), error) {
		own, rows, run := map[string]*channelStatistics{}, map[string]float64{}, sim.playback(nil, selection{})
		run.visit = func(int, *trace) error { return nil }
		run.watch = func(m marker, x *tensor.Tensor) *tensor.Tensor {
			if spatial, ok := isSpatial[m.tensor]; ok && x.Size() > 0 {
				found := statisticsOf(x, spatial)
				own[m.tensor], rows[m.tensor] = found.with(own[m.tensor]), rows[m.tensor]+float64(x.Size()/len(found.low))
			}
			return x
		}
		return func() {
			for name, found := range own {
				seen[name], counts[name] = found.with(seen[name]), counts[name]+rows[name]
			}
		}, sim.play(ctx, c, run)
	})
	for _, s := range spans {
		if err == nil && !slices.ContainsFunc(s.readers, func(r *step) bool { return seen[r.operands[0]] == nil }) {
			s.equalize(seen, counts)
		}
	}
	return err
}

func statisticsOf(x *tensor.Tensor, isSpatial bool) *channelStatistics {
	channels, stride := x.Shape[len(x.Shape)-1], 1
	if isSpatial {
		channels, stride = x.Shape[1], x.Shape[2:].Size()
	}
	s, c := &channelStatistics{make([]float64, channels), make([]float64, channels), make([]float64, channels)}, 0
	for run := range slices.Chunk(x.Floats(), stride) {
		low, high, squares := s.low[c], s.high[c], s.squares[c]
		for _, v := range run {
			if squares += v * v; v < low {
				low = v
			} else if v > high {
				high = v
			}
		}
		s.low[c], s.high[c], s.squares[c], c = low, high, squares, (c+1)%channels
	}
	return s
}

func (s *channelStatistics) with(other *channelStatistics) *channelStatistics {
	for c := 0; other != nil && c < len(s.low); c++ {
		s.low[c], s.high[c], s.squares[c] = min(s.low[c], other.low[c]), max(s.high[c], other.high[c]), s.squares[c]+other.squares[c]
	}
	return s
}

func (p *plan) spans() (spans []*span) {
	seen, excluded, judged := map[string]bool{}, map[*product]bool{}, setOf(p.judged())
	for _, twins := range p.twins() {
		for _, l := range twins {
			excluded[l] = true
		}
	}
	isFree := func(s *step, spatial bool) bool {
		return s.product != nil && !excluded[s.product] && s.Int("transA", 0) == 0 && spatial == (s.product.spatialAxes() > 0)
	}
	for _, first := range p.steps {
		if first.product == nil || seen[first.results[0]] {
			continue
		}
		found, isClosed := &span{isSpatial: first.product.spatialAxes() > 0}, true
		for pending := first.results[:1:1]; len(pending) > 0; pending = pending[1:] {
			name := pending[0]
			if slices.Contains(found.tensors, name) {
				continue
			}
			seen[name], found.tensors = true, append(found.tensors, name)
			isClosed = isClosed && !p.isOutput[name] && !judged[name]
			for i, s := range slices.Concat([]*step{p.producers[name]}, p.readingSteps(name)) {
				switch {
				case s == nil || !s.isInteger:
					isClosed = false
				case isFree(s, found.isSpatial) && i > 0:
					found.readers = append(found.readers, s)
				case isFree(s, found.isSpatial) && p.keepsSigns(s):
					found.writers = append(found.writers, s)
				case p.keepsChannels(s, found.isSpatial) && p.keepsSigns(s):
					pending = slices.Concat(pending, s.operands, s.results)
				default:
					isClosed = false
				}
			}
		}
		if isClosed && found.readers != nil {
			spans = append(spans, found)
		}
	}
	return spans
}

// keepsSigns reports whether a step's clamp, if any, is a Relu or a Relu6. No channel is amplified beyond the greatest,
// so only what the grid would clip anyway meets an upper bound sooner.
func (p *plan) keepsSigns(s *step) bool {
	if s.clamp == nil || s.clamp.OpType == "Relu" {
		return true
	}
	low := p.constant(inputOf(s.clamp, 1))
	return low != nil && low.Size() == 1 && low.Float(0) == 0 && s.product != nil
}

// keepsChannels reports whether a step gives each channel in proportion to the same channel of its operands.
func (p *plan) keepsChannels(s *step, isSpatial bool) bool {
	if len(s.results) != 1 || len(s.operands) == 0 {
		return false
	}
	y := p.tensors[s.results[0]].Shape
	axis := len(y) - 1
	if isSpatial {
		axis = 1
	}
	for _, name := range s.operands {
		if x := p.tensors[name].Shape; !p.varies(name) || len(x) != len(y) || axis < 0 || axis >= len(y) || x[axis] != y[axis] {
			return false
		}
	}
	switch isUnary := len(s.operands) == 1 && s.operands[0] == s.Inputs[0]; s.OpType {
	case "Add", "Sub":
		return len(s.operands) == 2
	case "Identity", "LeakyRelu", "PRelu", "Relu":
		return isUnary
	case "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Pad", "Resize":
		return isUnary && isSpatial && s.Attribute("extrapolation_value") == nil
	}
	return false
}

// equalize amplifies each channel by a power of the room that it has. It takes the power at which the readers lose the
// least, since what their inputs gain in precision their weights may lose. No power is 1, which leaves each channel
// room for values that the samples lack.
func (s *span) equalize(seen map[string]*channelStatistics, counts map[string]float64) {
	const mostRoom, leastGain, fewValues = 64, 0.9, 256
	used := make([]float64, len(s.writers[0].product.biases))
	for _, name := range s.tensors {
		found := seen[name]
		if found == nil {
			continue
		}
		low, high := slices.Min(found.low), slices.Max(found.high)
		if !isFinite(found.squares) || high == low {
			return
		}
		for c := range used {
			used[c] = max(used[c], found.high[c]/max(high, (high-low)/8), found.low[c]/min(low, (low-high)/8))
		}
	}
	gainsAt := func(power float64) []float64 {
		gains := slices.Repeat([]float64{1}, len(used))
		for c, share := range used {
			if share > 0 { // Nothing is known of a channel that stays 0.
				gains[c] = math.Pow(min(1/share, mostRoom), power)
			}
		}
		return gains
	}
	loss := func(gains []float64) (sum float64) {
		for _, r := range s.readers {
			sum += r.product.noise(gains, seen[r.operands[0]], counts[r.operands[0]])
		}
		return sum
	}
	powers := []float64{0.25, 0.5, 0.75}
	if counts[s.readers[0].operands[0]] < fewValues {
		powers = powers[:1]
	}
	var best []float64
	least := leastGain * loss(gainsAt(0))
	for _, power := range powers {
		if found := loss(gainsAt(power)); found < least {
			best, least = gainsAt(power), found
		}
	}
	if best == nil {
		return
	}
	for _, w := range s.writers {
		w.product.scale(func(output, _ int) float64 { return best[output] })
		for c, gain := range best {
			w.product.biases[c] *= gain
		}
	}
	for _, r := range s.readers {
		r.product.scale(func(_, input int) float64 { return 1 / best[input] })
	}
}

// noise estimates, but for a factor, what rounding the input and the weights adds to the result, if the input's
// channels were amplified.
func (l *product) noise(gains []float64, x *channelStatistics, count float64) (sum float64) {
	step, weights, inputOf := (slices.Max(x.high)-slices.Min(x.low))/math.MaxUint8, l.weights.Floats(), l.inputChannels()
	for output, places := range l.rows() {
		var reach, squares, power float64
		for k, i := range places {
			c := inputOf(output, k)
			w := weights[i] / gains[c]
			reach, squares, power = max(reach, math.Abs(w)), squares+w*w, power+x.squares[c]/count*gains[c]*gains[c]
		}
		sum += step*step*squares + reach*reach/(largestWeight*largestWeight)*power
	}
	return sum
}
