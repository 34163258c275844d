package dataset

import (
	"cmp"
	"fmt"
	"math"

	"github.com/smelt/smelt/tensor"
)

// AudioScale takes 16-bit audio samples to between -1 and 1.
const AudioScale = 1.0 / (1 << 15)

// Scaling gives a model's values from raw ones, as (raw * Scale - Mean) / Std. A zero field is not stated.
type Scaling struct {
	Scale float64
	// Mean and Std have one number, or one for each channel.
	Mean, Std []float64
}

// IsStated reports whether the user has given any part.
func (s Scaling) IsStated() bool { return s.Scale != 0 || s.Mean != nil || s.Std != nil }

// Affine returns the gain and the offset of each channel.
func (s Scaling) Affine(channels int) (gains, offsets []float64, err error) {
	if len(s.Mean) > 1 && len(s.Mean) != channels || len(s.Std) > 1 && len(s.Std) != channels {
		return nil, nil, fmt.Errorf("--mean and --std have %d and %d numbers; give each one number, or one for each of the "+
			"%d channels", len(s.Mean), len(s.Std), channels)
	}
	at := func(values []float64, channel int, otherwise float64) float64 {
		if len(values) == 0 {
			return otherwise
		}
		return values[channel%len(values)]
	}
	for c := range max(len(s.Mean), len(s.Std), 1) {
		deviation := at(s.Std, c, 1)
		gains, offsets = append(gains, cmp.Or(s.Scale, 1)/deviation), append(offsets, -at(s.Mean, c, 0)/deviation)
	}
	return gains, offsets, nil
}

// unit says what the numbers of a piece are.
type unit int

const (
	// modelValues are what the float model takes, or integers of the input's own type.
	modelValues unit = iota
	// readings are the numbers of a CSV file, which need no scaling but may have one.
	readings
	// levels are pixels from 0 to 255, or any integers. They mean nothing to a float input until they are scaled.
	levels
	// audioSamples are from -32768 to 32767.
	audioSamples
)

// piece is the value of one input as the file has it, but in the input's shape.
type piece struct {
	*tensor.Tensor
	unit unit
	// channelAxis is none if each element is a channel, as a table's columns are.
	channelAxis int
}

// mapping returns what takes a piece's element to its input's real value. It is nil if they are the same.
func (s *Set) mapping(p piece, in Input) (func(i int, v float64) float64, error) {
	scaling, isInverse := s.options.Scaling, in.isSensor && p.unit == modelValues && p.Type.IsFloat()
	takesLevels := in.element.IsInteger() && (in.step == 0 || in.element == tensor.Uint8 && p.unit == levels)
	switch {
	case isInverse && in.element == tensor.Int16, p.unit == audioSamples && !in.isSensor && !takesLevels:
		scaling.Scale = cmp.Or(scaling.Scale, AudioScale)
	case isInverse && !scaling.IsStated():
		return nil, fmt.Errorf("it holds floats, but %v, which are pixels; give the --scale, --mean and --std that "+
			"the floats have had", in)
	case isInverse:
	case in.isSensor:
		s.isScaled.Store(true) // The model does it.
		return nil, nil
	case p.unit == modelValues, !scaling.IsStated() && (p.unit == readings || takesLevels):
		return nil, nil
	case !scaling.IsStated():
		return nil, fmt.Errorf("its pixels are from 0 to 255, and %v; say how the model was trained, such as "+
			"--scale 1/255 for 0 to 1, with any --mean and --std", in)
	}
	channels, stride := p.Size(), 1
	if p.channelAxis != none {
		channels, stride = p.Shape[p.channelAxis], p.Shape[p.channelAxis+1:].Size()
	}
	gains, offsets, err := scaling.Affine(channels)
	s.isScaled.Store(true)
	return func(i int, v float64) float64 {
		c := i / stride % len(gains)
		if isInverse {
			return (v - offsets[c]) / gains[c]
		}
		return v*gains[c] + offsets[c]
	}, err
}

// convert scales a piece, and gives it the input's type.
func (s *Set) convert(p piece, in Input) (*tensor.Tensor, error) {
	mapped, err := s.mapping(p, in)
	if err != nil {
		return nil, err
	}
	isReal := mapped != nil || p.unit == readings || p.unit == modelValues && p.Type.IsFloat()
	quantizes := isReal && in.step != 0 && !in.isSensor
	rounds := quantizes || in.isSensor && p.unit != readings || p.unit == audioSamples && in.element == tensor.Int16
	if p.unit == modelValues && (p.Type.IsFloat() != in.element.IsFloat() && !rounds ||
		!p.Type.IsFloat() && p.Type != in.element && in.step != 0) {
		return nil, fmt.Errorf("it has the wrong type: it holds %v, but %v; convert it as the model's input is, or "+
			"state the --scale of raw integers", p.Type, in)
	}
	result, clipped := tensor.New(in.element, p.Shape), 0
	for i := range p.Size() {
		v := p.Float(i)
		if mapped != nil {
			v = mapped(i, v)
		}
		if quantizes {
			v = math.RoundToEven(float64(float32(v)/in.step)) + float64(in.zero)
		}
		if rounds {
			whole := math.RoundToEven(v)
			if v = min(max(whole, float64(in.element.Min())), float64(in.element.Max())); v != whole {
				clipped++
			}
		}
		if mapped != nil || rounds {
			result.SetFloat(i, v)
		} else {
			result.Set(i, p.At(i))
		}
		// A mask may hold -Inf.
		if got := result.Float(i); math.IsNaN(v) || math.IsInf(got, 1) || !in.element.IsFloat() && got != v {
			return nil, fmt.Errorf("input %q holds %v, which is no finite %v; remove or repair it", in.Name, v, in.element)
		}
	}
	s.values.Add(int64(p.Size()))
	s.clipped.Add(int64(clipped))
	return result, nil
}
