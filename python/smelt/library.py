"""Builds generated code as a shared library, and keeps the latest ones."""

import contextlib
import ctypes
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from smelt.command import Report, SmeltError, call, execute

MOST_KEPT = 32


def cache_folder() -> Path | None:
    named = os.environ.get("SMELT_CACHE")
    if named:
        return None if named == "off" else Path(named, "python").absolute()
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/smelt/python"
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache", "smelt", "python")


def open_library(compiled: Report, target: str) -> ctypes.CDLL:
    """Loads the code in a folder that `smelt compile` has just written."""
    tools = call("targets", target, {})
    if tools["run"] or not tools["ready"]:
        raise SmeltError(tools.get("problem") or f"target {target} does not run on this machine; leave out target")
    folder = Path(compiled["folder"])
    sources = [name for name in compiled["files"] if name.endswith((".c", ".S"))]
    command = [*tools["compiler"], "-shared", "-fPIC", "-pthread", "-I.", *sources, "-lm"]
    digest = hashlib.sha256(repr(command).encode())
    for name in compiled["files"]:
        with open(folder / name, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    path = folder / (digest.hexdigest() + (".dll" if sys.platform == "win32" else ".so"))
    cache = cache_folder()
    if cache:
        with contextlib.suppress(OSError):  # not there, or damaged
            library = ctypes.CDLL(str(cache / path.name))
            (cache / path.name).touch()
            return library
    done = execute([*command, "-o", path.name], str(folder))
    if done.returncode != 0:
        raise SmeltError(f"{command[0]} failed to build the model:\n{done.stderr}")
    if cache:
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            path = keep(path, cache)
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise SmeltError(f"cannot load the model's code: {error}") from error


def keep(library: Path, cache: Path) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    kept = sorted(cache.glob("*" + library.suffix), key=lambda path: path.stat().st_mtime, reverse=True)
    for path in kept[MOST_KEPT - 1 :]:
        path.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as staging:
        return Path(shutil.copy(library, staging)).replace(cache / library.name)
