package targets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/templates"
)

// Stream names what turns a region into commands. It has one of the three.
type Stream struct {
	Template string   `yaml:"template"`
	Packer   string   `yaml:"packer"`
	Tool     []string `yaml:"tool"`

	pack Packer
}

// Packer sets a region's Stream. It may also replace its Weights and its ScratchBytes, if the commands use another plan.
type Packer func(*Region) error

func (l loader) prepareStream(s *Stream, engine *Engine, at yamlfile.Node) error {
	given := slices.DeleteFunc([]bool{s.Template != "", s.Packer != "", len(s.Tool) > 0}, func(is bool) bool { return !is })
	switch {
	case len(given) != 1:
		return at.Errorf("regions needs a stream with one of template, packer and tool, such as " +
			"\"stream: {template: commands.tmpl}\"")
	case s.Packer != "":
		if s.pack = l.Packers[s.Packer]; s.pack == nil {
			return at.At("packer").Errorf("there is no packer %q; a packer needs a target written in Go, so use a "+
				"template or a tool", s.Packer)
		}
	case s.Template != "":
		if engine.templates.Lookup(s.Template) == nil {
			return noTemplate(at.At("template"), s.Template)
		}
		s.pack = func(r *Region) error {
			text, err := templates.Execute(engine.templates, s.Template, r)
			if err == nil {
				r.Stream, err = assemble(text)
			}
			return err
		}
	default:
		folder, err := filepath.Abs(filepath.Join(l.Folder, l.dir))
		if err != nil {
			return err
		}
		s.pack = newTool(s.Tool, folder).pack
	}
	return nil
}

// Compile makes the commands of a region whose tensors have their addresses.
func (r *Region) Compile() error {
	regions := r.Engine.Regions
	err := regions.Stream.pack(r)
	switch {
	case err == nil && len(r.Stream) == 0:
		err = errors.New("the stream is empty")
	case err == nil && (r.ScratchBytes < 0 || r.ScratchBytes > math.MaxInt32):
		err = fmt.Errorf("the stream asks for %d bytes of scratch", r.ScratchBytes)
	}
	return regions.at.At("stream").Blame(err)
}

// wordBytes has the size of each type of word in the text of a stream.
var wordBytes = map[string]int{
	"int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "int32": 4, "uint32": 4, "int64": 8, "uint64": 8, "float32": 4,
}

// assemble reads lines such as "uint16 3 0x10 # a comment", and gives their numbers in little-endian order.
func assemble(text string) (stream []byte, err error) {
	for line := range strings.Lines(text) {
		code, _, _ := strings.Cut(line, "#")
		words := strings.Fields(code)
		if len(words) == 0 {
			continue
		}
		size := wordBytes[words[0]]
		if size == 0 {
			return nil, fmt.Errorf("the stream's line %q must begin with a type: int8 to int64, uint8 to uint64, or "+
				"float32; a comment begins with #", strings.TrimSpace(line))
		}
		for _, word := range words[1:] {
			bits, err := parseWord(words[0], word, 8*size)
			if err != nil {
				return nil, fmt.Errorf("%q is no %s, in the stream's line %q; widen the field, or give the binding a "+
					"constraint that refuses such a layer", word, words[0], strings.TrimSpace(line))
			}
			stream = append(stream, binary.LittleEndian.AppendUint64(nil, bits)[:size]...)
		}
	}
	return stream, nil
}

func parseWord(kind, word string, bits int) (uint64, error) {
	if truth := slices.Index([]string{"false", "true"}, word); truth >= 0 {
		word = strconv.Itoa(truth)
	}
	base := 10 // a leading 0 is not octal
	if strings.HasPrefix(word, "0x") || strings.HasPrefix(word, "0b") {
		base = 0
	}
	switch kind[0] {
	case 'f':
		number, err := strconv.ParseFloat(word, bits)
		return uint64(math.Float32bits(float32(number))), err
	case 'i':
		number, err := strconv.ParseInt(word, base, bits)
		return uint64(number), err
	}
	return strconv.ParseUint(word, base, bits)
}
