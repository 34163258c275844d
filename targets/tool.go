package targets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/smelt/smelt/internal/fileio"
)

// The files through which a tool is spoken to, in its working folder.
const (
	regionFile  = "region.json"
	weightsFile = "weights.bin"
	streamFile  = "stream.bin"
	resultFile  = "result.json"
)

// tool is a vendor's compiler: a program and its arguments. Nothing of the model is among those.
type tool []string

func newTool(words []string, folder string) (t tool) {
	for _, word := range words {
		t = append(t, strings.ReplaceAll(word, "{target}", folder))
	}
	if strings.Contains(t[0], "/") && !filepath.IsAbs(t[0]) {
		t[0] = filepath.Join(folder, t[0])
	}
	return t
}

// pack is a Packer.
func (t tool) pack(r *Region) (err error) {
	description, err := r.describe()
	if err != nil {
		return fmt.Errorf("the region cannot be written as JSON: %w", err)
	}
	work, err := os.MkdirTemp("", "smelt-region-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	for name, data := range map[string][]byte{regionFile: description, weightsFile: r.Weights} {
		if err := os.WriteFile(filepath.Join(work, name), data, 0o600); err != nil {
			return err
		}
	}
	if err := t.run(work); err != nil {
		return err
	}
	return t.collect(os.DirFS(work), r)
}

func (t tool) run(work string) error {
	const limit, mostShown = 10 * time.Minute, 2000
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	command := exec.CommandContext(ctx, t[0], t[1:]...)
	command.Dir, command.WaitDelay = work, time.Second
	output, err := command.CombinedOutput()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the tool %q has not ended after %v", t[0], limit)
	case !exited:
		return fmt.Errorf("the tool %q cannot be run (%w); install it, or give its path from the manifest's folder",
			t[0], err)
	}
	output = bytes.TrimSpace(output[max(len(output)-mostShown, 0):])
	return fmt.Errorf("the tool %q failed (%w); if it cannot compile a layer, give the binding a constraint:\n%s",
		t[0], err, strings.ToValidUTF8(string(output), ""))
}

// collect reads what the tool has left in its folder.
func (t tool) collect(work fs.FS, r *Region) (err error) {
	const mostBytes = 1<<31 - 1
	if r.Stream, err = fileio.ReadFS(work, streamFile, mostBytes); err != nil {
		return fmt.Errorf("the tool %q must write %s in its working folder: %w", t[0], streamFile, err)
	}
	if r.Weights, err = fileio.ReadFS(work, weightsFile, mostBytes); err != nil {
		return fmt.Errorf("the tool %q must leave or replace %s: %w", t[0], weightsFile, err)
	}
	text, err := fileio.ReadTextFS(work, resultFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	result := struct {
		ScratchBytes *int `json:"scratch_bytes"`
	}{&r.ScratchBytes}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&result)
	}
	if err != nil {
		return fmt.Errorf("the %s of the tool %q must be like {\"scratch_bytes\": 4096}: %w", resultFile, t[0], err)
	}
	return nil
}
