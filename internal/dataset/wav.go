package dataset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/tensor"
)

// waveFormat is the start of the chunk "fmt ".
type waveFormat struct {
	Tag, Channels     uint16
	Hertz, ByteRate   uint32
	BlockAlign, Width uint16
}

const (
	formatPCM        = 1
	formatFloat      = 3
	formatExtensible = 0xfffe
)

// sampleRate is the rate that all files must have: that of the flag, of the model, or else of the first file.
type sampleRate struct {
	sync.Mutex
	hertz int
	file  string
}

func (r *sampleRate) check(path string, hertz int) error {
	r.Lock()
	defer r.Unlock()
	switch {
	case r.hertz == 0:
		r.hertz, r.file = hertz, path
	case r.hertz != hertz && r.file == "":
		return fmt.Errorf("it has %d Hz, but --sample-rate is %d; resample it", hertz, r.hertz)
	case r.hertz != hertz:
		return fmt.Errorf("it has %d Hz, but %s has %d; resample all files to the model's rate", hertz, r.file, r.hertz)
	}
	return nil
}

func (s *Set) openWAV(path string) (source, error) {
	read := func() (recording, error) {
		content, err := fileio.Read(path, maxFileBytes)
		if err != nil {
			return recording{}, err
		}
		r, hertz, err := decodeWAV(content, len(longAxes(s.inputs[0].oneRun())) < 2)
		if err != nil {
			return r, err
		}
		return r, s.rate.check(path, hertz)
	}
	if s.cutsRecordings() || len(s.sources) == 0 {
		r, err := read()
		if err != nil {
			return source{}, err
		}
		if s.options.SampleRate == 0 {
			s.notef("the audio has %d Hz and is not resampled; --sample-rate checks that this is the model's rate",
				s.rate.hertz)
		}
		return s.windows(path, r)
	}
	_, err := fileio.Size(path, maxFileBytes)
	return single(path, func() (piece, error) {
		r, err := read()
		if err != nil {
			return piece{}, err
		}
		w, err := s.windowOf(r)
		if err != nil {
			return piece{}, err
		}
		return w.at(0), nil
	}), err
}

// decodeWAV gives the samples in steps of 16 bits, whatever their width. If mono is set, it averages the channels.
func decodeWAV(content []byte, mono bool) (r recording, hertz int, err error) {
	format, data, err := readChunks(content)
	if err != nil {
		return r, 0, err
	}
	width, channels := int(format.Width+7)/8, int(format.Channels)
	sample := sampleReader(format.Tag, width)
	if sample == nil || channels == 0 || format.Hertz == 0 || int(format.BlockAlign) != width*channels {
		return r, 0, fmt.Errorf("its audio is compressed or unusual (format %d, %d bits, %d channels); save it as "+
			"16-bit PCM", format.Tag, format.Width, channels)
	}
	steps, mixed := len(data)/(width*channels), 1
	if mono {
		mixed, channels = channels, 1
	}
	r = recording{Tensor: tensor.New(tensor.Float32, tensor.Shape{steps, channels}), unit: audioSamples}
	for i := range r.Size() {
		sum := 0.0
		for range mixed {
			sum, data = sum+sample(data), data[width:]
		}
		r.SetFloat(i, sum/float64(mixed))
	}
	return r, int(format.Hertz), nil
}

// readChunks ignores the size of the whole, which recorders often get wrong. Package riff refuses such files.
func readChunks(content []byte) (format waveFormat, data []byte, err error) {
	const (
		headBytes, chunkHeadBytes, subformat = 12, 8, 24
		// A program that writes to a pipe cannot go back to give the size, and leaves one of about 2 or 4 GB.
		leastPlaceholder = 0x7fff0000
	)
	if len(content) < headBytes || string(content[:4]) != "RIFF" || string(content[8:headBytes]) != "WAVE" {
		return format, nil, fmt.Errorf("it is no RIFF WAV file, whatever its name says, but begins with %.4q; "+
			"convert it to 16-bit PCM WAV", content)
	}
	for rest := content[headBytes:]; len(rest) >= chunkHeadBytes; {
		id, size, body := string(rest[:4]), binary.LittleEndian.Uint32(rest[4:]), rest[chunkHeadBytes:]
		switch {
		case id == "data" && size >= leastPlaceholder:
			return format, body, nil
		case int64(size) > int64(len(body)):
			return format, nil, fmt.Errorf("it is cut short: its chunk %q has %d of %d bytes; copy or save it again",
				id, len(body), size)
		case id == "data" && size == 0 && len(body) > 0:
			return format, nil, errors.New("its header counts no samples, as when a recorder does not close the file; " +
				"save it again")
		case id == "data":
			return format, body[:size], nil
		case id == "fmt ":
			if _, err := binary.Decode(body[:size], binary.LittleEndian, &format); err != nil {
				return format, nil, errors.New("its format is cut short; save it again")
			} else if format.Tag == formatExtensible && size >= subformat+2 {
				format.Tag = binary.LittleEndian.Uint16(body[subformat:])
			}
		}
		rest = after(body, size+size%2)
	}
	return format, nil, errors.New("it is cut short before its samples; copy or save it again")
}

// sampleReader is nil for an unknown encoding.
func sampleReader(tag uint16, width int) func([]byte) float64 {
	switch {
	case tag == formatPCM && width == 1:
		return func(b []byte) float64 { return (float64(b[0]) - 128) * 256 }
	case tag == formatPCM && width >= 2 && width <= 4:
		return func(b []byte) float64 {
			var word [4]byte
			copy(word[4-width:], b)
			return float64(int32(binary.LittleEndian.Uint32(word[:]))) / (1 << 16)
		}
	case tag == formatFloat && width == 4:
		return func(b []byte) float64 {
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) / AudioScale
		}
	case tag == formatFloat && width == 8:
		return func(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) / AudioScale }
	}
	return nil
}
