"""Fetches and reads a model's weights."""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))


def read_bfloat16(path: Path) -> dict[str, NDArray[np.float32]]:
    """Reads a .safetensors file of bfloat16, for which NumPy has no type."""
    content = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, but this script reads only BF16")
        first, end = entry["data_offsets"]
        bits = content[start + first : start + end].view("<u2").astype(np.uint32) << 16
        tensors[name] = bits.view(np.float32).reshape(entry["shape"])
    return tensors
