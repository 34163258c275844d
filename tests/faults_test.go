//go:build linux

package tests

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner/cases"
)

// workplace is a folder in which commands run, with a folder of its own for their scratch files.
type workplace struct {
	*testing.T
	dir string
}

func newWorkplace(t *testing.T) workplace {
	t.Parallel()
	w := workplace{t, t.TempDir()}
	w.write("tmp/keep", "")
	w.write("case/model.onnx", string(onnxtest.Encode(t, onnxtest.Model(
		onnxtest.Graph("x -> y", onnxtest.Node("y = Neg x")), 1<<16))))
	return w
}

func (w workplace) write(name, text string) { writeFile(w.T, w.dir, name, []byte(text)) }

func (w workplace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// smelt is a command under the options of a shell's ulimit, if there are any. Its output is in Stdout.
func (w workplace) smelt(limits string, arguments ...string) *exec.Cmd {
	cmd, output := limited(w.dir, "ulimit "+limits+" >/dev/null", arguments...), &bytes.Buffer{}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "TMPDIR="+filepath.Join(w.dir, "tmp")), output, output
	return cmd
}

// ends waits for a command, which it starts if need be.
func (w workplace) ends(cmd *exec.Cmd, status int, mention string) {
	w.Helper()
	if cmd.Process == nil {
		w.check(cmd.Start())
	}
	_ = cmd.Wait()
	if got, output := cmd.ProcessState.ExitCode(), fmt.Sprint(cmd.Stderr); got != status ||
		!strings.Contains(output, mention) {
		w.Errorf("%q: exit status %d, want %d and a mention of %q:\n%s", cmd.Args[4:], got, status, mention, output)
	}
}

// unchanged returns a check that each file is still as it is now, and that there is no other.
func (w workplace) unchanged() func() {
	snapshot := func() map[string]string {
		files := map[string]string{}
		w.check(filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
			return err
		}))
		return files
	}
	before := snapshot()
	return func() {
		w.Helper()
		if diff := cmp.Diff(before, snapshot()); diff != "" {
			w.Errorf("the files have changed: %.2000s", diff)
		}
	}
}

// stalling is a tool that starts a child, tells both their ids, and waits.
type stalling struct {
	workplace
	idFile string
}

// stall makes the target "chip", with such a tool as its compiler or its emulator.
func (w workplace) stall(role string) stalling {
	s := stalling{w, filepath.Join(w.TempDir(), "ids")}
	w.write("chip/tool", fmt.Sprintf(`#!/bin/sh
case "$*" in *-fsyntax-only* | *-dM*) exit 0;; esac
echo partial >output.bin
sleep 600 &
echo $$ $! >"%[1]s.$$" && mv "%[1]s.$$" "%[1]s"
wait`, s.idFile))
	w.check(os.Chmod(filepath.Join(w.dir, "chip", "tool"), 0o755))
	w.write("chip/target.yaml", "version: 1\nname: chip\n"+map[string]string{
		"compiler": `toolchain: {compiler: "{target}/tool"}`,
		"emulator": `run: {command: ["{target}/tool", "{image}"]}`,
	}[role])
	return s
}

func (w workplace) eventually(what string, holds func() bool) {
	w.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

// started starts a command, waits until it has reached the tool, and returns the ids of that and its child.
func (s stalling) started(cmd *exec.Cmd) (ids []int) {
	s.Helper()
	s.check(cmd.Start())
	s.eventually("the tool to start", func() bool {
		text, _ := os.ReadFile(s.idFile)
		for word := range strings.FieldsSeq(string(text)) {
			id, _ := strconv.Atoi(word)
			ids = append(ids, id)
		}
		return len(ids) == 2
	})
	return ids
}

func (w workplace) gone(ids []int) {
	w.Helper()
	for _, id := range ids {
		w.eventually(fmt.Sprint("the end of process ", id), func() bool {
			state, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
			return err != nil || bytes.Contains(state, []byte(") Z "))
		})
	}
}

func TestInterrupt(t *testing.T) {
	for _, c := range []struct {
		role      string
		signal    syscall.Signal
		arguments []string
	}{
		{"emulator", syscall.SIGINT, []string{"run", "case/model.onnx", "-o", "earlier"}},
		{"compiler", syscall.SIGTERM, []string{"run", "case/model.onnx", "--html", "earlier/output_0.pb"}},
		{"compiler", syscall.SIGHUP, []string{"test", digitsPath("float"), "--junit", "earlier/output_0.pb"}},
	} {
		t.Run(c.signal.String(), func(t *testing.T) {
			w := newWorkplace(t)
			w.write("earlier/output_0.pb", "precious")
			tool, cmd := w.stall(c.role), w.smelt("", append(c.arguments, "--target", "chip")...)
			defer w.unchanged()()
			ids := tool.started(cmd)
			w.check(cmd.Process.Signal(c.signal))
			w.ends(cmd, 130, "")
			w.gone(ids)
		})
	}
}

func TestKilledEmulator(t *testing.T) {
	w := newWorkplace(t)
	w.write("earlier.npz", "precious")
	tool, cmd := w.stall("emulator"), w.smelt("", "run", "case/model.onnx", "--target", "chip", "-o", "earlier.npz")
	defer w.unchanged()()
	ids := tool.started(cmd)
	w.check(syscall.Kill(ids[0], syscall.SIGKILL))
	w.ends(cmd, 1, "killed")
	w.gone(ids)
}

// A limit on the size of files makes a write fail half-way, as a full disk does.
func TestFullDisk(t *testing.T) {
	w := newWorkplace(t)
	w.ends(w.smelt("", "compile", "case/model.onnx", "-o", "out"), 0, "")
	w.write("page.html", "precious")
	defer w.unchanged()()
	digits := digitsPath("float", "model.onnx")
	for _, arguments := range [][]string{
		{"compile", digits, "-o", "out", "--name", "other", "--force"}, {"compile", digits, "-o", "new/folder"},
		{"inspect", digits, "--html", "page.html"}, {"run", digits, "-o", "out"},
	} {
		w.ends(w.smelt("-f 8", arguments...), 1, "file too large")
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	w.check(err)
	defer func() { _ = full.Close() }()
	cmd := w.smelt("", "inspect", digits)
	cmd.Stdout = full
	w.ends(cmd, 1, "no space left")
}

func TestReadOnlyFolder(t *testing.T) {
	w := newWorkplace(t)
	w.ends(w.smelt("", "compile", "case/model.onnx", "-o", "out"), 0, "")
	// Permissions do not hold for root, which therefore runs a copy of Smelt as nobody.
	attributes := &syscall.SysProcAttr{}
	if os.Getuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	self, err := os.Executable()
	w.check(err)
	bin := t.TempDir()
	w.check(exec.Command("cp", self, filepath.Join(bin, "smelt")).Run())
	w.check(exec.Command("chmod", "-R", "a+rX,a-w", filepath.Dir(w.dir)).Run())
	t.Cleanup(func() { w.check(exec.Command("chmod", "-R", "u+w", filepath.Dir(w.dir)).Run()) })
	defer w.unchanged()()
	for _, arguments := range [][]string{
		{"--version"}, {"compile", "case/model.onnx", "-o", "out", "--name", "other", "--force"},
		{"compile", "case/model.onnx", "-o", "out/new"}, {"inspect", "case/model.onnx", "--html", "out/net.h"},
		{"run", "case/model.onnx"}, {"targets", "new", "out/chip"},
	} {
		cmd := w.smelt("", arguments...)
		cmd.SysProcAttr, cmd.Env = attributes, append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"))
		if len(arguments) > 1 {
			w.ends(cmd, 1, "permission denied")
		} else if err := cmd.Run(); err != nil {
			testenv.Missing(t, fmt.Errorf("no other user can run Smelt here: %w", err))
		}
	}
}

func TestSmeltsShareACacheAndABaseline(t *testing.T) {
	w := newWorkplace(t)
	test := func(dir string, more ...string) *exec.Cmd {
		return w.smelt("", append([]string{"test", dir, "--target", "generic", "--cache", "cache", "--baseline",
			"costs.json"}, more...)...)
	}
	var commands []*exec.Cmd
	for _, name := range []string{"a", "b"} {
		w.check(os.CopyFS(filepath.Join(w.dir, name), os.DirFS(digitsPath("float"))))
		commands = append(commands, test(name, "--update-baseline"))
	}
	for _, cmd := range commands {
		w.check(cmd.Start())
	}
	for _, cmd := range commands {
		w.ends(cmd, 0, "1 passed")
	}
	baseline, err := cases.ReadBaseline(filepath.Join(w.dir, "costs.json"))
	if w.check(err); len(baseline.Targets["generic"]) != 2 {
		t.Errorf("the baseline has %v, not both cases", baseline.Targets)
	}
	defer w.unchanged()()
	w.ends(test("a", "--json"), 0, `"cached":true`)
}
