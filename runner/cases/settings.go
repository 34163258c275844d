package cases

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/tensor"
)

// settings is a case's data.json.
type settings struct {
	Tolerance
	dims    map[string]int
	types   map[string]tensor.Type
	notices []string
}

func readSettings(dir string) (settings, error) {
	path := filepath.Join(dir, tensorfile.SettingsFile)
	text, err := fileio.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return settings{}, nil
	}
	var s settings
	if err == nil {
		err = s.decode(text)
	}
	return s, tensorfile.FileError(path, err)
}

func (s *settings) decode(text []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return errors.New(`it must be an object, such as {"rtol": 0.001, "atol": 1e-5}`)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := s.set(key, fields[key]); err != nil {
			return fmt.Errorf("%q %w", key, err)
		}
	}
	return nil
}

func (s *settings) set(key string, value json.RawMessage) (err error) {
	switch key {
	case "rtol":
		s.Relative, err = decodeTolerance(value)
	case "atol":
		s.Absolute, err = decodeTolerance(value)
	case "dims":
		s.dims, err = decodeDims(value)
	case "types":
		s.types, err = decodeTypes(value)
	default:
		s.notices = append(s.notices, fmt.Sprintf("data.json: %q is ignored; the keys are rtol, atol, dims and types", key))
	}
	return err
}

func decodeTolerance(value json.RawMessage) (*float64, error) {
	var tolerance *float64
	if json.Unmarshal(value, &tolerance) != nil || tolerance != nil && *tolerance < 0 {
		return nil, fmt.Errorf("must be a number of 0 or more, not %s", value)
	}
	return tolerance, nil
}

func decodeTypes(value json.RawMessage) (map[string]tensor.Type, error) {
	var names map[string]string
	if json.Unmarshal(value, &names) != nil {
		return nil, errors.New(`must give a type for each input, as in {"x": "int8"}`)
	}
	types := map[string]tensor.Type{}
	for _, input := range slices.Sorted(maps.Keys(names)) {
		var err error
		if types[input], err = tensor.ParseType(names[input]); err != nil {
			return nil, fmt.Errorf("of input %q: %w", input, err)
		}
	}
	return types, nil
}

func decodeDims(value json.RawMessage) (map[string]int, error) {
	bad := errors.New(`must give a whole number of 0 or more for each name, as in {"batch": 1}`)
	var numbers map[string]*float64
	if json.Unmarshal(value, &numbers) != nil {
		return nil, bad
	}
	dims := map[string]int{}
	for name, n := range numbers {
		if n == nil || *n < 0 || *n > tensor.MaxElements || *n != math.Trunc(*n) {
			return nil, bad
		}
		dims[name] = int(*n)
	}
	return dims, nil
}
