package cases

import "testing"

// FuzzSettings reads a data.json. What is accepted must be usable.
func FuzzSettings(f *testing.F) {
	f.Add([]byte(`{"rtol": 1e-4, "atol": 0, "dims": {"sequence": 32}, "types": {"tokens": "int8"}, "other": null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var s settings
		if s.decode(text) != nil {
			return
		}
		for _, tolerance := range []*float64{s.Relative, s.Absolute} {
			if tolerance != nil && !(*tolerance >= 0) {
				t.Errorf("a tolerance is %v", *tolerance)
			}
		}
		for name, extent := range s.dims {
			if extent < 0 {
				t.Errorf("dimension %q is %d", name, extent)
			}
		}
	})
}
