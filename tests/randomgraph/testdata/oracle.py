"""Runs test cases on ONNX Runtime, with its optimisations off.

Each line of standard input names a folder with a model.onnx and a test_data_set_0 of inputs. The outputs are written
beside those, and the answer is one line: "ok", or why there are none.
"""

import sys
from pathlib import Path

import onnx
import onnxruntime
from onnx import numpy_helper


def run(case: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    # Without this, sums of uint8 times int8 saturate in 16 bits on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case / "model.onnx", options, providers=["CPUExecutionProvider"])
    data = case / "test_data_set_0"
    feeds = {
        port.name: numpy_helper.to_array(onnx.load_tensor(data / f"input_{index}.pb"))
        for index, port in enumerate(session.get_inputs())
    }
    for index, result in enumerate(session.run(None, feeds)):
        onnx.save_tensor(numpy_helper.from_array(result), data / f"output_{index}.pb")


def main() -> None:
    for line in sys.stdin:
        try:
            run(Path(line.rstrip("\n")))
            print("ok", flush=True)
        except Exception as error:
            print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
