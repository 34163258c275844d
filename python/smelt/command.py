"""Runs the smelt binary, and turns its reports into values and its failures into exceptions."""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Scalar: TypeAlias = PathLike | int | float
Option: TypeAlias = Scalar | Sequence[Scalar] | Mapping[str, Scalar] | None
Report: TypeAlias = dict[str, Any]


class Serializable(Protocol):
    """A model in memory, such as an onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


Model: TypeAlias = PathLike | bytes | Serializable


class SmeltError(Exception):
    """Smelt has refused a model, an option or an input, or a run has failed."""


class SmeltNotice(UserWarning):
    """What the command prints as a notice."""


def executable() -> str:
    """The binary that the wheel carries, or the one that SMELT_BINARY names."""
    name = "smelt.exe" if sys.platform == "win32" else "smelt"
    return os.environ.get("SMELT_BINARY") or str(Path(__file__).parent / "bin" / name)


def model_file(model: Model, scratch: str) -> str:
    """The path of a model, which is saved in the scratch folder if it is in memory."""
    if isinstance(model, str | os.PathLike):
        return os.fspath(model)
    path = Path(scratch, "model.onnx")
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return str(path)


def flags(options: Mapping[str, Option]) -> Iterator[str]:
    """Spells keep_float=["Softmax"] as --keep-float=Softmax, and dim={"n": 1} as --dim=n=1."""
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if isinstance(value, bool):
            yield f"{flag}={str(value).lower()}"
        elif isinstance(value, Mapping):
            yield from (f"{flag}={name}={text(item)}" for name, item in value.items())
        elif isinstance(value, Sequence) and not isinstance(value, str):
            yield from (f"{flag}={text(item)}" for item in value)
        elif value is not None:
            yield f"{flag}={text(value)}"


def text(value: Scalar) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def execute(arguments: Sequence[str], folder: str | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            arguments, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
        )
    except OSError as error:
        raise SmeltError(f"cannot run {arguments[0]}: {error.strerror}") from error


def call(command: str, subject: str, options: Mapping[str, Option]) -> Report:
    """Runs a command on a model or a target, and returns what it prints under --json."""
    done = execute([executable(), command, "--json", *flags(options), "--", subject])
    report: Report = json.loads(done.stdout) if done.stdout.startswith("{") else {}
    if done.returncode != 0:
        raise SmeltError(report.get("error") or done.stderr.strip() or f"smelt ended with status {done.returncode}")
    for notice in report.get("notices", []):
        warnings.warn(notice, SmeltNotice, stacklevel=3)
    return report
