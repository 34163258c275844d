"""Time Smelt, ONNX Runtime, OpenVINO and LiteRT turn about on this machine, and print a table in Markdown.

Each MODEL is a test case's folder, such as export.py writes, or a suite: int8 and float from the corpora, and large,
which downloads a model. LiteRT runs the cases that have a model.tflite.
"""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
from cases import Case, find_cases
from engines import Engine, Runner, build, load_smelt, peers

PEERS = ("ONNX Runtime", "OpenVINO", "LiteRT")
TURN_SECONDS = 0.01
# The threads of an engine spin for a while after its turn.
REST_SECONDS = 0.005


def take_turns(engines: list[Engine], turns: int, cores: int) -> list[float]:
    """The seconds of one run of each, in its best turn. On one core that is processor time."""
    clock: Callable[[], float] = time.process_time if cores == 1 else time.perf_counter

    def seconds(run: Runner, count: int) -> float:
        if cores > 1:
            time.sleep(REST_SECONDS)
        run(int(count > 1))  # A run before a short turn warms the caches.
        start = clock()
        run(count)
        return (clock() - start) / count

    runs = [run for engine in engines for run in (engine.run, engine.idle) if run]
    counts = [math.ceil(TURN_SECONDS / max(seconds(run, 1), 1e-6)) for run in runs]
    best = dict(zip(runs, np.min([list(map(seconds, runs, counts)) for _ in range(turns)], axis=0), strict=True))
    return [best[engine.run] - (best[engine.idle] if engine.idle else 0) for engine in engines]


def difference(peer: Engine, ours: Engine) -> float:
    """The greatest, as a share of an output's range."""
    pairs = zip(peer.outputs, ours.outputs, strict=True)
    return float(np.max([abs(a.ravel() - 1.0 * b.ravel()).max() / max(abs(1.0 * a).max(), 1e-30) for a, b in pairs]))


def agreeing_peers(case: Case, ours: Engine, cores: int, options: argparse.Namespace) -> list[tuple[str, Engine]]:
    """Guards against timing nonsense. Quantised models differ by some steps between any two engines."""
    model, engines = onnx.load(case.model), []
    rounds = options.math == "bfloat16" or any("Quantize" in node.op_type for node in model.graph.node)
    for name, load in peers(case, model, cores, options.math):
        try:
            engine = load()
        except Exception as error:  # Each peer has its own exceptions.
            print(f"{case.name}: {name} refuses it: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
            continue
        if (error_share := difference(engine, ours)) <= (case.agree or (0.15 if rounds else 1e-3)):
            engines.append((name, engine))
        else:
            print(f"{case.name}: {name} differs by {error_share:.2g} of the range, and is left out", file=sys.stderr)
    return engines


def measure(case: Case, folder: Path, cores: int, options: argparse.Namespace) -> tuple[float, dict[str, float]]:
    """Smelt's seconds, and each peer's over those."""
    ours = load_smelt(folder, case.inputs)
    others = agreeing_peers(case, ours, cores, options)
    seconds, *theirs = take_turns([ours, *(engine for _, engine in others)], options.turns, cores)
    ratios: dict[str, float] = {}
    for (name, _), spent in zip(others, theirs, strict=True):
        ratios[name] = min(ratios.get(name, math.inf), spent / seconds)
    return seconds, ratios


def builds(case: Case, options: argparse.Namespace, cache: Path) -> dict[int, Path]:
    """A build for each number of cores."""
    flags = [f"--math={options.math}"] * (options.math != "float32") + ["--autotune"] * options.autotune
    return {
        cores: build(case, options.smelt, options.target, [*flags, f"--cores={cores}"], cache)
        for cores in sorted({1, options.cores})
    }


def compare(case: Case, folders: dict[int, Path], options: argparse.Namespace) -> list[float]:
    """Prints a row, and returns the lead over the best peer for each number of cores, if there is one."""
    cells, leads, best = [case.name], [], math.inf
    for cores, folder in folders.items():
        seconds, ratios = measure(case, folder, cores, options)
        if not ratios:
            print_row([case.name, "no peer agrees with Smelt"])
            return []
        best = min(best, seconds * min(ratios.values()))  # A peer need not use the cores that slow it down.
        leads.append(best / seconds)
        each = [f"{ratios[name]:.2f}" if name in ratios else "" for name in PEERS if cores == 1]
        cells += [f"{seconds * 1e6:,.{1 if seconds < 1e-3 else 0}f}", *each, f"{leads[-1]:.2f}"]
    print_row(cells)
    return leads


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["int8", "float"], metavar="MODEL")
    parser.add_argument("--smelt", default="smelt", help="the command")
    parser.add_argument("--target", default="host")
    parser.add_argument("--cores", type=int, default=1, help="also time all engines on so many cores")
    parser.add_argument("--math", choices=("float32", "bfloat16"), default="float32", help="of Smelt and OpenVINO")
    parser.add_argument("--turns", type=int, default=15, help="with 0, it only fills the cache")
    parser.add_argument("--autotune", action="store_true")
    parser.add_argument("--cache", type=Path, help="keep Smelt's builds in this folder")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    titles = ["model", "Smelt, µs", *PEERS, "best peer"]
    titles += [f"Smelt on {options.cores} cores, µs", "best peer"] * (options.cores > 1)
    print_row(titles)
    print_row(["---"] + ["---:"] * (len(titles) - 1))
    leads = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            for case in find_cases(name, Path(scratch)):
                folders = builds(case, options, options.cache or Path(scratch))
                if options.turns and (row := compare(case, folders, options)):
                    leads.append(row)
    if len(leads) > 1:
        means = [cell for column in zip(*leads, strict=True) for cell in ("", f"**{geometric_mean(column):.2f}**")]
        print_row(["**geometric mean**", *[""] * len(PEERS), *means])


if __name__ == "__main__":
    main()
