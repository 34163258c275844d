package tests

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// firmwareModel is a model with one input and one output, and what portable C makes of some data.
type firmwareModel struct {
	name, path  string
	integer     bool
	input, want *tensor.Tensor
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func loadFirmwareModel(t *testing.T, dir string) firmwareModel {
	m := firmwareModel{name: filepath.Base(dir), path: filepath.Join(dir, "model.onnx")}
	m.integer = strings.HasSuffix(m.name, "int8")
	d := must(must(deployer.Load(m.path))(t).Compile(deployer.Options{Target: installed(t, "generic")}))(t)
	slot, random := ports.Slots(d.Inputs)[0], rand.New(rand.NewPCG(1, 2))
	m.input = tensor.New(slot.Type, slot.Shape)
	for i := range m.input.Data {
		m.input.Data[i] = byte(random.Uint32())
		if slot.Type == tensor.Float32 && i%4 == 3 {
			m.input.Data[i] = 0x3E // from 0.125 to 0.5
		}
	}
	m.want = buildAndRun(t, d, []*tensor.Tensor{m.input})[0]
	return m
}

func digitsModel(t *testing.T, kind string) firmwareModel {
	return loadFirmwareModel(t, filepath.Join(testenv.Root(), "examples", "digits", kind))
}

// firmware is a folder in which a model is built as someone else's project would.
type firmware struct {
	*testing.T
	dir    string
	model  firmwareModel
	target *targets.Platform
}

// newFirmware writes the model to the subfolder out.
func newFirmware(t *testing.T, model firmwareModel, target string, options smelt.Options) firmware {
	f := firmware{t, t.TempDir(), model, installed(t, target)}
	options.Target = f.target
	if err := must(must(smelt.Load(model.path))(t).Compile(t.Context(), options))(t).Write(f.path("out")); err != nil {
		t.Fatal(err)
	}
	f.write("input.bin", string(model.input.Data))
	return f
}

func (f firmware) path(name string) string { return filepath.Join(f.dir, name) }

func (f firmware) write(name, text string) {
	if err := os.WriteFile(f.path(name), []byte(text), 0o666); err != nil {
		f.Fatal(err)
	}
}

// try runs a command, in which a word with a star stands for the files that it matches.
func (f firmware) try(line ...string) (string, error) {
	var words []string
	for word := range strings.FieldsSeq(strings.Join(line, " ")) {
		if strings.Contains(word, "*") {
			words = append(words, must(filepath.Glob(f.path(word)))(f.T)...)
		} else {
			words = append(words, word)
		}
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		testenv.Missing(f, err)
	}
	command := exec.CommandContext(f.Context(), words[0], words[1:]...)
	command.Dir = f.dir
	output, err := command.CombinedOutput()
	return string(output), err
}

func (f firmware) do(line ...string) string {
	f.Helper()
	output, err := f.try(line...)
	if err != nil {
		f.Fatalf("%s: %v\n%.2000s", strings.Join(line, " "), err, output)
	}
	return output
}

const armGCC = "arm-none-eabi-gcc"

// armClang uses GCC's C library, as clang has none for bare metal. Like GCC, it takes unaligned accesses for granted.
func (f firmware) armClang() string {
	library := filepath.Dir(strings.TrimSpace(f.do(armGCC, "-print-file-name=libc.a")))
	return "clang --target=arm-none-eabi -fno-crash-diagnostics -fshort-enums -munaligned-access -isystem " +
		library + "/../include"
}

func firmwareFile(name string) string {
	return filepath.Join(testenv.Root(), "tests", "testdata", "firmware", name)
}

// link builds the test program, whose calls of net_run go to a function of the inputs, and checks what it gives.
func (f firmware) link(flags, run, inputs string) {
	f.Helper()
	flags += " -D" + strings.Join(f.target.Board.Defines, " -D")
	f.do(armGCC, flags, "-Dnet_run="+run, "-c out/board/model.c -o model.board")
	board := slices.DeleteFunc(must(filepath.Glob(f.path("out/board/*.c")))(f.T),
		func(name string) bool { return filepath.Base(name) == "model.c" })
	// The start-up code stands for a vendor's, which is not built for link-time optimisation.
	f.do(armGCC, flags, "-fno-lto -r -nostdlib -o board.board", strings.Join(board, " "))
	f.do(armGCC, flags, "-nostartfiles -Wl,--gc-sections -T out/board/link.ld model.board board.board", inputs,
		"-lm -o image.elf")
	f.do(strings.ReplaceAll(strings.Join(f.target.Run.Command, " "), "{image}", "image.elf"))
	f.checkOutput()
}

func (f firmware) runInterrupted(flags, objects string) {
	f.Helper()
	f.link(flags, "interrupted_run", firmwareFile("interrupts.c")+" "+objects)
}

func (f firmware) checkOutput() {
	f.Helper()
	reply, want := must(os.ReadFile(f.path("output.bin")))(f.T), f.model.want
	got := tensor.New(want.Type, want.Shape)
	copy(got.Data, reply[max(len(reply)-len(want.Data), 0):])
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-5 }
	if !bytes.Equal(got.Data, want.Data) && (f.model.integer || !slices.EqualFunc(got.Floats(), want.Floats(), near)) {
		f.Errorf("the image gives %v, and portable C %v", got.Floats(), want.Floats())
	}
}

const (
	m4Soft  = "-mcpu=cortex-m4 -mthumb -mfloat-abi=soft"
	m4Hard  = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
	m55Soft = "-mcpu=cortex-m55 -mthumb -mfloat-abi=soft"
	m55     = "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard"
)

// firmwareSetups are the flags of real projects. The board traps unaligned accesses, and leaves the FPU off, if they do.
var firmwareSetups = []struct {
	name, target, flags string
	options             smelt.Options
	integerOnly, cxx    bool
	// sampleFloat gives the short run the float model.
	sampleFloat bool
}{
	{name: "soft", target: "cortex-m4", flags: m4Soft, integerOnly: true},
	{name: "no-fpu", target: "cortex-m4", flags: m4Soft, options: smelt.Options{NoFPU: true}, sampleFloat: true},
	{name: "softfp", target: "cortex-m4", flags: m4Soft + "fp -mfpu=fpv4-sp-d16", sampleFloat: true},
	{name: "c++", target: "cortex-m4", flags: m4Hard, cxx: true},
	{name: "aligned", target: "cortex-m4", flags: m4Hard + " -mno-unaligned-access", options: smelt.Options{StrictAlign: true}},
	{name: "m7-single", target: "cortex-m7", flags: "-mcpu=cortex-m7 -mthumb -mfloat-abi=hard -mfpu=fpv5-sp-d16"},
	{name: "m33-soft", target: "cortex-m33", flags: "-mcpu=cortex-m33 -mthumb -mfloat-abi=soft", integerOnly: true},
	{name: "m55-fpv5", target: "cortex-m55", flags: m55 + " -mfpu=fpv5-d16", sampleFloat: true},
	{name: "m55-softfp", target: "cortex-m55", flags: m55Soft + "fp"},
	{name: "m55-c++", target: "cortex-m55", flags: m55, cxx: true},
	{name: "m55-no-fpu", target: "cortex-m55", flags: m55Soft, options: smelt.Options{NoFPU: true}},
	{name: "m55-aligned", target: "cortex-m55", flags: m55 + " -mno-unaligned-access", options: smelt.Options{StrictAlign: true}},
}

// Each setup must give the bits of portable C, with an interrupt firing. The short run gives each one model, compiler
// and level, in turn.
func TestFirmwareBuilds(t *testing.T) {
	models := []firmwareModel{digitsModel(t, "int8"), digitsModel(t, "float")}
	if dir, err := testenv.FindCorpus("mlperf-tiny", "kws_int8"); err == nil && testenv.Full() {
		models = append(models, loadFirmwareModel(t, dir))
	}
	builds := []string{"gcc -Os", "clang -O3", "gcc -O0", "clang -Os", "gcc -O3 -flto", "clang -O0"}
	for s, setup := range firmwareSetups {
		for _, model := range models {
			for b, build := range builds {
				sampled := b == s%len(builds) && model.integer != setup.sampleFloat
				if setup.integerOnly && !model.integer || !sampled && !testenv.Full() {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/%s", setup.name, model.name, build), func(t *testing.T) {
					t.Parallel()
					f := newFirmware(t, model, setup.target, setup.options)
					name, level, _ := strings.Cut(build, " ")
					compiler, flags := armGCC, setup.flags+" "+level
					if name == "clang" {
						compiler = f.armClang()
						if setup.options.StrictAlign {
							compiler += " -fno-builtin"
						}
					}
					if setup.cxx {
						f.do(compiler, flags, "-x c++ -std=c++11 -fno-exceptions -Wall -Werror -c out/*.c")
					} else {
						f.do(compiler, flags, "-Wall -Werror -c out/*.c")
					}
					if _, err := os.Stat(f.path("out/net_kernels.S")); err == nil {
						f.do(compiler, flags, "-I out -c out/*.S")
					}
					f.runInterrupted(flags, "*.o")
				})
			}
		}
	}
}

func TestHopelessBuildsGiveOneError(t *testing.T) {
	integer, float := digitsModel(t, "int8"), digitsModel(t, "float")
	for _, c := range []struct {
		model               firmwareModel
		target, flags, want string
	}{
		{integer, "cortex-m4", "-mcpu=cortex-m0 -mthumb", "--target cortex-m0"},
		{integer, "cortex-m4", "", "Give -mcpu"},
		{integer, "cortex-m4", m4Hard + " -mno-unaligned-access", "--strict-align"},
		{float, "cortex-m4", m4Soft, "--no-fpu"},
		{integer, "cortex-m55", m55Soft, "--no-fpu"},
		{integer, "cortex-m55", m4Hard, "--target cortex-m33"},
	} {
		f := newFirmware(t, c.model, c.target, smelt.Options{NoBoard: true})
		output, err := f.try(armGCC, c.flags, "-fno-diagnostics-show-caret -I out -c out/net.c out/*.S")
		if err == nil || strings.Count(strings.ToLower(output), "error:") != 1 || !strings.Contains(output, c.want) {
			t.Errorf("%s with %q: want one error that names %s, got %v:\n%.1000s", c.target, c.flags, c.want, err, output)
		}
		if _, err := os.Stat(f.path("out/board")); err == nil {
			t.Error("NoBoard leaves a board")
		}
	}
}

func TestAddSubdirectory(t *testing.T) {
	model := digitsModel(t, "int8")
	const user = "add_library(user STATIC out/board/main.c)\n"
	for name, c := range map[string]struct{ target, flags, text string }{
		"C flags": {"cortex-m55", m55, "set(CMAKE_C_FLAGS \"%s\")\nadd_subdirectory(out)"},
		"interface": {"cortex-m4", m4Hard, "add_library(cpu INTERFACE)\ntarget_compile_options(cpu INTERFACE %s)\n" +
			"add_subdirectory(out)\n" + user + "target_link_libraries(user PRIVATE cpu net)"},
		"Zephyr": {"cortex-m4", m4Soft, "add_library(zephyr_interface INTERFACE)\n" +
			"target_compile_options(zephyr_interface INTERFACE %s)\nadd_subdirectory(out)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFirmware(t, model, c.target, smelt.Options{})
			f.cmake(fmt.Sprintf(c.text, c.flags))
			f.runInterrupted(c.flags, "build/out/libnet.a")
		})
	}
}

// cmake builds a project for Arm with the given commands.
func (f firmware) cmake(commands string) {
	f.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.19)\nproject(firmware C ASM)\n"+commands+"\n")
	f.do("cmake -S . -B build -DCMAKE_SYSTEM_NAME=Generic -DCMAKE_C_COMPILER_WORKS=1 -DCMAKE_C_COMPILER=" + armGCC)
	f.do("cmake --build build")
}

func TestTwoCores(t *testing.T) {
	model := digitsModel(t, "int8")
	for target, flags := range map[string]string{
		"cortex-m33":    "-mcpu=cortex-m33 -mthumb -mfloat-abi=hard -O2",
		"cortex-m0plus": "-mcpu=cortex-m0plus -mthumb -O2",
	} {
		f := newFirmware(t, model, target, smelt.Options{Cores: 2})
		f.link(flags, "net_run", "-I out out/*.c out/*.S")
		symbols := f.do("arm-none-eabi-nm image.elf")
		if want := map[bool]string{true: "T", false: "W"}[target == "cortex-m33"]; !strings.Contains(symbols, want+" net_core_start") {
			t.Errorf("%s does not link the hook as %s:\n%s", target, want, symbols)
		}
	}
}

// C++ has them only from 2017 on, and Arduino's builds ask for C++11.
func TestFirmwareHasNoHexadecimalFloats(t *testing.T) {
	hexadecimal, read := regexp.MustCompile(`\b0x[0-9a-fA-F.]+p[-+]?\d`), 0
	for _, folder := range []string{"generic", "cortexm", "riscv", "simd/kernels"} {
		sources := os.DirFS(filepath.Join(testenv.Root(), "targets", folder))
		err := fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || filepath.Ext(path) == ".go" {
				return err
			}
			text, err := fs.ReadFile(sources, path)
			if read++; hexadecimal.Match(text) {
				t.Errorf("%s/%s has %s", folder, path, hexadecimal.Find(text))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if read == 0 {
		t.Error("there are no sources")
	}
}
