package deployer

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/targets"
)

// packageFiles has a folder of templates for each ecosystem. NAME in a path stands for the model's.
//
//go:embed packages
var packageFiles embed.FS

//go:embed packages/shared.tmpl
var packageDefinitions string

// packageSources is the subfolder in which a package has the model.
const packageSources = "src"

// Packages lists the ecosystems as whose library a model can be written.
func Packages() []string { return []string{"zephyr", "arduino", "platformio", "esp-idf", "cmsis-pack"} }

// packageData is what a package's templates see.
type packageData struct {
	Name, Macro string
	Project     *Project
	// Included are the files that assembly includes.
	Included                 []string
	Inputs                   []ports.Slot
	StackBytes               int
	ArenaSection             string
	ExternalWeights, UsesFPU bool
}

// addPackage adds an ecosystem's manifest, build files and example.
func (p *Project) addPackage(d *Deployment, name string, included []string) error {
	if d.Target.HasDevice() {
		return fmt.Errorf("target %s runs on a device, and so makes no %s package; leave out --package", d.Target.Name, name)
	}
	data := packageData{
		Name: d.Name, Macro: strings.ToUpper(d.Name), Project: p, Included: included, Inputs: ports.Slots(d.Inputs),
		StackBytes: d.Bounds.Stack, ArenaSection: d.Placement.ArenaSection, ExternalWeights: d.Placement.ExternalWeights,
		UsesFPU: slices.ContainsFunc(d.Target.Engines, func(e *targets.Engine) bool { return e.Demands(targets.FPU) }),
	}
	root := path.Join("packages", name)
	return fs.WalkDir(packageFiles, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := packageFiles.ReadFile(file)
		if err != nil {
			return err
		}
		if text, err = render(file, string(text)+packageDefinitions, data); err != nil {
			return err
		}
		file = strings.Replace(strings.TrimSuffix(file[len(root)+1:], ".tmpl"), "NAME", d.Name, 1)
		p.Files[file] = []byte(strings.TrimSpace(string(text)) + "\n")
		return nil
	})
}
