package dataset

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// recording is a signal, with a row for each step in time and a column for each channel.
type recording struct {
	*tensor.Tensor
	unit unit
	// labels is nil, or has one for each step.
	labels []string
}

// window is how an input takes a part of a recording.
type window struct {
	recording
	shape         tensor.Shape
	time, channel int
}

func (s *Set) cutsRecordings() bool { return s.options.Hop > 0 || s.options.Consecutive }

// signalAxes finds the axes of time and of the channels. Time comes first if both could be either.
func (in Input) signalAxes(channels int) (time, channel int, ok bool) {
	shape := in.oneRun()
	switch axes := longAxes(shape); {
	case len(axes) == 1 && channels == 1:
		return axes[0], none, true
	case len(axes) == 2 && shape[axes[1]] == channels:
		return axes[0], axes[1], true
	case len(axes) == 2 && shape[axes[0]] == channels:
		return axes[1], axes[0], true
	}
	return 0, 0, false
}

func (s *Set) windowOf(r recording) (window, error) {
	in, steps := s.inputs[0], r.Shape[0]
	time, channel, ok := in.signalAxes(r.Shape[1])
	w := window{r, in.oneRun(), time, channel}
	switch {
	case steps == 0:
		return w, errors.New("the recording is empty")
	case !ok:
		return w, fmt.Errorf("it is a signal of %d channels, but %v; if the model takes features, such as a "+
			"spectrogram, give those as arrays", r.Shape[1], in)
	case w.shape[time] < 0 && s.cutsRecordings():
		return w, fmt.Errorf("%v; give the length of a window with --dim %s=N", in, in.symbols[time])
	case w.shape[time] < 0:
		w.shape[time] = steps
	case steps != w.shape[time] && s.options.Fit != Pad && (steps < w.shape[time] || !s.cutsRecordings()):
		return w, fmt.Errorf("it has %d steps in time, but %v; give --fit pad to pad or cut its end, or --hop N to "+
			"cut a long one into windows", steps, in)
	}
	return w, nil
}

// at returns the window that begins at a step. Past the recording's end it has zeros.
func (w window) at(start int) piece {
	result, channels := tensor.New(w.Type, w.shape), w.Shape[1]
	for position, index := range w.shape.Indices() {
		from := (start + index[w.time]) * channels
		if w.channel != none {
			from += index[w.channel]
		}
		if from < w.Size() {
			result.Set(position, w.At(from))
		}
	}
	return piece{result, w.unit, w.channel}
}

// windows makes a sample of a recording, or of each whole window in it. A window has the label of its last step.
func (s *Set) windows(path string, r recording) (source, error) {
	w, err := s.windowOf(r)
	if err != nil {
		return source{}, err
	}
	src, steps, length, hop := single(path, nil), r.Shape[0], w.shape[w.time], s.options.Hop
	if hop == 0 {
		hop = max(length, 1)
	}
	if s.cutsRecordings() {
		src.count = max(steps-length, 0)/hop + 1
		src.origin = func(k int) string { return fmt.Sprintf("the window at step %d of %s", k*hop, path) }
	}
	src.read = func(k int) ([]piece, error) { return []piece{w.at(k * hop)}, nil }
	for k := 0; r.labels != nil && k < src.count; k++ {
		src.labels = append(src.labels, r.labels[max(min(k*hop+length, steps), 1)-1])
	}
	return src, nil
}
