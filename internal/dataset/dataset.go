// Package dataset reads many samples for a model, with their labels, from arrays, images, WAV files or CSV files.
package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// Fit says what becomes of an image or a recording that has not the input's size. By default it is refused.
type Fit string

// Stretch and Crop are for images, and Pad is for recordings.
const (
	Stretch Fit = "stretch"
	Crop    Fit = "crop"
	Pad     Fit = "pad"
)

// Options say how files become a model's inputs.
type Options struct {
	// Dims has the sizes of symbolic dimensions in one sample. A batch is otherwise 1.
	Dims map[string]int
	// Fixed has the inputs that take no data: the constants, and the states, with any tensor.
	Fixed   map[string]*tensor.Tensor
	Scaling Scaling
	Fit     Fit
	// BGR says that the model takes blue first.
	BGR bool
	// SampleRate, unless it is 0, is what each WAV file must have.
	SampleRate int
	// Hop, unless it is 0, cuts recordings into windows that begin so many steps apart.
	Hop int
	// Consecutive says that the model has a state. Recordings are then cut into windows even with no Hop.
	Consecutive bool
	// Labels is the name of an array, the name or number of a column, or a file.
	Labels string
	// Unlabelled leaves labels and class folders aside.
	Unlabelled bool
	Table      TableOptions
}

// Sample is the inputs of one run, the fixed ones too.
type Sample struct {
	// Origin names it in errors.
	Origin string
	Inputs []ports.Data
}

// Set is the samples in a file or a folder. Images and most recordings are decoded only when they are loaded.
type Set struct {
	Notices []string
	// ports are all inputs, and inputs those that take data.
	ports   []ports.Port
	inputs  []Input
	options Options
	sources []source
	// ends has, for each source, the number of samples up to its end.
	ends []int
	// columns are the names in the first CSV file that has some.
	columns         []string
	rate            sampleRate
	values, clipped atomic.Int64
	// isScaled tells that the scaling has been applied to something.
	isScaled atomic.Bool
}

// source is a file, or a batch of arrays.
type source struct {
	path  string
	count int
	// origin names one of the samples, and read gives its value for each input.
	origin func(k int) string
	read   func(k int) ([]piece, error)
	// labels is nil, or has one for each sample. If it is nil, class may be the label of all.
	labels []string
	class  string
	// isFrame marks an image or an array of one sample, which follows those before it in its folder.
	isFrame bool
}

// single is the source of a file that holds one sample.
func single(path string, read func() (piece, error)) source {
	return source{path: path, count: 1, origin: func(int) string { return path }, read: func(int) ([]piece, error) {
		p, err := read()
		return []piece{p}, err
	}}
}

// Open finds at least one sample in a file, or in and below a folder.
func Open(path string, m *onnx.Model, o Options) (*Set, error) {
	s := &Set{ports: parser.Inputs(m), options: o}
	for _, v := range declaredInputs(m) {
		if o.Fixed[v.Name] == nil {
			in, err := Declare(v, o.Dims)
			if err != nil {
				return nil, err
			}
			s.inputs = append(s.inputs, in)
		}
	}
	if len(s.inputs) == 0 {
		return nil, errors.New("the model has no inputs that take data")
	}
	s.expectRate(m)
	found, err := s.find(path)
	if err != nil {
		return nil, err
	}
	if err := s.checkRecordedColumns(path, m); err != nil {
		return nil, err
	}
	for _, src := range s.sources {
		s.ends = append(s.ends, s.Len()+src.count)
	}
	if len(found) > 0 {
		s.notef("%d of the files in %s are not used as samples, such as %s", len(found), path, found[0])
	}
	if o.Unlabelled {
		return s, nil
	}
	return s, s.findLabels(path)
}

// kinds are the files other than arrays. A folder gives the first kind that it has.
var kinds = []struct {
	extensions []string
	open       func(s *Set, path string) (source, error)
}{
	{[]string{".png", ".jpg", ".jpeg", ".bmp"}, (*Set).openImage},
	{[]string{".wav"}, (*Set).openWAV},
	{tableExtensions, (*Set).openTable},
}

var tableExtensions = []string{".csv", ".tsv"}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// find adds the sources, and returns the files that are none.
func (s *Set) find(path string) (unused []string, err error) {
	batches, others, err := tensorfile.ReadBatches(path, s.ports, s.options.Fixed, s.isLabelArray)
	if err != nil || len(batches) > 0 {
		return others, cmp.Or(err, s.addBatches(batches))
	}
	slices.SortStableFunc(others, byNumbersInNames)
	for _, kind := range kinds {
		unused = nil
		for _, file := range others {
			if !hasExtension(file, kind.extensions...) {
				unused = append(unused, file)
				continue
			}
			if len(s.inputs) > 1 {
				return nil, fmt.Errorf("%s can fill one input, but the model has %d; give the others with --state or "+
					"--const, or all as arrays in an .npz", file, len(s.inputs))
			}
			src, err := kind.open(s, file)
			if err != nil {
				return nil, tensorfile.FileError(file, err)
			}
			s.sources = append(s.sources, src)
		}
		if len(s.sources) > 0 {
			return unused, nil
		}
	}
	const formats = ".npy, .npz, .safetensors, .png, .jpg, .wav or .csv"
	if slices.Contains(others, path) {
		return nil, fmt.Errorf("%s is in no format that Smelt reads; save it as %s", path, formats)
	}
	return nil, fmt.Errorf("%s is empty of samples; put %s files in it, or test_data_set_N folders", path, formats)
}

// byNumbersInNames puts frame9 before frame10.
func byNumbersInNames(a, b string) int {
	digits := func(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }
	for a != "" && b != "" {
		m, n := digits(a), digits(b)
		x, y := strings.TrimLeft(a[:m], "0"), strings.TrimLeft(b[:n], "0")
		if m == 0 || n == 0 {
			m, n, x, y = 1, 1, a[:1], b[:1]
		}
		if order := cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)); order != 0 {
			return order
		}
		a, b = a[m:], b[n:]
	}
	return len(a) - len(b)
}

func (s *Set) notef(format string, arguments ...any) {
	const mostNotices = 8
	if notice := fmt.Sprintf(format, arguments...); len(s.Notices) < mostNotices && !slices.Contains(s.Notices, notice) {
		s.Notices = append(s.Notices, notice)
	}
}

// Len counts the samples.
func (s *Set) Len() int {
	if len(s.ends) == 0 {
		return 0
	}
	return s.ends[len(s.ends)-1]
}

// locate returns the source of a sample, and its place there.
func (s *Set) locate(i int) (index, k int) {
	index, _ = slices.BinarySearch(s.ends, i+1)
	return index, i - s.ends[index] + s.sources[index].count
}

// Origin names a sample.
func (s *Set) Origin(i int) string {
	index, k := s.locate(i)
	return s.sources[index].origin(k)
}

// Begins reports whether a sample is the first of a sequence: of a file or an array, or of a folder's single frames.
func (s *Set) Begins(i int) bool {
	index, k := s.locate(i)
	if src := s.sources[index]; src.isFrame && index > 0 {
		before := s.sources[index-1]
		return !before.isFrame || filepath.Dir(before.path) != filepath.Dir(src.path)
	}
	return k == 0
}

// Dims gives the symbolic dimensions of the inputs the sizes that they have in the first sample.
func (s *Set) Dims() (map[string]int, error) {
	pieces, err := s.sources[0].read(0)
	if err != nil {
		return nil, tensorfile.FileError(s.Origin(0), err)
	}
	dims := map[string]int{}
	for i, in := range s.inputs {
		for axis, name := range in.symbols {
			dims[name] = pieces[i].Shape[axis]
		}
	}
	return dims, nil
}

// Quantize makes Load give real values to a compiled model's quantised inputs as their integers.
func (s *Set) Quantize(compiled []ports.Port) {
	for i, in := range s.inputs {
		slot := compiled[slices.IndexFunc(compiled, in.is)].Slots[0]
		s.inputs[i].element, s.inputs[i].step, s.inputs[i].zero = slot.Type, slot.Scale, slot.ZeroPoint
	}
}

// Clipped is the share of the values loaded so far that lay beyond the range of their integer input.
func (s *Set) Clipped() float64 { return float64(s.clipped.Load()) / float64(max(s.values.Load(), 1)) }

// Load returns a sample, in the types of the inputs. Several calls may go on at once.
func (s *Set) Load(i int) (Sample, error) {
	index, k := s.locate(i)
	sample := Sample{Origin: s.sources[index].origin(k)}
	pieces, err := s.sources[index].read(k)
	for n, port := 0, 0; port < len(s.ports) && err == nil; port++ {
		name := s.ports[port].Name
		t := s.options.Fixed[name]
		if t == nil {
			t, err = s.convert(pieces[n], s.inputs[n])
			n++
		}
		sample.Inputs = append(sample.Inputs, ports.Data{Name: name, Tensors: []*tensor.Tensor{t}})
	}
	return sample, tensorfile.FileError(sample.Origin, err)
}

// CheckScaled refuses a scaling that has had no effect on the samples loaded so far.
func (s *Set) CheckScaled() error {
	if s.isScaled.Load() || !s.options.Scaling.IsStated() {
		return nil
	}
	return fmt.Errorf("%s holds the model's own values, which it takes as they are; leave out --scale, --mean and --std, "+
		"which are for images, WAV, CSV and arrays of raw integers", s.sources[0].path)
}
