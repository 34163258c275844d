"""llama.cpp as a peer, through the package llama-cpp-python, on the same weights in its format Q4_0."""

import ctypes
import json
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from checkpoint import read_bfloat16


def write_gguf(source: Path, path: Path) -> None:
    """Writes a Llama-style model in float16, without a tokenizer."""
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in read_bfloat16(source / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, and not the halves of a head.
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        own_name = f"{names.get_name(name.removesuffix('.weight'))}.weight"
        writer.add_tensor(own_name, values.astype(np.float16 if values.ndim == 2 else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Llama:
    """One thread, and otherwise the library's defaults."""

    def __init__(self, source: Path, folder: Path, capacity: int) -> None:
        wide, narrow = folder / "float16.gguf", folder / "q4_0.gguf"
        self.silence = llama_cpp.llama_log_callback(lambda *_: None)
        llama_cpp.llama_log_set(self.silence, ctypes.c_void_p())
        llama_cpp.llama_backend_init()
        if not narrow.exists():
            write_gguf(source, wide)
            how = llama_cpp.llama_model_quantize_default_params()
            how.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
            llama_cpp.llama_model_quantize(bytes(wide), bytes(narrow), ctypes.byref(how))
        model = llama_cpp.llama_model_load_from_file(bytes(narrow), llama_cpp.llama_model_default_params())
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = capacity, 1, 1
        self.context = llama_cpp.llama_init_from_model(model, options)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def step(self, tokens: list[int]) -> int:
        """Returns the likeliest token after some more."""
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(self.context, llama_cpp.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError("llama.cpp could not decode")
        logits = llama_cpp.llama_get_logits_ith(self.context, -1)
        return int(np.ctypeslib.as_array(logits, (self.vocabulary,)).argmax())

    def times(self, prompt: list[int], tokens: int) -> tuple[float, float]:
        """Returns the milliseconds of processor time for a prompt, and for each token after it."""
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), True)
        start = time.process_time()
        token = self.step(prompt)
        prompted = time.process_time()
        for _ in range(tokens):
            token = self.step([token])
        return (prompted - start) * 1e3, (time.process_time() - prompted) * 1e3 / tokens
