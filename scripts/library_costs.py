"""Measures what the C library and libgcc add to a model, for templates/bounds/libraries.json.

    python3 scripts/library_costs.py ./smelt > templates/bounds/libraries.json

Each feature of C and each function of <math.h> is linked alone with each bare-metal toolchain. The map gives the
sections that it brings in, and the disassembly the deepest chain of calls among them.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

TARGETS = ["cortex-m0", "cortex-m4", "cortex-m7", "cortex-m55", "rv32", "mempool", "cortex-m3", "cortex-m33", "ri5cy"]
TARGETS += ["rv32-vector"]
UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p
log2 lrint lround nearbyint rint round sin sinh sqrt tan tanh tgamma trunc"""
BINARY = "atan2 copysign fmax fmin fmod hypot ldexp nextafter pow remainder scalbn"
OPERANDS = """#include <math.h>
#include <stdint.h>
#include <string.h>
extern volatile float f; extern volatile double d; extern volatile int32_t i; extern volatile uint32_t u;
extern volatile int64_t l; extern volatile uint64_t ul; extern void *volatile p;
"""


def features() -> dict[str, str]:
    """Gives the statements that use each feature."""

    def arithmetic(x: str) -> str:
        tests = "".join(f"i = {x} {test} {x};" for test in ["<", "<=", ">", ">=", "==", "!="])
        return f"{x} = {x} + {x}; {x} = {x} - {x}; {x} = {x} * {x}; {tests} i = isunordered({x}, {x});" + casts(
            x, "i", "u"
        )

    def casts(x: str, *others: str) -> str:
        return "".join(f"{x} = {other}; {other} = {x};" for other in others)

    found = {
        "any": "memcpy(p, p, u); memset(p, i, u); memmove(p, p, u); l = l * l; l = l << i; l = l >> i; ul = ul >> i;"
        "i = __builtin_clz(u);",
        "int /": "i = i / i; i = i % i; u = u / u; u = u % u;",
        "int64 /": "l = l / l; l = l % l;",
        "uint64 /": "ul = ul / ul; ul = ul % ul;",
        "memcmp": "i = memcmp(p, p, u);",
    }
    for name, x, suffix in [("float", "f", "f"), ("double", "d", "")]:
        found[name] = arithmetic(x) + (casts("d", "f") if x == "d" else "")
        found[f"{name} /"] = f"{x} = {x} / {x};"
        found[f"{name} int64"] = casts(x, "l", "ul")
        found[f"fma{suffix}"] = f"{x} = fma{suffix}({x}, {x}, {x});"
        found[f"frexp{suffix}"] = f"{x} = frexp{suffix}({x}, p);"
        for function in UNARY.split():
            result = "i" if function in ("lrint", "lround") else x
            found[function + suffix] = f"{result} = {function}{suffix}({x});"
        for function in BINARY.split():
            second = "i" if function in ("ldexp", "scalbn") else x
            found[function + suffix] = f"{x} = {function}{suffix}({x}, {second});"
    return found


@dataclass
class Section:
    """One input section of a linked image."""

    name: str
    start: int
    size: int
    frame: int = 0
    calls: set[int] = field(default_factory=set)


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def sections_of(link_map: str) -> list[Section]:
    kept = link_map.partition("Linker script and memory map")[2]
    pattern = r"^ (\.(?:text|s?rodata|s?data|s?bss|t(?:bss|data)|ARM\.ex|eh_frame)\S*|COMMON)\s+0x(\w+)\s+0x(\w+) (.+)$"
    return [
        Section(f"{name} {Path(source).name}", int(start, 16), int(size, 16))
        for name, start, size, source in re.findall(pattern, kept, re.MULTILINE)
        if int(size, 16) > 0
    ]


def pushed(instruction: str) -> int:
    """Gives the bytes by which an instruction lowers the stack pointer."""
    if match := re.match(r"(?:v?push\S*\s+|v?stmdb\S*\s+sp!, )\{(.*)\}", instruction):
        ranges = re.findall(r"([a-z]+)(\d*)(?:-[a-z](\d+))?", match[1])
        return sum(
            (8 if kind == "d" else 4) * (int(last) - int(first) + 1 if last else 1) for kind, first, last in ranges
        )
    match = re.search(r"^sub\S*\s+sp, (?:sp, )?#(\d+)|\[sp, #-(\d+)\]!|^addi?\s+sp,sp,-(\d+)", instruction)
    return int(next(filter(None, match.groups()))) if match else 0


def deepest(sections: list[Section], disassembly: str) -> int:
    """Gives the stack below the probe. All that a section pushes counts as if it were pushed at once."""
    code = [s for s in sections if s.name.startswith(".text")]

    def holder(address: int) -> int | None:
        return next((k for k, s in enumerate(code) if s.start <= address < s.start + s.size), None)

    for address, instruction in re.findall(r"^ *([0-9a-f]+):\t(.*)$", disassembly, re.MULTILINE):
        if (k := holder(int(address, 16))) is None:
            continue
        code[k].frame += pushed(instruction)
        # Thumb-1 lowers the stack pointer for a large frame by a negative word from a literal pool.
        if re.match(r"add\s+sp, r", instruction):
            words = re.findall(r"^ *([0-9a-f]+):\t\.word\t0x(fffff[0-9a-f]{3})", disassembly, re.MULTILINE)
            large = max((2**32 - int(word, 16) for at, word in words if holder(int(at, 16)) == k), default=0)
            code[k].frame += large if code[k].frame < large else 0
        if "__riscv_save_" in instruction and "riscv_save" not in code[k].name and "t0," in instruction:
            code[k].frame += (int(instruction.partition("__riscv_save_")[2].rstrip(">")) + 4) // 4 * 16
        elif target := re.match(r"(?:b|cb|j|call|tail).*?([0-9a-f]+) <(?!__riscv_(?:save|restore))", instruction):
            callee = holder(int(target[1], 16))
            if callee is not None:
                code[k].calls.add(callee)

    def depth(k: int, path: frozenset[int]) -> int:
        return code[k].frame + max((depth(c, path | {c}) for c in code[k].calls - path), default=0)

    probe = next(k for k, s in enumerate(code) if s.name.endswith("probe.o"))
    return depth(probe, frozenset([probe])) - code[probe].frame


def measure(compiler: list[str], folder: Path) -> dict[str, object]:
    source, probe, image, link_map = (str(folder / name) for name in ["probe.c", "probe.o", "image.elf", "map"])
    uses = features()
    functions = "".join(f"void probe{k}(void) {{ {text} }}\n" for k, text in enumerate(uses.values()))
    Path(source).write_text(OPERANDS + OPERANDS.partition("string.h>")[2].replace("extern ", "") + functions)
    run(*compiler, "-c", source, "-o", probe)
    stacks: dict[str, int] = {}
    sizes: dict[str, int] = {}
    users = defaultdict(list)
    for k, feature in enumerate(uses):
        run(*compiler, "-nostartfiles", f"-Wl,--gc-sections,-e,probe{k},-Map,{link_map}", probe, "-lm", "-o", image)
        sections = sections_of(Path(link_map).read_text())
        objdump = compiler[0].removesuffix("gcc") + "objdump"
        stacks[feature] = deepest(sections, run(objdump, "-d", "--no-show-raw-insn", image))
        for section in sections:
            if not section.name.endswith("probe.o"):
                users[section.name].append(feature)
                sizes[section.name] = max(sizes.get(section.name, 0), (section.size + 7) // 8 * 8)
    parts: dict[str, dict[str, int]] = defaultdict(lambda: {"flash": 0, "static": 0})
    for name, size in sizes.items():
        part = parts[",".join(users[name])]
        part["flash"] += 0 if re.match(r"\.[st]?bss|COMMON", name) else size
        part["static"] += size if re.match(r"\.[st]?(bss|data)|COMMON", name) else 0
    return {"stack": stacks, "parts": [{**part, "users": names} for names, part in parts.items()]}


def main() -> None:
    libraries = {}
    with tempfile.TemporaryDirectory() as folder:
        for target in TARGETS:
            tools = json.loads(run(sys.argv[1], "targets", target, "--json"))
            compiler = tools["compiler"]
            if "library_compiler" in tools:
                compiler = [*tools["library_compiler"], "-O2", "-ffunction-sections", "-fdata-sections"]
            processor = " ".join(flag for flag in compiler if flag.startswith(("-m", "--specs")))
            libraries[processor] = measure(compiler, Path(folder))
    print(json.dumps(libraries).replace('{"flash"', '\n  {"flash"').replace(']}, "-', ']},\n"-'))


if __name__ == "__main__":
    main()
