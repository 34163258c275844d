"""Runs a model's generated code in this process, behind the interface of ONNX Runtime's InferenceSession."""

import ctypes
import itertools
import tempfile
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smelt.command import Model, Option, Report, SmeltError, call, model_file
from smelt.library import open_library

# The most that a target may ask for.
ALIGN = 4096
ONNX_TYPES = {"float32": "float", "float64": "double"}
FAILURES = {
    1: "an index from the data is out of range",
    2: "lengths that depend on the data do not agree",
    3: "the data exceeds a bound that was fixed at compile time; raise it with dim",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. The shape of one that depends on the data is its upper bound."""

    name: str
    type: str
    shape: list[int]


@dataclass(frozen=True)
class Slot:
    """One index of the C interface."""

    index: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    dynamic: bool
    in_sequence: bool


def slots_by_name(described: Sequence[Report]) -> dict[str, list[Slot]]:
    ports: dict[str, list[Slot]] = {}
    for name, group in itertools.groupby(enumerate(described), lambda pair: pair[1]["name"]):
        ports[name] = [Slot(i, dtype_of(s), tuple(s["shape"]), "dynamic" in s, "element" in s) for i, s in group]
    return ports


def dtype_of(slot: Report) -> np.dtype[Any]:
    # By name alone, since ml_dtypes would add types that NumPy stores otherwise than the generated code.
    if slot["type"] not in {"bool", *np.sctypeDict} or np.dtype(slot["type"]).isbuiltin != 1:
        raise SmeltError(f"{slot['name']!r} is {slot['type']}, which NumPy lacks; add a Cast to the model")
    return np.dtype(slot["type"])


def describe(ports: Mapping[str, list[Slot]]) -> list[NodeArg]:
    described = []
    for name, (first, *_) in ports.items():
        kind = f"tensor({ONNX_TYPES.get(first.dtype.name, first.dtype.name)})"
        described.append(NodeArg(name, f"seq({kind})" if first.in_sequence else kind, list(first.shape)))
    return described


class Session:
    """A model with an arena of its own, in which its state lasts from one run to the next. `load` makes one."""

    def __init__(self, library: ctypes.CDLL, report: Report, fixed: Collection[str]) -> None:
        self.report = report
        self._inputs, self._outputs = slots_by_name(report["inputs"]), slots_by_name(report["outputs"])
        self._optional = {*fixed, *(slot["name"] for slot in report["inputs"] if "state" in slot)}
        self._library, self._lock = library, threading.Lock()
        self._memory = np.zeros(report["arena_bytes"] + ALIGN, np.uint8)
        self._arena = ctypes.c_void_p(self._memory.ctypes.data + -self._memory.ctypes.data % ALIGN)
        self.reset()

    def get_inputs(self) -> list[NodeArg]:
        return [port for port in describe(self._inputs) if port.name not in self._optional]

    def get_outputs(self) -> list[NodeArg]:
        return describe(self._outputs)

    def reset(self) -> None:
        """Puts the state back to what it was before the first run."""
        with self._lock:
            self._call("reset", None)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Gives the outputs that are named, or all. A sequence is a list of arrays."""
        names = output_names or list(self._outputs)
        for role, given, known in ("output", names, self._outputs), ("input", input_feed, self._inputs):
            if unknown := [name for name in given if name not in known]:
                raise SmeltError(f"the model has no {role} {unknown[0]!r}; it has {', '.join(known)}")
        arrays = [pair for name in self._inputs for pair in self._checked(name, input_feed)]
        with self._lock:
            for slot, array in arrays:
                ctypes.memmove(self._call("input", ctypes.c_void_p, slot.index), array.ctypes.data, array.nbytes)
            if status := self._call("run", ctypes.c_int):
                raise SmeltError(f"the run failed: {FAILURES.get(status, f'its status is {status}')}")
            ports = [self._outputs[name] for name in names]
            return [[self._read(s) for s in slots] if slots[0].in_sequence else self._read(slots[0]) for slots in ports]

    def _call(self, function: str, result: Any, *indices: int) -> Any:  # noqa: ANN401
        pointer = getattr(self._library, f"{self.report['name']}_{function}")
        pointer.restype = result
        return pointer(self._arena, *indices)

    def _checked(self, name: str, feed: Mapping[str, Any]) -> list[tuple[Slot, NDArray[Any]]]:
        slots = self._inputs[name]
        if name not in feed:
            if name in self._optional:
                return []
            raise SmeltError(f"the input {name!r} is missing")
        values = feed[name] if slots[0].in_sequence else [feed[name]]
        if len(values) != len(slots):
            raise SmeltError(f"the input {name!r} is a sequence of {len(slots)} tensors, not {len(values)}")
        pairs = []
        for slot, value in zip(slots, values, strict=True):
            array = np.asarray(value, None if hasattr(value, "dtype") else slot.dtype, order="C")
            if array.dtype != slot.dtype or array.shape != slot.shape:
                raise SmeltError(
                    f"the input {name!r} must be {slot.dtype}{list(slot.shape)}, not {array.dtype}{list(array.shape)}; "
                    "a symbolic dimension is fixed by load(dim=...)"
                )
            pairs.append((slot, array))
        return pairs

    def _read(self, slot: Slot) -> NDArray[Any]:
        shape = slot.shape
        if slot.dynamic:
            shape = tuple(self._call("output_dim", ctypes.c_size_t, slot.index, axis) for axis in range(len(shape)))
        array = np.empty(shape, slot.dtype)
        ctypes.memmove(array.ctypes.data, self._call("output", ctypes.c_void_p, slot.index), array.nbytes)
        return array


def load(model: Model, target: str = "host", **options: Option) -> Session:
    """Compiles a model for this machine, and loads it. The options are the flags of `smelt compile`."""
    if options.get("external_weights"):
        raise SmeltError("a session holds its weights; leave out external_weights")
    fixed = options.get("const")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        flags = {**options, "target": target, "output": f"{scratch}/code", "no_board": True}
        report = call("compile", model_file(model, scratch), flags)
        return Session(open_library(report, target), report, fixed.keys() if isinstance(fixed, Mapping) else ())
