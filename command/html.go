package command

import (
	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/fileio"
)

// htmlFlag is the file for the page about a model, if one is wanted.
type htmlFlag string

func (f *htmlFlag) register(command *cobra.Command) {
	command.Flags().StringVar((*string)(f), "html", "", "write the layers, memory maps and tiling to this `file`, as one page")
}

func (f htmlFlag) destination() destination { return destination{flag: "--html", path: string(f)} }

// publish writes the page, if one is wanted, and prints the report.
func (a *app) publish(file htmlFlag, model string, d *deployer.Deployment, r report.Report) error {
	if file != "" {
		page, err := report.HTML(model, d, r)
		if err == nil {
			err = fileio.WriteFile(string(file), page)
		}
		if err != nil {
			return err
		}
	}
	return a.print(r)
}
