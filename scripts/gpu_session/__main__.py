"""Checks Smelt on this machine's GPU, and times it. The most telling steps come first.

It needs nvcc, numpy and onnx, and uses compute-sanitizer, cuBLAS and PyTorch where they are installed. Each result is
added to results.jsonl at once. The exit status is 1 if a job has failed, and otherwise 3 if some are left: then give
the same command again.
"""

import argparse
import ctypes
import importlib.util
import shutil
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from . import checks, gemm
from .session import FailedError, OutOfTimeError, Session, SkippedError, Step

MULTIPROCESSOR_COUNT = 16  # in the driver's CUdevice_attribute


def count_multiprocessors() -> int:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise FailedError(f"there is no CUDA driver: {error}") from None
    device, count = ctypes.c_int(), ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(count), MULTIPROCESSOR_COUNT, device)
    )
    if status:
        raise FailedError(f"the CUDA driver cannot describe the GPU; its error is {status}")
    return count.value


def describe_machine(session: Session) -> str:
    """Also gives the session a target with this GPU's multiprocessors."""
    target = session.smelt("targets", "cuda-sim" if session.rehearsal else "cuda")
    if not target["ready"]:
        raise FailedError(target["problem"])
    count = 40 if session.rehearsal else count_multiprocessors()
    session.target = session.extend_target("this-gpu", device={"multiprocessors": count})
    if session.rehearsal:
        return "This is a rehearsal on the simulator. Its times say nothing of a GPU.\n"
    queries = [["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv"], ["nvcc", "--version"]]
    answers = [session.execute(*query).stdout for query in queries if shutil.which(query[0])]
    return f"{count} multiprocessors\n" + "".join(answers)


def lack_pytorch() -> str:
    raise SkippedError("PyTorch is not installed")


def latencies(session: Session) -> Step:
    if not importlib.util.find_spec("torch"):
        return Step("latency", {"all": lack_pytorch})
    from . import latency

    return latency.step(session)


def plan(session: Session) -> list[Step]:
    ptx, others = checks.kernels(session)
    return [checks.models(session), ptx, others, checks.sanitizers(session), latencies(session), gemm.step(session)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m gpu_session", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for the results")
    parser.add_argument("--seconds", type=float, default=540, help="stop after so long (default: %(default)s)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the jobs whose names contain this")
    parser.add_argument("--sample", type=int, metavar="N", help="run only the first N jobs of each step")
    parser.add_argument("--rehearse", action="store_true", help="use cuda-sim, and time only tiny models")
    options = parser.parse_args()
    if options.seconds <= 0 or (options.sample is not None and options.sample < 1):
        parser.error("--seconds and --sample must be positive")
    return options


def main() -> int:
    options = parse_options()
    session = Session(options.out.resolve(), time.monotonic() + options.seconds, options.rehearse)
    try:
        machine = describe_machine(session)
        steps = plan(session)
    except (FailedError, OutOfTimeError) as error:
        print(f"gpu_session: {str(error) or 'there was no time to start; raise --seconds'}", file=sys.stderr)
        return 1
    print(machine, flush=True)
    (session.out / "machine.txt").write_text(machine)
    counts: Counter[str] = Counter()
    for step in steps:
        wanted = ((name, job) for name, job in step.jobs.items() if options.only in f"{step.name}/{name}")
        step.jobs = dict(islice(wanted, options.sample))
        session.run(step)
        counts.update(session.statuses.get(f"{step.name}/{name}", "left") for name in step.jobs)
    if not counts:
        print(f"gpu_session: the name of no job contains {options.only!r}", file=sys.stderr)
        return 1
    print("\n" + ", ".join(f"{counts[status]} {status.lower()}" for status in ["passed", "FAILED", "skipped", "left"]))
    return 1 if counts["FAILED"] else 3 if counts["left"] else 0


if __name__ == "__main__":
    sys.exit(main())
