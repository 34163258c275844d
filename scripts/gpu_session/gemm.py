"""Times square float16 GEMMs beside cuBLAS, and compares their results."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from .layers import Layer, write_model
from .session import FailedError, Session, SkippedError, Step

PROGRAM = Path(__file__).with_name("gemm.cu").resolve()


def measure(session: Session, side: int) -> str:
    square = np.broadcast_to(np.float16(0), (side, side))
    compiler = ["c++", "-x", "c++"] if session.rehearsal else ["nvcc", "-arch=native", "-O2", "-lcublas"]
    flags = ["-std=c++17", f"-DSIDE={side}", f"-DREPEAT={1 if session.rehearsal else 50}", "-Inet", "-o", "gemm"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder / "model.onnx", Layer("MatMul", {"a": square, "b": square}, {"c": square}))
        session.smelt("compile", folder / "model.onnx", "-o", folder / "net", "--target", session.target)
        built = session.execute(*compiler, *flags, PROGRAM, *(folder / "net").glob("*.cu"), cwd=folder)
        if "cublas_v2.h: No such file" in built.stderr:
            raise SkippedError("cuBLAS is not installed")
        if built.returncode:
            raise FailedError(f"{compiler[0]} cannot build {PROGRAM.name}: {built.stderr.strip()}")
        result = session.json_of(folder / "gemm")
    if result["wrong"]:
        raise FailedError(f"{result['wrong']} elements are wrong")
    found = f"Smelt {2e-6 * side**3 / result['smelt']:.3g} TFLOP/s"
    return f"{found}, {result['cublas'] / result['smelt']:.0%} of cuBLAS" if result["cublas"] else found


def step(session: Session) -> Step:
    sides = [32] if session.rehearsal else [4096, 1024, 8192, 2048]
    return Step("gemm", {str(side): partial(measure, session, side) for side in sides}, timed=True)
