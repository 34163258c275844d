"""The commands that write files."""

import os
import tempfile
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smelt.command import Model, Option, PathLike, Report, call, model_file


def compile(model: Model, output: PathLike, **options: Option) -> Report:
    """Writes a model as C into the folder `output`. The options are the flags of `smelt compile`."""
    with tempfile.TemporaryDirectory() as scratch:
        return call("compile", model_file(model, scratch), {"output": output, **options})


def quantize(
    model: Model,
    output: PathLike,
    calibration: PathLike | NDArray[Any] | Mapping[str, NDArray[Any]] | None = None,
    **options: Option,
) -> Report:
    """Writes a quantised model to the file `output`. The options are the flags of `smelt quantize`.

    The calibration data is a file, a folder, the samples of the only input, or those of each input by name.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(calibration, np.ndarray):
            samples, calibration = calibration, os.path.join(scratch, "samples.npy")
            np.save(calibration, samples, allow_pickle=False)
        elif isinstance(calibration, Mapping):
            named, calibration = calibration, os.path.join(scratch, "samples.npz")
            save_named(calibration, named)
        return call("quantize", model_file(model, scratch), {"output": output, "calibration": calibration, **options})


def save_named(path: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As numpy.savez, which takes an input called "file" for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
