package dataset

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/smelt/smelt/onnx"
)

// These entries of a model's metadata describe its calibration data: the CSV columns, as a list in JSON, or the hertz.
const columnsKey, rateKey = "smelt.columns", "smelt.sample_rate"

// Record notes in a model what later data must agree with. Some samples must have been loaded.
func (s *Set) Record(m *onnx.Model) error {
	if s.rate.hertz != 0 {
		return m.SetMetadata(rateKey, strconv.Itoa(s.rate.hertz))
	} else if s.columns == nil {
		return nil
	}
	names, err := json.Marshal(s.columns)
	if err != nil {
		return err
	}
	return m.SetMetadata(columnsKey, string(names))
}

// expectRate takes the rate from the flag, or else from the model.
func (s *Set) expectRate(m *onnx.Model) {
	s.rate.hertz = s.options.SampleRate
	if recorded, _ := strconv.Atoi(m.Metadata(rateKey)); s.rate.hertz == 0 && recorded > 0 {
		s.rate.hertz, s.rate.file = recorded, "the model's calibration data"
	}
}

// checkRecordedColumns refuses a column that the model was calibrated to take in another place. A name that the model
// does not know may be a new one for the same column.
func (s *Set) checkRecordedColumns(path string, m *onnx.Model) error {
	var recorded []string
	if json.Unmarshal([]byte(m.Metadata(columnsKey)), &recorded) != nil {
		recorded = nil
	}
	places := map[string]int{}
	for place, name := range recorded {
		places[strings.ToLower(name)] = place
	}
	for i, name := range s.columns[:min(len(s.columns), len(recorded))] {
		if place, known := places[strings.ToLower(name)]; known && !strings.EqualFold(name, recorded[i]) {
			return fmt.Errorf("%s has %.40q as column %d of its data, but the model was calibrated with it as column %d; "+
				"put the columns in the order %s", path, name, i+1, place+1, abridged(recorded))
		}
	}
	return nil
}
