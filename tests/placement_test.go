package tests

import (
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/tensor"
)

// The stack of the task, and of the one that stands for a second core, is what the header says.
func TestFreeRTOSTask(t *testing.T) {
	kernel := os.Getenv("SMELT_FREERTOS")
	if kernel == "" {
		t.Skip("set SMELT_FREERTOS to the folder of FreeRTOS-Kernel")
	}
	port := kernel + "/portable/GCC/ARM_CM4F"
	sources := strings.Join([]string{
		"-I out -I", firmwareFile(""), "-I", kernel + "/include", "-I", port, "out/*.c out/*.S", firmwareFile("freertos.c"),
		kernel + "/tasks.c", kernel + "/list.c", kernel + "/queue.c", port + "/port.c", kernel + "/portable/MemMang/heap_4.c",
	}, " ")
	for kind, cores := range map[string]int{"float": 1, "int8": 2} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newFirmware(t, digitsModel(t, kind), "cortex-m33", smelt.Options{Cores: cores})
			f.write("out/board/second_core.c", "")
			f.link("-mcpu=cortex-m33 -mthumb -mfloat-abi=hard -O2 -DNET_FREERTOS", "task_run", sources)
		})
	}
}

func TestKernelsRunFromTheirSection(t *testing.T) {
	f := newFirmware(t, digitsModel(t, "int8"), "cortex-m55", smelt.Options{CodeSection: ".itcm"})
	script := string(must(os.ReadFile(f.path("out/board/link.ld")))(t))
	f.write("out/board/link.ld", strings.Replace(script, ".text :", ".itcm : { *(.itcm) } > boot\n.text :", 1))
	f.link(m55+" -O2", "net_run", "out/*.c out/*.S")
	image := must(elf.Open(f.path("image.elf")))(t)
	defer func() { _ = image.Close() }()
	kernels := 0
	for _, symbol := range must(image.Symbols())(t) {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && strings.HasPrefix(symbol.Name, "net_conv") {
			if kernels++; image.Sections[symbol.Section].Name != ".itcm" {
				t.Errorf("%s is in %s", symbol.Name, image.Sections[symbol.Section].Name)
			}
		}
	}
	if kernels < 2 {
		t.Errorf("found %d kernels and routines of the first layer", kernels)
	}
}

// additionModel adds a constant of so many floats. It is only for building.
func additionModel(t *testing.T, elements int) firmwareModel {
	weights := tensor.New(tensor.Float32, tensor.Shape{elements})
	for i := range elements {
		weights.SetFloat(i, float64(i))
	}
	graph := onnxtest.Graph("x -> y", onnxtest.Node("w = Constant", "value", weights), onnxtest.Node("y = Add x w"))
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, onnxtest.Encode(t, onnxtest.Model(graph, elements)), 0o666); err != nil {
		t.Fatal(err)
	}
	return firmwareModel{path: path, input: weights}
}

// Assembly that is built without flags must not spoil the link, as the default architecture's mark does on Armv8-M.
func TestAssemblyNeedsNoFlags(t *testing.T) {
	for target, flags := range map[string]string{
		"cortex-m0": "-mcpu=cortex-m0 -mthumb", "cortex-m4": m4Hard, "cortex-m55": m55,
		"cortex-m33": "-mcpu=cortex-m33 -mthumb -mfloat-abi=hard",
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			f := newFirmware(t, digitsModel(t, "int8"), target, smelt.Options{})
			f.do(armGCC, "-c out/net_kernels.S")
			f.link(flags+" -O1", "net_run", "out/*.c net_kernels.o")
		})
	}
	f := newFirmware(t, additionModel(t, 1<<20), "cortex-m55", smelt.Options{})
	f.do(armGCC, "-I out -c out/*.S")
	f.do(armGCC, m55, "-r -nostdlib out/net.c *.o -o linked")
}

// Small weights are C, and large ones assembly.
func TestSectionsOnMacOSAndWindows(t *testing.T) {
	for source, elements := range map[string]int{"net_weights.c": 100, "net_weights.S": 1 << 20} {
		model := additionModel(t, elements)
		f := newFirmware(t, model, "generic", smelt.Options{WeightsSection: ".qspi", ArenaSection: ".dtcm"})
		f.write("math.h", "")
		sources := "-ffreestanding -I . -I out -c out/net_arena.c out/" + source
		f.do("clang --target=arm64-apple-macos", sources)
		for object, section := range map[string]string{"net_weights.o": ".qspi", "net_arena.o": ".dtcm"} {
			file := must(macho.Open(f.path(object)))(t)
			if s := file.Section(section); s == nil || s.Size == 0 {
				t.Errorf("%s of %s has nothing in %s", object, source, section)
			}
			_ = file.Close()
		}
		f.do("clang --target=x86_64-w64-mingw32", sources)
		file := must(pe.Open(f.path("net_weights.o")))(t)
		if s := file.Section(".qspi"); s == nil || s.Size == 0 {
			t.Errorf("the COFF weights of %s are not in their section", source)
		}
		_ = file.Close()
	}
}

func TestMinGWBuildsTheTestProgram(t *testing.T) {
	if !testenv.Full() {
		t.Skip("it needs MinGW; set SMELT_FULL=1")
	}
	f := newFirmware(t, digitsModel(t, "float"), "generic", smelt.Options{})
	f.do("make -C out CC=x86_64-w64-mingw32-gcc AR=x86_64-w64-mingw32-ar CPPFLAGS=-Werror")
}
