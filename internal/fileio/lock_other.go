//go:build !unix || aix || solaris

package fileio

import "os"

func lock(*os.File) bool { return false }
