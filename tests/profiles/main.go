// Command profiles shows, for each model of the corpora exported, workloads and wild, how much of its time on the
// Cortex-M4 and M55 goes to portable kernels. docs/profiles.md has the method and the recorded table.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"

	"github.com/smelt/smelt/internal/testing/testenv"
)

func main() {
	models := flag.String("models", "", "profile only the models whose names match this `regexp`")
	cores := flag.String("targets", "", "profile only on the targets whose names match this `regexp`")
	keep := flag.String("keep", "", "a `folder` in which to leave the quantised models, and from which to take them again")
	verbose := flag.Bool("v", false, "print each kernel's share, and the costliest layers")
	write := flag.Bool("write", false, "put the results into the table of the docs")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *models, *cores, *keep, *verbose, *write)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "profiles:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, models, cores, keep string, verbose, write bool) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("%q is no flag; -help lists them", flag.Arg(0))
	}
	s := selection{keep: keep}
	if s.models, err = regexp.Compile(models); err != nil {
		return fmt.Errorf("-models: %w", err)
	}
	if s.targets, err = regexp.Compile(cores); err != nil {
		return fmt.Errorf("-targets: %w", err)
	}
	var rows []row
	err = s.profile(ctx, func(p profile) {
		if rows = append(rows, p.row()); verbose {
			fmt.Println(p.details())
		} else {
			fmt.Print(p.row())
		}
	})
	if err != nil || !write {
		return err
	}
	return record(testenv.Root(), rows)
}
