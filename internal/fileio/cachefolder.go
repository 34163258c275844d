package fileio

import (
	"os"
	"path/filepath"
)

// CacheFolder is $SMELT_CACHE, or else smelt in the user's cache folder. It is the latter too where the variable says
// "off", as isOff then tells.
func CacheFolder() (folder string, isOff bool, err error) {
	folder = os.Getenv("SMELT_CACHE")
	if isOff = folder == "off"; folder != "" && !isOff {
		return folder, false, nil
	}
	folder, err = os.UserCacheDir()
	return filepath.Join(folder, "smelt"), isOff, err
}
