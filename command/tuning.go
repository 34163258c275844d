package command

import (
	"cmp"
	"path/filepath"
	"sync"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/spf13/cobra"
)

// tuningFlags ask for kernels to be chosen by running them.
type tuningFlags struct {
	enabled bool
	cache   string
	// checkCache tells, once, whether the cache is a file that has been read for another purpose.
	checkCache func() error
}

func (f *tuningFlags) register(command *cobra.Command) {
	f.checkCache = sync.OnceValue(func() error {
		unread := f.destination()
		unread.updated = false
		return checkDestinations(unread)
	})
	flags := command.Flags()
	flags.BoolVar(&f.enabled, "autotune", false, "run each layer's candidate kernels on the target, and keep the fastest")
	flags.StringVar(&f.cache, "tuning-cache", "",
		"keep the winners in this `file`, or 'off' (default: tuning.json in $SMELT_CACHE or the user's cache folder)")
}

func (f *tuningFlags) settings() (enabled bool, cache string, err error) {
	if !f.enabled && f.cache != "" {
		return false, "", usagef("--tuning-cache goes with --autotune")
	}
	return f.enabled, f.file(), nil
}

func (f *tuningFlags) destination() destination {
	if !f.enabled {
		return destination{}
	}
	return destination{flag: "--tuning-cache", path: f.file(), others: []string{f.file() + ".damaged"}, updated: true}
}

// file is empty where there is to be no cache.
func (f *tuningFlags) file() string {
	folder, isOff, err := fileio.CacheFolder()
	if f.cache == "off" || f.cache == "" && (isOff || err != nil) {
		return ""
	}
	return cmp.Or(f.cache, filepath.Join(folder, "tuning.json"))
}
