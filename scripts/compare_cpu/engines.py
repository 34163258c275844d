"""Loads a model into Smelt and into each of its peers, in this process."""

import ctypes
import hashlib
import json
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import openvino
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from cases import Arrays, Case
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper, parser

HARNESS = Path(__file__).resolve().with_name("harness.c")
IDLE = parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Identity(x) }')
IDLE_INPUTS = {"x": np.zeros(1, np.float32)}

# Runs a model so many times.
Runner = Callable[[int], object]


class Engine(NamedTuple):
    run: Runner
    outputs: list[NDArray[Any]]
    # Runs an empty model. Its time is taken off, so that Python does not count against a peer.
    idle: Runner | None = None


def repeated(call: Callable[[], object]) -> Runner:
    return lambda runs: [call() for _ in range(runs)]


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def build(case: Case, smelt: str, target: str, flags: list[str], cache: Path) -> Path:
    """Returns a folder of the cache that has net.so and report.json."""
    flags = ["--target", target, *flags, *(f"--dim={name}={extent}" for name, extent in case.dims().items())]
    key = hashlib.sha256(repr(flags).encode())
    for path in (Path(shutil.which(smelt) or smelt), case.model, HARNESS):
        key.update(path.read_bytes())
    folder = cache.resolve() / f"{case.name}-{key.hexdigest()[:12]}"
    if not (folder / "report.json").exists():
        report = output_of(smelt, "compile", case.model, "-o", folder, "--json", *flags)
        compiler = json.loads(output_of(smelt, "targets", target, "--json"))["compiler"]
        sources = [*folder.glob("*.[cS]"), HARNESS]
        output_of(*compiler, "-shared", "-fPIC", "-I.", *sources, "-lm", "-o", "net.so", cwd=folder)
        (folder / "report.json").write_text(report)
    return folder


def load_smelt(folder: Path, inputs: Arrays) -> Engine:
    report, library = json.loads((folder / "report.json").read_text()), ctypes.CDLL(str(folder / "net.so"))
    library.net_output.restype = ctypes.c_void_p
    memory = np.zeros(report["arena_bytes"] + 64, np.uint8)
    arena = memory[-memory.ctypes.data % 64 :].ctypes
    arrays = [inputs[port["name"]] for port in report["inputs"]]
    pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    run = partial(library.repeat, arena, pointers, (ctypes.c_size_t * len(arrays))(*(a.nbytes for a in arrays)))
    library.net_reset(arena)
    if run(1):
        raise SystemExit("the model returned an error")
    outputs = [np.empty(port["shape"], port["type"]) for port in report["outputs"]]
    for index, array in enumerate(outputs):
        ctypes.memmove(array.ctypes.data, library.net_output(arena, index), array.nbytes)
    return Engine(run, outputs)


def load_ort(model: onnx.ModelProto, inputs: Arrays, dims: dict[str, int], cores: int) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = cores, 1, 3
    # Otherwise its threads spin through the turn of the next engine.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for name, extent in dims.items():
        options.add_free_dimension_override_by_name(name, extent)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    binding, outputs = session.io_binding(), session.run(None, inputs)
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(array.copy()))
    idle = None if model is IDLE else load_ort(IDLE, IDLE_INPUTS, {}, 1).run
    # The binding does not keep the inputs alive.
    return Engine(repeated(lambda: (session.run_with_iobinding(binding), inputs)), outputs, idle)


def has_signed_activations(model: onnx.ModelProto) -> bool:
    zeros = {node.input[-1] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    return any(t.name in zeros and t.data_type == TensorProto.INT8 for t in model.graph.initializer)


def flip(array: NDArray[Any], old: type, new: type) -> NDArray[Any]:
    return np.asarray(array.view(np.uint8) ^ 128).view(new) if array.dtype == old else array


def with_unsigned_activations(signed: onnx.ModelProto) -> onnx.ModelProto:
    """The same model with uint8 activations. With int8 ones, ONNX Runtime runs some layers in float on x86."""
    model = onnx.load_from_string(signed.SerializeToString())
    graph, constants = model.graph, {tensor.name: tensor for tensor in model.graph.initializer}
    for index, node in enumerate(graph.node):
        if node.op_type in ("QuantizeLinear", "DequantizeLinear") and node.input[0] not in constants:
            zero, node.input[2] = numpy_helper.to_array(constants[node.input[2]]), f"unsigned_zero_{index}"
            graph.initializer.append(numpy_helper.from_array(flip(zero, np.int8, np.uint8), node.input[2]))
    del graph.value_info[:]
    for port in (*graph.input, *graph.output):
        if port.type.tensor_type.elem_type == TensorProto.INT8:
            port.type.tensor_type.elem_type = TensorProto.UINT8
    return model


def load_ort_unsigned(signed: onnx.ModelProto, inputs: Arrays, dims: dict[str, int], cores: int) -> Engine:
    model = with_unsigned_activations(signed)
    engine = load_ort(model, {name: flip(array, np.int8, np.uint8) for name, array in inputs.items()}, dims, cores)
    return engine._replace(outputs=[flip(array, np.uint8, np.int8) for array in engine.outputs])


def load_openvino(model: onnx.ModelProto, inputs: Arrays, cores: int, precision: str) -> Engine:
    core = openvino.Core()
    graph = core.read_model(model.SerializeToString())
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    config = {"INFERENCE_NUM_THREADS": cores, "INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
    request = core.compile_model(graph, "CPU", config).create_infer_request()
    outputs = list(request.infer(inputs).values())
    idle = None if model is IDLE else load_openvino(IDLE, IDLE_INPUTS, 1, "f32").run
    return Engine(repeated(partial(request.infer, share_outputs=True)), outputs, idle)


def empty_tflite() -> bytes:
    graph, builder = schema.SubGraphT(), flatbuffers.Builder()
    graph.tensors, graph.operators, graph.inputs, graph.outputs = [schema.TensorT()], [], [0], [0]
    empty = schema.ModelT()
    empty.version, empty.subgraphs, empty.buffers, empty.operatorCodes = 3, [graph], [schema.BufferT()], []
    builder.Finish(empty.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def load_litert(path: Path, inputs: Arrays, cores: int) -> Engine:
    interpreter, idle = Interpreter(None, path.read_bytes(), num_threads=cores), Interpreter(None, empty_tflite())
    interpreter.allocate_tensors()
    idle.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs.values(), strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    return Engine(repeated(interpreter.invoke), outputs, repeated(idle.invoke))


def peers(case: Case, model: onnx.ModelProto, cores: int, math: str) -> list[tuple[str, Callable[[], Engine]]]:
    """Each peer with a loader for each format of the model that it may run best."""
    loaders: list[tuple[str, Callable[[], Engine]]] = [
        ("ONNX Runtime", partial(load_ort, model, case.inputs, case.dims(), cores)),
        ("OpenVINO", partial(load_openvino, model, case.inputs, cores, "bf16" if math == "bfloat16" else "f32")),
    ]
    if has_signed_activations(model):
        loaders.append(("ONNX Runtime", partial(load_ort_unsigned, model, case.inputs, case.dims(), cores)))
    if case.tflite:
        loaders.append(("LiteRT", partial(load_litert, case.tflite, case.inputs, cores)))
    return loaders
