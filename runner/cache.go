package runner

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"
)

// CacheKey is a digest of all that went into an entry.
type CacheKey [sha256.Size]byte

// Cache is a folder of entries. A nil Cache holds nothing. Its methods are safe for concurrent use.
type Cache struct {
	dir   string
	limit int64
	// added counts the bytes written since the last trim.
	added atomic.Int64
}

// slack is the fraction of the limit that one entry may take, and that may be added between two trims.
const slack = 8

// OpenCache returns the cache in a folder, which Close leaves with at most limit bytes.
func OpenCache(dir string, limit int64) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return &Cache{dir: dir, limit: limit}, nil
}

func (c *Cache) path(key CacheKey) string {
	return filepath.Join(c.dir, hex.EncodeToString(key[:])+".smelt")
}

// ownName matches entries and their temporary files. Nothing else in the folder is ever removed.
var ownName = regexp.MustCompile(`^[0-9a-f]{64}\.smelt\d*$`)

// Get returns the content of an entry, if there is a sound one.
func (c *Cache) Get(key CacheKey) ([]byte, bool) {
	if c == nil {
		return nil, false
	}
	entry, err := os.ReadFile(c.path(key))
	if err != nil || len(entry) < sha256.Size {
		return nil, false
	}
	content := entry[sha256.Size:]
	if sum := sha256.Sum256(content); !bytes.Equal(sum[:], entry[:sha256.Size]) {
		return nil, false
	}
	_ = os.Chtimes(c.path(key), time.Time{}, time.Now()) // At worst it is evicted early.
	return content, true
}

// Put adds an entry, if it can.
func (c *Cache) Put(key CacheKey, content []byte) {
	if c == nil || int64(len(content)) > c.limit/slack {
		return
	}
	file, err := os.CreateTemp(c.dir, filepath.Base(c.path(key)))
	if err != nil {
		return
	}
	sum := sha256.Sum256(content)
	written, err := io.Copy(file, io.MultiReader(bytes.NewReader(sum[:]), bytes.NewReader(content)))
	if closeErr := file.Close(); err != nil || closeErr != nil || os.Rename(file.Name(), c.path(key)) != nil {
		_ = os.Remove(file.Name())
	} else if c.added.Add(written) > c.limit/slack {
		c.trim()
	}
}

// Close brings the folder within its limit.
func (c *Cache) Close() {
	if c != nil && c.added.Load() > 0 {
		c.trim()
	}
}

// trim removes the entries that were used longest ago.
func (c *Cache) trim() {
	c.added.Store(0)
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ownName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		if total += file.Size(); total > c.limit {
			_ = os.Remove(filepath.Join(c.dir, file.Name())) // Another program may have been quicker.
		}
	}
}
