package emit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// mostReplayed bounds the launches of a run that is recorded once and then replayed.
const mostReplayed = 20_000

// device gathers what the host needs to drive a device. Its exported fields are what the target's templates see.
type device struct {
	// Entries are the functions that the host launches.
	Entries []string
	// Fallible says that some kernel may fail, and Guards how many bytes hold the choices of branches.
	Fallible bool
	Guards   int
	// Replayable says that a run is the same launches every time, with nothing for the host to do between them.
	Replayable bool
	// Inputs, Outputs and Lengths are the parts of the arena that pass between host and device, without the state.
	Inputs, Outputs, Lengths []span
	// WeightsFile names the binary file that has the constants, if they are too many to spell.
	WeightsFile string

	entries map[string]string
	// entry is the one being printed, and guard the number of the byte that enables it, or -1.
	entry *entry
	guard int
	// mirrored makes addresses those of the host's copy of the arena.
	mirrored bool
}

type span struct{ Offset, Bytes int }

func (e *emitter) newDevice() *device {
	for _, taken := range strings.Fields("create destroy arena reset enqueue wait run output_dim error") {
		e.symbol("device_" + taken)
	}
	for _, taken := range strings.Fields("device release weights_copy") {
		e.symbol(taken)
	}
	p := e.Program
	launches := countLaunches(p.Body)
	d := &device{
		entries: map[string]string{}, guard: -1,
		Replayable: launches > 0 && launches <= mostReplayed && !slices.ContainsFunc(p.Body, needsHost),
	}
	schedule.Walk(p.Body, func(step schedule.Step) {
		if call, ok := step.(*schedule.Call); ok && call.Kernel.Fallible {
			d.Fallible = true
		}
	})
	var lengths []schedule.Port
	for _, port := range p.Outputs {
		for _, length := range port.Lengths {
			if length != nil {
				lengths = append(lengths, schedule.Port{Ref: *length})
			}
		}
	}
	d.Inputs, d.Outputs, d.Lengths = spans(p.Inputs), spans(slices.Concat(p.Outputs, lengths)), spans(lengths)
	return d
}

// spans covers the ports that are no state. One copy of a little more is cheaper than two.
func spans(ports []schedule.Port) []span {
	const widestGap = 4096
	var all, joined []span
	for _, port := range ports {
		if bytes := port.Type.Bytes(port.Shape.Size()); bytes > 0 && !port.Buffer.State {
			all = append(all, span{byteOffset(port.Ref), bytes})
		}
	}
	slices.SortFunc(all, func(a, b span) int { return a.Offset - b.Offset })
	for _, s := range all {
		if n := len(joined) - 1; n >= 0 && s.Offset <= joined[n].Offset+joined[n].Bytes+widestGap {
			joined[n].Bytes = max(joined[n].Bytes, s.Offset+s.Bytes-joined[n].Offset)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

var inlinePattern = regexp.MustCompile(`(?m)^static inline (.*)$`)

// deviceFiles prints the sources of a target with a device.
func (e *emitter) deviceFiles() (map[string][]byte, error) {
	described := e.Target.Device
	files, weights := map[string][]byte{}, "_weights"+described.Suffix
	wanted := map[string]string{".h": "net.h.tmpl", described.Suffix: "device.tmpl"}
	if e.ArenaSection != "" {
		wanted["_arena"+described.Suffix] = "arena.c.tmpl"
	}
	if e.layOutBlob(); !e.ExternalWeights && len(e.Constants) > 0 {
		if wanted[weights] = "device weights"; e.BlobBytes > maxLiteralBytes {
			e.Device.WeightsFile = e.Name + weights + ".bin"
			files[e.Device.WeightsFile] = e.fillBlob()
		}
	}
	code, err := templates.Execute(sources, "device code", e)
	if err != nil {
		return nil, err
	}
	for _, helper := range e.Target.Helpers(code) {
		e.Helpers = append(e.Helpers, inlinePattern.ReplaceAllStringFunc(helper, func(line string) string {
			if slices.ContainsFunc(strings.Fields(described.Qualifier), func(word string) bool {
				return strings.Contains(line, word)
			}) {
				return line
			}
			return "static " + described.Qualifier + strings.TrimPrefix(line, "static")
		}))
	}
	return files, e.print(files, wanted)
}

// Spell renders one of the target's templates on the whole model.
func (e *emitter) Spell(name string) (string, error) {
	text, err := e.Target.Spell(name, e)
	return strings.TrimSpace(text), err
}

// WeightsText spells the constants as string literals, which compilers read far faster than numbers.
func (e *emitter) WeightsText() string {
	const bytesPerLine = 28
	var text strings.Builder
	blob := e.fillBlob()
	for i, c := range e.Constants {
		end := len(blob)
		if i+1 < len(e.Constants) {
			end = e.Constants[i+1].BlobOffset
		}
		fmt.Fprintf(&text, "\n    /* %s: %v */", c.Symbol, c.Data)
		for line := range slices.Chunk(blob[c.BlobOffset:end], bytesPerLine) {
			text.WriteString("\n    \"")
			for _, b := range line {
				text.Write([]byte{'\\', 'x', hexDigits[b>>4], hexDigits[b&15]})
			}
			text.WriteByte('"')
		}
	}
	return cmp.Or(text.String(), `""`)
}

const hexDigits = "0123456789abcdef"

// deviceAddress spells a pointer as the function being printed can: an entry, or the host.
func (e *emitter) deviceAddress(r schedule.Ref) string {
	if e.Device.entry != nil {
		return e.Device.entry.address(r)
	}
	var base string
	element := templates.StorageType(r.Type)
	if r.Buffer.Data != nil {
		element, base = "const "+element, "weights + "+strings.ToUpper(e.constant(r.Buffer).Symbol)
	} else {
		base = "memory + " + e.place(r.Buffer)
	}
	if e.Device.mirrored {
		base = "host_" + base
	}
	return displaced(fmt.Sprintf("(%s *)(%s)", element, base), r)
}

func displaced(pointer string, r schedule.Ref) string {
	if r.Offset.Is(0) {
		return pointer
	}
	return pointer + " + " + r.Offset.Factor()
}
