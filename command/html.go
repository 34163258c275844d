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
	f.registerAs(command, "the layers, memory maps and tiling")
}

func (f *htmlFlag) registerAs(command *cobra.Command, content string) {
	command.Flags().StringVar((*string)(f), "html", "", "write "+content+" to this `file`, as one page")
}

func (f htmlFlag) destination() destination { return destination{flag: "--html", path: string(f)} }

// publish writes the page, if one is wanted, and prints the report.
func (a *app) publish(file htmlFlag, model string, d *deployer.Deployment, r report.Report) error {
	return a.publishWith(file, r, func() ([]byte, error) { return report.HTML(model, d, r) })
}

// publishPage is publish for a report that has a page of its own.
func (a *app) publishPage(file htmlFlag, r report.Paged) error {
	return a.publishWith(file, r, func() ([]byte, error) { return report.Page(r) })
}

func (a *app) publishWith(file htmlFlag, r report.Report, render func() ([]byte, error)) error {
	if file != "" {
		page, err := render()
		if err == nil {
			err = fileio.WriteFile(string(file), page)
		}
		if err != nil {
			return err
		}
	}
	return a.print(r)
}
