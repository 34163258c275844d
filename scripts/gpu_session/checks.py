"""The steps that look for wrong results."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from .layers import LAYERS, write_case
from .session import PACK, FailedError, Session, SkippedError, Step

CASES_PER_KERNEL = 6
SANITIZED = ["matmul_f16", "matmul_int8", "split_matmul_f32", "split_decoding", "attention", "digits_int8"]
SANITIZERS = ["memcheck", "racecheck", "synccheck"]


def test_case(session: Session, name: str, target: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        case = write_case(Path(folder), LAYERS[name]()) if name in LAYERS else PACK / "cases" / name
        (outcome,) = session.smelt("test", case, "--target", target)["cases"]
    if outcome["status"] != "passed":
        raise FailedError(outcome["reason"])
    return "the outputs are right"


def models(session: Session) -> Step:
    names = [*LAYERS, *sorted(case.name for case in (PACK / "cases").iterdir())]
    return Step("models", {name: partial(test_case, session, name, session.target) for name in names})


def check_kernel(session: Session, name: str) -> str:
    cases = "1" if session.rehearsal else str(CASES_PER_KERNEL)
    (outcome,) = session.smelt("targets", "check", session.target, "--kernel", name, "--cases", cases)["bindings"]
    if outcome["status"] == "failed":
        raise FailedError(f"{outcome['reason']}\n{outcome['case']}")
    if outcome["status"] == "skipped":
        raise SkippedError(outcome["reason"])
    return f"random layers that are right: {outcome['cases']}"


def kernels(session: Session) -> tuple[Step, Step]:
    """The first step has the kernels with inline PTX, for which the simulator only stands in."""
    with_ptx, others = Step("ptx", {}), Step("kernels", {})
    for binding in session.smelt("targets", session.target)["bindings"]:
        if binding["engine"] in ("products", "cuda"):
            name = binding["kernel"]
            (with_ptx if "tensor" in name else others).jobs[name] = partial(check_kernel, session, name)
    return with_ptx, others


def sanitize(session: Session, tool: str, case: str) -> str:
    name = f"{tool}-{case}"
    log = session.out / f"{name}.log"
    if session.rehearsal:
        return test_case(session, case, session.extend_target(name, run={"command": ["env", "{image}"]}))
    if not shutil.which("compute-sanitizer"):
        raise SkippedError("compute-sanitizer is not installed")
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--log-file", str(log), "{image}"]
    target = session.extend_target(name, run={"command": command}, toolchain={"cpu_flags": ["-arch=native"]})
    try:
        return test_case(session, case, target)
    except FailedError as error:
        raise FailedError(f"{error}; see {log}") from None


def sanitizers(session: Session) -> Step:
    pairs = [(tool, case) for tool in SANITIZERS for case in SANITIZED]
    return Step("sanitizer", {f"{tool}/{case}": partial(sanitize, session, tool, case) for tool, case in pairs})
