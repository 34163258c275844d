// Package emit prints a schedule, its kernels and its constants as C.
//
// This package is no stable API.
package emit

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/templates/bounds"
	"github.com/smelt/smelt/tiling/schedule"
)

//go:embed *.tmpl
var templateFiles embed.FS

var sources = template.Must(templates.New().ParseFS(templateFiles, "*.tmpl"))

// Model is a scheduled model whose buffers have their offsets.
type Model struct {
	Name                   string
	Target                 *targets.Platform
	Program                *schedule.Program
	Inputs, Outputs        []ports.Port
	Variables              []ports.Variable
	ArenaBytes, StateBytes int
	// MemoryBytes has what a run needs of each memory besides the arena's, by name.
	MemoryBytes map[string]int
	Placement
	// Prefill, if set, is a second entry point on the same arena and the same constants, with files of its own.
	Prefill *Model
}

// Output is generated source.
type Output struct {
	Files map[string][]byte
	// Functions names the C function of each call.
	Functions map[*schedule.Call]string
	// Bounds count the constants too, unless they are external. A target with a device has none.
	Bounds bounds.Bounds
	// PrefillBytes are the constants that only the prefill reads.
	PrefillBytes int
	// Pieces makes sources that so many compilers build sooner than Files.
	Pieces func(compilers int) (Pieces, error)
}

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// CheckName refuses a name that cannot begin the model's symbols and files.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("the name %q is no C identifier; use a letter, then letters, digits and underscores", name)
	}
	taken := []string{"smelt", "board", "math", "string", "strings", "stdint", "stddef", "stdio", "stdlib", "time", "features"}
	if slices.Contains(taken, strings.ToLower(name)) {
		return fmt.Errorf("the name %q would clash with a header or a prefix that the code uses; choose another", name)
	}
	return nil
}

// emitter gathers the parts of the source files. Its exported fields are what their templates see.
type emitter struct {
	Model
	// Macro is the name as it begins a macro.
	Macro                   string
	InputSlots, OutputSlots []slot
	Constants               []*constant
	Places                  []*place
	Kernels                 []*kernel
	Routines                []targets.Routine
	Tasks                   []*task
	Regions                 []region
	// ConstantSection is the linker section of the constants, if the target names one.
	ConstantSection string
	// Parts are the statements of a run, cut into functions that a compiler handles in linear time.
	Parts []string
	// Setup is the statements that load the weights which stay in an engine's memory.
	Setup   string
	Helpers []string
	// Math says whether <math.h> is needed, and Blob whether the constants are in a binary file.
	Math, Blob bool
	// BlobBytes and BlobHeading describe the external weights.
	BlobBytes   int
	BlobHeading []byte
	// Prints and Exchanges say whether kernels call the print hook, and the functions that reach other ranks.
	Prints, Exchanges bool
	// Device is nil unless the target has one.
	Device *device
	// Threads says whether the target has a file with a function that starts tasks.
	Threads bool
	Bounds  bounds.Bounds
	// Piece says that the file has only kernels, for another that has them as Elsewhere.
	Piece     bool
	Elsewhere []*kernel

	// Host is set in a prefill, and has its constants.
	Host *emitter

	prefill      *emitter
	prefillBytes int
	needs        *demands
	// scope has the variables that the statement being printed can see.
	scope     []string
	mostCores int
	names     templates.Names
	constants map[*schedule.Buffer]*constant
	places    map[*schedule.Buffer]*place
	inner     map[string]int
	kernels   map[string]*kernel
	routines  map[string]string
	functions map[*schedule.Call]string
}

// Emit prints the model.
func Emit(m Model) (*Output, error) {
	e, err := newEmitter(m)
	if err != nil {
		return nil, err
	}
	files, err := e.files()
	return &Output{files, e.functions, e.Bounds, e.prefillBytes, e.pieces}, err
}

// newEmitter prints the statements of a run, and so gathers the kernels and the constants.
func newEmitter(m Model) (*emitter, error) { return newGuest(m, nil) }

func newGuest(m Model, host *emitter) (*emitter, error) {
	e := &emitter{
		Model: m, Host: host, Macro: strings.ToUpper(m.Name), names: templates.Names{},
		constants: map[*schedule.Buffer]*constant{}, kernels: map[string]*kernel{},
		places: map[*schedule.Buffer]*place{}, inner: map[string]int{},
		routines: map[string]string{}, functions: map[*schedule.Call]string{},
	}
	const fixed = "prefill_run prefill_reset prefill_input prefill_output " +
		"reset seed run input output output_dim print part arena weights set_weights parallel " +
		"all_reduce all_gather all_to_all reduce_scatter"
	for taken := range strings.FieldsSeq(fixed) {
		e.symbol(taken)
	}
	if m.Target.HasDevice() {
		e.Device = e.newDevice()
	}
	e.declareRegions()
	if err := e.prepareStart(); err != nil {
		return nil, err
	}
	e.InputSlots = e.slots("input", m.Inputs, m.Program.Inputs)
	e.OutputSlots = e.slots("output", m.Outputs, m.Program.Outputs)
	begin, err := e.Target.Spell("start of run", nil)
	if err != nil {
		return nil, err
	}
	const stepsPerPart = 200
	for steps := range slices.Chunk(m.Program.Body, stepsPerPart) {
		text, err := e.steps(steps)
		if err != nil {
			return nil, err
		}
		if len(e.Parts) == 0 && begin != "" {
			text = begin + "\n" + text
		}
		e.Parts = append(e.Parts, templates.Indent(text, 1))
	}
	return e, e.addPrefill()
}

func (e *emitter) files() (map[string][]byte, error) {
	if e.Device != nil {
		return e.deviceFiles()
	}
	files := map[string][]byte{}
	wanted := map[string]string{".h": "net.h.tmpl", ".c": "net.c.tmpl"}
	if len(e.Routines) > 0 {
		wanted["_kernels.S"] = "kernels.S.tmpl"
	}
	if slices.ContainsFunc(e.Regions, func(r region) bool { return !r.Fixed }) {
		wanted["_memory.c"] = "memory.c.tmpl"
	}
	if err := e.addServices(files); err != nil {
		return nil, err
	}
	if e.ArenaSection != "" {
		wanted["_arena.c"] = "arena.c.tmpl"
	}
	if e.Host != nil {
		return files, e.print(files, wanted)
	} else if e.ExternalWeights {
		e.layOutBlob()
	} else if blob := e.packBlob(maxLiteralBytes); blob != nil {
		e.Blob, files[e.Name+"_weights.bin"], wanted["_weights.S"] = true, blob, "weights.S.tmpl"
	} else if len(e.Constants) > 0 {
		wanted["_weights.c"] = "weights.c.tmpl"
	}
	if err := e.survey(); err != nil {
		return nil, err
	}
	if err := e.addPrefillFiles(files); err != nil {
		return nil, err
	}
	return files, e.print(files, wanted)
}

// addServices adds the files with which the target starts threads and reaches other ranks, if it has them.
func (e *emitter) addServices(files map[string][]byte) error {
	data := fields{"Name": e.Name, "Cores": e.mostCores, "BareMetal": e.Target.BareMetal()}
	for service, needed := range map[string]bool{"threads": e.mostCores > 0, "collectives": e.Exchanges} {
		if !needed {
			continue
		}
		banner, err := templates.Execute(sources, "banner", e)
		if err != nil {
			return err
		}
		text, err := e.Target.Spell(service, data)
		if err != nil {
			return err
		}
		if text = strings.TrimSpace(text); text != "" {
			files[e.Name+"_"+service+".c"] = []byte(banner + "\n" + text + "\n")
		}
	}
	_, e.Threads = files[e.Name+"_threads.c"]
	return nil
}

// print adds to the files one for each suffix, from its template.
func (e *emitter) print(files map[string][]byte, wanted map[string]string) error {
	for suffix, source := range wanted {
		text, err := templates.Execute(sources, source, e)
		if err != nil {
			return err
		}
		files[e.Name+suffix] = []byte(text)
	}
	if e.ExternalWeights && e.Host == nil {
		return e.addBlob(files)
	}
	return nil
}
