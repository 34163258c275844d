package deployer

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
)

// BoardDir is the folder of the start-up code, linker script and test program.
const BoardDir = "board"

//go:embed weights.S.tmpl
var weightsTemplate []byte

// A device's compiler may take no assembly.
//
//go:embed weights.c.tmpl
var inlineWeightsTemplate []byte

// Project is the content of an output folder. Its paths are relative to the folder, use slashes and are sorted.
type Project struct {
	Files map[string][]byte
	// ModelSources and BoardSources are the files to compile.
	ModelSources, BoardSources []string
	// Rendered lists the board's files that came from templates, and so differ from model to model.
	Rendered []string
	// LinkerScript is empty where an operating system loads the image.
	LinkerScript string
	// Rules are the target's own files that the Makefile includes.
	Rules []string

	name  string
	roots []targets.Root
}

// boardData is what a board's templates see.
type boardData struct {
	Name            string
	Inputs, Outputs []ports.Slot
	Memories        []targets.Memory
	// Cores is how many the platform has, whether or not the model uses them.
	Cores, StackBytes, Align, ArenaBytes int
	BareMetal, HasDevice                 bool
	// InputTensors and OutputTensors describe the same slots for bindings in other languages.
	InputTensors, OutputTensors []boundTensor
	// ExternalWeights says that the test program must set the weights, which it has in the linker's Section.
	ExternalWeights bool
	Section         string
}

// HasMemory reports whether the platform has a memory of that name.
func (b boardData) HasMemory(name string) bool {
	return slices.ContainsFunc(b.Memories, func(m targets.Memory) bool { return m.Name == name })
}

// NewProject lays out the folder of a deployment, with its board.
func NewProject(d *Deployment) (*Project, error) { return Layout{}.Project(d) }

// Layout says what a folder holds besides the model.
type Layout struct {
	// NoBoard leaves out the start-up code, the linker script and the test program.
	NoBoard bool
	// Package is one of Packages, whose files replace the board and the build files.
	Package string
}

// Project lays out the folder of a deployment.
func (l Layout) Project(d *Deployment) (*Project, error) {
	p := &Project{Files: map[string][]byte{}, name: d.Name, roots: d.Target.Toolchain.Roots}
	var included []string
	for _, name := range slices.Sorted(maps.Keys(d.Files)) {
		text := d.Files[name]
		if l.Package != "" {
			name = path.Join(packageSources, name)
		}
		p.Files[name] = text
		if isSource(name) || d.Target.HasDevice() && path.Ext(name) == d.Target.Device.Suffix {
			p.ModelSources = append(p.ModelSources, name)
		} else if path.Ext(name) != ".h" {
			included = append(included, name)
		}
	}
	if l.Package != "" {
		return p, p.addPackage(d, l.Package, included)
	}
	if err := p.addBoard(d, !l.NoBoard); err != nil {
		return nil, fmt.Errorf("target %s: board file: %w", d.Target.Name, err)
	}
	data := map[string]any{"Name": d.Name, "Target": d.Target, "Project": p, "Included": included}
	for name, text := range buildFiles {
		if own, ok := d.Target.Board.Contents[name+".tmpl"]; ok {
			text = string(own)
		}
		var err error
		if p.Files[name], err = render(name, text, data); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// addBoard adds the board's files. Those that are named after the model lie beside it, with or without a test program.
func (p *Project) addBoard(d *Deployment, withProgram bool) error {
	board := d.Target.Board
	if d.Placement.ExternalWeights {
		board.Contents = maps.Clone(board.Contents)
		if d.Target.HasDevice() {
			board.Contents["weights.c.tmpl"] = inlineWeightsTemplate
		} else {
			board.Contents["weights.S.tmpl"] = weightsTemplate
		}
	}
	data := boardData{
		Name: d.Name, Inputs: ports.Slots(d.Inputs), Outputs: ports.Slots(d.Outputs),
		Cores: max(d.Target.Cores, 1), Memories: d.Target.Memories, StackBytes: d.TestStackBytes(), BareMetal: d.Target.BareMetal(),
		HasDevice: d.Target.HasDevice(), Align: d.Target.ArenaAlign(), ArenaBytes: d.ArenaBytes,
		InputTensors: boundTensors(d.Inputs), OutputTensors: boundTensors(d.Outputs),
		ExternalWeights: d.Placement.ExternalWeights, Section: d.Target.MemoryFor(targets.ForConstants).Section,
	}
	for _, name := range board.Names() {
		text := board.Contents[name]
		file, isTemplate := strings.CutSuffix(path.Join(BoardDir, name), ".tmpl")
		ending, isBeside := strings.CutPrefix(path.Base(file), "NAME.")
		if isBeside {
			file = d.Name + "." + ending
		}
		if p.Files[file] != nil {
			return fmt.Errorf("%s would replace the model's %s; give it another ending", name, file)
		} else if isTemplate && buildFiles[path.Base(file)] != "" || !isBeside && !withProgram {
			continue
		} else if isTemplate {
			var err error
			if text, err = render(name, string(text), data); err != nil {
				return err
			}
			p.Rendered = append(p.Rendered, file)
		}
		p.Files[file] = text
		if isBeside {
			if ending == "mk" {
				p.Rules = append(p.Rules, file)
			}
		} else if isSource(file) {
			p.BoardSources = append(p.BoardSources, file)
		} else if path.Ext(file) == ".ld" {
			if p.LinkerScript != "" {
				return fmt.Errorf("%s and %s are both linker scripts; list one under omit", p.LinkerScript, file)
			}
			p.LinkerScript = file
		}
	}
	return nil
}

func isSource(name string) bool {
	return slices.Contains([]string{".c", ".cpp", ".S"}, path.Ext(name))
}

// functions is a short list, so that no template reaches the environment, the clock or the network.
var functions = func() template.FuncMap {
	all := sprig.TxtFuncMap()
	chosen := template.FuncMap{"cmake": cmakeArguments, "make": makeArguments, "json": indentedJSON}
	for _, name := range []string{"upper", "lower", "concat", "list", "add", "sub", "mul", "div", "max", "min", "ext"} {
		chosen[name] = all[name]
	}
	return chosen
}()

func render(name, text string, data any) ([]byte, error) {
	parsed, err := template.New(name).Funcs(functions).Parse(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return nil, templates.Explain(err)
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, data)
	return out.Bytes(), templates.Explain(err)
}
