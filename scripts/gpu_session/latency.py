"""Exports models from PyTorch, and times them at batch 1: from an input in host memory to an output there."""

import inspect
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from .session import FailedError, Session, Step

# Takes a width, and gives a model and the shape of its input.
Builder = Callable[[int], tuple[nn.Module, list[int]]]


def perceptron(width: int) -> tuple[nn.Module, list[int]]:
    hidden = [layer for _ in range(3) for layer in (nn.Linear(16 * width, 16 * width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(16 * width, 10)), [1, 16 * width]


def convolutions(width: int, separable: bool) -> tuple[nn.Module, list[int]]:
    def block(inputs: int, outputs: int, size: int, stride: int, groups: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups), nn.BatchNorm2d(outputs), nn.ReLU()]

    layers, channels = block(3, width, 3, 2), width
    for stride in [2, 1, 2, 1, 2, 1]:
        outputs = channels * stride
        if separable:
            layers += block(channels, channels, 3, stride, channels) + block(channels, outputs, 1, 1)
        else:
            layers += block(channels, outputs, 3, stride)
        channels = outputs
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 100)]
    return nn.Sequential(*layers, *head), [1, 3, 7 * width // 2, 7 * width // 2]


def encoder(width: int) -> tuple[nn.Module, list[int]]:
    layers = [nn.TransformerEncoderLayer(4 * width, 4, 16 * width, batch_first=True) for _ in range(4)]
    return nn.Sequential(*layers), [1, 2 * width, 4 * width]


MODELS: dict[str, Builder] = {
    "perceptron": perceptron,
    "encoder": encoder,
    "separable_convolutions": partial(convolutions, separable=True),
    "convolutions": partial(convolutions, separable=False),
}


def microseconds(run: Callable[[], object], repeat: int) -> float:
    """The median, after as many runs to warm up."""
    times = []
    for _ in range(2 * repeat):
        start = time.perf_counter_ns()
        run()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times[repeat:]) / 1e3


def graphed(model: nn.Module, x: torch.Tensor) -> Callable[[], object]:
    """Captures a CUDA graph. PyTorch wants a run on a side stream before that."""
    given, graph, side = x.cuda(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(given)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        y = model(given)

    def run() -> object:
        given.copy_(x)
        graph.replay()
        return y.cpu()

    return run


def time_smelt(session: Session, model: nn.Module, x: torch.Tensor, repeat: int) -> float:
    # The exporter that traces needs no further package, and is the only one in older releases.
    tracing = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path, given, got = (f"{folder}/{name}" for name in ["model.onnx", "x.npy", "y.npz"])
        torch.onnx.export(model, (x,), path, input_names=["x"], output_names=["y"], opset_version=17, **tracing)
        np.save(given, x.numpy())
        data = ["--input", f"x={given}", "--output", got, "--repeat", str(repeat)]
        nanoseconds: int = session.smelt("run", Path(path), "--target", session.target, *data)["nanoseconds"]
        y, want = np.load(got)["y"], model(x).detach().numpy()
    if not np.allclose(y, want, rtol=1e-3, atol=1e-4):
        raise FailedError(f"the output differs from PyTorch's on the CPU by {np.abs(y - want).max():.3g}")
    return nanoseconds / 1e3


def measure(session: Session, build: Builder) -> str:
    width, repeat, device = (2, 1, "cpu") if session.rehearsal else (64, 200, "cuda")
    torch.manual_seed(0)
    model, shape = build(width)
    x = torch.randn(shape)
    ours = time_smelt(session, model.eval(), x, repeat)
    if device == "cuda" and not torch.cuda.is_available():
        return f"Smelt {ours:.1f} us; this PyTorch cannot use the GPU"
    model.to(device)
    with torch.no_grad():
        theirs = {"eager": microseconds(lambda: model(x.to(device)).cpu(), repeat)}
        if device == "cuda":
            theirs["with CUDA graphs"] = microseconds(graphed(model, x), repeat)
    ratios = [f"{ours / taken:.2f} of PyTorch {mode} ({taken:.1f} us)" for mode, taken in theirs.items()]
    return ", ".join([f"Smelt {ours:.1f} us", *ratios])


def step(session: Session) -> Step:
    return Step("latency", {name: partial(measure, session, build) for name, build in MODELS.items()}, timed=True)
