"""Tests the installed package: python -m unittest discover -s python/tests"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

import smelt

DIGITS = Path(__file__).parents[2] / "examples" / "digits" / "float"


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 19]>\n' + graph)


def digits_data(role: str) -> NDArray[Any]:
    files = sorted(DIGITS.glob(f"test_data_set_*/{role}_0.pb"))
    return np.stack([onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files])


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a folder ")))
        self.enterContext(mock.patch.dict(os.environ, SMELT_CACHE=str(self.folder / "cache")))

    def test_quantize_load_and_run(self) -> None:
        images, quantised = digits_data("input"), self.folder / "int8.onnx"
        smelt.quantize(DIGITS / "model.onnx", quantised, {"image": images[:, 0]})
        smelt.quantize(DIGITS / "model.onnx", self.folder / "again.onnx", images[:, 0])
        self.assertEqual(quantised.read_bytes(), (self.folder / "again.onnx").read_bytes())
        session = smelt.load(quantised)
        self.assertEqual(session.get_inputs(), [smelt.NodeArg("image", "tensor(float)", [1, 1, 8, 8])])
        for image, want in zip(images, digits_data("output"), strict=True):
            np.testing.assert_allclose(session.run(None, {"image": image})[0], want, atol=0.05)

    def test_state_and_cache(self) -> None:
        model = parse("g (float[n] x, float[n] h) => (float[n] y, float[n] next) { next = Add(x, h) y = Neg(next) }")
        first = smelt.load(model, dim={"n": 2}, state={"h": "next"})
        (library,) = (self.folder / "cache" / "python").iterdir()
        built = library.stat().st_ino
        second = smelt.load(model.SerializeToString(), dim={"n": 2}, state={"h": "next"})
        self.assertEqual(library.stat().st_ino, built)
        feed = {"x": np.array([1, 9, 2], np.float32)[::2]}
        runs = [session.run(["y"], feed)[0].tolist() for session in (first, first, second)]
        first.reset()
        self.assertEqual([*runs, first.run(["y"], feed)[0].tolist()], [[-1, -2], [-2, -4], [-1, -2], [-1, -2]])
        self.assertEqual([port.name for port in first.get_inputs()], ["x"])
        self.assertEqual(first.run(["y"], {**feed, "h": [10, 20]})[0].tolist(), [-11, -22])

    def test_shapes_that_depend_on_the_data(self) -> None:
        model = parse("g (bool[2,3] x) => (int64[2,k] y) { y = NonZero(x) }")
        session = smelt.load(model)
        for x in np.eye(2, 3, dtype=bool), np.zeros((2, 3), bool):
            np.testing.assert_equal(session.run(None, {"x": x}), ReferenceEvaluator(model).run(None, {"x": x}))

    def test_errors(self) -> None:
        session = smelt.load(parse("g (float[3] x, int64 i) => (float y) { y = Gather(x, i) }"))
        x = np.zeros(3, np.float32)
        feeds: dict[str, dict[str, Any]] = {
            "out of range": {"x": x, "i": 3},
            "'i' is missing": {"x": x},
            "no input 'j'": {"x": x, "i": 0, "j": 0},
            r"must be float32\[3\], not float64\[3\]": {"x": np.zeros(3), "i": 0},
            r"not float32\[2\]": {"x": x[:2], "i": 0},
        }
        for message, feed in feeds.items():
            self.assertRaisesRegex(smelt.SmeltError, message, session.run, None, feed)
        model = DIGITS / "model.onnx"
        self.assertRaisesRegex(smelt.SmeltError, "-lost.onnx", smelt.load, "-lost.onnx")
        self.assertRaisesRegex(smelt.SmeltError, "--colour", smelt.load, model, colour="red")
        self.assertRaisesRegex(smelt.SmeltError, "cortex-m4", smelt.load, model, "cortex-m4")

    def test_compile_and_command(self) -> None:
        report = smelt.compile(DIGITS / "model.onnx", self.folder / "out", target="cortex-m4", memory={"ram": "64K"})
        self.assertIn(f"NET_ARENA_BYTES {report['arena_bytes']}\n", (self.folder / "out" / "net.h").read_text())
        self.assertEqual(subprocess.run(["smelt", "compile"], capture_output=True).returncode, 2)
