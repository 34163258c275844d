package smelt

import (
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// Output is a compiled model.
type Output struct {
	// Target and Name are those that it was compiled for, with the defaults filled in.
	Target, Name string
	// Files has the sources, board files and build files, by their paths with slashes. Write writes what is here.
	Files map[string][]byte
	// Inputs and Outputs have an entry for each index of the C interface.
	Inputs, Outputs []Port
	// ArenaBytes is the RAM that a run needs besides the stack. StateBytes of it are kept between runs.
	ArenaBytes, StateBytes int
	// ConstantBytes is the size of the weights and other constants.
	ConstantBytes int
	// Fit is nil unless the options name a board.
	Fit *Fit
	// Notices are what the command would print as such.
	Notices []string

	project *deployer.Project
}

// Fit has upper bounds on what the model takes of a board's memories, and their capacities.
type Fit struct {
	Board                     string
	RAMBytes, RAMCapacity     int
	FlashBytes, FlashCapacity int
}

// Port is one tensor of the C interface.
type Port struct {
	Name string
	// Element is the tensor's position in a sequence, or -1 if it is in none.
	Element int
	Type    tensor.Type
	// Shape is an upper bound if Dynamic is set.
	Shape   tensor.Shape
	Dynamic bool
	// Scale and ZeroPoint give the real value of a quantised element. Scale is 0 for other tensors.
	Scale     float32
	ZeroPoint int
	// IsState marks an input that is kept between runs, and the output that replaces it.
	IsState bool
}

func newOutput(d *deployer.Deployment, layout deployer.Layout) (*Output, error) {
	project, err := layout.Project(d)
	if err != nil {
		return nil, err
	}
	return &Output{
		Target: d.Target.Name, Name: d.Name, Files: project.Files, Inputs: portsOf(d.Inputs), Outputs: portsOf(d.Outputs),
		ArenaBytes: d.ArenaBytes, StateBytes: d.StateBytes, ConstantBytes: d.ConstantBytes, Notices: d.Notices,
		Fit: (*Fit)(d.Fit), project: project,
	}, nil
}

func portsOf(all []ports.Port) (list []Port) {
	for _, t := range ports.Flatten(all) {
		list = append(list, Port(t))
	}
	return list
}

// Write puts the files in a folder, and removes those of an earlier compilation that are no longer needed. It refuses to
// replace a file that Smelt did not write, one that has been edited since, or a model of another name. If it fails, the
// folder is as it was. It may add to Notices.
func (o *Output) Write(dir string) error { return o.write(dir, false) }

// Overwrite is Write with --force: it also replaces edited files, and a model of another name.
func (o *Output) Overwrite(dir string) error { return o.write(dir, true) }

// Affected lists the paths that writing to a folder may replace or remove.
func (o *Output) Affected(dir string) ([]string, error) {
	folder, err := o.into(dir)
	if err != nil {
		return nil, err
	}
	return folder.Affected(), nil
}

func (o *Output) write(dir string, force bool) error {
	folder, err := o.into(dir)
	if err != nil {
		return err
	}
	notices, err := folder.Write(force)
	o.Notices = append(o.Notices, notices...)
	return err
}

func (o *Output) into(dir string) (*deployer.Folder, error) {
	project := *o.project
	project.Files = o.Files
	return project.Into(dir)
}
