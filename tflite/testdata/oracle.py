"""Adds an interpreter's outputs to the runs.npz of each case in a folder.

TFLite Micro is the oracle. LiteRT stands in where it cannot run a model, or the case's name says so.
"""

import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

Run = Callable[[list[np.ndarray]], list[np.ndarray]]


def micro(model: bytes) -> Run:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    count = len(runtime.convert_bytearray_to_object(model).subgraphs[0].outputs)

    def run(inputs: list[np.ndarray]) -> list[np.ndarray]:
        for index, value in enumerate(inputs):
            interpreter.set_input(value, index)
        interpreter.invoke()
        return [np.array(interpreter.get_output(index)) for index in range(count)]

    return run


def litert(model: bytes) -> Run:
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()

    def run(inputs: list[np.ndarray]) -> list[np.ndarray]:
        for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]

    return run


def record(case: Path, start: Callable[[bytes], Run]) -> None:
    arrays = dict(np.load(case / "runs.npz"))
    inputs = [arrays[f"input_{index}"] for index in range(len(arrays))]
    run = start((case / "model.tflite").read_bytes())
    results = [run([np.array(value) for value in values]) for values in zip(*inputs, strict=True)]
    for index, values in enumerate(zip(*results, strict=True)):
        arrays[f"output_{index}"] = np.stack(values)
    np.savez(case / "runs.npz", **arrays)


def succeeds(case: Path, start: Callable[[bytes], Run]) -> bool:
    """An interpreter may abort, so each gets a process."""
    process = multiprocessing.get_context("fork").Process(target=record, args=(case, start))
    process.start()
    process.join()
    return process.exitcode == 0


def main() -> None:
    for case in sorted(Path(sys.argv[1]).iterdir()):
        if "LiteRT" in case.name or not succeeds(case, micro):
            print(case.name, "is judged by LiteRT" if succeeds(case, litert) else "runs on neither", flush=True)


if __name__ == "__main__":
    main()
