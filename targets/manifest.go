package targets

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/templates"
)

// ManifestName is the name of the file that describes a platform.
const ManifestName = "target.yaml"

const manifestVersion = 1

// Family is a tree of manifests, with the templates and board files that they name and the Go that they may use.
type Family struct {
	Files fs.FS
	// Folder is where Files lie on disk, if they do.
	Folder  string
	Parsers map[string]Parser
	Passes  map[string]layers.Rule
	Packers map[string]Packer
	// VectorKernels has the manifest of the vector layer at its root; see Vector.
	VectorKernels *Family
}

type manifest struct {
	Version int `yaml:"version"`
	// Extends names the platform whose hardware is the starting point and whose engines are the fallback.
	Extends     string      `yaml:"extends"`
	Name        string      `yaml:"name"`
	Description string      `yaml:"description"`
	Hardware    Hardware    `yaml:",inline"`
	Operators   []*Operator `yaml:"operators"`
	Passes      []string    `yaml:"passes"`
	Engines     []*Engine   `yaml:"engines"`
}

// loader reads one manifest of a family into a platform.
type loader struct {
	Family
	dir      string
	platform *Platform
}

// Load reads the manifest in one folder of the family. It calls extend with the name of the platform that the
// manifest extends, which is empty if it names none; extend may return nil.
func (f Family) Load(dir string, extend func(name string) (*Platform, error)) (*Platform, error) {
	name := path.Join(dir, ManifestName)
	text, err := fileio.ReadTextFS(f.Files, name)
	if err != nil {
		return nil, err
	}
	file, err := yamlfile.Parse(filepath.Join(f.Folder, name), text)
	if err != nil {
		return nil, err
	}
	// A later version may have keys that this one lacks.
	var m manifest
	if file.At("version").Decode(&m.Version) == nil && m.Version != 0 && m.Version != manifestVersion {
		return nil, file.At("version").Errorf("the version is %d, but this Smelt reads version %d; upgrade Smelt",
			m.Version, manifestVersion)
	}
	switch err := file.Decode(&m); {
	case err != nil:
		return nil, err
	case m.Version == 0:
		return nil, file.Errorf("it has no version; add the line \"version: %d\"", manifestVersion)
	case m.Name == "":
		return nil, file.Errorf("it has no name; add a line such as \"name: my-chip\"")
	}
	parent, err := extend(m.Extends)
	if err != nil {
		return nil, file.At("extends").Blame(err)
	}
	parent = cmp.Or(parent, &Platform{templates: templates.New(), runtime: templates.Runtime{}})

	// What is read again replaces the parent's values.
	hasVector := m.Hardware.Vector != Vector{}
	hasCPUFlags := m.Hardware.Toolchain.CPUFlags != nil
	own := m.Hardware
	m = manifest{Hardware: parent.Hardware}
	m.Hardware.forgetPackages(own)
	if hasCPUFlags {
		m.Hardware.Device.NativeFlags, m.Hardware.Bfloat16 = nil, Bfloat16{}
		m.Hardware.Timing.forgetUnlessNamed(own.Toolchain.CPUFlags)
	}
	m.Hardware.Board.Files = nil
	if err := file.Decode(&m); err != nil {
		return nil, err
	}
	if hasVector || m.Hardware.Vector != parent.Vector {
		if parent, err = f.vectorized(parent, m.Hardware.Vector, m.Name, file.At("vector")); err != nil {
			return nil, err
		}
	}
	l := loader{f, dir, &Platform{
		Name: m.Name, Description: m.Description, Hardware: m.Hardware,
		Engines: slices.Concat(m.Engines, parent.Engines), Operators: slices.Concat(m.Operators, parent.Operators),
		Drivers: slices.Clone(parent.Drivers), templates: parent.templates, runtime: maps.Clone(parent.runtime),
	}}
	if err := l.prepare(m, file); err != nil {
		return nil, err
	}
	if err := l.platform.settleRun(own.Run, f.Folder != "", file.At("run")); err != nil {
		return nil, err
	}
	if err := l.platform.settleBoard(own.Board, parent.Board, file); err != nil {
		return nil, err
	}
	l.platform.Passes = append(l.platform.Passes, parent.Passes...)
	return l.platform, nil
}

func (l loader) prepare(m manifest, file yamlfile.Node) error {
	p := l.platform
	if err := p.check(file); err != nil {
		return err
	}
	for i, name := range m.Passes {
		if l.Passes[name] == nil {
			return file.At("passes", i).Errorf("there is no pass %q; a pass needs a target written in Go", name)
		}
		p.Passes = append(p.Passes, l.Passes[name])
	}
	kinds := layerKinds(p.Engines[len(m.Engines):], p.Operators[len(m.Operators):])
	for i, operator := range m.Operators {
		if err := operator.prepare(file.At("operators", i), kinds); err != nil {
			return err
		}
		kinds = append(kinds, operator.Name)
	}
	for i, engine := range slices.Backward(m.Engines) {
		if err := l.prepareEngine(engine, file.At("engines", i), kinds); err != nil {
			return err
		}
	}
	if err := p.shareTraits(len(m.Engines), file.At("engines")); err != nil {
		return err
	}
	if err := p.checkWeightMemories(file.At("memories")); err != nil {
		return err
	}
	if l.Folder != "" {
		folder, err := filepath.Abs(filepath.Join(l.Folder, l.dir))
		if err != nil {
			return err
		}
		if err := p.Toolchain.checkPaths(file.At("toolchain", "paths")); err != nil {
			return err
		}
		p.anchor(p.Name, folder)
	}
	return p.Board.read(l.Files, l.dir, file.At("board", "files"))
}

// prepareEngine reads an engine's files, and makes its templates and helpers the platform's.
func (l loader) prepareEngine(engine *Engine, at yamlfile.Node, kinds []string) error {
	if engine.Name == "" {
		return at.Errorf("the engine has no name")
	}
	if err := engine.checkNeeds(at); err != nil {
		return err
	}
	p := l.platform
	engine.runtime = templates.Runtime{}
	set, err := p.templates.Clone()
	if err != nil {
		return err
	}
	p.templates, engine.templates, engine.Platform = templates.WithInclude(set), set, p.Name
	err = l.eachFile(at.At("templates"), engine.Templates, func(name, text string) error {
		return templates.Add(set, path.Base(name), text, filepath.Join(l.Folder, name), 1)
	})
	if err != nil {
		return err
	}
	runtimeFiles := map[string]string{}
	err = l.eachFile(at.At("runtime"), engine.Runtime, func(name, text string) error {
		engine.runtime.Add(text)
		runtimeFiles[path.Base(name)] = text
		return nil
	})
	engine.runtime.AddIncludes(runtimeFiles)
	if err != nil {
		return err
	}
	maps.Copy(p.runtime, engine.runtime)
	if err := cmp.Or(p.prepareDriver(engine, at), l.prepareRegions(engine, at.At("regions"))); err != nil {
		return err
	}
	for i, binding := range engine.Bindings {
		at := at.At("bindings", i)
		if err := binding.prepare(at, engine, l.Parsers); err != nil {
			return err
		}
		// A family in Go may have layers of its own.
		if l.Folder != "" && l.Passes == nil && !slices.Contains(kinds, binding.Kind) {
			return unknownKind(at.At("kind"), binding.Kind, kinds)
		}
	}
	return nil
}

// eachFile calls read with the path and the text of each file that the patterns match.
func (l loader) eachFile(at yamlfile.Node, patterns []string, read func(name, text string) error) error {
	for i, pattern := range patterns {
		names, err := fs.Glob(l.Files, path.Join(l.dir, pattern))
		if err != nil || len(names) == 0 {
			return at.At(i).Errorf("no file matches %q; paths are relative to the manifest, and stay in its folder",
				pattern)
		}
		for _, name := range names {
			text, err := fileio.ReadTextFS(l.Files, name)
			if err == nil {
				err = read(name, string(text))
			}
			if err != nil {
				return at.At(i).Blame(err)
			}
		}
	}
	return nil
}
