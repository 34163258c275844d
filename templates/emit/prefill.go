package emit

import (
	"bytes"
	"maps"
	"slices"

	"github.com/smelt/smelt/tiling/schedule"
)

// addPrefill prints the statements of the model's second entry point. Its constants become the model's own.
func (e *emitter) addPrefill() (err error) {
	if e.Prefill == nil {
		return nil
	}
	own := len(e.Constants)
	if e.prefill, err = newGuest(*e.Prefill, e); err != nil {
		return err
	}
	for _, c := range e.Constants[own:] {
		e.prefillBytes += len(c.Data.Data)
	}
	return nil
}

// lend returns the constant that begins with a buffer's data, and has room for what is read past that.
func (e *emitter) lend(b *schedule.Buffer) *constant {
	i := slices.IndexFunc(e.Constants, func(c *constant) bool {
		return c.Data.Type == b.Data.Type && c.bytes == len(b.Data.Data) && len(c.Data.Data) >= c.bytes+b.Overread &&
			bytes.HasPrefix(c.Data.Data, b.Data.Data)
	})
	if i < 0 {
		return e.constant(b)
	}
	e.Constants[i].Aligned = e.Constants[i].Aligned || b.Align >= e.Target.ArenaAlign()
	return e.Constants[i]
}

// addPrefillFiles adds all but its constants, which have been laid out.
func (e *emitter) addPrefillFiles(files map[string][]byte) error {
	if e.prefill == nil {
		return nil
	}
	e.prefill.Blob = e.Blob
	own, err := e.prefill.files()
	maps.Copy(files, own)
	return err
}

// Owner names the model whose files have the constants.
func (e *emitter) Owner() string {
	if e.Host != nil {
		return e.Host.Name
	}
	return e.Name
}
