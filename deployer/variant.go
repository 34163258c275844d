package deployer

import (
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tiling/schedule"
)

// Program is the schedule from which the files were printed.
func (d *Deployment) Program() *schedule.Program { return d.emitted.Program }

// Pieces are sources that so many compilers build sooner than Files.
func (d *Deployment) Pieces(compilers int) (emit.Pieces, error) { return d.pieces(compilers) }

// WithBody returns the deployment with the files of other steps, which use the same buffers at the same times.
func (d *Deployment) WithBody(body []schedule.Step) (*Deployment, error) {
	variant, program := *d, *d.Program()
	program.Body, variant.emitted.Program = body, &program
	output, err := emit.Emit(variant.emitted)
	if err != nil {
		return nil, err
	}
	variant.Files, variant.pieces = output.Files, output.Pieces
	return &variant, nil
}
