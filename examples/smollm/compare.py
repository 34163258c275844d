"""Compares the generator with ONNX Runtime and llama.cpp, on one thread. The folder is the one that export.py wrote."""

import argparse
import logging
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from checkpoint import MODEL, download
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from tokenizers import Tokenizer

HERE = Path(__file__).resolve().parent
CAPACITY, TOKENS, TURNS, BLOCK, CHARACTERS = 1024, 32, 5, 32, 4000
CHUNK, PROMPT_TOKENS = 64, 128
PROMPT = "<|im_start|>user\nWhy's the sky blue at 12:30,  but not at dusk? Réponds en anglais.<|im_end|>\n"
PROMPT += "<|im_start|>assistant\n"
# MatMulNBits' accuracy_level, by the type to which it rounds the activations.
ACCURACY_LEVELS = {"float32": 1, "int8": 4}


def call(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]}: {done.stderr}")
    return done


class Generator:
    """generate.c on one format of the weights."""

    def __init__(self, options: argparse.Namespace, weights: str) -> None:
        self.folder: Path = options.folder
        self.model, self.out = self.folder / f"{weights}.onnx", self.folder / f"{weights}-{options.target}"
        if weights != "float32":
            call(options.smelt, "quantize", self.folder / "float32.onnx", "--weights", weights, "-o", self.model)
        flags = [f"--target={options.target}", "--state=past_key_values.*=present.*"]
        flags += ["--dim=sequence_length=1", f"--dim=past_sequence_length={CAPACITY}"]
        flags += [f"--prefill=sequence_length={CHUNK}", f"--math={options.math}"]
        call(options.smelt, "compile", self.model, "-o", self.out, *flags)
        call("make", "-C", self.out, "libnet.a")
        call("cc", "-O2", "-I", self.out, *HERE.glob("*.c"), self.out / "libnet.a", "-lm", "-o", self.out / "generate")

    def run(self, text: str, *flags: str) -> subprocess.CompletedProcess[str]:
        return call(self.out / "generate", *flags, "--", self.folder / "tokenizer.bin", text)

    def generate(self) -> tuple[list[int], float]:
        """Returns the tokens of the prompt and the answer, and the milliseconds of processor time for each new one."""
        done = self.run(PROMPT, "-r", "-i", "-n", str(TOKENS))
        return [int(word) for word in done.stdout.split()], float(re.findall(r"(\S+) ms", done.stderr)[0])

    def times(self, text: str) -> tuple[float, float]:
        """Returns the milliseconds of processor time for a prompt, and for each token after it."""
        each, prompt = re.findall(r"(\S+) ms", self.run(text, "-r", "-i", "-n", str(TOKENS)).stderr)
        return float(prompt), float(each)

    def perplexity(self, text: str) -> float:
        return float(self.run(text, "-p").stdout.split()[0])


class Peer:
    """ONNX Runtime, with its cache updated in place too."""

    def __init__(self, model: Path | bytes, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Or it would round the activations that meet a DequantizeLinear.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        self.caches = []
        for past, present in zip(self.session.get_inputs()[2:], self.session.get_outputs()[1:], strict=True):
            shape = [extent if isinstance(extent, int) else CAPACITY for extent in past.shape]
            self.caches.append(onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32)))
            self.binding.bind_ortvalue_input(past.name, self.caches[-1])
            self.binding.bind_ortvalue_output(present.name, self.caches[-1])

    def step(self, tokens: list[int], total: int) -> NDArray[np.float32]:
        """Returns the logits after each of some more tokens."""
        ids, mask = np.array([tokens]), np.ones((1, total), np.int64)
        self.binding.bind_cpu_input("input_ids", ids)
        self.binding.bind_cpu_input("attention_mask", mask)
        logits = np.empty((1, len(tokens), self.session.get_outputs()[0].shape[-1]), np.float32)
        self.binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        return logits.reshape(len(tokens), -1)

    def generate(self) -> tuple[list[int], float]:
        tokens: list[int] = self.tokenizer.encode(PROMPT).ids
        tokens.append(int(self.step(tokens, len(tokens))[-1].argmax()))
        start = time.process_time()
        for _ in range(TOKENS):
            tokens.append(int(self.step(tokens[-1:], len(tokens)).argmax()))
        return tokens[:-1], (time.process_time() - start) * 1e3 / TOKENS

    def perplexity(self, text: str) -> float:
        tokens = self.tokenizer.encode(text).ids
        logits = self.step(tokens[:-1], len(tokens) - 1)
        logits -= logits.max(axis=1, keepdims=True)
        surprises = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), tokens[1:]]
        return float(np.exp(surprises.mean()))


def quantized_by_peer(path: Path, accuracy_level: int) -> bytes:
    """ONNX Runtime's own int4 model. Its quantiser skips a Transpose, so the last product gets a table of its own."""
    model = onnx.load(path)
    graph = model.graph
    head = next(node for node in graph.node if node.name == "head")
    table = next(tensor for tensor in graph.initializer if tensor.name == head.input[0])
    graph.initializer.append(numpy_helper.from_array(numpy_helper.to_array(table).T, "head"))
    graph.node.remove(head)
    quantizer = MatMulNBitsQuantizer(model, block_size=BLOCK, is_symmetric=True, accuracy_level=accuracy_level)
    quantizer.process()
    return bytes(quantizer.model.model.SerializeToString())


def compare_tokens(options: argparse.Namespace) -> None:
    for weights in options.weights:
        generator = Generator(options, weights)
        ours, theirs = generator.generate()[0], Peer(generator.model, options.folder).generate()[0]
        if ours != theirs:
            sys.exit(f"{weights}: Smelt gives {ours}, but ONNX Runtime {theirs}")
        print(f"{weights}: the same {TOKENS} tokens")


def rivals_of(options: argparse.Namespace) -> dict[str, Generator | Peer]:
    path = options.folder / "float32.onnx"
    rivals: dict[str, Generator | Peer] = {f"Smelt, {name}": Generator(options, name) for name in options.weights}
    if "float32" in options.weights:
        rivals["ONNX Runtime, float32"] = Peer(path, options.folder)
    for name, level in ACCURACY_LEVELS.items():
        rivals[f"ONNX Runtime, int4 by {name}"] = Peer(quantized_by_peer(path, level), options.folder)
    return rivals


def compare_speed(options: argparse.Namespace) -> None:
    rivals = rivals_of(options)
    turns = [[rival.generate()[1] for rival in rivals.values()] for _ in range(TURNS)]
    for name, least in zip(rivals, np.min(turns, axis=0), strict=True):
        print(f"{name}: {least:.2f} ms for a token")


def compare_perplexity(options: argparse.Namespace) -> None:
    text = options.text.read_text(encoding="utf-8")[:CHARACTERS]
    for name, rival in rivals_of(options).items():
        print(f"{name}: {rival.perplexity(text):.2f}")


def compare_llama(options: argparse.Namespace) -> None:
    from llama_peer import Llama  # Only this comparison needs its packages.

    tokenizer = Tokenizer.from_file(str(options.folder / "tokenizer.json")).compile()
    prompt = tokenizer.encode(options.text.read_text(encoding="utf-8")[:CHARACTERS]).ids[:PROMPT_TOKENS]
    peer = Llama(download(options.model), options.folder, CAPACITY)
    ours = {f"Smelt, {name}": Generator(options, name) for name in options.weights}
    text = tokenizer.decode(prompt)
    turns = [[peer.times(prompt, TOKENS), *(own.times(text) for own in ours.values())] for _ in range(TURNS)]
    for name, (first, each) in zip(["llama.cpp, Q4_0", *ours], np.min(turns, axis=0), strict=True):
        print(f"{name}: {first:.1f} ms for a prompt of {len(prompt)} tokens, and {each:.2f} ms for a token")


def main() -> None:
    comparisons = {"tokens": compare_tokens, "speed": compare_speed, "perplexity": compare_perplexity}
    comparisons["llama"] = compare_llama
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=comparisons)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", nargs="+", default=["float32", "int4"], help="the formats to try")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"), help="for perplexity")
    parser.add_argument("--math", choices=["float32", "int8"], default="float32", help="as for smelt compile")
    parser.add_argument("--model", default=MODEL, help="as for export.py, for llama.cpp")
    parser.add_argument("--target", default="host")
    parser.add_argument("--smelt", default="smelt", help="the program")
    options = parser.parse_args()
    logging.disable(logging.INFO)
    comparisons[options.what](options)


if __name__ == "__main__":
    main()
