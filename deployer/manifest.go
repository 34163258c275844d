package deployer

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/smelt/smelt/internal/fileio"
)

const (
	manifestName    = "smelt-manifest.json"
	manifestVersion = 1
)

// manifest records what was written to a folder, so that the next compilation knows what is its own to replace.
type manifest struct {
	Version int      `json:"version"`
	Files   []string `json:"files"`
	// Hashes has the digest of each file. The first release recorded none.
	Hashes map[string]string `json:"sha256"`
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// digests has that of a file, and that of what it was if Git or an editor has changed its line ends.
func digests(content []byte) []string {
	return []string{digest(content), digest(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))}
}

func (p *Project) manifest() ([]byte, error) {
	m := manifest{manifestVersion, p.Paths(), map[string]string{}}
	for name, content := range p.Files {
		m.Hashes[name] = digest(content)
	}
	text, err := json.MarshalIndent(m, "", "  ")
	return append(text, '\n'), err
}

// modelName is the --name with which the files were written: that of the first header among the model's sources.
func (m manifest) modelName() string {
	for _, file := range slices.Sorted(slices.Values(m.Files)) {
		if name, isHeader := strings.CutSuffix(file, ".h"); isHeader && isAmongSources(file) {
			return path.Base(name)
		}
	}
	return ""
}

func isAmongSources(file string) bool {
	return path.Dir(file) == "." || path.Dir(file) == packageSources
}

// readManifest returns an empty one for a folder that has none.
func readManifest(dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestName)
	text, err := fileio.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if errors.Is(err, syscall.ENOTDIR) {
		return m, fmt.Errorf("%s is a file, or lies in one; name a folder", dir)
	} else if err != nil {
		return m, err
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, fmt.Errorf("%s is damaged (%w); empty the folder, or choose another", path, err)
	}
	if m.Version != manifestVersion {
		return m, fmt.Errorf("%s has version %d, and this Smelt knows only %d; empty the folder, or choose another",
			path, m.Version, manifestVersion)
	}
	for _, name := range m.Files {
		if !filepath.IsLocal(name) {
			return m, fmt.Errorf("%s lists %q, which is outside its folder; empty the folder, or choose another",
				path, name)
		}
	}
	return m, nil
}
