"""Train a small CNN on scikit-learn's digits, and write a float and an int8 test case and the data here."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from sklearn.datasets import load_digits

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]
Weights = dict[str, Floats]

HERE = Path(__file__).parent
SEED = 0
HELD_OUT = 360
CALIBRATION_DIGITS = 100
# The data set counts the inked pixels in a block of 4 by 4.
FULL_INK = 16
VECTOR_DIGITS = (2, 5, 8)
EPOCHS = 40
BATCH = 32
LEARNING_RATE = 0.01
# Soft targets keep the outputs away from 0 and 1, so that the test vectors notice small errors.
LABEL_SMOOTHING = 0.1

# Each weight has ONNX's layout: output channels first. A convolution is followed by Relu.
CONVOLUTIONS = {"conv": (16, 1, 3, 3), "depthwise": (16, 1, 3, 3), "pointwise": (24, 16, 1, 1)}
GROUPS = {"conv": 1, "depthwise": 16, "pointwise": 1}
DENSE = (10, 24 * 4 * 4)


def windows(x: Floats, size: int, groups: int) -> Floats:
    """Return the padded window around each pixel, as [batch, group, channel, y, x, dy, dx]."""
    pad = size // 2
    view = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]), (size, size), axis=(2, 3))
    return view.reshape(len(x), groups, -1, *view.shape[2:])


def convolve(x: Floats, weight: Floats, groups: int) -> Floats:
    grouped = weight.reshape(groups, -1, *weight.shape[1:])
    y: Floats = np.einsum("ngcyxij,gocij->ngoyx", windows(x, weight.shape[-1], groups), grouped, optimize=True)
    return y.reshape(len(x), -1, *x.shape[2:])


def convolve_backward(x: Floats, weight: Floats, groups: int, dy: Floats) -> tuple[Floats, Floats]:
    """Return the gradients of the input and of the weight."""
    size = weight.shape[-1]
    grouped_dy = dy.reshape(len(x), groups, -1, *dy.shape[2:])
    dweight = np.einsum("ngcyxij,ngoyx->gocij", windows(x, size, groups), grouped_dy, optimize=True)
    mirrored = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)[..., ::-1, ::-1]
    return convolve(dy, mirrored.reshape(x.shape[1], -1, size, size), groups), dweight.reshape(weight.shape)


def gradients(weights: Weights, images: Floats, labels: Labels) -> Weights:
    """Return the gradient of the mean cross-entropy."""
    activations = [images]
    for name, groups in GROUPS.items():
        y = convolve(activations[-1], weights[f"{name}.weight"], groups) + weights[f"{name}.bias"][:, None, None]
        activations.append(np.maximum(y, 0))
    blocks = activations[-1].reshape(len(images), -1, 4, 2, 4, 2)
    pooled = blocks.max(axis=(3, 5), keepdims=True)
    features = pooled.reshape(len(images), -1)
    logits = features @ weights["dense.weight"].T + weights["dense.bias"]
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    targets = np.eye(10, dtype=np.float32)[labels] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / 10

    dlogits = (exponentials / exponentials.sum(axis=1, keepdims=True) - targets) / len(images)
    result = {"dense.weight": dlogits.T @ features, "dense.bias": dlogits.sum(axis=0)}
    dy = ((blocks == pooled) * (dlogits @ weights["dense.weight"]).reshape(pooled.shape)).reshape(activations[-1].shape)
    for name, groups in reversed(GROUPS.items()):
        dy = dy * (activations.pop() > 0)
        result[f"{name}.bias"] = dy.sum(axis=(0, 2, 3))
        dy, result[f"{name}.weight"] = convolve_backward(activations[-1], weights[f"{name}.weight"], groups, dy)
    return result


def train(images: Floats, labels: Labels, rng: np.random.Generator) -> Weights:
    """Run Adam from He's initialisation, with a learning rate that falls to zero."""
    weights: Weights = {}
    for name, shape in {**CONVOLUTIONS, "dense": DENSE}.items():
        weights[f"{name}.weight"] = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[0], np.float32)
    mean = {name: np.zeros_like(weight) for name, weight in weights.items()}
    square = {name: np.zeros_like(weight) for name, weight in weights.items()}
    per_epoch = len(images) // BATCH
    batches = [batch for _ in range(EPOCHS) for batch in np.array_split(rng.permutation(len(images)), per_epoch)]
    for step, batch in enumerate(batches, start=1):
        rate = LEARNING_RATE * (1 - step / len(batches)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for name, gradient in gradients(weights, images[batch], labels[batch]).items():
            mean[name] += 0.1 * (gradient - mean[name])
            square[name] += 0.001 * (gradient**2 - square[name])
            weights[name] -= rate * mean[name] / (np.sqrt(square[name]) + 1e-8)
    return weights


def export(weights: Weights) -> onnx.ModelProto:
    nodes = []
    x = "image"
    for name, (_, _, size, _) in CONVOLUTIONS.items():
        inputs = [x, f"{name}.weight", f"{name}.bias"]
        x = f"{name}_relu"
        kernel, pads = [size] * 2, [size // 2] * 4
        nodes.append(helper.make_node("Conv", inputs, [name], name, kernel_shape=kernel, pads=pads, group=GROUPS[name]))
        nodes.append(helper.make_node("Relu", [name], [x], x))
    nodes += [
        helper.make_node("MaxPool", [x], ["pool"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["pool"], ["features"], "flatten"),
        helper.make_node("Gemm", ["features", "dense.weight", "dense.bias"], ["logits"], "dense", transB=1),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, 8, 8])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])],
        [numpy_helper.from_array(weight, name) for name, weight in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    onnx.checker.check_model(model, full_check=True)
    return model


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]  # ONNX Runtime has no type hints
    def __init__(self, images: Floats) -> None:
        self.feeds: Iterator[dict[str, Floats]] = ({"image": image[None]} for image in images)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.feeds, None)


def quantize(source: Path, destination: Path, images: Floats) -> None:
    quantization.quantize_static(
        source,
        destination,
        Calibration(images),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QInt8,
        weight_type=quantization.QuantType.QInt8,
        op_types_to_quantize=["Conv", "Relu", "MaxPool", "Flatten", "Gemm", "Softmax"],
    )


def write_case(folder: Path, images: Floats, labels: Labels, rtol: float, atol: float) -> None:
    """Write test vectors for the model in a folder, and print its accuracy."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    outputs = np.stack([session.run(None, {"image": image[None]})[0] for image in images])
    for n, digit in enumerate(VECTOR_DIGITS):
        first = list(labels).index(digit)
        data_set = folder / f"test_data_set_{n}"
        data_set.mkdir(exist_ok=True)
        onnx.save_tensor(numpy_helper.from_array(images[first][None], "image"), data_set / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(outputs[first], "probabilities"), data_set / "output_0.pb")
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}) + "\n")
    right = int((outputs[:, 0].argmax(axis=1) == labels).sum())
    print(f"{folder.name}: {right} of {len(labels)} held-out digits right")


def write_table(path: Path, images: Floats, labels: Labels) -> None:
    """Write a digit on each line: its label, and then its pixels as the data set has them."""
    pixels = (images * FULL_INK).reshape(len(images), -1)
    header = ",".join(["label", *(f"p{n}" for n in range(pixels.shape[1]))])
    np.savetxt(path, np.column_stack([labels, pixels]), fmt="%d", delimiter=",", header=header, comments="")


def write_tables(images: Floats, labels: Labels, held_out: Labels, training: Labels) -> None:
    for name, chosen in ("calibration", training[:CALIBRATION_DIGITS]), ("held_out", held_out):
        write_table(HERE / f"{name}.csv", images[chosen], labels[chosen])


def split_digits(rng: np.random.Generator) -> tuple[Floats, Labels, Labels, Labels]:
    """Return all images and labels, and the indices of those held out and of those to train on."""
    digits = load_digits()
    held_out, training = np.split(rng.permutation(len(digits.images)), [HELD_OUT])
    return (digits.images[:, None] / FULL_INK).astype(np.float32), digits.target, held_out, training


def main() -> None:
    rng = np.random.default_rng(SEED)
    images, labels, held_out, training = split_digits(rng)
    write_tables(images, labels, held_out, training)
    weights = train(images[training], labels[training], rng)
    print(f"trained {sum(weight.size for weight in weights.values())} weights on {len(training)} digits")

    float_case, int8_case = HERE / "float", HERE / "int8"
    for folder in float_case, int8_case:
        folder.mkdir(exist_ok=True)
    onnx.save(export(weights), float_case / "model.onnx")
    quantize(float_case / "model.onnx", int8_case / "model.onnx", images[training])
    write_case(float_case, images[held_out], labels[held_out], rtol=1e-4, atol=1e-7)
    # The int8 model's probabilities come in steps of 1/255, and one step is allowed.
    write_case(int8_case, images[held_out], labels[held_out], rtol=0, atol=0.004)


if __name__ == "__main__":
    main()
