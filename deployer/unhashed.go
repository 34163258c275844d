package deployer

import (
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file judges the files of a folder whose manifest has no hashes.

// firstBoardFiles has the digest and name of each board file that the first release wrote alike for every model.
//
//go:embed first-release.sha256
var firstBoardFiles string

// judgeUnhashed knows a board's files by their content. Of the others only the time can tell, and a copy loses that.
func judgeUnhashed(dir, name string, info fs.FileInfo, content []byte) condition {
	isListed := func(digest string) bool { return strings.Contains(firstBoardFiles, digest+"  "+name+"\n") }
	if slices.ContainsFunc(digests(content), isListed) {
		return pristine
	} else if path.Dir(name) == BoardDir && isListed("") {
		return edited
	}
	// Files were written in the order of their names, the manifest among them.
	slack := 10 * time.Millisecond
	if name > manifestName {
		slack = 2 * time.Second
	}
	written, err := os.Stat(filepath.Join(dir, manifestName))
	if err != nil || info.ModTime().Sub(written.ModTime()) > slack {
		return edited
	}
	return doubtful
}

// backupFolder returns a name that nothing in dir has.
func backupFolder(dir string) string {
	name := "smelt-backup"
	for i := 2; exists(filepath.Join(dir, name)); i++ {
		name = fmt.Sprint("smelt-backup-", i)
	}
	return name
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
