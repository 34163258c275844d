"""Runs test cases on ONNX Runtime, with its optimisations off.

Each line of standard input names a folder with a model.onnx and the inputs of consecutive runs, in test_data_set_0 and
so on. If it has a states.json, that names the output which replaces each of some inputs from run to run. The outputs
are written beside the inputs, and the answer is one line: "ok", or why there are none.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# The positions of an integer product's weights and their zero point. Its input comes first.
WEIGHTS = {"MatMulInteger": (1, 3), "QLinearMatMul": (3, 5), "QLinearConv": (3, 5)}


def unsign_weights(model: onnx.ModelProto) -> None:
    """Adds 128 to the int8 weights of uint8 inputs, and to their zero points, which changes no exact result.

    On x86 without VNNI, ONNX Runtime saturates each pair of such products to 16 bits. Its own remedy is the same, but
    is one of the optimisations.
    """
    if not any(node.op_type in WEIGHTS for node in model.graph.node):
        return
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.input, *graph.value_info, *graph.output]}
    types |= {constant.name: constant.data_type for constant in graph.initializer}
    nodes = []
    for node in graph.node:
        places = WEIGHTS.get(node.op_type)
        # Where inference has lost the input's type, its zero point has it.
        reads_uint8 = any(types.get(name) == TensorProto.UINT8 for name in node.input[0:3:2])
        if places and reads_uint8 and types.get(node.input[places[0]]) == TensorProto.INT8:
            node.input.extend([""] * (places[1] + 1 - len(node.input)))
            for place in places:
                signed, node.input[place] = node.input[place], f"{node.output[0]}_unsigned_{place}"
                nodes += unsigned(signed, node.input[place])
        nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def unsigned(signed: str, result: str) -> list[onnx.NodeProto]:
    """An operand that is omitted is 0."""
    wide, offset, total = result + "_wide", result + "_offset", result + "_total"
    nodes = [helper.make_node("Constant", [], [offset], value=numpy_helper.from_array(np.array(128, np.int32)))]
    if signed:
        nodes.append(helper.make_node("Cast", [signed], [wide], to=TensorProto.INT32))
        nodes.append(helper.make_node("Add", [wide, offset], [total]))
    return [*nodes, helper.make_node("Cast", [total if signed else offset], [result], to=TensorProto.UINT8)]


def run(case: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    model = onnx.load(case / "model.onnx")
    unsign_weights(model)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    pairs = case / "states.json"
    states = json.loads(pairs.read_text()) if pairs.exists() else {}
    kept: dict[str, object] = {}
    for data in sorted(case.glob("test_data_set_?")):
        feeds = {
            port.name: numpy_helper.to_array(onnx.load_tensor(data / f"input_{index}.pb"))
            for index, port in enumerate(session.get_inputs())
        }
        results = session.run(None, feeds | kept)
        for index, result in enumerate(results):
            onnx.save_tensor(numpy_helper.from_array(result), data / f"output_{index}.pb")
        names = [port.name for port in session.get_outputs()]
        kept = {old: results[names.index(new)] for old, new in states.items()}


def main() -> None:
    for line in sys.stdin:
        try:
            run(Path(line.rstrip("\n")))
            print("ok", flush=True)
        except Exception as error:
            print(" ".join(str(error).split()), flush=True)


if __name__ == "__main__":
    main()
