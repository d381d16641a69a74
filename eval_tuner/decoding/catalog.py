"""The decoders' files, each made on first use, and the tokens that they are given."""

import importlib
import json
import math
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from eval_tuner.decoding.environments import use_genai, use_llama_cpp
from eval_tuner.narrow.samples import paragraphs
from eval_tuner.networks.cache import cached_model
from eval_tuner.synthetic import decoder
from scripting.child import in_child
from scripting.extras import require

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = ("smollm2", "qwen3", "phi-3")
#: Those with a checkpoint, and so with files for llama.cpp.
RACED = ("smollm2", "qwen3")

QUESTION = "<|im_start|>user\nExplain how a compiler works.<|im_end|>\n<|im_start|>assistant\n"
TEXT_TOKENS, ANSWER_TOKENS = 256, 64


def cached(file: str, write: Callable[[Path], None]) -> Path:
    return cached_model(f"decoders/{file}", write, suffix="")


def _call(module: str, function: str, *arguments: object) -> None:
    getattr(importlib.import_module(f"eval_tuner.decoding.{module}"), function)(*arguments)


def with_pytorch(module: str, function: str, *arguments: object) -> None:
    """Calls it in a child. In this process, PyTorch's OpenMP would take the place of llama.cpp's."""
    require("torch", "torch", "transformers")
    in_child(_call, module, function, *arguments)


def _download(folder: Path) -> None:
    require("hub", "huggingface_hub")
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json"]
    snapshot_download(SMOLLM2, allow_patterns=files, local_dir=folder)


def checkpoint(name: str) -> Path:
    if name == "smollm2":
        return cached(name, _download)
    return cached(
        name, lambda folder: with_pytorch("checkpoints", "write_qwen", folder, checkpoint("smollm2"))
    )


def _build(name: str, precision: str, extras: list[str], folder: Path) -> None:
    require("torch", "torch", "transformers")
    require("quantizers", "onnx_ir")
    builder: list[str | Path] = [
        use_genai(),
        "-m",
        "onnxruntime_genai.models.builder",
        "-i",
        checkpoint(name),
    ]
    options = ["-o", str(folder), "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false", *extras]
    subprocess.run([*builder, *options], cwd=folder.parent, stdout=sys.stderr, check=True)


def built(name: str, precision: str = "int4") -> Path:
    """The folder of model.onnx, for Sureshot and onnxruntime-genai alike."""
    if name == "phi-3":
        return cached(f"{name}-int4", lambda folder: decoder.write(decoder.PHI_3_MINI, folder / "model.onnx"))
    return cached(f"{name}-{precision}", partial(_build, name, precision, []))


def built_with_float_activations(name: str) -> Path:
    """The builder's usual file lets a runtime round its activations to int8, or not, as it likes."""
    return cached(f"{name}-int4-floats", partial(_build, name, "int4", ["accuracy_level=1"]))


def gguf(name: str, is_pure: bool) -> Path:
    def write(folder: Path) -> None:
        use_genai()
        use_llama_cpp()
        with_pytorch("gguf_files", "write", checkpoint(name), folder)

    return cached(f"{name}-gguf", write) / ("pure.gguf" if is_pure else "usual.gguf")


def tokenizer(file: Path) -> Any:
    require("torch", "tokenizers")
    return importlib.import_module("tokenizers").Tokenizer.from_file(str(file))


def encode(text: str) -> list[int]:
    """For SmolLM2."""
    return list(tokenizer(checkpoint("smollm2") / "tokenizer.json").encode(text).ids)


def real_text() -> list[int]:
    return encode("\n\n".join(paragraphs(8, fewest_words=60)))[:TEXT_TOKENS]


def float_answers() -> dict[str, NDArray[Any]]:
    """SmolLM2's in transformers: the "logits" of the real text, and the "tokens" that answer the question."""

    def write(path: Path) -> None:
        tokens = real_text(), encode(QUESTION), ANSWER_TOKENS
        with_pytorch("checkpoints", "write_answers", checkpoint("smollm2"), *tokens, path)

    # The text is Python's own, and differs between its releases.
    return dict(np.load(cached(f"smollm2-answers-{sys.hexversion:x}.npz", write)))


def seeded_tokens(count: int) -> list[int]:
    """They suit every model, and none of them ends a text."""
    return [int(token) for token in np.random.default_rng(0).integers(200, 500, count)]


def product_bytes(folder: Path) -> int:
    """The least that a token must read: 4 bits for each weight of a product, and 16 for each scale."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    codes = [shapes[node.input[1]] for node in graph.node if node.op_type == "MatMulNBits"]
    return sum(math.prod(blocks) * (block_bytes + 2) for *blocks, block_bytes in codes)


def cache_numbers(folder: Path) -> int:
    """How many a token adds."""
    sizes = json.loads((folder / "genai_config.json").read_bytes())["model"]["decoder"]
    return 2 * math.prod(int(sizes[key]) for key in ("num_hidden_layers", "num_key_value_heads", "head_size"))
