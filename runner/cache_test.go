package runner

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func open(t *testing.T, dir string, limit int64) *Cache {
	t.Helper()
	c, err := OpenCache(dir, limit)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestADamagedEntryIsAMiss(t *testing.T) {
	c := open(t, t.TempDir(), 1<<20)
	c.Put(CacheKey{1}, []byte("an image"))
	if content, _ := c.Get(CacheKey{1}); string(content) != "an image" {
		t.Fatalf("got %q", content)
	}
	for _, length := range []int64{36, 3} {
		if err := os.Truncate(c.path(CacheKey{1}), length); err != nil {
			t.Fatal(err)
		}
		if content, found := c.Get(CacheKey{1}); found {
			t.Errorf("got %q from %d bytes", content, length)
		}
	}
}

func TestOnlyTheLeastRecentEntriesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(foreign, make([]byte, 5000), 0o666); err != nil {
		t.Fatal(err)
	}
	c := open(t, dir, 1000) // ten entries
	for i := range byte(15) {
		c.Put(CacheKey{i}, make([]byte, 68))
		if err := os.Chtimes(c.path(CacheKey{i}), time.Time{}, time.Unix(1e9+int64(i), 0)); err != nil {
			t.Fatal(err)
		}
		c.Get(CacheKey{0})
	}
	c.Close()
	for i := range byte(15) {
		if _, found := c.Get(CacheKey{i}); found != (i == 0 || i > 5) {
			t.Errorf("entry %d: found is %v", i, found)
		}
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Error(err)
	}
}

func TestSharersSeeWholeEntriesOrNone(t *testing.T) {
	dir := t.TempDir()
	var sharers sync.WaitGroup
	for range 4 {
		c := open(t, dir, 1<<15)
		sharers.Go(func() {
			for i := range byte(100) {
				key, want := CacheKey{i % 12}, bytes.Repeat([]byte{i % 12}, 4000)
				if got, found := c.Get(key); found && !bytes.Equal(got, want) {
					t.Errorf("entry %d is wrong", i%12)
				}
				c.Put(key, want)
			}
		})
	}
	sharers.Wait()
}
