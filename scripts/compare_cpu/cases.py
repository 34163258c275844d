"""The models that compare.py times: test cases, and suites of them."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

CORPUS = Path(__file__).resolve().parents[2] / os.environ.get("SMELT_CORPUS", "../shared/corpus")
NETWORKS = ("mobilenet_v2", "mobilenet_v3", "resnet_bn", "unet", "vit", "bert", "llama_step")
SUITES = {
    "int8": [f"mlperf-tiny/{name}_int8" for name in ("ad", "kws", "ic", "vww", "sww")]
    + ["exported/mobilenet_v2_qdq_int8"],
    "float": [f"mlperf-tiny/{name}_f32" for name in ("ad", "ic", "vww")]
    + [f"exported/{name}_f32" for name in NETWORKS],
}

Arrays = dict[str, NDArray[Any]]


@dataclass
class Case:
    name: str
    model: Path
    inputs: Arrays
    # The same model for LiteRT, if there is one.
    tflite: Path | None = None
    # The greatest difference between two engines, as a share of an output's range, if it is not the usual one.
    agree: float | None = None

    def dims(self) -> dict[str, int]:
        """The extents that the inputs give the model's symbolic dimensions."""
        return {
            dim.dim_param: extent
            for port in onnx.load(self.model, load_external_data=False).graph.input
            if port.name in self.inputs
            for dim, extent in zip(port.type.tensor_type.shape.dim, self.inputs[port.name].shape, strict=True)
            if dim.dim_param
        }


def read_case(folder: Path) -> Case:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in constants]
    tensors = [onnx.load_tensor(folder / f"test_data_set_0/input_{i}.pb") for i in range(len(names))]
    inputs = {name: numpy_helper.to_array(tensor).copy() for name, tensor in zip(names, tensors, strict=True)}
    data = json.loads((folder / "data.json").read_bytes()) if (folder / "data.json").exists() else {}
    return Case(folder.name, folder / "model.onnx", inputs, next(folder.glob("model.tflite"), None), data.get("agree"))


def resnet50(scratch: Path) -> Case:
    """ONNX's light ResNet-50, with random weights in place of its constant ones."""
    model, random = onnx.load(CORPUS / "onnx-backend/light/light_resnet50.onnx"), np.random.default_rng(0)
    graph = model.graph
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = shapes[node.input[0]]
        if len(shape) > 1:
            weights = random.standard_normal(shape) / math.sqrt(shape[1:].prod())
        else:
            weights = random.uniform(0.5, 1, shape)
        graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), node.output[0]))
        graph.node.remove(node)
    for port in [port for port in graph.input if port.name in shapes]:
        graph.input.remove(port)
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, scratch / "resnet50.onnx")
    image = random.standard_normal((1, 3, 224, 224), dtype=np.float32)
    return Case("resnet50", scratch / "resnet50.onnx", {graph.input[0].name: image})


def minilm() -> Case:
    from huggingface_hub import hf_hub_download

    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128), dtype=np.int64)
    inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
    return Case("all-MiniLM-L6-v2", model, inputs)


def corpus_case(folder: str) -> Case:
    """The models of MLPerf Tiny were converted from files that LiteRT runs."""
    case = read_case(CORPUS / folder)
    case.tflite = next(CORPUS.glob(f"tflite/mlperf_{case.name.removesuffix('_int8')}/model.tflite"), None)
    return case


def find_cases(name: str, scratch: Path) -> list[Case]:
    if name == "large":
        return [resnet50(scratch), minilm()]
    return [corpus_case(folder) for folder in SUITES[name]] if name in SUITES else [read_case(Path(name))]
