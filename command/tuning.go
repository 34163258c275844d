package command

import (
	"cmp"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner/autotune"
)

// tuningFlags ask for kernels to be chosen by running them.
type tuningFlags struct {
	enabled bool
	cache   string
	// checked tells, once, whether the cache is a file that is read for another purpose.
	checked func() error
}

func (f *tuningFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.enabled, "autotune", false, "run each layer's candidate kernels on the target, and keep the fastest")
	flags.StringVar(&f.cache, "tuning-cache", "",
		"keep the winners in this `file`, or 'off' (default: tuning.json in $SMELT_CACHE or the user's cache folder)")
}

// tuner returns deployer.Options.Tune.
func (f *tuningFlags) tuner(command *cobra.Command,
) (func(*deployer.Model, deployer.Options) (*deployer.Deployment, error), error) {
	switch {
	case !f.enabled && f.cache != "":
		return nil, usagef("--tuning-cache goes with --autotune")
	case !f.enabled:
		return nil, nil
	}
	if f.checked == nil {
		f.checked = sync.OnceValue(func() error {
			unread := f.destination()
			unread.updated = false
			return checkDestinations(unread)
		})
	}
	return func(model *deployer.Model, options deployer.Options) (*deployer.Deployment, error) {
		if err := f.checked(); err != nil {
			return nil, err
		}
		return autotune.Compile(command.Context(), model, options, f.file())
	}, nil
}

func (f *tuningFlags) destination() destination {
	if !f.enabled {
		return destination{}
	}
	return destination{flag: "--tuning-cache", path: f.file(), others: []string{f.file() + ".damaged"}, updated: true}
}

// file is empty where there is to be no cache.
func (f *tuningFlags) file() string {
	folder := os.Getenv("SMELT_CACHE")
	if home, err := os.UserCacheDir(); folder == "" && err == nil {
		folder = filepath.Join(home, "smelt")
	}
	if f.cache == "off" || f.cache == "" && (folder == "" || folder == "off") {
		return ""
	}
	return cmp.Or(f.cache, filepath.Join(folder, "tuning.json"))
}
