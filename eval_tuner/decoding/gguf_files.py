"""llama.cpp's files, from a checkpoint of Llama or Qwen3. They have no tokenizer, so none is loaded."""

import ctypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import safetensors
import torch
import transformers

from eval_tuner.decoding.engines import start_llama_cpp

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen3": gguf.MODEL_ARCH.QWEN3}


def _describe(writer: Any, config: Any) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _tensors(checkpoint: Path, config: Any) -> Iterator[tuple[str, torch.Tensor]]:
    with safetensors.safe_open(checkpoint / "model.safetensors", "pt") as file:
        for name in file.offset_keys():
            tensor = file.get_tensor(name)
            if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
                # llama.cpp's Llama turns neighbours in a head, where transformers turns its two halves.
                tensor = tensor.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            yield name, tensor


def _write_unquantized(checkpoint: Path, path: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    architecture = ARCHITECTURES[config.model_type]
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    _describe(writer, config)
    for name, tensor in _tensors(checkpoint, config):
        theirs = names.get_name(name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(theirs, tensor.float().numpy())
        else:
            bits = tensor.bfloat16().view(torch.uint8).numpy()
            writer.add_tensor(theirs, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(checkpoint: Path, folder: Path) -> None:
    """llama.cpp's quantiser writes usual.gguf, with an embedding in more bits, and pure.gguf, all in Q4_0."""
    folder.mkdir()
    _write_unquantized(checkpoint, source := folder / "bf16.gguf")
    start_llama_cpp()
    for name in ("usual", "pure"):
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype, settings.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, name == "pure"
        if llama_cpp.llama_model_quantize(
            bytes(source), bytes(folder / f"{name}.gguf"), ctypes.byref(settings)
        ):
            raise OSError(f"llama.cpp cannot quantise {checkpoint}")
    source.unlink()
