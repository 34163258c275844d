"""Single layers at sizes that the random ones of `smelt targets check` do not reach. NumPy gives their outputs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]


@dataclass
class Layer:
    operator: str
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    constants: dict[str, Array] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


def write_model(path: Path, layer: Layer) -> None:
    def describe(arrays: dict[str, Array]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]

    node = helper.make_node(layer.operator, [*layer.inputs, *layer.constants], [*layer.outputs], **layer.attributes)
    constants = [numpy_helper.from_array(array, name) for name, array in layer.constants.items()]
    graph = helper.make_graph([node], "layer", describe(layer.inputs), describe(layer.outputs), constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), path)


def write_case(folder: Path, layer: Layer) -> Path:
    write_model(folder / "model.onnx", layer)
    data = folder / "test_data_set_0"
    data.mkdir()
    for role, arrays in [("input", layer.inputs), ("output", layer.outputs)]:
        for index, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), data / f"{role}_{index}.pb")
    halves = any(array.dtype == np.float16 for array in layer.outputs.values())
    tolerances = {"rtol": 2e-3, "atol": 1e-3} if halves else {"rtol": 1e-4, "atol": 1e-5}
    (folder / "data.json").write_text(json.dumps(tolerances))
    return folder


def draw(dtype: DTypeLike, *shape: int, scale: float = 1) -> Array:
    random = np.random.default_rng(shape)
    if np.issubdtype(dtype, np.integer):
        return random.integers(-128, 128, shape).astype(dtype)
    return (random.standard_normal(shape) * scale).astype(dtype)


def matmul(dtype: DTypeLike, rows: int, depth: int, columns: int) -> Layer:
    a, b = draw(dtype, rows, depth), draw(dtype, depth, columns, scale=depth**-0.5)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    if np.issubdtype(dtype, np.integer):
        return Layer("MatMulInteger", {"a": a, "b": b}, {"c": exact.astype(np.int32)})
    return Layer("MatMul", {"a": a, "b": b}, {"c": exact.astype(dtype)})


def attention(heads: int, queries: int, keys: int, depth: int) -> Layer:
    q, k = draw(np.float16, 1, heads, queries, depth), draw(np.float16, 1, heads, keys, depth)
    v = np.flip(k).copy()
    weights = np.exp(q.astype(np.float64) @ k.astype(np.float64).swapaxes(2, 3) / depth**0.5)
    y = weights / weights.sum(-1, keepdims=True) @ v
    return Layer("Attention", {"q": q, "k": k, "v": v}, {"y": y.astype(np.float16)})


def long_sum() -> Layer:
    x = np.abs(draw(np.float32, 2, 100_003))
    y = x.sum(1, np.float64, keepdims=True).astype(np.float32)
    return Layer("ReduceSum", {"x": x}, {"y": y}, {"axes": np.array([1])})


def long_argmax() -> Layer:
    x = draw(np.float32, 1, 50_257)
    return Layer("ArgMax", {"x": x}, {"y": x.argmax(1, keepdims=True)}, attributes={"axis": 1})


def transpose() -> Layer:
    x = draw(np.float32, 130, 70)
    return Layer("Transpose", {"x": x}, {"y": x.T})


def top_k() -> Layer:
    x = draw(np.float32, 3000)
    best = np.argsort(-x, kind="stable")[:5]
    return Layer("TopK", {"x": x}, {"values": x[best], "indices": best}, {"k": np.array([len(best)])})


LAYERS: dict[str, Callable[[], Layer]] = {
    "matmul_f16": partial(matmul, np.float16, 136, 520, 72),
    "matmul_int8": partial(matmul, np.int8, 136, 1040, 80),
    "attention": partial(attention, 12, 200, 136, 32),
    "split_matmul_f16": partial(matmul, np.float16, 24, 9000, 16),
    "split_matmul_f32": partial(matmul, np.float32, 20, 5000, 24),
    "split_decoding": partial(attention, 2, 1, 2100, 128),
    "split_sum": long_sum,
    "split_argmax": long_argmax,
    "transpose": transpose,
    "top_k": top_k,
}
