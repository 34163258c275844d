package cortexm

// slideFinish is what a slideRoutine does with a tile's accumulators, and how it gets to the next tile.
type slideFinish struct {
	Stages []slideStage
	// Output and End are loaded by Loads. The results go to their Stores, after which Output moves by OutputStep.
	Loads       []*operand
	Output, End *operand
	Letter      string
	Stores      []slideStore
	// The steps lead from where the tile's pointers have come to the next tile's.
	OutputStep, InputStep, FilterStep int
}

// slideStage takes stacked accumulators apart, or requantises those of a channel.
type slideStage struct {
	Loads []*operand
	Pairs []dspPixel
	// Bias is that of the second channel, unless its accumulators have it already.
	Bias    *operand
	Results []dspRequantize
}

type slideStore struct {
	reach
	Sum string
}

// Walks says that a line has several tiles, and Length is that of their results if the list does not give it.
func (r slideRoutine) Walks() bool { return r.walk != oneTile }

func (r slideRoutine) Length() int {
	if r.walk != alongPanels {
		return 0
	}
	return r.panels * r.Channels * r.channelPitch
}

// TailOffset is where a panel has its multipliers.
func (r slideRoutine) TailOffset() int { return r.BiasBytes() + r.WeightBytes() }

// timesByte is a scaling for accumulators that are 256 times too large.
func (s scaling) timesByte() scaling {
	s.After += 8
	return s
}

// takesTimesByte reports whether the addend of timesByte leaves room for the product in 32 bits.
func (s scaling) takesTimesByte() bool {
	return s.Size() == 1 && s.Before == 0 && s.After <= 14 && !s.needsSpare()
}

func (r slideRoutine) Finish() slideFinish {
	const farthest = 4095
	_, body, rounds := r.cut()
	inputMoved, filterMoved := rounds*body*r.WordPitch, rounds*body*r.WordBytes()
	if r.Clips {
		inputMoved, filterMoved = 0, r.TailOffset()
	}
	f := slideFinish{Output: &operand{Base: "sp", Offset: r.Frame().Output}}
	last := []*operand{f.Output}
	if r.Walks() {
		f.End = &operand{Base: "sp", Offset: r.Frame().OutputEnd}
		last = append(last, f.End)
	}
	if r.scaling == nil {
		pool, _ := r.pool(false)
		f.Loads = feed([][]*operand{last}, pool)[0]
	} else {
		f.Letter = r.Letter(r.scaling.Type)
		f.Stages, f.Loads = r.stages(r.TailOffset()-filterMoved, last)
	}
	var offsets []int
	for pixel := range r.Pixels {
		for channel := range r.Channels {
			offsets = append(offsets, pixel*r.pixelPitch+channel*r.channelPitch)
		}
	}
	stores, moved := reaches(offsets, farthest)
	for i, store := range stores {
		f.Stores = append(f.Stores, slideStore{store, r.sums(i % r.Channels)[i/r.Channels]})
	}
	f.OutputStep, f.InputStep, f.FilterStep = r.Pixels*r.pixelPitch-moved, 4*r.Pixels*r.stride-inputMoved, -filterMoved
	if r.walk == alongPanels {
		f.OutputStep, f.InputStep, f.FilterStep = r.Channels*r.channelPitch-moved, -inputMoved, r.PanelBytes()-filterMoved
	}
	return f
}

// stages reads a panel's tail: the multipliers, the addend, and then what the stacking needs. It also returns the loads
// that remain of some last operands.
func (r slideRoutine) stages(tail int, last []*operand) (stages []slideStage, loads []*operand) {
	word := func(i int) *operand { return &operand{Base: "r1", Offset: tail + 4*i} }
	addend, largeAddend := word(r.Channels), word(r.Channels+1)
	var uses [][]*operand
	for channel := 1; r.Stacking >= stacked && channel < r.Channels; channel += 2 {
		var stage slideStage
		var use []*operand
		if r.Stacking == stacked {
			stage.Bias = word(r.Channels + 1 + channel/2)
			use = append(use, stage.Bias)
		}
		for pixel, first := range r.sums(channel - 1) {
			stage.Pairs = append(stage.Pairs, dspPixel{First: first, Second: r.sums(channel)[pixel]})
		}
		stages, uses = append(stages, stage), append(uses, use)
	}
	pairs := len(stages)
	isLarge := func(channel int) bool { return r.Stacking == stackedWithBias && channel%2 == 1 }
	for channel := range r.Channels {
		if uses = append(uses, []*operand{word(channel), addend}); isLarge(channel) {
			uses[len(uses)-1][1] = largeAddend
		}
	}
	pool, spare := r.pool(r.scaling.needsSpare())
	runs := feed(append(uses, last), pool)
	for channel, use := range uses[pairs:] {
		s, stage := *r.scaling, slideStage{}
		if isLarge(channel) {
			s = s.timesByte()
		}
		for _, sum := range r.sums(channel) {
			stage.Results = append(stage.Results, s.onDSP(sum, use[0].Register, use[1].Register, spare))
		}
		stages = append(stages, stage)
	}
	for i := range stages {
		stages[i].Loads = runs[i]
	}
	return stages, runs[len(stages)]
}

// slideEffort is that of a routine: for each input Word, and for the rest of a tile.
type slideEffort struct{ word, tile effort }

// The cycles of a round of the loop, of a line, and of a call with the C that makes it.
const slideRoundCycles, slideLineCycles, slideCallCycles = 5.5, 20, 38

func (r slideRoutine) effort() slideEffort {
	sample := max(6/r.taps, 2) // so that runs of loads can straddle words
	var e slideEffort
	e.word = effortOf(r.steps(0, sample, false, false).Ops).times(1 / float64(sample))
	results := r.Channels * r.Pixels
	e.tile = instructions(results + 10)
	if r.scaling != nil {
		e.tile = e.tile.plus(instructions(results*r.scaling.resultInstructions() + results/2)).
			plus(effort{5, 0}).plus(effort{1, 2.5}.times(float64(2*r.Channels + 2)))
	}
	return e
}

// cost is the cycles of a tile that takes a share of its words, and the routine's code.
func (r slideRoutine) cost(e slideEffort, share float64) effort {
	head, body, rounds := r.cut()
	total := effort{share * (float64(r.Words)*e.word.cycles + float64(rounds)*slideRoundCycles), 56}.plus(e.tile)
	if total.bytes += float64(head+body) * e.word.bytes; r.Clips {
		total = total.plus(effort{12 + 0.4*share*float64(r.Words), 64 + 0.03*float64(body)*e.word.bytes})
	}
	return total
}
