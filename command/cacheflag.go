package command

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/runner"
)

const cacheBytes = 512 << 20

// cacheFlag is where built images are kept.
type cacheFlag struct{ dir string }

func (f *cacheFlag) register(command *cobra.Command) {
	command.Flags().StringVar(&f.dir, "cache", "", "keep built images in this `folder`, or 'off' "+
		"(default: $SMELT_CACHE, or smelt in the user's cache folder)")
}

// open returns nil where there is to be none, or the default one cannot be had.
func (f *cacheFlag) open() (*runner.Cache, error) {
	switch dir := cmp.Or(f.dir, os.Getenv("SMELT_CACHE")); dir {
	case "off":
		return nil, nil
	case "":
		var opened *runner.Cache
		if folder, _, err := fileio.CacheFolder(); err == nil {
			opened, _ = runner.OpenCache(folder, cacheBytes)
		}
		return opened, nil
	default:
		opened, err := runner.OpenCache(dir, cacheBytes)
		if err != nil {
			err = fmt.Errorf("cannot keep a build cache there; give another --cache, or off: %w", err)
		}
		return opened, err
	}
}
